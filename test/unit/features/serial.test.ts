import { expect, test } from "vitest";
import { range } from "../../support/range.js";
import { question } from "../support/questions.js";
import { recorded } from "../support/runs.js";
import { inline, scenario } from "../support/scenario.js";

const wide = () => scenario({ nodes: { a: { cpu: 8 } } });
const inLine = (serial, more = {}) => ({ terms: { serial }, ...more });

test("calls of one value run in order, through retries and a failover, and hold up no other value", () => {
  const sim = wide();
  const calls = range(3).map(() => sim.submit(inLine("ann", { backoff: { initial: 1000, max: 1000 } })));
  const other = sim.submit(inLine("bob"));
  expect(sim.placed([...calls, other])).toEqual([calls[0], other]);
  sim.fail(calls[0], "crash");
  sim.reload();
  expect(sim.placed(calls)).toEqual([]);
  expect(question(sim, { op: "explain", id: calls[1] })).toMatchObject({
    through: [{ id: calls[0] }],
    reason: { kind: "backoff" },
  });
  sim.pass(1000);
  expect(question(sim, { op: "explain", id: calls[2] }).reason.text).toContain('serial "ann"');
  for (const call of calls) {
    expect(sim.placed(calls)).toEqual([call]);
    sim.finish(call);
  }
});

test("the turn is across the jobs of a tenant queue, and an earlier call keeps it while it waits for its input", () => {
  const sim = wide();
  const input = sim.submit();
  const first = sim.submit(inLine("ann", { inputs: [input] }));
  const second = sim.job("other").submit(inLine("ann"));
  const elsewhere = sim.job("third", { queue: "root.other" }).submit(inLine("ann"));
  expect(sim.placed([first, second, elsewhere])).toEqual([elsewhere]);
  sim.finish(input);
  sim.finish(first);
  expect(sim.placed([second])).toEqual([second]);
});

test("a cancelled call gives up its turn only once it has stopped, and needs its node's lease", () => {
  const sim = wide();
  const calls = range(3).map(() => sim.submit(inLine("ann")));
  expect(sim.attempt(calls[0]).charged).toMatchObject({ isLimited: true });
  sim.driver.cancel(calls[1]);
  sim.driver.cancel(calls[0]);
  sim.reload();
  expect(sim.placed(calls)).toEqual([calls[0]]);
  sim.fail(calls[0], "stopped");
  expect(sim.placed(calls)).toEqual([calls[2]]);
});

test("a call with its own caller's value is refused", () => {
  const sim = wide();
  const inside = sim.inside(sim.submit(inLine("ann")));
  expect(inside.get(inside.submit(inLine("ann"))).message).toMatch(/serial "ann" of its own caller.*submit\(\)/);
});

test("values that are idle leave nothing", () => {
  const sim = wide();
  for (const index of range(20)) sim.finish(sim.submit(inLine(`user/${index}`)), inline());
  expect(sim.tables.serialQueues.size + sim.tables.serialTurns.size).toBe(0);
});

test("a message has it too, and so has its run when an operator starts that again", async () => {
  const { sim, run, produce, running, find, retry } = recorded({ nodes: { a: { cpu: 8 } } });
  const options = { serial: "ann", meta: { request: "r-1" } };
  run("first", "boom", { options });
  produce("second", { key: "second", options });
  await retry((await find({ key: "first" }))[0].id);
  expect(running()).toHaveLength(1);
  sim.finish(running()[0]);
  expect(sim.attempt(running()[0]).meta).toBe('{"request":"r-1"}');
});
