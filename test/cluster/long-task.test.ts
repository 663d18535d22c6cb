import { readFileSync } from "node:fs";
import { join } from "node:path";
import { connect, disconnect, get, status } from "heddle";
import { afterAll, afterEach, beforeAll, expect, test, vi } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { compute } from "./fixtures/tasks.js";

// Silence would be taken for death after 4 s.
const env = { HEDDLE_HEARTBEAT: "200ms", HEDDLE_MISSED_HEARTBEATS: "20" };
let cluster;

beforeAll(async () => {
  cluster = await TestCluster.start({ env });
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
});
afterAll(() => (vi.unstubAllEnvs(), cluster?.stop()));
afterEach(() => disconnect());

test.each(["services", "embedded"])("%s: a task that computes past the heartbeat's limit runs once", async (mode) => {
  await connect(mode === "embedded" ? { embedded: true } : cluster.options);
  const [{ id }] = (await status()).nodes;
  const log = join(cluster.dir, mode);
  expect(await get(compute.remote(log, 5500))).toBe(1);
  expect(readFileSync(log, "utf8")).toBe("ran\n");
  expect((await status()).nodes).toMatchObject([{ id }]);
});
