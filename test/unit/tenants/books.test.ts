// Work that a quota or an operator keeps waiting must not stall for ever, nor stall other work.
import { expect, test } from "vitest";
import { parseTenantFile } from "../../../src/config/tenant-file/index.js";
import { PARTITION } from "../../simulation/model/store.js";
import { scenario } from "../support/scenario.js";
import { bornActor } from "../support/handles.js";

function limitCpu(sim, vcore) {
  const queues = [{ name: "root", submitacl: "*", queues: [{ name: "default", resources: { max: { vcore } } }] }];
  const { partitions } = parseTenantFile(JSON.stringify({ partitions: [{ name: PARTITION, queues }] }));
  sim.deliver({ kind: "config", serial: 1, checksum: "file", partitions });
}

function command(sim, command) {
  sim.deliver({ kind: "node", address: sim.peer({}).address, name: "a", command });
}

/** A task of two CPUs that wants them back after `meanwhile`. */
function resumingAfter(sim, meanwhile) {
  const task = sim.submit({ cpu: 2 });
  const child = sim.inside(task).submit();
  sim.inside(task).watch(child);
  sim.report(task, "blocked");
  meanwhile();
  sim.finish(child);
  sim.report(task, "resume");
  return task;
}

function isAskedToCollect(sim) {
  sim.pass(5000);
  return sim.driver.replies.some(({ type }) => type === "collect");
}

test("a forgotten actor that fills its queue's max is looked for, though the node has room", () => {
  const sim = scenario({ nodes: { a: { cpu: 8 } } });
  limitCpu(sim, 1);
  const actor = bornActor(sim, { cpu: 1 });
  const task = sim.submit();
  expect(isAskedToCollect(sim)).toBe(true);
  expect(sim.nodeOf(task)).toBeUndefined();
  sim.driver.release(actor);
  sim.fail(actor, "stopped");
  expect(sim.nodeOf(task)).toBe("a");
});

test("no handle is looked for on behalf of a task that is larger than its queue's max", () => {
  const sim = scenario({ nodes: { a: { cpu: 8 } } });
  limitCpu(sim, 1);
  bornActor(sim, { cpu: 1 });
  sim.submit({ cpu: 2 });
  expect(isAskedToCollect(sim)).toBe(false);
});

test.each([
  [
    { op: "resize", capacity: [["cpu", 1000]] },
    { op: "resize", capacity: [["cpu", 4000]] },
  ],
  [
    { op: "foreign", id: "db", amounts: [["cpu", 3000]] },
    { op: "foreign", id: "db", amounts: [] },
  ],
])(
  "a waiting task that no longer fits after $op leaves its node to others, and resumes once it fits",
  (change, undo) => {
    const sim = scenario({ nodes: { a: { cpu: 4 } } });
    const task = resumingAfter(sim, () => command(sim, change));
    expect(sim.nodeOf(sim.submit())).toBe("a");
    expect(sim.ordersFor(task, "resumed")).toHaveLength(0);
    command(sim, undo);
    expect(sim.ordersFor(task, "resumed")).toHaveLength(1);
  },
);

test("a waiting task that is larger than a lowered max leaves its queue to others", () => {
  const sim = scenario({ nodes: { a: { cpu: 4 } } });
  const task = resumingAfter(sim, () => limitCpu(sim, 1));
  expect(sim.nodeOf(sim.submit())).toBe("a");
  expect(sim.ordersFor(task, "resumed")).toHaveLength(0);
});
