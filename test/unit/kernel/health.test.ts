import { describe, expect, test } from "vitest";
import { isNextOrder } from "../../../src/protocol/frames.js";
import { inline, scenario } from "../support/kernel.js";
import { lendCpu } from "../support/handles.js";

describe("a node that goes silent", () => {
  test("is dead after five heartbeats; its task runs elsewhere and its results stay", () => {
    const sim = scenario();
    const [done, task] = sim.driver.submitMany(2);
    sim.finish(done, sim.nodes.a.blob("1M"));
    sim.node("b");
    sim.nodes.a.beats = false;
    sim.pass(15_000);
    expect(sim.nodeOf(task)).toBe("a");
    sim.pass(1000);
    expect([sim.nodeOf(task), sim.get(done).kind]).toEqual(["b", "blob"]);
    expect(sim.tables.objects.get(done).state.copies).toEqual([]);
  });

  test("creates nothing when it speaks again, and is told why", () => {
    const sim = scenario();
    const task = sim.submit();
    const code = sim.inside(task);
    sim.kill(sim.nodes.a);
    expect(sim.exists(code.put())).toBe(false);
    expect(sim.nodes.a.gone.message).toMatch(/sent no heartbeat for 15 s/);
  });

  test("takes a started task's retry with it", () => {
    const sim = scenario();
    const task = sim.submit({ retries: 0 });
    sim.report(task, "progress", { fraction: 0.5 });
    sim.kill(sim.nodes.a);
    expect(sim.get(task)).toEqual({ code: "CRASHED", message: expect.stringMatching(/was lost: its node "a"/) });
  });

  test("costs a task that only waits no retry, ten times", () => {
    const sim = scenario();
    const task = sim.submit({ retries: 0 });
    for (let losses = 0; losses <= 10; losses++) {
      const { node, number } = sim.attempt(task);
      expect(number).toBe(losses + 1);
      lendCpu(sim, task);
      sim.reload();
      sim.kill(node);
      sim.node(`heir ${losses}`);
    }
    expect(sim.get(task)).toEqual({ code: "CRASHED", message: expect.stringMatching(/^After 11 attempts/) });
  });

  test("takes the retry of a task that has waited and runs again", () => {
    const sim = scenario();
    const task = sim.submit({ retries: 0 });
    lendCpu(sim, task);
    sim.report(task, "resume");
    sim.kill(sim.nodes.a);
    expect(sim.get(task).code).toBe("CRASHED");
  });

  test("is forgiven once for a task that it never said it had started", () => {
    const sim = scenario();
    const task = sim.submit({ retries: 0 });
    sim.node("b");
    sim.kill(sim.nodes.a);
    expect(sim.nodeOf(task)).toBe("b");
    sim.reload();
    sim.kill(sim.nodes.b);
    expect(sim.get(task).code).toBe("CRASHED");
  });
});

test("a driver may be silent three times as long as a node", () => {
  const sim = scenario();
  const { peer } = sim.driver;
  peer.beats = false;
  sim.pass(45_000);
  expect(sim.isMember(peer.id)).toBe(true);
  sim.pass(1000);
  expect(sim.isMember(peer.id)).toBe(false);
});

test("a dead driver's tasks are stopped, and it leaves nothing behind", () => {
  const sim = scenario();
  const [running] = sim.driver.submitMany(5, { inputs: [sim.object("1M", "a")] });
  sim.kill(sim.driver.peer);
  expect(sim.ordersFor(running, "stop")).toHaveLength(1);
  sim.fail(running, "stopped");
  sim.find({ kind: "deleted", keys: sim.trash });
  sim.nodes.a.send({ type: "leave" });
  expect(sim.store.leftovers()).toEqual([]);
  sim.driver.peer.beat();
  expect(sim.driver.peer.gone.code).toBe("CONNECTION");
});

describe("a node's heartbeat", () => {
  test("has work that the node lacks dispatched again", () => {
    const sim = scenario();
    const task = sim.submit();
    sim.nodes.a.attempts.clear();
    sim.nodes.a.beat();
    expect(sim.attempt(task).number).toBe(2);
  });

  test("says nothing about orders that the node has not applied", () => {
    const sim = scenario();
    sim.nodes.a.reads = false;
    const task = sim.submit();
    sim.nodes.a.beat();
    expect(sim.attempt(task).number).toBe(1);
  });

  test("has work that the tables lack stopped", () => {
    const sim = scenario();
    sim.nodes.a.send({ type: "heartbeat", applied: 0, started: ["stray"], unstarted: [] });
    expect(sim.nodes.a.orders).toEqual([{ type: "stop", attempt: "stray", force: true }]);
  });
});

describe("orders", () => {
  test("name the frame before them, from the next leader too", () => {
    const sim = scenario({ nodes: { a: { cpu: 2 } } });
    sim.submit();
    sim.reload();
    sim.submit();
    const [first, second] = sim.nodes.a.orderFrames;
    expect([isNextOrder(first, undefined), isNextOrder(second, first), isNextOrder(second, undefined)]).toEqual([
      true,
      true,
      false,
    ]);
  });

  test("a node that beats but takes none is given up", () => {
    const sim = scenario();
    sim.nodes.a.reads = false;
    const task = sim.submit({ retries: 0 });
    sim.node("b");
    sim.pass(45_000);
    expect(sim.nodeOf(task)).toBe("a");
    sim.pass(1000);
    expect(sim.nodeOf(task)).toBe("b");
    expect(sim.events).toContainEqual(expect.stringMatching(/^Node "a" .* took no orders for 45 s/));
  });

  test("the time in which no replica could hear it does not count against the node", () => {
    const sim = scenario();
    sim.nodes.a.reads = false;
    sim.submit();
    sim.pass(40_000);
    sim.now += 60_000;
    sim.reload();
    sim.pass(40_000);
    expect(sim.isMember(sim.nodes.a.id)).toBe(true);
  });
});

test("a node can tell that it has applied other orders of the same number, before a rollback", () => {
  const sim = scenario({ nodes: { a: { cpu: 3 } } });
  const { a } = sim.nodes;
  const quiet = sim.job("quiet");
  const kept = sim.store.copy();
  sim.submit();
  sim.store = kept;
  sim.reload();
  quiet.submit();
  quiet.submit();
  const [lost, , later] = a.orderFrames;
  expect([later.seq - lost.seq, isNextOrder(later, lost)]).toEqual([1, false]);
});

describe("silence starts afresh", () => {
  test.each([
    ["a takeover", (sim) => sim.reload()],
    ["an outage", (sim) => (sim.now += 60_000)],
  ])("after %s", (_, interrupt) => {
    const sim = scenario();
    sim.nodes.a.beats = false;
    sim.pass(14_000);
    interrupt(sim);
    sim.pass(15_000);
    expect(sim.isMember(sim.nodes.a.id)).toBe(true);
    sim.pass(2000);
    expect(sim.isMember(sim.nodes.a.id)).toBe(false);
  });

  test("and is measured in the inbox's time, so a holder that is behind kills nobody", () => {
    const sim = scenario();
    const arrived = sim.now + 1000;
    const { departed } = sim.core.step([{ at: arrived, body: sim.driver.peer.batch() }], arrived + 60_000);
    expect(departed).toEqual([]);
  });
});

describe("batches", () => {
  test("one that comes twice has its effect once", () => {
    const sim = scenario();
    const id = sim.driver.peer.mint();
    const batch = sim.driver.peer.batch({ type: "put", id, value: inline() });
    sim.deliver(batch);
    sim.driver.release(id);
    sim.reload();
    sim.deliver(batch);
    expect(sim.exists(id)).toBe(false);
  });

  test("a hello that comes twice gives the same id", () => {
    const sim = scenario();
    const { id } = sim.driver.peer;
    sim.reload();
    expect(sim.driver.peer.hello().id).toBe(id);
  });
});

describe("after the store is rolled back", () => {
  function rollBack(sim, lostWork) {
    const older = sim.store.copy();
    const result = lostWork();
    sim.store = older;
    sim.reload();
    return result;
  }
  const rolledBack = { code: "CONNECTION", message: expect.stringMatching(/^The store was rolled back/) };

  test.each([
    ["batch", (sim, ref) => sim.driver.watch(ref)],
    ["beat", (sim) => sim.driver.peer.beat()],
  ])("a driver whose work is lost learns it from its next %s", (_, speak) => {
    const sim = scenario();
    const ref = rollBack(sim, () => sim.driver.put());
    speak(sim, ref);
    expect([sim.driver.peer.gone, sim.tables.jobs.size]).toEqual([rolledBack, 0]);
  });

  test("so does a node that has applied orders which the store has lost", () => {
    const sim = scenario();
    rollBack(sim, () => sim.submit());
    sim.nodes.a.beat();
    expect(sim.nodes.a.gone).toEqual(rolledBack);
  });

  test("so does a sender that the store never knew, and its id is not given again", () => {
    const sim = scenario();
    const lost = rollBack(sim, () => sim.job("lost"));
    expect(sim.job("next").jobId).not.toBe(lost.jobId);
    lost.peer.beat();
    expect(lost.peer.gone).toEqual(rolledBack);
  });
});
