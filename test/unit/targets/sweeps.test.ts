import { describe, expect, test } from "vitest";
import { alias } from "../support/scenario.js";
import { withTargets, numbered, on } from "../support/targets.js";

const pathsIn = (runs) => runs.map((run) => run.split(" ")[1]).sort();

describe("a sweep", () => {
  test("runs once on each matching target, present or future, within the limits and without its driver", () => {
    const limits = { "*": { limits: { concurrency: 2 } } };
    const { sim, sweep, running, drain, set, status } = withTargets({
      ...limits,
      ...numbered(3, "h1/db"),
      "h2/db0": {},
    });
    sweep("s", { targets: "*/*" });
    expect(pathsIn(running())).toEqual(["h1/db0", "h1/db1", "h2/db0"]);
    const first = drain(2);
    sim.reload();
    set("h3/new");
    sim.driver.finish({ cancel: true });
    expect(pathsIn([...first, ...drain()])).toEqual(["h1/db0", "h1/db1", "h1/db2", "h2/db0", "h3/new"]);
    expect(status().sweeps).toMatchObject([{ name: "s", state: "ended", total: 5, done: 5, waiting: 0 }]);
    expect([sim.tables.tasks.size, sim.tables.objects.size]).toEqual([0, 0]);
  });

  test("has one task ready, however many targets wait", () => {
    const { sim, sweep, list, progress } = withTargets({}, { cpu: 2 });
    list(numbered(200));
    sweep("s");
    expect([sim.tables.tasks.size, progress("s")]).toMatchObject([3, { running: 2, waiting: 198 }]);
  });

  test("shares targets with calls", () => {
    const { sim, sweep, running, end } = withTargets({ db: { limits: { concurrency: 1 } } });
    const before = sim.submit(on("db"));
    sweep("s");
    expect(running()).toEqual([]);
    sim.finish(before);
    const later = sim.submit(on("db"));
    expect([running(), sim.placed([later])]).toEqual([["s db"], []]);
    end("s db");
    expect(sim.placed([later])).toEqual([later]);
  });

  test("runs once for all replicas, on one that has room and passes its filters", () => {
    const replicas = Object.fromEntries(["h1", "h2", "h3"].map((host) => [`${host}/db`, { replicaOf: "db" }]));
    const { sim, sweep, drain } = withTargets({ h1: { limits: { concurrency: 1 } }, ...replicas });
    const call = sim.submit(on("h1"));
    sweep("s", { targets: "*/*", deny: ["h2"] });
    expect(drain()).toEqual(["s h3/db"]);
    sim.finish(call);
    expect(drain()).toEqual([]);
  });

  test("waits for a disabled target, and does not repeat one that was away", () => {
    const { sweep, drain, set, remove } = withTargets({ a: {}, b: { enabled: false } });
    sweep("s");
    expect(drain()).toEqual(["s a"]);
    remove("a");
    set("a");
    set("b", { enabled: true });
    expect(drain()).toEqual(["s b"]);
  });

  test.each([
    [{ allow: ["h1", "*/c"] }, ["h1/a", "h1/b", "h2/c"]],
    [{ allow: ["h1"], deny: ["h1/b"] }, ["h1/a"]],
    [{ match: /\/[AB]$/i }, ["h1/a", "h1/b", "h2/a"]],
    [{ tags: ["eu", "big"] }, ["h2/c"]],
    [{ targets: "*/a" }, ["h1/a", "h2/a"]],
  ])("with %o selects %j", (options, paths) => {
    const big = { tags: ["big"] };
    const { sweep, drain } = withTargets({ "h1/a": big, "h1/b": {}, h2: { tags: ["eu"] }, "h2/a": {}, "h2/c": big });
    sweep("s", { targets: "*/*", ...options });
    expect(pathsIn(drain())).toEqual(paths);
  });

  test("keeps the first tenth in when its fraction is raised", () => {
    const selected = (fraction) => {
      const tools = withTargets({}, { checked: false });
      tools.list(numbered(1000));
      tools.sweep("s", { fraction });
      return { ...tools, paths: pathsIn(tools.drain()) };
    };
    const [tenth, half] = [selected(0.1), selected(0.5)];
    expect([tenth.paths.length, half.paths.length]).toEqual([expect.closeTo(100, -1.7), expect.closeTo(500, -2)]);
    tenth.change("s", { fraction: 0.5 });
    expect([...tenth.paths, ...pathsIn(tenth.drain())].sort()).toEqual(half.paths);
    tenth.sim.check();
  });

  test("comes after another on each target by itself", () => {
    const { sweep, running, end } = withTargets({ a: {}, b: {} });
    sweep("first");
    sweep("second", { after: "first" });
    expect(running()).toEqual(["first a", "first b"]);
    end("first b");
    expect(running()).toEqual(["first a", "second b"]);
  });

  test("starts nothing while it is paused, even if it is declared again", () => {
    const { sweep, change, drain, progress } = withTargets(numbered(3), { cpu: 1 });
    sweep("s");
    change("s", { paused: true });
    sweep("s");
    expect([drain(), progress("s")]).toMatchObject([["s db0"], { state: "paused", done: 1, waiting: 2 }]);
    change("s", { paused: false });
    expect(drain()).toHaveLength(2);
  });

  test("leaves nothing when it is deleted, and starts afresh if it is made again", () => {
    const { sim, sweep, request, drain } = withTargets(numbered(3), { cpu: 1 });
    sweep("s");
    drain(1);
    expect([request("deleteSweep", { name: "s" }), request("deleteSweep", { name: "s" })]).toEqual([true, false]);
    expect(drain()).toHaveLength(1);
    expect([sim.tables.progress.size, sim.tables.runs.size, sim.tables.jobs.size]).toEqual([0, 0, 1]);
    sweep("s");
    expect(drain()).toHaveLength(3);
  });
});

describe("a run", () => {
  /** When each run began, if every run fails at once. */
  function runTimes({ sim, running, runOf }, millis) {
    const times = [];
    for (let time = 0; time <= millis; time += 500) {
      if (running().length > 0 && times.push(time)) sim.fail(runOf("s db"));
      if (time === 1500) sim.reload();
      sim.pass(500);
    }
    return times;
  }

  test("that fails comes again after each wait, and then has failed until it is forgiven", () => {
    const tools = withTargets({ db: {} });
    tools.sweep("s", { backoff: ["1s", "2s", "fail"] });
    expect(runTimes(tools, 10_000)).toEqual([0, 1000, 3000]);
    expect(tools.progress("s")).toMatchObject({
      state: "ended",
      failed: 1,
      failures: [{ target: "db", count: 3, cause: "boom", retryAt: null }],
    });
    expect(tools.request("forgive", { name: "s", target: null })).toBe(1);
    expect(runTimes(tools, 1000)).toEqual([0, 1000]);
    expect(tools.progress("s")).toMatchObject({ state: "running", backingOff: 1 });
  });

  test("repeats the last wait if the list says so", () => {
    const tools = withTargets({ db: {} });
    tools.sweep("s", { backoff: ["1s", "2s", "repeat"] });
    expect(runTimes(tools, 7000)).toEqual([0, 1000, 3000, 5000, 7000]);
  });

  test("that is incomplete comes again behind the others, with no failure counted", () => {
    const { sweep, end, drain, progress } = withTargets({ a: {}, b: {} }, { cpu: 1 });
    sweep("s", { backoff: ["fail"] });
    end("s a", "incomplete");
    expect([drain(), progress("s")]).toMatchObject([["s b", "s a"], { done: 2, failures: [] }]);
  });

  test("that returns a ref has ended when that has", () => {
    const { sim, sweep, runOf, progress } = withTargets({ db: {} });
    sweep("s", { backoff: ["fail"] });
    const child = sim.inside(runOf("s db")).submit();
    sim.finish(runOf("s db"), alias(child));
    sim.reload();
    expect(progress("s").running).toBe(1);
    sim.fail(child);
    expect(progress("s").failed).toBe(1);
  });
});

describe("between sweeps", () => {
  /** The sweeps of the first runs on one CPU: "a" has 300 targets, "b" as many and priority 3, and "c" has 2. */
  function order(policy, count) {
    const { sim, list, sweep, request, drain } = withTargets({}, { cpu: 1, checked: false });
    const busy = sim.submit();
    list(numbered(300));
    request("sweepPolicy", { policy });
    sweep("a");
    sweep("b", { priority: 3 });
    sweep("c", { allow: ["db0", "db1"] });
    sim.reload();
    sim.finish(busy);
    return drain(count).map((run) => run[0]);
  }

  test("round-robin takes turns", () => expect(order("round-robin", 10).join("")).toMatch(/^(abc|acb){2}abab$/));
  test("ranked-priority finishes the highest first", () =>
    expect(order("ranked-priority", 304).join("")).toBe(`${"b".repeat(300)}acac`));
  test("long-tail finishes the one with least left first", () =>
    expect(order("long-tail", 10).join("")).toMatch(/^cc(a{8}|b{8})$/));
  test("random-priority draws by weight", () => {
    const drawn = order("random-priority", 300);
    expect(drawn.filter((name) => name === "b").length / 300).toBeCloseTo(0.75, 1);
  });

  test("the policy also decides who gets a target that both wait for", () => {
    const { sim, sweep, request, drain } = withTargets({ db: { limits: { concurrency: 1 } } });
    const busy = sim.submit(on("db"));
    request("sweepPolicy", { policy: "ranked-priority" });
    sweep("low");
    sweep("high", { priority: 2, task: { cpu: 2 } });
    sim.finish(busy);
    expect(drain()).toEqual(["high db", "low db"]);
  });

  test("one that no node fits holds up no other", () => {
    const { sweep, drain } = withTargets(numbered(2));
    sweep("unfit", { task: { cpu: 99 } });
    sweep("s");
    expect(drain()).toEqual(["s db0", "s db1"]);
  });
});

describe("is refused by name, and changes nothing:", () => {
  test.each([
    ["a cycle", ({ change }) => change("a", { after: "b" }), 'cycle ("a" after "b" after "a")'],
    ["waiting for itself", ({ sweep }) => sweep("c", { after: "c" }), 'cycle ("c" after "c")'],
    ["an unknown sweep", ({ sweep }) => sweep("c", { after: "x" }), 'No sweep is named "x"'],
    ["an unknown resource", ({ sweep }) => sweep("c", { task: on(undefined, { uses: { x: 1 } }) }), 'uses "x"'],
    ["too large a use", ({ sweep }) => sweep("c", { task: on(undefined, { uses: { io: 2 } }) }), "limited to io=1"],
    ["a task with a target", ({ sweep }) => sweep("c", { task: on("db") }), 'cannot have the option "target"'],
    ["a bad expression", ({ sweep }) => sweep("c", { match: "(?=a)" }), "RE2 cannot read"],
    ["deleting what another follows", ({ request }) => request("deleteSweep", { name: "a" }), '"b" comes after it'],
  ])("%s", (_, act, sentence) => {
    const tools = withTargets({ db: { limits: { io: 1 } } });
    tools.sweep("a");
    tools.sweep("b", { after: "a" });
    expect(act(tools)).toEqual({ code: "REJECTED", message: expect.stringContaining(sentence) });
    expect(tools.drain()).toEqual(["a db", "b db"]);
  });
});
