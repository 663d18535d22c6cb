// Work that a quota or an operator keeps waiting must not stall for ever, nor stall other work.
import { describe, expect, test } from "vitest";
import { parseTenantFile } from "../../../src/config/tenant-file/index.js";
import { PARTITION } from "../../simulation/model/store.js";
import { scenario } from "../support/scenario.js";
import { bornActor, createActor, createGroup, lendCpu } from "../support/handles.js";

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

describe.each([
  ["a smaller node", (sim, cpu) => command(sim, { op: "resize", capacity: [["cpu", cpu * 1000]] })],
  [
    "work outside heddle",
    (sim, cpu) => command(sim, { op: "foreign", id: "db", amounts: [["cpu", 8000 - cpu * 1000]] }),
  ],
  ["a lowered max", limitCpu],
])("a waiting task that no longer fits after %s", (_, lowerTo) => {
  const newScenario = () => scenario({ nodes: { a: { cpu: 8 } } });
  const resumed = (sim, tasks) => tasks.filter((task) => sim.ordersFor(task, "resumed").length > 0);

  test.each([
    ["by itself", 1, () => {}],
    ["beside an actor", 2, (sim) => bornActor(sim, { cpu: 1 })],
    ["beside a bundle", 2, (sim) => createGroup(sim, "pack", [1])],
  ])("%s still goes on, ahead of new work", (_, cpu, prepare) => {
    const sim = newScenario();
    prepare(sim);
    const task = resumingAfter(sim, () => lowerTo(sim, cpu));
    const next = sim.submit();
    expect([resumed(sim, [task]), sim.placed([next])]).toEqual([[task], []]);
    sim.finish(task);
    expect(sim.placed([next])).toEqual([next]);
  });

  test("waits until no other task computes there, also after a takeover", () => {
    const sim = newScenario();
    const other = sim.submit();
    const tasks = [1, 2].map(() => sim.submit({ cpu: 2 }));
    for (const task of tasks) lendCpu(sim, task);
    lowerTo(sim, 1);
    for (const task of tasks) sim.report(task, "resume");
    sim.reload();
    expect(resumed(sim, tasks)).toEqual([]);
    sim.finish(other);
    const [first, ...more] = resumed(sim, tasks);
    expect(more).toEqual([]);
    sim.finish(first);
    const rest = tasks.filter((task) => task !== first);
    expect(resumed(sim, rest)).toEqual(rest);
  });
});

test("a task that began on the CPU of an actor's waiting constructor still goes on once the actor has it back", () => {
  const sim = scenario({ nodes: { a: { cpu: 1 } } });
  const actor = createActor(sim.driver, { cpu: 1 });
  lendCpu(sim, actor);
  const task = sim.submit();
  lendCpu(sim, task);
  sim.report(actor, "resume");
  sim.report(actor, "born");
  sim.report(task, "resume");
  expect(sim.ordersFor(task, "resumed")).toHaveLength(1);
  expect(sim.tables.attempts.values().next().value.node.used.get("cpu")).toBe(2000);
  expect(sim.nodeOf(sim.submit())).toBeUndefined();
});
