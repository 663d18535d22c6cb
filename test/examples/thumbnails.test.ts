import { readdirSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { expect, test } from "vitest";
import { folderWith } from "../support/files.js";
import { heddle, ROOT } from "../support/processes.js";
import { startCluster } from "../support/scene.js";

const RUN = ["run", `${ROOT}examples/thumbnails.ts`];

test("a folder's images are shrunk on the services, by the sharp that the node has", async () => {
  const image = (width, height) => sharp({ create: { width, height, channels: 3, background: "red" } });
  const cwd = folderWith({
    "in/wide one.png": await image(400, 100).png().toBuffer(),
    "in/été/tall.jpg": await image(200, 600).jpeg().toBuffer(),
    "in/notes.txt": "not an image",
  });
  const cluster = await startCluster();
  const { stdout, stderr } = await cluster.heddle([...RUN, "in", "--width", "40"], { cwd }).ended;
  expect(stdout, stderr).toBe("Saved 2 thumbnails in thumbnails.\n");
  const read = (name) => sharp(join(cwd, "thumbnails", name)).metadata();
  expect(await read("wide one.png")).toMatchObject({ format: "png", width: 40, height: 10 });
  expect(await read("été/tall.jpg")).toMatchObject({ format: "jpeg", width: 40, height: 120 });
});

test("without a folder it draws its own images, embedded", async () => {
  const cwd = folderWith({});
  const { code, stderr } = await heddle(RUN, { cwd, env: { HEDDLE_CPUS: "1" } }).ended;
  expect(code, stderr).toBe(0);
  expect(readdirSync(join(cwd, "thumbnails"))).toEqual(["gold.png", "navy.png", "teal.png", "tomato.png"]);
  const { data, info } = await sharp(join(cwd, "thumbnails/navy.png")).raw().toBuffer({ resolveWithObject: true });
  expect([info.width, info.height, ...data.subarray(0, 3)]).toEqual([160, 120, 0, 0, 128]);
});
