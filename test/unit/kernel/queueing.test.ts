import { describe, expect, test } from "vitest";
import { inline, scenario } from "../support/kernel.js";

/** Shows the core that the job's tasks take 5 ms. */
function learnShort(sim, driver = sim.driver) {
  sim.finish(driver.submit(), inline(), 5);
}

describe("queueing behind an allocation", () => {
  test("tasks of unknown or long duration do not queue", () => {
    const sim = scenario();
    const tasks = sim.driver.submitMany(10);
    expect(sim.placed(tasks)).toHaveLength(1);
    sim.finish(tasks[0], inline(), 1000);
    expect(sim.placed(tasks)).toHaveLength(1);
  });

  test("short tasks queue, as many as hide a round trip, and the queue is refilled", () => {
    const sim = scenario();
    learnShort(sim);
    const tasks = sim.driver.submitMany(100);
    expect(sim.placed(tasks)).toEqual(tasks.slice(0, 29));
    sim.finish(tasks[0], inline(), 5);
    expect(sim.placed(tasks)).toEqual(tasks.slice(1, 30));
    expect(sim.tables.allocations.size).toBe(1);
  });

  test("few tasks queue that have many inputs, since each that is handed back is described again", () => {
    const sim = scenario({ checked: false });
    sim.finish(sim.submit(), inline(), 0.01);
    const inputs = Array.from({ length: 1000 }, () => sim.driver.put());
    expect(sim.placed(sim.driver.submitMany(30, { inputs }))).toHaveLength(8);
  });

  test("allocations that share a CPU have no more queued in all than one that has it alone", () => {
    const queued = (cpu) => {
      const sim = scenario();
      sim.finish(sim.submit({ cpu }), inline(), 7.25);
      return sim.placed(sim.driver.submitMany(100, { cpu })).length;
    };
    expect([1, 0.5, 0].map(queued)).toEqual([20, 20, 20]);
  });

  test("a task that is given back unstarted runs elsewhere, as its first attempt", () => {
    const sim = scenario();
    learnShort(sim);
    const [, queued] = sim.driver.submitMany(2);
    sim.node("b");
    sim.report(queued, "returned");
    expect([sim.nodeOf(queued), sim.attempt(queued).number]).toEqual(["b", 1]);
  });

  test("a task's wait is measured each time that it is sent, and its run once", () => {
    const sim = scenario();
    learnShort(sim);
    const [first, queued] = sim.driver.submitMany(2);
    const { wait, run } = sim.tables.meters;
    const countOf = ({ counts }) => counts.reduce((sum, count) => sum + count);
    expect([countOf(wait), wait.sum]).toEqual([3, 0]);
    sim.report(queued, "returned");
    sim.pass(2000);
    sim.finish(first);
    sim.finish(queued);
    expect([countOf(wait), wait.sum, countOf(run)]).toEqual([4, 2000, 3]);
  });

  test("a stream of short tasks does not keep another job off the node", () => {
    const sim = scenario();
    learnShort(sim);
    const stream = sim.driver.submitMany(100);
    const other = sim.job("other").submit();
    for (const task of sim.placed(stream)) sim.finish(task, inline(), 5);
    expect(sim.placed([...stream, other])).toEqual([other]);
  });

  test("two jobs with long backlogs get half of the CPUs each", () => {
    const sim = scenario({ nodes: { a: { cpu: 4 } } });
    const first = sim.driver.submitMany(20);
    const second = sim.job("second").submitMany(20);
    for (const task of sim.placed(first)) sim.finish(task);
    expect([sim.placed(first).length, sim.placed(second).length]).toEqual([2, 2]);
  });
});

describe("a task that waits in get", () => {
  function waitForChild(sim, parent, options = {}) {
    const child = sim.inside(parent).submit(options);
    sim.inside(parent).watch(child);
    sim.report(parent, "blocked");
    return child;
  }

  test("lends its CPU, and has it back ahead of new work", () => {
    const sim = scenario();
    const [parent, other] = sim.driver.submitMany(2);
    const child = waitForChild(sim, parent);
    expect(sim.placed([child, other])).toEqual([child]);
    sim.reload();
    sim.finish(child, inline("from the child"));
    expect(sim.inside(parent).received(child)).toBe("from the child");
    expect(sim.ordersFor(parent, "resumed")).toHaveLength(1);
    expect(sim.nodeOf(other)).toBeUndefined();
  });

  test("that gives up is not resumed until a CPU is free", () => {
    const sim = scenario();
    const parent = sim.submit();
    const child = waitForChild(sim, parent);
    sim.inside(parent).send({ type: "unwatch", ids: [child] });
    sim.report(parent, "resume");
    expect(sim.ordersFor(parent, "resumed")).toEqual([]);
    sim.finish(child);
    expect(sim.ordersFor(parent, "resumed")).toHaveLength(1);
  });

  /** Three short tasks in one queue, of which the first two wait for one object. */
  function twoWaiting() {
    const sim = scenario();
    learnShort(sim);
    const [first, second, third] = sim.driver.submitMany(3);
    const awaited = sim.driver.peer.mint();
    sim.driver.send({ type: "upload", id: awaited, refs: [] });
    for (const task of [first, second]) {
      sim.inside(task).watch(awaited);
      sim.report(task, "blocked");
    }
    const arrive = () => sim.driver.send({ type: "uploaded", id: awaited, blob: sim.driver.peer.blob(1).blob });
    return { sim, waiting: [first, second], third, arrive };
  }

  test("steps aside for what is queued behind it, and if short goes on in that queue", () => {
    const { sim, waiting, third, arrive } = twoWaiting();
    expect([sim.tables.allocations.size, sim.tables.nodes.get(sim.nodes.a.id).used.get("cpu")]).toEqual([3, 1000]);
    arrive();
    const { allocation } = sim.attempt(third);
    expect(waiting.flatMap((task) => sim.ordersFor(task, "resumed"))).toMatchObject([{ allocation }, { allocation }]);
    expect(sim.tables.allocations.size).toBe(1);
  });

  test("that did not get its turn in a queue waits for a CPU of its own", () => {
    const { sim, waiting, third, arrive } = twoWaiting();
    arrive();
    for (const task of waiting) sim.report(task, "blocked", { isLate: true });
    sim.reload();
    const resumed = () => waiting.map((task) => sim.ordersFor(task, "resumed").length);
    expect(resumed()).toEqual([1, 1]);
    sim.finish(third);
    expect(resumed()).toEqual([2, 1]);
  });

  test("counts as short by the time that it had its CPU", () => {
    const sim = scenario();
    sim.report(sim.submit(), "finished", { outputs: [inline()], millis: 5000, waited: 4999 });
    expect(sim.placed(sim.driver.submitMany(10))).toHaveLength(10);
  });

  test("keeps its other resources", () => {
    const sim = scenario({ nodes: { a: { resources: { gpu: 1 } } } });
    const child = waitForChild(sim, sim.submit({ resources: { gpu: 1 } }), { resources: { gpu: 1 } });
    expect(sim.nodeOf(child)).toBeUndefined();
  });

  test("can nest 50 deep on one CPU", () => {
    const sim = scenario();
    const line = [sim.submit()];
    while (line.length < 50) line.push(waitForChild(sim, line.at(-1)));
    sim.finish(line.pop());
    for (const task of line.toReversed()) {
      expect(sim.ordersFor(task, "resumed")).toHaveLength(1);
      sim.finish(task, inline("done"));
    }
    expect(sim.get(line[0])).toBe("done");
  });

  test("is answered `resumed` even if it ends first, so that its node can forget the allocation", () => {
    const sim = scenario();
    const parent = sim.submit({ retries: 0 });
    const { allocation, attempt } = sim.attempt(parent);
    waitForChild(sim, parent);
    sim.fail(parent, "crash");
    expect(sim.nodes.a.orders).toContainEqual({ type: "resumed", allocation, attempt });
  });
});
