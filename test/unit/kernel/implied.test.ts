// What has no row of its own. The scenario compares the store with the tables after every step.
import { describe, expect, test } from "vitest";
import { inline, scenario } from "../support/kernel.js";

const stored = (sim, table) => [...sim.store.rows.get(table).keys()];

describe("the output of a driver's call", () => {
  test("has no row until it changes, and a takeover finds it with its readers", () => {
    const sim = scenario();
    const [first, second] = sim.driver.submitTuple(2);
    const sum = sim.submit({ inputs: [second], refs: [first] });
    const box = sim.driver.put("box", [sum]);
    sim.driver.watch(first, second, sum);
    expect(stored(sim, "objects")).toEqual([box]);
    // In reverse, a task comes before the one whose output it names.
    sim.core = sim.store.load("reversed", sim.tables.policy, sim.now, (rows) => rows.reverse());
    sim.check();
    sim.finish(first, [inline("a"), inline("b")]);
    sim.reload();
    sim.finish(sum, inline("ab"));
    expect([first, second, sum].map((id) => sim.driver.received(id))).toEqual(["a", "b", "ab"]);
    expect(stored(sim, "watchLists")).toEqual([]);
  });

  test("is not delivered again, or once its get was withdrawn, while others of that get still wait", () => {
    const sim = scenario({ nodes: { a: { cpu: 3 } } });
    const [answered, withdrawn, awaited] = sim.driver.submitMany(3);
    sim.driver.watch(answered, withdrawn, awaited);
    sim.finish(answered);
    sim.driver.send({ type: "unwatch", ids: [withdrawn] });
    sim.reload();
    sim.finish(withdrawn);
    sim.finish(awaited);
    expect(sim.driver.replies.filter(({ type }) => type === "delivery").map(({ id }) => id)).toEqual([
      answered,
      awaited,
    ]);
  });

  test("stays released through a takeover, and is freed when its task ends", () => {
    const sim = scenario();
    const task = sim.submit();
    sim.driver.release(task);
    sim.reload();
    sim.finish(task);
    expect(sim.exists(task)).toBe(false);
  });

  test("that was waited for, and is then wanted, is delivered with its value", () => {
    const sim = scenario();
    const tasks = sim.driver.submitMany(2);
    sim.driver.send({ type: "watch", ids: tasks, values: false });
    sim.driver.watch(...tasks);
    sim.reload();
    sim.finish(tasks[0]);
    expect(sim.driver.received(tasks[0])).toBe("value");
  });
});

describe("attempts that go to a node together", () => {
  function queueUp(count) {
    const sim = scenario();
    sim.finish(sim.submit(), inline(), 0.1);
    return { sim, tasks: sim.driver.submitMany(count) };
  }

  test("share a few rows", () => {
    const { sim, tasks } = queueUp(200);
    expect(sim.placed(tasks)).toHaveLength(200);
    expect([stored(sim, "attempts").length, stored(sim, "attemptLists").length]).toEqual([1, 4]);
  });

  test("each keep their own fate through a takeover", () => {
    const { sim, tasks } = queueUp(5);
    const [, finished, started, failed, untouched] = tasks;
    sim.finish(finished);
    sim.report(started, "progress", { fraction: 0.5 });
    sim.fail(failed);
    sim.reload();
    expect([finished, started, failed, untouched].map((id) => sim.driver.inspect(id))).toMatchObject([
      { state: "done" },
      { state: "running", progress: 0.5 },
      { state: "failed" },
      { state: "running", attempt: 1 },
    ]);
    sim.finish(untouched, inline("late"));
    expect(sim.get(untouched)).toBe("late");
    expect(stored(sim, "attemptLists")).toEqual([]);
  });
});
