import { createHash, randomBytes } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { context, file, get, task } from "heddle";

const digest = (bytes) => createHash("sha1").update(bytes).digest("hex");

/** Random bytes, and their hash. */
export const noise = task(
  "noise",
  (size) => {
    const bytes = randomBytes(size);
    return [bytes, digest(bytes)];
  },
  { returns: 2 },
);

export const noiseFile = task("noiseFile", (size) => {
  writeFileSync(join(context().dir, "noise"), randomBytes(size));
  return file(join(context().dir, "noise"));
});

export const hash = task("hash", (value) => digest(value.path ? readFileSync(value.path) : value));
export const hashAll = task("hashAll", (values) => values.map(digest));
export const hashLater = task("hashLater", async (held, [ref]) => [
  digest(held),
  await get(hash.remote(ref)),
  digest(await get(ref)),
]);
export const gated = task("gated", async (_, gate) => {
  while (!existsSync(gate)) await sleep(20);
});
export const grow = task("grow", (bytes) => Buffer.concat([bytes, bytes.subarray(0, 1)]));
