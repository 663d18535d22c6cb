import { expect, test } from "vitest";
import { alias, inline, scenario } from "../support/scenario.js";

const cache = { ttl: null, version: null };

/** Calls it, and gives `result` if it runs. True if it has. */
function ran(sim, options, result = inline(), driver = sim.driver) {
  const id = driver.submit({ cache, ...options });
  const runs = sim.attempt(id) !== undefined;
  if (runs) sim.finish(id, result);
  driver.release(id);
  return runs;
}

const digesting = (sim) =>
  [...sim.tables.tasks.values()].filter(({ spec }) => spec.task.name === "heddle:digest").map(({ id }) => id);

function digest(sim, hashes, files = null) {
  const [task] = digesting(sim);
  sim.inside(task).send({ type: "digests", hashes, files });
  sim.finish(task);
}

test("a call is known by its name, arguments, inputs and version, in any job of its queue and after a takeover", () => {
  const sim = scenario();
  const call = (driver, text = "in") => ({ args: "a", inputs: [driver.put(text)] });
  expect(ran(sim, call(sim.driver), inline("made"))).toBe(true);
  sim.reload();
  const [next, stranger] = [sim.job("next"), sim.job("stranger", { queue: "root.other" })];
  expect(next.get(next.submit({ cache, ...call(next) }))).toBe("made");
  const others = [{ name: "g" }, { args: "b" }, call(next, "other"), { cache: { ...cache, version: "2" } }];
  expect(others.map((change) => ran(sim, { ...call(next), ...change }, inline(), next))).toEqual([
    true,
    true,
    true,
    true,
  ]);
  expect(ran(sim, call(stranger), inline("poison"), stranger)).toBe(true);
  expect(next.get(next.submit({ cache, ...call(next) }))).toBe("made");
});

test("equal calls at once run once, and if that fails or is cancelled the next one runs", () => {
  const sim = scenario({ nodes: { a: { cpu: 4 } } });
  const calls = sim.driver.submitMany(4, { cache });
  expect(sim.placed(calls)).toEqual([calls[0]]);
  sim.fail(calls[0]);
  sim.reload();
  sim.driver.cancel(calls[1]);
  expect(sim.placed(calls.slice(2))).toEqual([calls[2]]);
  sim.finish(calls[2], inline("made"));
  expect(sim.get(calls[3])).toBe("made");
});

test("a result that is a ref is kept once that has a value, and not if it fails", () => {
  const sim = scenario({ nodes: { a: { cpu: 4 } } });
  for (const end of [(id) => sim.fail(id), (id) => sim.finish(id, inline("deep"))]) {
    const parent = sim.submit({ cache });
    const child = sim.inside(parent).submit({ name: "child" });
    sim.finish(parent, alias(child));
    end(child);
  }
  expect(sim.get(sim.submit({ cache }))).toBe("deep");
});

test("a call whose descendant reads kv is not kept, and its driver is told", () => {
  const sim = scenario({ nodes: { a: { cpu: 4 } } });
  const parent = sim.submit({ cache });
  const child = sim.inside(parent).submit({ name: "child" });
  sim.inside(child).send({ type: "request", request: 1, body: { op: "kvGet", namespace: "", key: "k" } });
  for (const id of [child, parent]) sim.finish(id);
  expect([ran(sim, {}), sim.driver.notices]).toEqual([
    true,
    [expect.stringMatching(/"f" is not cached: it has used kv/)],
  ]);
});

test("a large input is hashed once, on a node, and counts by its content", () => {
  const sim = scenario();
  const [first, second] = [sim.object("1Mi"), sim.object("1Mi")];
  const calls = ["a", "b"].map((args) => sim.submit({ cache, args, inputs: [first] }));
  expect(digesting(sim)).toHaveLength(1);
  digest(sim, ["same"]);
  for (const id of calls) sim.finish(id, inline("made"));
  sim.reload();
  expect(ran(sim, { args: "a", inputs: [first] })).toBe(false);
  const again = sim.submit({ cache, args: "a", inputs: [second] });
  digest(sim, ["same"]);
  expect(sim.get(again)).toBe("made");
});

test("a program counts by its binary, which is looked at again after a while", () => {
  const sim = scenario();
  const runsWith = (binary) => {
    sim.pass(6000);
    const id = sim.submit({ name: "heddle:program sort", cache: { ...cache, files: ["sort"] } });
    digest(sim, [], binary);
    return sim.attempt(id) ? (sim.finish(id), sim.history.at(-1).missed) : false;
  };
  expect(["old", "old", "new"].map(runsWith)).toEqual([expect.any(String), false, "its program has changed"]);
});

test("a result ends with its ttl, and --no-cache replaces it", () => {
  const sim = scenario();
  const brief = { cache: { ...cache, ttl: 2000 } };
  expect([ran(sim, brief), ran(sim, brief)]).toEqual([true, false]);
  sim.pass(2000);
  expect([sim.tables.cache.size, ran(sim, {}, inline("old"))]).toEqual([0, true]);
  const fresh = sim.job("fresh", { refreshesCache: true });
  expect([1, 2].map(() => ran(sim, {}, inline("new"), fresh))).toEqual([true, false]);
  expect(sim.get(sim.submit({ cache }))).toBe("new");
});

test("the budget takes the least recently used, but not what is in use, nor another queue's", () => {
  const sim = scenario({ cacheBudget: 3.5 * 2 ** 20 });
  const make = (args, driver) => ran(sim, { args }, sim.nodes.a.blob("1Mi"), driver);
  const stranger = sim.job("stranger", { queue: "root.other" });
  make("theirs", stranger);
  make("held");
  sim.submit({ cache, args: "held" });
  for (const args of ["used", "idle", "used", "new"]) make(args);
  expect(sim.tables.objectBytes).toBe(4 * 2 ** 20);
  expect([make("theirs", stranger), ...["held", "used", "new", "idle"].map((args) => make(args))]).toEqual([
    false,
    false,
    false,
    false,
    true,
  ]);
});

test("small results take a bounded share of Redis", () => {
  const sim = scenario({ checked: false });
  sim.find({ kind: "memory", used: 0, limit: 2 ** 20 });
  for (let index = 0; index < 50; index++) ran(sim, { args: `${index}` }, inline("x".repeat(9000)));
  sim.check();
  expect(sim.tables.cache.size).toBe(10);
});

test("a result whose blob a reader has missed is made again", () => {
  const sim = scenario();
  const id = sim.submit({ cache });
  sim.finish(id, sim.nodes.a.blob("1Mi"));
  sim.driver.send({ type: "lost", id });
  expect(ran(sim, {})).toBe(true);
});
