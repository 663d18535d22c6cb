import { createHash, randomBytes } from "node:crypto";
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), "heddle-test-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const digest = (bytes) => createHash("sha1").update(bytes).digest("hex");

export function randomFile(size, name = "data.bin") {
  const path = join(temporaryFolder(), name);
  const bytes = randomBytes(size);
  writeFileSync(path, bytes);
  return { path, bytes, hash: digest(bytes) };
}

/** A folder with all that is awkward to carry. `extra` bytes make it too large for a message. */
export function awkwardFolder(extra = 0) {
  const root = join(temporaryFolder(), "mon dossier");
  for (const path of ["a b/déjà vu", "empty folder", `${"long".repeat(40)}/${"名".repeat(70)}`])
    mkdirSync(join(root, path), { recursive: true });
  writeFileSync(join(root, "a b/déjà vu/crème brûlée.txt"), "é\r\n");
  for (const name of ["empty", "@at", "-rf", "back\\slash", "new\nline"])
    writeFileSync(join(root, name), name === "empty" ? "" : name);
  writeFileSync(join(root, "run.sh"), "#!/bin/sh\necho ran\n");
  chmodSync(join(root, "run.sh"), 0o755);
  writeFileSync(join(root, "bulk"), randomBytes(extra));
  symlinkSync("../run.sh", join(root, "a b/link"));
  return root;
}

/** What a folder holds, for comparing. */
export function listing(folder) {
  return Object.fromEntries(
    readdirSync(folder).map((name) => {
      const path = join(folder, name);
      const stats = lstatSync(path);
      if (stats.isSymbolicLink()) return [name, `link to ${readlinkSync(path)}`];
      return [
        name,
        stats.isDirectory() ? listing(path) : `${digest(readFileSync(path))}${stats.mode & 0o100 ? " runs" : ""}`,
      ];
    }),
  );
}
