import { cancel, connect, disconnect, get, kill, status } from "heddle";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { failureOf } from "../support/modes.js";
import { isGone } from "../support/processes.js";
import { journal } from "../support/scene.js";
import { until } from "../support/waiting.js";
import { held, Holder, large, parent, where } from "./fixtures/governed.js";

const gpu = (amount) => ({ cpu: 0.1, resources: { gpu: amount } });
const devicesOf = (runs) => runs.map(({ devices }) => devices).sort();
let cluster;

beforeAll(async () => {
  const node = { name: "n", cpus: 2, flags: ["--resource", "gpu=2"], env: { CUDA_VISIBLE_DEVICES: "4,7,9" } };
  cluster = await TestCluster.start({ nodes: [node] });
  await connect(cluster.options);
});
afterAll(() => disconnect().finally(() => cluster?.stop()));

test("a task sees only its devices, and an executor is reused only for the same ones", async () => {
  const seen = [];
  for (const amount of [0, 1, 1, 0, 2]) seen.push(await get(where.options(gpu(amount)).remote()));
  expect(seen.map(({ devices }) => devices)).toEqual(["", "4", "4", "", "4,7"]);
  expect(seen.map(({ pid }) => seen.findIndex((first) => first.pid === pid))).toEqual([0, 1, 1, 0, 4]);
  // It would still hold memory on a device that is now another's.
  await until(() => isGone(seen[1].pid));
});

test("fractions share a device, and leave the other whole", async () => {
  const gate = journal(cluster);
  const refs = [0.5, 0.5, 1].map((amount) => held.options(gpu(amount)).remote(gate.path));
  await gate.started(3);
  gate.open();
  const [a, b, whole] = (await get(refs)).map(({ devices }) => devices);
  expect(a).toBe(b);
  expect([a, whole].sort()).toEqual(["4", "7"]);
});

test("an actor keeps its device, and so does a task that waits in get", async () => {
  const gate = journal(cluster);
  gate.open();
  const { devices, child } = await get(parent.options(gpu(1)).remote(gate.path, gpu(1)));
  expect([devices, child.devices]).toEqual(["4", "7"]);
  const holder = Holder.options(gpu(1)).create();
  expect(await get(holder.where.remote())).toMatchObject({ devices: "4" });
  expect(await get(where.options(gpu(1)).remote())).toMatchObject({ devices: "7" });
  await kill(holder);
  expect(await get(where.options(gpu(2)).remote())).toMatchObject({ devices: "4,7" });
});

test("a device passes on while its last task's result is uploaded", async () => {
  const results = await get([1, 2, 3].map(() => large.options(gpu(2)).remote()));
  expect(devicesOf(results)).toEqual(["4,7", "4,7", "4,7"]);
});

test.each([1, 2])(
  "a fraction that fits no one device waits and says so, at a concurrency of %i",
  async (concurrency) => {
    const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
    onTestFinished(() => write.mockRestore());
    const notices = () => write.mock.calls.filter(([text]) => String(text).includes("Waiting for gpu=0.6")).length;
    const gates = [journal(cluster), journal(cluster)];
    const holders = gates.map(({ path }) => held.options(gpu(0.6)).remote(path));
    const runs = await Promise.all(gates.map((gate) => gate.started()));
    expect(devicesOf(runs)).toEqual(["4", "7"]);
    const third = where.options({ ...gpu(0.6), concurrency });
    const cancelled = third.remote();
    await until(() => notices() === 1);
    await cancel(cancelled);
    await until(async () => (await status()).nodes[0].tasks === 2);
    const waiting = third.remote();
    await until(() => notices() === 2);
    gates[1].open();
    expect((await get(waiting)).devices).toBe(runs[1].devices);
    gates[0].open();
    await get(holders);
  },
);

test("a node cannot offer devices that it does not have", async () => {
  const env = { CUDA_VISIBLE_DEVICES: "3" };
  const refused = await cluster.heddle(["node", "--resource", "gpu=2", "--dir", cluster.dir], { env }).ended;
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/gpu=2, but CUDA_VISIBLE_DEVICES="3" names 1/),
  });
  await cluster.heddle(["resize", "n", "--resource", "gpu=3"]).ended;
  expect((await failureOf(where.options(gpu(3)).remote())).message).toMatch(/needs gpu=3.*started with gpu=2/);
});
