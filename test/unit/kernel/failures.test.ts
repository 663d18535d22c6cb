import { describe, expect, test } from "vitest";
import { alias, inline, scenario, specOf } from "../support/kernel.js";

const ROOMY = { nodes: { a: { cpu: 8 } } };

describe("retries", () => {
  test("a thrown error is final, and fails the dependents with the same error", () => {
    const sim = scenario();
    const task = sim.submit();
    const dependent = sim.submit({ inputs: [sim.submit({ inputs: [task] })] });
    sim.fail(task, "error", { message: "no such user" });
    expect(sim.get(dependent)).toEqual({ code: "TASK_FAILED", message: "no such user" });
  });

  test("a crash is retried as often as `retries` says, across takeovers", () => {
    const sim = scenario();
    const task = sim.submit({ retries: 2 });
    for (const number of [1, 2, 3]) {
      expect(sim.driver.inspect(task)).toMatchObject({ state: "running", attempt: number });
      sim.fail(task, "crash");
      sim.reload();
    }
    expect(sim.get(task)).toEqual({ code: "CRASHED", message: "After 3 attempts: boom" });
  });

  test.each([
    [true, "error", 2],
    [["ECONNRESET"], "error", 2],
    [["RangeError"], "error", undefined],
    [true, "fatal", undefined],
  ])("with retryOn %j, after a failure of kind %s the next attempt is %s", (retryOn, kind, number) => {
    const sim = scenario();
    const task = sim.submit({ retryOn });
    sim.fail(task, kind, { names: ["TypeError", "ECONNRESET"] });
    expect(sim.attempt(task)?.number).toBe(number);
  });

  test("the backoff doubles up to its maximum, and survives a takeover", () => {
    const sim = scenario();
    const task = sim.submit({ retries: 5, backoff: { initial: 1000, max: 5000 } });
    for (const [least, most] of [
      [1000, 1500],
      [2000, 3000],
      [4000, 5000],
      [5000, 5000],
    ]) {
      sim.fail(task, "crash");
      sim.reload();
      sim.pass(least - 1);
      expect(sim.nodeOf(task)).toBeUndefined();
      sim.pass(most - least + 1);
      expect(sim.nodeOf(task)).toBe("a");
    }
  });

  test("a task that died beside another runs again alone, uncharged", () => {
    const sim = scenario();
    const task = sim.submit({ retries: 0 });
    sim.fail(task, "bumped");
    expect(sim.attempt(task)).toMatchObject({ number: 2, alone: true });
  });

  test("a late result of an earlier attempt does not count, and its blob is removed", () => {
    const sim = scenario();
    const task = sim.submit();
    const { attempt } = sim.attempt(task);
    sim.fail(task, "crash");
    const late = sim.nodes.a.blob("1M");
    sim.nodes.a.send({ type: "finished", attempt, millis: 1, outputs: [late] });
    sim.finish(task, inline("second"));
    expect([sim.get(task), sim.trash]).toEqual(["second", [late.blob.key]]);
  });
});

describe("cancelling", () => {
  test("fails the task at once, and keeps its CPU charged until it has stopped", () => {
    const sim = scenario();
    const [task, next] = sim.driver.submitMany(2);
    sim.driver.cancel(task);
    expect(sim.get(task)).toEqual({ code: "CANCELLED", message: 'Task "f" was cancelled.' });
    sim.driver.cancel(task, true);
    expect(sim.ordersFor(task, "stop").map(({ force }) => force)).toEqual([false, true]);
    expect(sim.nodeOf(next)).toBeUndefined();
    sim.finish(task);
    expect([sim.get(task).code, sim.nodeOf(next)]).toEqual(["CANCELLED", "a"]);
  });

  test("reaches descendants, through a child that has returned, and nothing else", () => {
    const sim = scenario(ROOMY);
    const [parent, bystander] = sim.driver.submitMany(2);
    const child = sim.inside(parent).submit();
    const grandchild = sim.inside(child).submit();
    sim.finish(child, alias(grandchild));
    sim.reload();
    sim.driver.cancel(parent);
    expect([parent, grandchild, bystander].map((task) => sim.ordersFor(task, "stop").length)).toEqual([1, 1, 0]);
  });

  test("all() cancels its members, and a finished one keeps its value", () => {
    const sim = scenario();
    const members = sim.driver.submitMany(3);
    sim.finish(members[0], inline("done"));
    sim.driver.cancel(sim.driver.all(members));
    expect(members.map((task) => sim.get(task).code ?? sim.get(task))).toEqual(["done", "CANCELLED", "CANCELLED"]);
  });

  test("a timeout stops the attempt's children, but not those of the next attempt", () => {
    const sim = scenario(ROOMY);
    const parent = sim.submit({ retryOn: ["TimeoutError"] });
    const old = sim.inside(parent).submit();
    sim.timeOut(parent);
    const fresh = sim.inside(parent).submit();
    sim.reload();
    sim.pass(1);
    expect([old, fresh].map((task) => sim.ordersFor(task, "stop").length)).toEqual([1, 0]);
  });
});

describe("a job's end", () => {
  test("waits for its tasks, then leaves only its code to be deleted", () => {
    const sim = scenario();
    const task = sim.submit({ inputs: [sim.driver.put()] });
    expect(sim.driver.finish()).toBeUndefined();
    sim.finish(task);
    expect(sim.driver.ended.unobserved.count).toBe(0);
    expect(sim.nodes.a.orders).toContainEqual({ type: "jobEnded", job: sim.driver.jobId, keepsCode: false });
    sim.find({ kind: "deleted", keys: sim.trash });
    sim.nodes.a.send({ type: "leave" });
    expect(sim.store.leftovers()).toEqual([]);
  });

  test("comes after the answers to the gets that its last task settles", () => {
    const sim = scenario({ stepWeight: 1000 });
    const refs = sim.driver.submitTuple(20);
    sim.driver.watch(...refs);
    sim.driver.finish();
    sim.finish(refs[0], Array(20).fill(inline("done")));
    expect(refs.map((ref) => sim.driver.received(ref))).toEqual(Array(20).fill("done"));
    expect(sim.driver.ended).toBeDefined();
  });

  test("comes after the answers that wait until the driver has read more", () => {
    const sim = scenario({ replyCredit: 1000 });
    const refs = [1, 2, 3].map(() => sim.driver.put("x".repeat(2000)));
    sim.driver.send({ type: "watch", ids: refs, values: true }, { type: "finish", cancel: false });
    sim.pass(3000);
    expect(refs.map((ref) => sim.driver.received(ref)?.length)).toEqual([2000, 2000, 2000]);
    expect(sim.driver.ended).toBeDefined();
  });

  test("with cancel, a result that names what the task was no longer allowed to make is no failure", () => {
    const sim = scenario();
    const { attempt } = sim.attempt(sim.submit());
    const call = { id: sim.nodes.a.mint(), args: Buffer.alloc(0), inputs: [], refs: [] };
    sim.deliver(
      sim.driver.peer.batch({ type: "finish", cancel: true }),
      sim.nodes.a.batch(
        { type: "submit", by: attempt, spec: specOf(), calls: [call] },
        { type: "finished", attempt, millis: 1, outputs: [alias(call.id)] },
      ),
    );
    expect(sim.driver.ended.unobserved).toEqual({ count: 0, errors: [] });
  });

  test("code that two jobs share stays until the second has ended", () => {
    const sim = scenario();
    const other = sim.job("other");
    sim.driver.finish();
    const task = other.submit();
    const { key } = sim.attempt(task).code;
    expect(sim.trash).not.toContain(key);
    sim.finish(task);
    other.finish();
    expect(sim.trash).toContain(key);
  });
});

describe("unobserved failures", () => {
  test("are reported when the job ends, once however many tasks they failed", () => {
    const sim = scenario();
    const task = sim.submit();
    sim.driver.submitMany(3, { inputs: [task] });
    sim.fail(task);
    sim.reload();
    expect(sim.driver.finish().unobserved).toEqual({ count: 1, errors: [{ code: "TASK_FAILED", message: "boom" }] });
  });

  test("are all counted, and the first few shown", () => {
    const sim = scenario();
    const tasks = sim.driver.submitMany(8);
    sim.driver.release(...tasks);
    for (const task of tasks) sim.fail(task);
    const { count, errors } = sim.driver.finish().unobserved;
    expect([count, errors.length]).toEqual([8, 5]);
  });

  test.each([
    ["a get of a dependent", (sim, task) => sim.get(sim.submit({ inputs: [task] }))],
    ["inspect", (sim, task) => sim.driver.inspect(task)],
    ["cancel", (sim, task) => sim.driver.cancel(task)],
  ])("do not include one that was seen by %s", (_, look) => {
    const sim = scenario();
    const task = sim.submit();
    sim.fail(task);
    look(sim, task);
    expect(sim.driver.finish().unobserved.count).toBe(0);
  });

  test("do not include those of a cancelled task's children, though it went on to return", () => {
    const sim = scenario(ROOMY);
    const parent = sim.submit();
    sim.fail(sim.inside(parent).submit());
    sim.driver.cancel(parent);
    sim.finish(parent);
    expect(sim.driver.finish().unobserved.count).toBe(0);
  });

  test.each([
    ["fail", 0],
    ["finish", 40],
  ])("of a parent's children are counted alike when takeovers cut its end short (%s: %d)", (end, count) => {
    const sim = scenario({ nodes: { a: { cpu: 64 } }, stepWeight: 1000 });
    const parent = sim.submit();
    sim.driver.watch(parent);
    const children = sim.inside(parent).submitMany(40);
    const grandchildren = children.slice(20).map((child) => {
      const grandchild = sim.inside(child).submit();
      sim.finish(child, alias(grandchild));
      return grandchild;
    });
    for (const task of [...children.slice(0, 20), ...grandchildren]) sim.fail(task);
    sim.settles = false;
    sim[end](parent);
    for (let takeover = 0; takeover < 3; takeover++) {
      expect(children.some((child) => sim.exists(child))).toBe(true);
      sim.reload();
      sim.find({ kind: "quiet" });
    }
    sim.settles = true;
    sim.pass(1);
    expect(sim.tables.jobs.get(sim.driver.jobId).failedHolders.size).toBe(0);
    expect(sim.driver.finish().unobserved.count).toBe(count);
  });

  test("do not include the second failure in an all() whose first was seen", () => {
    const sim = scenario();
    const tasks = sim.driver.submitMany(2);
    sim.driver.watch(sim.driver.all(tasks));
    for (const task of tasks) sim.fail(task);
    expect(sim.driver.finish().unobserved.count).toBe(0);
  });
});

test("a stream that times out keeps its children for the retry, since its items may name them", () => {
  const sim = scenario({ nodes: { a: { cpu: 2 } } });
  const stream = sim.submit({ window: 2, retryOn: true });
  const child = sim.inside(stream).submit();
  sim.driver.hold(child);
  sim.timeOut(stream);
  sim.finish(child);
  expect(sim.get(child)).toBe("value");
});

test("a driver hears that its job has ended before a late beat is answered", () => {
  const sim = scenario();
  const { peer } = sim.driver;
  const kept = sim.submit();
  // Work that outlives the driver lets that go at once, and not at the end of the step.
  sim.tables.tasks.edit(sim.tables.tasks.get(kept)).outlives = true;
  sim.deliver(peer.batch({ type: "finish", cancel: true }), { kind: "beat", ...peer.header, handled: 1 });
  expect(peer.frames.slice(-2)).toMatchObject([{ replies: [{ type: "ended" }] }, { type: "gone" }]);
});
