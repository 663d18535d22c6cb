import { writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { provide } from "../support/conda.js";
import { temporaryFolder } from "../support/files.js";
import { heddle, ROOT, start } from "../support/processes.js";
import { startCluster } from "../support/scene.js";

const EXAMPLE = `${ROOT}examples/encode-video.ts`;
let env;

beforeAll(async () => void (env = { PATH: `${process.env.PATH}:${dirname(await provide("ffmpeg"))}` }), 600_000);

async function streamsOf(path) {
  const args = ["-v", "error", "-count_frames", "-show_streams", "-of", "json", path];
  return JSON.parse((await start("ffprobe", args, { env }).ended).stdout).streams;
}

test("a video with sound is encoded on two nodes, and keeps every frame", async () => {
  const cwd = temporaryFolder();
  const sources = [
    "-f",
    "lavfi",
    "-i",
    "testsrc=duration=3:size=320x240:rate=20",
    "-f",
    "lavfi",
    "-i",
    "sine=duration=3",
  ];
  await start("ffmpeg", [...sources, "-g", "20", "my film.mp4"], { cwd, env }).ended;
  const cluster = await startCluster({ nodes: [{}, {}], env });
  const { code, stdout, stderr } = await cluster.heddle(
    ["run", EXAMPLE, "my film.mp4", "--seconds", "1", "--height", "120"],
    { cwd },
  ).ended;
  expect([code, stdout], stderr).toEqual([0, "Encoded 3 pieces into my film-small.mp4.\n"]);
  expect(await streamsOf(join(cwd, "my film-small.mp4"))).toMatchObject([
    { height: 120, nb_read_frames: "60" },
    { codec_type: "audio" },
  ]);
});

test("embedded it makes a sample of its own, and passes on what ffmpeg says of a bad file", async () => {
  const cwd = temporaryFolder();
  const { code, stderr } = await heddle(["run", EXAMPLE], { cwd, env }).ended;
  expect(code, stderr).toBe(0);
  expect(await streamsOf(join(cwd, "sample-small.mp4"))).toMatchObject([{ height: 240, nb_read_frames: "200" }]);
  writeFileSync(join(cwd, "text.mp4"), "not a video");
  expect(await heddle(["run", EXAMPLE, "text.mp4"], { cwd, env }).ended).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Invalid data found"),
  });
});
