import { describe, expect, test } from "vitest";
import { inline, scenario } from "../support/scenario.js";
import { configure, join, open, operate, queueOf, running, tenants, turnOver } from "../support/tenants.js";

/** Lets work pile up before there is a node, so that one pass shares it all out. */
function contest(file, cpu, ...entrants) {
  const sim = tenants(file, []);
  const lists = entrants.map(([queue, count, profile]) => join(sim, queue, profile).submitMany(count));
  sim.node("n1", { cpu });
  return running(sim, ...lists);
}

describe("guarantees", () => {
  const FILE = open(
    "name: a, resources: {guaranteed: {vcore: 30}}",
    "name: b, resources: {guaranteed: {vcore: 10}, max: {vcore: 25}}",
  );

  test("30 and 10 of 40 CPUs run, whoever came first, and across a takeover", () => {
    const sim = tenants(FILE, [20, 20], { checked: false });
    const a = join(sim, "a").submitMany(200);
    const b = join(sim, "b").submitMany(200);
    expect(running(sim, a, b)).toEqual([40, 0]);
    turnOver(sim, [...a, ...b]);
    expect(running(sim, a, b)).toEqual([30, 10]);
    sim.reload();
    expect(queueOf(sim, "root.b").used).toEqual({ cpu: 10 });
    turnOver(sim, [...b, ...a]);
    expect(running(sim, a, b)).toEqual([30, 10]);
    sim.check();
  });

  test("an idle queue's share is lent, up to the borrower's max, also after a takeover", () => {
    const sim = tenants(FILE, [20, 20]);
    const b = join(sim, "b").submitMany(50);
    expect(running(sim, b)).toEqual([25]);
    sim.reload();
    sim.finish(b[0]);
    expect(running(sim, b)).toEqual([25]);
  });

  test("parents share first, however many children they have", () => {
    const file = open("name: a, queues: [{name: x}, {name: y}]", "name: b");
    expect(contest(file, 8, ["a.x", 9], ["a.y", 9], ["b", 9])).toEqual([2, 2, 4]);
  });

  test("a parent's max binds its children together", () => {
    const file = open("name: a, resources: {max: {vcore: 4}}, queues: [{name: x}, {name: y}]");
    expect(contest(file, 8, ["a.x", 9], ["a.y", 9])).toEqual([2, 2]);
  });

  test("a task that is larger than its queue's max says so, and runs once that is raised", () => {
    const sim = tenants(open("name: a, resources: {max: {vcore: 1}}"));
    const job = join(sim, "a");
    const task = job.submit({ cpu: 2 });
    expect(job.notices).toEqual([expect.stringContaining("needs cpu=2, but queue root.a is limited to cpu=1")]);
    configure(sim, open("name: a, resources: {max: {vcore: 2}}"));
    expect(sim.nodeOf(task)).toBe("n1");
  });
});

describe("a backlog of tiny tasks", () => {
  function flood(file) {
    const sim = tenants(file, [2], { checked: false });
    const tiny = join(sim, "a").submitMany(5000);
    turnOver(sim, tiny, 1);
    return { sim, queued: sim.placed(tiny) };
  }

  test.each([
    ["the nodes", open("name: a", "name: b")],
    ["its user's limit", `${open("name: a", "name: b")}limits: [{limit: l, users: ["*"], maxresources: {vcore: 1}}]`],
  ])("that fills %s keeps a newcomer waiting only for what is queued already", (_, file) => {
    const { sim, queued } = flood(file);
    expect(queued.length).toBeGreaterThan(2);
    expect(queued.length).toBeLessThan(250);
    const task = join(sim, "b").submit();
    turnOver(sim, queued, 1);
    expect(sim.nodeOf(task)).toBe("n1");
    sim.check();
  });

  test("gives up what is over a lowered max", () => {
    const { sim, queued } = flood(open("name: a"));
    configure(sim, open("name: a, resources: {max: {vcore: 1}}"));
    turnOver(sim, queued, 1);
    expect(queueOf(sim, "root.a").used).toEqual({ cpu: 1 });
  });
});

describe("under a max of one CPU", () => {
  const FILE = open("name: a, resources: {max: {vcore: 1}}", "name: b");
  const isResumed = (sim, task) => sim.ordersFor(task, "resumed").length > 0;

  function callAndWait(sim, parent) {
    const code = sim.inside(parent);
    const child = code.submit();
    code.watch(child);
    expect(sim.nodeOf(child)).toBeUndefined();
    sim.report(parent, "blocked");
    return child;
  }

  test("a nested get 50 deep finishes, and never has two computing", () => {
    const sim = tenants(FILE);
    const job = join(sim, "a");
    const chain = [job.submit()];
    while (chain.length < 50) chain.push(callAndWait(sim, chain.at(-1)));
    const rivals = job.submitMany(2, { name: "rival" });
    for (let depth = 49; depth > 0; depth--) {
      expect(isResumed(sim, chain[depth - 1])).toBe(false);
      sim.finish(chain[depth]);
      expect([isResumed(sim, chain[depth - 1]), ...running(sim, rivals)]).toEqual([true, 0]);
    }
    sim.finish(chain[0], inline("done"));
    expect(running(sim, rivals)).toEqual([1]);
    expect(job.get(chain[0])).toBe("done");
  });

  test("a task that waits to resume does not keep its node from other tenants", () => {
    const sim = tenants(FILE);
    const parent = join(sim, "a").submit();
    const child = callAndWait(sim, parent);
    sim.report(parent, "resume");
    expect(running(sim, join(sim, "b").submitMany(2))).toEqual([2]);
    sim.reload();
    expect(running(sim, join(sim, "b").submitMany(2))).toEqual([1]);
    expect(isResumed(sim, parent)).toBe(false);
    sim.finish(child);
    expect(isResumed(sim, parent)).toBe(true);
  });
});

describe("jobs in one queue", () => {
  const sorted = (properties) => open(`name: a, properties: {${properties}}`);

  test("go in the order of arrival by default, and share under fair", () => {
    expect(contest(open("name: a"), 4, ["a", 3], ["a", 9])).toEqual([3, 1]);
    expect(contest(sorted("application.sort.policy: fair"), 4, ["a", 9], ["a", 9])).toEqual([2, 2]);
  });

  test("keep their order across a takeover", () => {
    const sim = tenants(open("name: a"), []);
    const lists = [join(sim, "a"), join(sim, "a")].toReversed().map((job) => job.submitMany(4));
    sim.reload();
    sim.node("n1", { cpu: 4 });
    expect(running(sim, ...lists)).toEqual([0, 4]);
  });

  test("share fairly without a file", () => {
    const sim = scenario({ nodes: { n1: { cpu: 4, isDrained: true } } });
    const lists = [sim.driver.submitMany(9), sim.job("other").submitMany(9)];
    operate(sim, "n1", { op: "drain", isDrained: false });
    expect(running(sim, ...lists)).toEqual([2, 2]);
  });

  test("go by priority, unless that is disabled", () => {
    const entrants = [
      ["a", 9],
      ["a", 9, { priority: 1 }],
    ];
    expect(contest(open("name: a"), 4, ...entrants)).toEqual([0, 4]);
    expect(contest(sorted("application.sort.priority: disabled"), 4, ...entrants)).toEqual([4, 0]);
  });
});

describe("priority among queues", () => {
  const URGENT = { priority: 5 };

  test("comes before shares", () => {
    expect(contest(open("name: a", "name: b"), 4, ["a", 9], ["b", 9, URGENT])).toEqual([0, 4]);
  });

  test("has the queue's offset added", () => {
    const file = open('name: a, properties: {priority.offset: "6"}', "name: b");
    expect(contest(file, 4, ["a", 9], ["b", 9, URGENT])).toEqual([4, 0]);
  });

  test("counts only inside a fence", () => {
    const file = open("name: a", "name: b, properties: {priority.policy: fence}, queues: [{name: x}, {name: y}]");
    expect(contest(file, 4, ["a", 9], ["b.x", 9], ["b.y", 9, URGENT])).toEqual([2, 0, 2]);
  });

  test("is not passed on from an urgent job to the others in its queue", () => {
    expect(contest(open("name: a", "name: b"), 4, ["a", 9], ["b", 9], ["b", 1, URGENT])).toEqual([2, 1, 1]);
  });
});
