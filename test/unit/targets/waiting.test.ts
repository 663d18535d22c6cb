import { expect, test } from "vitest";
import { withTargets, numbered, on } from "../support/targets.js";
import { bornActor, callActor } from "../support/handles.js";

const ONE_AT_A_TIME = { limits: { concurrency: 1 } };

test("a call that is handed back does not wait at its target behind the call that follows it", () => {
  const { sim } = withTargets({ db: ONE_AT_A_TIME });
  const actor = bornActor(sim, { concurrency: 2, retries: 1 });
  const [first, second] = [1, 2].map(() => callActor(sim.driver, actor, on("db")));
  const task = sim.submit(on("db"));
  sim.fail(actor, "crash");
  sim.report(first, "returned");
  sim.pass(1000);
  sim.report(actor, "born");
  for (const next of [task, first, second]) {
    expect(sim.placed([task, first, second])).toEqual([next]);
    sim.finish(next);
  }
});

test("a sweep whose argument is not there yet has one task, and holds up no other sweep", () => {
  const { sim, sweep, list, drain } = withTargets();
  list(numbered(20));
  const input = sim.submit();
  sweep("late", { inputs: [input] });
  sim.reload();
  expect(sim.tables.runs.size).toBe(1);
  sweep("other");
  expect(drain()).toHaveLength(20);
  sim.finish(input);
  expect(drain()).toHaveLength(20);
});

test("a deleted sweep keeps no removed target in memory", () => {
  const { sim, request, sweep, change, remove } = withTargets({ db: { limits: { concurrency: 0 } } });
  sweep("s");
  change("s", { paused: true });
  remove("db");
  request("deleteSweep", { name: "s" });
  expect(sim.tables.targetIndex.targets.size).toBe(0);
});

test("a run that is handed back heeds an `after` that its sweep has got meanwhile", () => {
  const { sim, sweep, change, runOf, running, drain } = withTargets({ db: {} });
  sweep("first");
  sweep("second");
  change("second", { after: "first" });
  sim.report(runOf("second db"), "returned");
  expect(running()).toEqual(["first db"]);
  expect(drain()).toEqual(["first db", "second db"]);
});

test("a sweep that cannot end says what holds it, however far back that is", () => {
  const { sim, sweep, change, set, progress, runOf, request, drain } = withTargets({ "h/db": { enabled: false } });
  const stalled = () => progress("third").stalled;
  sweep("first", { targets: "h/*", backoff: ["fail"], fraction: 0 });
  sweep("second", { targets: "h/*", after: "first" });
  sweep("third", { targets: "h/*", after: "second" });
  expect(stalled()).toContain('"h/db" is disabled');
  set("h", { limits: { concurrency: 0 } });
  set("h/db", { enabled: true });
  expect(stalled()).toContain('"h" is limited to concurrency=0');
  set("h", { limits: { concurrency: 1 } });
  expect(stalled()).toContain('sweep "first" must come first on "h/db", but leaves it out');
  change("first", { fraction: 1, paused: true });
  expect(stalled()).toContain('sweep "first" is paused');
  change("first", { paused: false });
  expect(stalled()).toBeUndefined();
  sim.fail(runOf("first h/db"), "crash");
  expect(stalled()).toContain('sweep "first" has failed on "h/db"');
  expect(request("forgive", { name: "first", target: "h/d" })).toBe(0);
  expect(request("forgive", { name: "first", target: "h" })).toBe(1);
  expect(drain()).toHaveLength(3);
});
