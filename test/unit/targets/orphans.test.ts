import { expect, test } from "vitest";
import { withTargets, on } from "../support/targets.js";

const HOST = { h: { limits: { concurrency: 1 } }, "h/a": {}, "h/b": {} };
const isKilled = (sim, task) => sim.ordersFor(task, "stop").length > 0;

test("an orphan keeps its host's capacity, is listed, and is killed when its time is up, also after a failover", () => {
  const { sim, set, status } = withTargets(HOST);
  const [task, next] = [sim.submit(on("h/a", { killOrphansAfter: "3s" })), sim.submit(on("h/b"))];
  set("h/a", { enabled: false });
  expect(status().targets.orphans).toMatchObject([
    { task, targets: ["h/a"], cause: 'its target "h/a" was disabled', since: sim.now, killAt: sim.now + 3000 },
  ]);
  sim.pass(2999);
  sim.reload();
  expect(isKilled(sim, task)).toBe(false);
  sim.pass(1);
  expect(sim.get(task)).toEqual({
    code: "CANCELLED",
    message: 'Task "f" was cancelled as an orphan: its target "h/a" was disabled 3 s ago.',
  });
  expect([isKilled(sim, task), sim.placed([next])]).toEqual([true, []]);
  sim.fail(task, "stopped");
  expect([sim.placed([next]), status().targets.orphans]).toEqual([[next], []]);
});

test("its time starts again if the target comes back", () => {
  const { sim, set } = withTargets({ ...HOST, h: { killOrphansAfter: "3s" } });
  const task = sim.submit(on("h/a"));
  for (const enabled of [false, true, false]) {
    set("h", { enabled });
    sim.pass(2000);
  }
  expect(isKilled(sim, task)).toBe(false);
  sim.pass(1000);
  expect(isKilled(sim, task)).toBe(true);
});

test("without a time it goes on, and its result counts", () => {
  const { sim, remove, shown } = withTargets(HOST);
  const task = sim.submit(on("h/a"));
  remove("h");
  sim.pass(60_000);
  expect(shown().map(({ path, used }) => [path, used.concurrency])).toEqual([
    ["h", 1],
    ["h/a", 1],
  ]);
  sim.finish(task);
  expect([sim.get(task), sim.tables.targetIndex.targets.size]).toEqual(["value", 0]);
});

test("a removed target's own time still holds, though a pattern matches its path", () => {
  const { sim, remove } = withTargets({ "h/*": {}, "h/a": { killOrphansAfter: "1s" } });
  const task = sim.submit(on("h/a"));
  remove("h/a");
  sim.pass(1000);
  expect(sim.get(task).message).toContain('its target "h/a" was removed');
});

test("with replicas, it takes all of them", () => {
  const { sim, set, status, targetsOf } = withTargets({ "h1/db": { replicaOf: "db" }, "h2/db": { replicaOf: "db" } });
  const task = sim.submit(on("db", { killOrphansAfter: 0 }));
  set(targetsOf(task)[0], { enabled: false });
  expect([status().targets.orphans, isKilled(sim, task)]).toEqual([[], false]);
  set("h2", { enabled: false });
  expect(isKilled(sim, task)).toBe(true);
});

test("work for a disabled or removed target waits, and its driver is told why", () => {
  const { sim, set, remove } = withTargets({ db: { enabled: false } });
  const task = sim.submit(on("db"));
  remove("db");
  expect(sim.driver.notices).toEqual([
    'Task "f" is waiting: its target "db" is disabled. Enable it, or cancel the task.',
    'Task "f" is waiting: its target "db" has been removed. Add it again, or cancel the task.',
  ]);
  set("db");
  expect(sim.placed([task])).toEqual([task]);
});

test.each(["paused", "deleted"])("a run is one once its sweep is %s, and its killing is no failure", (what) => {
  const { sim, sweep, change, request, runOf, status, running } = withTargets({ db: {} });
  sweep("s", { killOrphansAfter: "1s", backoff: ["fail"] });
  const task = runOf("s db");
  if (what === "paused") change("s", { paused: true });
  else request("deleteSweep", { name: "s" });
  expect(status().targets.orphans).toMatchObject([{ cause: `its sweep was ${what}` }]);
  sim.pass(1000);
  expect(isKilled(sim, task)).toBe(true);
  sim.fail(task, "stopped");
  sweep("s", { paused: false });
  expect(running()).toEqual(["s db"]);
});
