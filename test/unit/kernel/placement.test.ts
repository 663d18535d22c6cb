import { describe, expect, test } from "vitest";
import { scenario } from "../support/kernel.js";

describe("locality", () => {
  test.each([
    ["a", "b"],
    ["b", "a"],
  ])("a task runs where most of its input bytes are (%s), not most of its inputs", (large, small) => {
    const sim = scenario({ nodes: ["a", "b"] });
    const inputs = [sim.object("100M", large), sim.object("200Ki", small), sim.object("200Ki", small)];
    expect(sim.nodeOf(sim.submit({ inputs }))).toBe(large);
  });

  test("the members of all() count", () => {
    const sim = scenario({ nodes: ["a", "b"] });
    const list = sim.driver.all([sim.object("30M", "b"), sim.driver.all([sim.object("30M", "b")])]);
    expect(sim.nodeOf(sim.submit({ inputs: [sim.object("50M", "a"), list] }))).toBe("b");
  });

  test("a consumer follows the output of its producer", () => {
    const sim = scenario({ nodes: { a: {}, b: { labels: { disk: "ssd" } } } });
    const producer = sim.submit({ labels: { disk: "ssd" } });
    const consumer = sim.submit({ inputs: [producer] });
    sim.finish(producer, sim.nodes.b.blob("10M"));
    expect(sim.nodeOf(consumer)).toBe("b");
  });

  test("a shared input makes no hot spot", () => {
    const sim = scenario({ nodes: ["a", "b", "c"] });
    const readers = sim.driver.submitMany(200, { inputs: [sim.object("50M", "a")] });
    sim.pass(10);
    expect(sim.placed(readers).map((task) => sim.nodeOf(task))).toEqual(expect.arrayContaining(["a", "b", "c"]));
  });

  test("a task waits for a busy holder as long as the fetch is worth, and no longer", () => {
    const sim = scenario({ nodes: ["a", "b"] });
    sim.submit({ inputs: [sim.object("1M", "a")] });
    const task = sim.submit({ inputs: [sim.object("100M", "a")] });
    sim.pass(3900);
    expect(sim.nodeOf(task)).toBeUndefined();
    sim.pass(100);
    expect(sim.nodeOf(task)).toBe("b");
  });

  test("room on a node goes to a task whose inputs are there, ahead of an older one", () => {
    const sim = scenario({ nodes: ["a", "b"] });
    const busy = sim.driver.submitMany(2);
    const [forB, forA] = ["b", "a"].map((node) => sim.submit({ inputs: [sim.object("300Ki", node)] }));
    sim.finish(busy.find((task) => sim.nodeOf(task) === "a"));
    expect([sim.nodeOf(forA), sim.nodeOf(forB)]).toEqual(["a", undefined]);
  });

  test("an evicted copy attracts nothing", () => {
    const sim = scenario({ nodes: ["a", "b"] });
    const inputs = [sim.object("100M", "a"), sim.object("1M", "b")];
    sim.nodes.a.send({ type: "evicted", ids: [inputs[0]] });
    expect(sim.nodeOf(sim.submit({ inputs }))).toBe("b");
  });
});

describe("order", () => {
  test("naive gives the oldest task to the first node with room, wherever its inputs are", () => {
    const sim = scenario({ nodes: ["a", "b"], algorithm: "naive" });
    const tasks = sim.driver.submitMany(3, { inputs: [sim.object("100M", "b")] });
    expect(tasks.map((task) => sim.nodeOf(task))).toEqual(["a", "b", undefined]);
  });

  test.each(["locality", "naive"])("with %s, a higher priority goes first", (algorithm) => {
    const sim = scenario({ algorithm });
    const running = sim.submit();
    const waiting = [sim.submit({ inputs: [sim.object("1M", "a")] }), sim.submit({ priority: 5, cpu: 0.5 })];
    sim.finish(running);
    expect(sim.placed(waiting)).toEqual([waiting[1]]);
  });

  test("a job of higher priority goes first", () => {
    const sim = scenario();
    const [running, older] = sim.driver.submitMany(2);
    const urgent = sim.job("urgent", { priority: 1 }).submit();
    sim.finish(running);
    expect(sim.placed([older, urgent])).toEqual([urgent]);
  });

  test("a consumer of finished work goes before new roots", () => {
    const sim = scenario();
    const [producer, root] = sim.driver.submitMany(2);
    const consumer = sim.submit({ inputs: [producer] });
    sim.finish(producer);
    expect(sim.placed([root, consumer])).toEqual([consumer]);
  });
});

describe("the ledger", () => {
  test.each([
    ["fractions of a CPU", { cpu: 1 }, { cpu: 0.1 }, 10],
    ["several CPUs", { cpu: 5 }, { cpu: 2 }, 2],
    ["memory", { cpu: 8, memory: "1Gi" }, { memory: "300Mi" }, 3],
    ["a custom resource", { cpu: 8, resources: { gpu: 1 } }, { resources: { gpu: 0.5 } }, 2],
    ["processes, for tasks that ask for nothing", { cpu: 1 }, { cpu: 0 }, 4],
  ])("it counts %s", (_, capacity, demand, fit) => {
    const sim = scenario({ nodes: { a: capacity } });
    const tasks = sim.driver.submitMany(12, demand);
    expect(sim.placed(tasks)).toEqual(tasks.slice(0, fit));
    sim.reload();
    sim.finish(tasks[0]);
    expect(sim.placed(tasks)).toEqual(tasks.slice(1, fit + 1));
  });

  test("a task needs all its labels on one node", () => {
    const sim = scenario({ nodes: { a: { labels: { os: "linux" } }, b: { labels: { os: "linux", zone: "eu" } } } });
    const tasks = sim.driver.submitMany(2, { labels: { os: "linux", zone: "eu" } });
    expect(tasks.map((task) => sim.nodeOf(task))).toEqual(["b", undefined]);
  });

  test("an upload holds no CPU", () => {
    const sim = scenario();
    const [first, second] = sim.driver.submitMany(2);
    sim.report(first, "computed");
    expect(sim.nodeOf(second)).toBe("a");
  });

  test("a draining node gets nothing new", () => {
    const sim = scenario({ nodes: ["a", "b"] });
    sim.nodes.a.send({ type: "drain" });
    expect(sim.driver.submitMany(2).map((task) => sim.nodeOf(task))).toEqual(["b", undefined]);
  });
});

describe("a task that fits no node", () => {
  test("says so once, blocks nothing, and runs when such a node joins", () => {
    const sim = scenario({ nodes: { a: { resources: { gpu: 1 } } } });
    const train = { name: "train", resources: { gpu: 2 }, priority: 9 };
    const unfit = sim.submit(train);
    sim.reload();
    sim.submit(train);
    expect(sim.nodeOf(sim.submit())).toBe("a");
    expect(sim.driver.notices).toEqual([
      'Task "train" is waiting: it needs gpu=2, but the largest node has gpu=1. ' +
        "Start a node with --resource gpu=2, or ask for less.",
    ]);
    sim.node("b", { resources: { gpu: 2 } });
    expect(sim.nodeOf(unfit)).toBe("b");
  });

  test.each([
    [{}, {}, /has no node\. Start one with "heddle node"/],
    [{ a: {} }, { cpu: 4 }, /--cpus 4/],
    [{ a: { memory: "1Gi" } }, { memory: "2Gi" }, /--memory 2Gi/],
    [{ a: {} }, { labels: { zone: "eu" } }, /no node has the label zone=eu/],
    [{ a: { cpu: 2 }, b: { labels: { zone: "eu" } } }, { cpu: 2, labels: { zone: "eu" } }, /all of cpu=2, zone=eu/],
  ])("with nodes %j, one that needs %j is told what to start", (nodes, needs, advice) => {
    const sim = scenario({ nodes });
    sim.submit(needs);
    expect(sim.driver.notices).toEqual([expect.stringMatching(advice)]);
  });
});
