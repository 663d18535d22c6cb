import { expect, test } from "vitest";
import { cursorAfter } from "../../../src/protocol/emits.js";
import { range } from "../../support/range.js";
import { ask } from "../support/handles.js";
import { alias, scenario } from "../support/scenario.js";

function emitting(spec = {}) {
  const sim = scenario({ nodes: { a: { cpu: 4 } } });
  const task = sim.submit(spec);
  const emit = (texts, from = task) =>
    sim.inside(from).send(...texts.map((text) => ({ type: "emit", bytes: Buffer.from(text) })));
  const shown = (page) =>
    page && { ...page, values: page.values.map(String), cursor: cursorAfter(page, page.values.length) };
  const follow = (after = null) => shown(ask(sim.driver, { op: "follow", id: task, after }));
  return { sim, task, emit, follow, answered: () => shown(sim.driver.replies.at(-1).response) };
}

test("a reader that is early, late or back with its cursor misses nothing, through a failover", () => {
  const { sim, task, emit, follow, answered } = emitting();
  expect(follow()).toBeUndefined();
  emit(["a", "b"]);
  const { values, cursor } = answered();
  expect([values, follow(cursor)]).toEqual([["a", "b"], undefined]);
  sim.reload();
  emit(["c"]);
  expect(follow(cursor)).toMatchObject({ values: ["c"], restarted: false, missed: 0, isLast: false });
  expect(follow(follow(cursor).cursor)).toBeUndefined();
  sim.finish(task);
  expect(answered()).toMatchObject({ values: [], isLast: true });
  expect(follow()).toMatchObject({ values: ["a", "b", "c"], isLast: true });
});

test("a retry starts over, which only a reader of the earlier attempt is told", () => {
  const { sim, task, emit, follow } = emitting();
  emit(["a", "b"]);
  const { cursor } = follow();
  sim.fail(task, "crash");
  emit(["x"]);
  expect(follow()).toMatchObject({ values: ["x"], restarted: false });
  const again = follow(cursor);
  expect(again).toMatchObject({ values: ["x"], restarted: true, missed: 0 });
  emit(["y"]);
  expect(follow(again.cursor)).toMatchObject({ values: ["y"], restarted: false });
});

test("a call that returns another's ref stands for that one", () => {
  const { sim, task, emit, follow, answered } = emitting();
  const child = sim.inside(task).submit();
  follow();
  sim.finish(task, alias(child));
  emit(["a"], child);
  expect(answered()).toMatchObject({ values: ["a"], isLast: false });
});

test("past its bound a task keeps its latest values, and a reader learns how many it has missed", () => {
  const { sim, emit, follow } = emitting();
  for (const round of range(10)) emit(range(15).map((index) => `${15 * round + index} `.padEnd(60_000)));
  expect(sim.tables.emitTotals.bytes).toBeLessThanOrEqual(8 << 20);
  const { missed, values } = follow();
  expect([missed > 0, Number(values[0])]).toEqual([true, missed]);
  sim.find({ kind: "memory", used: 0, limit: 20e6 });
  expect(sim.tables.emitTotals.bytes).toBeLessThanOrEqual(1e6);
});

test("the values go with the result, and a reader that has left is forgotten", () => {
  const { sim, task, emit, follow } = emitting();
  emit(["a"]);
  follow(follow().cursor);
  sim.pass(40_000);
  expect(sim.tables.followers.size).toBe(0);
  sim.finish(task);
  sim.driver.release(task);
  sim.pass(10_000);
  expect([sim.tables.emitters.size, sim.tables.emitted.size, sim.tables.emitTotals.bytes]).toEqual([0, 0, 0]);
});
