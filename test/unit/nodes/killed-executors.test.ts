import { expect, onTestFinished, test, vi } from "vitest";
import { DedicatedSlots } from "../../../src/workers/node/dedicated-slots.js";
import { Pool } from "../../../src/workers/node/executors/pool.js";
import { Devices } from "../../../src/workers/node/resources/devices.js";
import { Slots } from "../../../src/workers/node/slots.js";
import { poolOf } from "../../../src/workers/node/work.js";

/** A node whose executors do nothing, and whose exits it has yet to see. */
function node() {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const launcher = {
    start: (order, devices, heap) => ({
      process: { send: vi.fn(), kill: vi.fn() },
      pool: poolOf(order),
      devices,
      heap,
      slots: new Set(),
      loaded: true,
      pace: 0,
      done: 0,
    }),
  };
  const config = { cpus: 1, profile: {}, idleTimeout: 60_000, recycleTasks: Infinity, recycleMemory: Infinity };
  const pool = new Pool(config, launcher, { started() {} });
  const works = new Map();
  const parts = { works, pool, inputs: { gather() {} }, devices: new Devices([]) };
  const [slots, dedicatedSlots] = [new Slots(parts), new DedicatedSlots(parts)];
  const run = (on, ...ids) => {
    const spec = { name: "task", code: "v1", demand: [], labels: [], timeout: null };
    on.accept({ type: "run", allocation: ids[0], job: "job", spec, assignments: ids.map((attempt) => ({ attempt })) });
    return ids.map((id) => works.get(id));
  };
  return { slots, dedicatedSlots, run };
}

test("a task is not given the executor that was killed when the last of its concurrent calls ended", () => {
  const { slots, dedicatedSlots, run } = node();
  const [stuck, neighbour] = run(dedicatedSlots, "a", "b");
  const killed = stuck.dedicated.executor;
  dedicatedSlots.linger(stuck, true);
  dedicatedSlots.ended(stuck);
  dedicatedSlots.ended(neighbour);
  expect(killed.process.kill).toHaveBeenCalled();
  const [next] = run(slots, "c");
  expect(next.phase).toBe("listed");
  expect(next.slot.executor).not.toBe(killed);
});

test("a task is not given an executor that reported its last attempt just as it was killed", () => {
  const { slots, run } = node();
  const [stuck] = run(slots, "a");
  const killed = stuck.slot.executor;
  slots.linger(stuck, true);
  slots.ended(stuck, undefined);
  const [next] = run(slots, "b");
  expect(next.phase).toBe("listed");
  expect(next.slot.executor).not.toBe(killed);
});
