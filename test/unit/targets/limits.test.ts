import { describe, expect, test } from "vitest";
import { withTargets, numbered, on } from "../support/targets.js";
import { ask, bornActor, callActor } from "../support/handles.js";

const limit = (concurrency, more = {}) => ({ limits: { concurrency, ...more } });
const HOSTS = { "*": limit(2), "*/*": limit(1) };

describe("limits", () => {
  test("hold on a target and on its ancestors, across jobs and a failover, and delay no other work", () => {
    const { sim, targetsOf } = withTargets(HOSTS);
    const other = sim.job("other");
    const paths = ["h1/a", "h1/a", "h1/b", "h1/c", "h2/a"];
    const tasks = paths.map((path, index) => (index % 2 ? other : sim.driver).submit(on(path)));
    expect(sim.placed(tasks).flatMap(targetsOf)).toEqual(["h1/a", "h1/b", "h2/a"]);
    expect(sim.tables.allocations.size).toBe(3);
    expect(sim.placed(sim.driver.submitMany(13))).toHaveLength(13);
    sim.reload();
    sim.finish(tasks[2]);
    expect(sim.placed(tasks).flatMap(targetsOf)).toEqual(["h1/a", "h1/c", "h2/a"]);
    sim.finish(tasks[0]);
    expect(sim.placed(tasks)).toEqual([tasks[1], tasks[3], tasks[4]]);
  });

  test("an exact entry wins over a pattern, and a narrow pattern over a wide one, name by name", () => {
    const { shown } = withTargets({
      "*/*": limit(1, { io: 5 }),
      "h1/*": limit(2),
      "h1/a": limit(3),
      "h1/b": {},
      "h2/a": {},
    });
    expect(shown("*/*").map(({ path, limits }) => [path, limits])).toEqual([
      ["h1/a", { concurrency: 3, io: 5 }],
      ["h1/b", { concurrency: 2, io: 5 }],
      ["h2/a", { concurrency: 1, io: 5 }],
    ]);
  });

  test("an attempt is charged its uses, or else each level's defaults", () => {
    const { sim, shown } = withTargets({
      h: { limits: { io: 10 }, defaults: { io: 4 } },
      "h/a": { defaults: { io: 1 } },
    });
    const tasks = [sim.submit(on("h/a", { uses: { io: 2.5 } })), ...sim.driver.submitMany(2, on("h/a"))];
    expect(sim.placed(tasks)).toEqual(tasks.slice(0, 2));
    expect(shown().map(({ used }) => used)).toEqual([
      { concurrency: 2, io: 6.5 },
      { concurrency: 2, io: 3.5 },
    ]);
  });

  test("several targets are charged all or none, and an ancestor that they share once", () => {
    const { sim, shown, targetsOf } = withTargets({ ...HOSTS, "h/a": {}, "h/b": {} });
    const [first, both] = [sim.submit(on("h/b")), sim.submit(on(["h/a", "h/b"]))];
    expect(shown().map(({ used }) => used.concurrency)).toEqual([1, undefined, 1]);
    sim.finish(first);
    expect([targetsOf(both), shown().map(({ used }) => used.concurrency)]).toEqual([
      ["h/a", "h/b"],
      [1, 1, 1],
    ]);
  });

  test("a task that no node fits keeps no other from the target", () => {
    const { sim } = withTargets({ db: limit(1) });
    const [first, unfit, next] = [{}, { resources: { gpu: 1 } }, {}].map((needs) =>
      sim.submit({ ...on("db"), ...needs }),
    );
    sim.finish(first);
    expect(sim.placed([unfit, next])).toEqual([next]);
  });

  test("the higher priority gets the target first", () => {
    const { sim } = withTargets({ db: limit(1) });
    const [first, low, high] = [0, 0, 5].map((priority) => sim.submit({ ...on("db"), priority }));
    sim.finish(first);
    expect(sim.placed([low, high])).toEqual([high]);
  });

  test("a cancelled attempt counts until its node says that it has stopped, or is dead", () => {
    const { sim } = withTargets({ db: limit(1) });
    const doomed = sim.job("doomed");
    const [first, second, third] = [doomed.submit(on("db")), ...sim.driver.submitMany(2, on("db"))];
    doomed.finish({ cancel: true });
    expect(sim.placed([second, third])).toEqual([]);
    sim.fail(first, "stopped");
    sim.driver.cancel(second);
    sim.node("b");
    expect(sim.placed([third])).toEqual([]);
    sim.kill(sim.nodes.a);
    expect(sim.nodeOf(third)).toBe("b");
  });

  test("an actor's calls are charged, and one that waits keeps its caller's order", () => {
    const { sim } = withTargets({ db: limit(1) });
    const [task, actor] = [sim.submit(on("db")), bornActor(sim, { concurrency: 4 })];
    const calls = [callActor(sim.driver, actor, on("db")), callActor(sim.driver, actor)];
    const others = callActor(sim.job("other"), actor);
    expect(sim.placed([...calls, others])).toEqual([others]);
    sim.finish(task);
    expect(sim.placed([...calls, sim.submit(on("db"))])).toEqual(calls);
  });

  test("a lowered limit and a removed resource are reported and kill nothing; new work waits for the balance", () => {
    const { sim, set, status } = withTargets({ db: limit(3, { io: 9 }) });
    const tasks = sim.driver.submitMany(4, on("db", { uses: { io: 1 } }));
    set("db", limit(1));
    expect(status().targets.warnings).toEqual([
      'Target "db" has concurrency=3 in use, above its limit of concurrency=1. New work there waits.',
      'Task "f" uses "io", which target "db" no longer knows. It goes on.',
    ]);
    for (const task of tasks.slice(0, 3)) {
      expect([sim.ordersFor(task, "stop"), sim.attempt(tasks[3])]).toEqual([[], undefined]);
      sim.finish(task);
    }
    expect(sim.placed(tasks)).toEqual([tasks[3]]);
  });

  test("a raised limit is used at once", () => {
    const { sim, set } = withTargets({ "h/*": limit(1) });
    const tasks = sim.driver.submitMany(5, on("h/a"));
    set("h/*", limit(4));
    expect(sim.placed(tasks)).toHaveLength(4);
  });

  test("a completion writes as little, and lets as few through, among 500 waiting databases as among 5", () => {
    const costs = [5, 500].map((count) => {
      const { sim } = withTargets({ h: limit(2), "h/*": limit(1) }, { checked: false });
      const [first] = Object.keys(numbered(count, "h/db")).map((path) => sim.submit(on(path)));
      const { offered } = sim.tables;
      sim.finish(first);
      sim.check();
      return [sim.commits.at(-1), sim.tables.offered - offered];
    });
    expect(costs[1]).toEqual(costs[0]);
  });
});

describe("a rate", () => {
  test("counts a start until a window after its report, across a failover", () => {
    const { sim } = withTargets({ api: { rate: { max: 2, per: "1s" } } });
    const tasks = sim.driver.submitMany(5, on("api"));
    sim.pass(5000);
    expect(sim.placed(tasks)).toEqual(tasks.slice(0, 2));
    sim.report(tasks[0], "started");
    sim.pass(400);
    sim.finish(tasks[1]);
    sim.reload();
    sim.pass(590);
    expect(sim.placed(tasks)).toEqual([tasks[0]]);
    sim.pass(10);
    expect(sim.placed(tasks)).toEqual([tasks[0], tasks[2]]);
    sim.pass(400);
    expect(sim.placed(tasks)).toEqual([tasks[0], tasks[2], tasks[3]]);
    expect(sim.tables.paces.size).toBe(0);
  });
});

describe("replicas", () => {
  test("a task takes one that has room, and waits for whichever frees first", () => {
    const { sim, targetsOf } = withTargets({
      "*": limit(1),
      "h1/db": { replicaOf: "db" },
      "h2/db": { replicaOf: "db" },
    });
    const tasks = sim.driver.submitMany(3, on("db"));
    expect(tasks.map(targetsOf)).toEqual([["h1/db"], ["h2/db"], undefined]);
    sim.finish(tasks[1]);
    expect(targetsOf(tasks[2])).toEqual(["h2/db"]);
  });
});

describe("lists", () => {
  test("replace their source's last one, under what was set by hand", () => {
    const { list, set, shown } = withTargets({ own: {} });
    expect(list({ a: limit(1), b: {}, c: {} })).toEqual({ added: 3, changed: 0, removed: 0 });
    list({ c: { tags: ["x"] } }, "other");
    set("b", { enabled: false });
    expect(list({ a: limit(2) })).toEqual({ added: 0, changed: 1, removed: 2 });
    expect(shown().map(({ path }) => path)).toEqual(["a", "c", "own"]);
    list({ b: {} });
    expect(shown("b")).toMatchObject([{ enabled: false }]);
  });

  test("an operator's switch lists nothing, and once it is back on, the list decides again", () => {
    const { sim, list, request, shown } = withTargets({ "*": {} });
    const turn = (path, enabled) => request("setTarget", { path, settings: { enabled }, mustExist: true });
    list({ "h/a": {} });
    for (const path of ["h", "h/a", "unlisted"]) turn(path, false);
    expect(sim.placed([sim.submit(on("h/a")), sim.submit(on("unlisted"))])).toEqual([]);
    for (const path of ["h", "h/a"]) turn(path, true);
    list({ "h/b": { enabled: false } });
    expect(shown("h/b")).toMatchObject([{ enabled: false }]);
    turn("h/b", true);
    expect(shown("h/b")).toMatchObject([{ enabled: true }]);
    list({});
    expect(sim.tables.targetIndex.listed).toBe(0);
  });

  test("removing a target takes all below it, and leaves nothing", () => {
    const { sim, remove } = withTargets({ "h/a": {}, "h/*": limit(1), "h/a/t": {}, hh: {} });
    expect([remove("h"), remove("h")]).toEqual([true, false]);
    expect([[...sim.tables.targetIndex.targets.keys()], sim.tables.targets.size]).toEqual([["hh"], 1]);
  });
});

describe("a call is refused by name", () => {
  test.each([
    [on("h/typo"), 'the target "h/typo" is unknown'],
    [on("h/a", { uses: { oi: 1 } }), 'it uses "oi", but target "h/a" knows only concurrency, io'],
    [on("h/a", { uses: { io: 6 } }), 'it uses io=6, but target "h" is limited to io=5'],
    [on(undefined, { uses: { io: 1 } }), 'need the option "target"'],
  ])("%j", (options, sentence) => {
    const { sim } = withTargets({ h: { limits: { io: 5 } }, "h/a": {} });
    const refs = [sim.submit(options), callActor(sim.driver, bornActor(sim), options)];
    for (const ref of refs)
      expect(sim.get(ref)).toEqual({ code: "REJECTED", message: expect.stringContaining(sentence) });
  });

  test("and so is an operator's change of an unknown target", () => {
    const { sim } = withTargets();
    const request = { op: "setTarget", path: "typo", settings: { enabled: false }, mustExist: true };
    expect(ask(sim.driver, request).message).toContain('"typo" is unknown');
  });
});
