import { describe, expect, test } from "vitest";
import { filterOf, mayHave, prefixHashes } from "../../../src/features/runs/bloom.js";
import { retryPage } from "../../../src/http/inspect/run-actions.js";
import { groupFailures, runPage } from "../../../src/http/inspect/runs.js";
import { digest } from "../../../src/protocol/values/hash.js";
import { preview } from "../../../src/protocol/values/preview.js";
import { range } from "../../support/range.js";
import { CODE, specOf } from "../support/callers.js";
import { ask } from "../support/handles.js";
import { question } from "../support/questions.js";
import { recorded, value } from "../support/runs.js";
import { parseTargetOptions } from "../../../src/protocol/targets.js";

const DAY = 86_400_000;

describe("a record", () => {
  test("has its input, attempts, children, logs and error, through a failover", async () => {
    const { sim, produce, running, view } = recorded({ nodes: { a: { cpu: 2 } } });
    produce("order-1", { key: "order-1", args: [{ id: 7, password: "hunter2" }] }, "ann");
    const [root] = running();
    sim.report(root, "log", { stream: "stdout", text: "first try" });
    sim.fail(root, "crash");
    sim.reload();
    expect(await view("order-1")).toMatchObject({ state: "waiting", attempts: 1, cause: "boom" });
    sim.pass(5000);
    const child = sim.inside(root).submit({ name: "child", args: value([["x"], []]).bytes });
    sim.report(child, "log", { stream: "stderr", text: "from the child" });
    expect((await view("order-1")).tasks.map(({ state }) => state)).toEqual(["running", "running"]);
    sim.finish(child, value(3));
    sim.fail(root, "fatal", { message: "no postgres://app:pw@db/x" });
    expect(await view("order-1")).toMatchObject({
      ...{ kind: "message", task: "f", state: "failed", user: "ann", version: CODE, attempts: 2 },
      input: '[{"id": 7, "password": [secret]}]',
      error: { message: "no postgres://app:[secret]@db/x" },
      logs: [{ text: "first try" }, { text: "from the child", task: child }],
      tasks: [
        { id: root, attempts: [{ outcome: "failed", node: "a" }, { outcome: "failed" }] },
        { id: child, parent: root, input: '["x"]', result: "3" },
      ],
    });
  });

  test("of a driver's task stays after its job, and those that only fail with it have none", async () => {
    const { sim, find, view } = recorded({ nodes: { a: { cpu: 2 } } });
    const [good, bad] = [sim.submit(), sim.submit({ args: value([[1], []]).bytes })];
    sim.submit({ inputs: [bad] });
    sim.finish(good);
    sim.finish(sim.inside(bad).submit({ name: "child" }));
    sim.fail(bad);
    sim.driver.finish();
    expect(await find()).toHaveLength(1);
    expect(await view(bad)).toMatchObject({ kind: "task", input: "[1]", tasks: [{ id: bad }, { name: "child" }] });
  });

  test("has no value of a task that opts out, nor one with a secret of its node", async () => {
    const { sim, produce, running, run, view, retry } = recorded();
    produce("a", { key: "a", args: ["plain"] });
    sim.report(running()[0], "secret");
    sim.finish(running()[0], value("s3cr3t"));
    expect(await view("a")).toMatchObject({ input: '["plain"]', result: "<not recorded>" });
    ask(sim.driver, { op: "deploy", name: "d", hash: CODE, tasks: [["f", { record: false }]], keep: 1 });
    run("b", "boom", { args: ["private"] });
    expect((await retry((await view("b")).id)).refusal).toBe("Its input was not recorded.");
    for (const row of sim.store.rows.get("closedRecords").values()) expect(`${row}`).not.toMatch(/private|s3cr3t/);
  });

  test("of a graph does not show a secret as the next task's input", async () => {
    const { sim, produce, running, view } = recorded();
    produce("g", { key: "g", tasks: { a: { task: "f" }, b: { task: "f", args: [{ $task: "a" }] } }, result: "b" });
    sim.report(running()[0], "secret");
    sim.finish(running()[0], value("s3cr3t"));
    expect((await view("g")).input).toBe("tasks.a.args: []\ntasks.b.args: <not recorded>");
  });

  test("is made of a workflow that a driver calls, while it goes on and after", async () => {
    const { sim, view } = recorded();
    const flow = sim.submit({ isWorkflow: true, args: value([[1], []]).bytes });
    sim.reload();
    expect(await view(flow)).toMatchObject({ key: null, state: "running", input: "[1]" });
    sim.finish(flow, value(2));
    expect(await view(flow)).toMatchObject({ state: "finished", result: "2" });
  });

  test("is bounded, whatever its run does", async () => {
    const { sim, produce, running, view } = recorded({ nodes: { a: { cpu: 2 } }, checked: false });
    produce("k");
    const [root] = running();
    for (const index of range(300)) {
      const child = sim.inside(root).submit();
      sim.report(child, "log", { stream: "stdout", text: `${index} ${"x".repeat(1000)}` });
      if (index === 299) sim.fail(child);
      else sim.finish(child);
    }
    sim.finish(root);
    sim.check();
    const { tasks, logs, hasMoreTasks, hasMoreLogs } = await view("k");
    expect([tasks.length, logs.length, hasMoreTasks, hasMoreLogs]).toEqual([102, 15, true, true]);
    expect([tasks.at(-2).state, logs.at(-1).text.slice(0, 3)]).toEqual(["failed", "299"]);
  });
});

describe("a search", () => {
  async function filled() {
    const scene = recorded({ segmentRecords: 5, checked: false });
    for (const index of range(60)) {
      scene.run(`order-${index}`, index % 4 === 0 ? `${index % 8 ? "No stock" : "Declined"} for ${index}` : undefined);
      await scene.file();
    }
    scene.sim.reload();
    return scene;
  }

  test("pages through memory and segments, newest first, each run once", async () => {
    const { keys, produce, sim } = await filled();
    sim.now++;
    produce("order-60");
    expect(await keys()).toEqual(range(61).map((index) => `order-${60 - index}`));
    expect(await keys({ key: "order-5", state: "failed" })).toEqual(["order-56", "order-52"]);
    expect(await keys({ error: "DECLINED FOR 4" })).toEqual(["order-48", "order-40"]);
    expect(await keys({ since: sim.now - 2, until: sim.now - 1 })).toEqual(["order-59", "order-58"]);
    expect(await keys({ task: "other" })).toEqual([]);
  });

  test("by key reads only the segment that has it", async () => {
    const { keys, reads, sim } = await filled();
    expect([sim.tables.segments.size, await keys({ key: "order-17" }), reads.length]).toEqual([12, ["order-17"], 1]);
  });

  test("goes through a backlog in several steps, and finds a run that ends between them", async () => {
    const { sim, produce, running, inspector, find, keys } = recorded({ checked: false });
    for (const index of range(10_100)) {
      if (index % 50 === 0) sim.now++;
      produce(`order-${index}`);
    }
    const steps = [];
    const ask = inspector.ask.bind(inspector);
    inspector.ask = (partition, question, who) => {
      if (question.op === "runs" && steps.push(question) === 2) sim.finish(running()[0]);
      return ask(partition, question, who);
    };
    expect(await find({ key: "order-0" })).toMatchObject([{ key: "order-0", state: "finished" }]);
    expect(steps).toHaveLength(2);
    const { rows } = await runPage(inspector, { limit: 50, state: "waiting" }, null);
    expect([rows.length, steps.length]).toEqual([50, 3]);
    sim.reload();
    expect((await keys({ key: "order-77" })).sort()).toEqual(
      range(10_100)
        .map((index) => `order-${index}`)
        .filter((key) => key.startsWith("order-77"))
        .sort(),
    );
  });

  test("groups failures by what their messages have in common", async () => {
    const { inspector, keys } = await filled();
    const { groups } = await groupFailures(inspector, {}, null);
    expect(groups.map(({ cause, count }) => [cause, count])).toEqual([
      ["Declined for *", 8],
      ["No stock for *", 7],
    ]);
    expect(await keys({ cause: groups[1].cause })).toHaveLength(7);
  });

  test("refuses a cursor that is none", async () => {
    await expect(runPage(recorded().inspector, { limit: 1, after: "x" }, null)).rejects.toThrow(/cursor/);
  });

  test.each([
    ["numbers", (index) => `order-${(index * 7919) % 10_000_000}`],
    ["hashes", (index) => digest(`${index}`)],
    ["paths", (index) => `customer-${index % 1000}/order/${100_000 + index * 37}`],
  ])("is seldom misled by the filter of keys that are %s", (_, keyOf) => {
    const filter = filterOf(new Set(range(1000).flatMap((index) => prefixHashes(keyOf(index)))), 48_000);
    const passes = (index) => prefixHashes(keyOf(index)).every((hash) => mayHave(filter, hash));
    expect(range(1000).every(passes)).toBe(true);
    expect(range(5000).filter((index) => passes(1000 + index)).length).toBeLessThan(50);
  });
});

describe("retention", () => {
  test("ends successes after a week and failures after a month, with their blobs", async () => {
    const { sim, run, file, keys } = recorded({ segmentRecords: 2, missedHeartbeats: Infinity });
    for (const index of range(6)) {
      run(`k${index}`, index % 2 ? "boom" : undefined);
      await file();
    }
    const after = (days) => ((sim.now += days * DAY), sim.pass(2000), keys());
    expect(await after(8)).toEqual(["k5", "k3", "k1"]);
    expect([await after(23), sim.trash.length]).toEqual([[], 2]);
  });

  test("over the budget, takes the oldest successes before any failure", async () => {
    const { run, file, keys } = recorded({ segmentRecords: 1, runBudget: 3000 });
    for (const index of range(6)) {
      run(`k${index}`, index < 2 ? "boom" : undefined);
      await file();
    }
    expect(await keys()).toEqual(["k5", "k1", "k0"]);
  });

  test("keeps Redis bounded while S3 is away, and says so", async () => {
    const { sim, run, keys } = recorded({ checked: false });
    sim.find({ kind: "memory", used: 0, limit: 400_000 });
    for (const index of range(100)) run(`k${index}`, index % 20 ? undefined : "boom");
    sim.check();
    expect([...sim.store.rows.get("closedRecords").values()].reduce((sum, row) => sum + row.length, 0)).toBeLessThan(
      20_000,
    );
    expect(await keys({ state: "failed" })).toHaveLength(5);
    expect(sim.events.filter((text) => text.startsWith("Records of runs are dropped"))).toHaveLength(1);
  });
});

describe("running again", () => {
  test("has the same input and the current options, and a second copy of the message gets the new answer", async () => {
    const { sim, run, view, retry, running, produce, deliverAnswers } = recorded();
    run("k", "boom", { args: [1] });
    ask(sim.driver, { op: "deploy", name: "d", hash: CODE, tasks: [["f", { retries: 9 }]], keep: 1 });
    const { id } = await view("k");
    const again = await retry(id);
    expect(sim.tables.tasks.get(again.run).spec.task.retries).toBe(9);
    expect((await retry(id)).refusal).toBe("It is running already.");
    deliverAnswers();
    produce("k", { key: "k", args: [1] });
    sim.finish(running()[0]);
    expect([deliverAnswers(), await view("k")]).toMatchObject([["value"], { input: "[1]", state: "finished" }]);
  });

  test("never repeats what has succeeded since, even once its key has expired", async () => {
    const { sim, run, view, retry, running, inspector } = recorded();
    run("k", "boom", { ttl: "1s" });
    const { run: second } = await retry((await view("k")).id);
    sim.finish(running()[0]);
    sim.pass(3000);
    expect(sim.tables.tickets.size).toBe(0);
    expect((await retryPage(inspector, { limit: 9 }, false, null)).rows).toMatchObject([
      { refusal: "Its key has been used again since." },
    ]);
    expect([(await retry(second)).refusal, running()]).toEqual([expect.stringMatching(/succeeded/), []]);
    expect((await retry(second, true)).run).toBe(running()[0]);
  });

  test("makes a whole graph again", async () => {
    const { sim, produce, running, view, retry } = recorded();
    const tasks = { a: { task: "f", args: [1] }, b: { task: "f", args: [{ $task: "a" }] } };
    produce("g", { key: "g", tasks, result: "b" });
    sim.fail(running()[0]);
    await retry((await view("g")).id);
    for (const result of [5, 6]) sim.finish(running()[0], value(result));
    expect(await view("g")).toMatchObject({ result: "6", input: "tasks.a.args: [1]\ntasks.b.args: [5]" });
  });

  test("of a submitted call keeps its code and its large input until the record goes", async () => {
    const { sim, view, retry, running } = recorded({ missedHeartbeats: Infinity });
    const large = sim.object(500_000);
    const { key } = sim.tables.objects.get(large).state.blob;
    const call = { id: sim.driver.peer.mint(), args: null, inputs: [large], refs: [] };
    ask(sim.driver, { op: "submit", spec: specOf(), call, key: "k", ttl: 0, retry: false });
    sim.fail(running()[0]);
    sim.driver.finish();
    sim.pass(2000);
    sim.reload();
    expect(sim.trash).not.toContain(key);
    await retry((await view("k")).id);
    expect(sim.attempt(running()[0]).inputs).toMatchObject([{ blob: { key } }]);
    sim.finish(running()[0]);
    sim.now += 31 * DAY;
    sim.pass(3000);
    expect(sim.trash).toContain(key);
  });

  test("of a schedule's tick has the schedule's current options", async () => {
    const { sim, find, retry, running } = recorded();
    const timetable = { cron: "* * * * *", tz: "UTC", overlap: "allow", ttl: DAY };
    const call = () => ({ id: sim.driver.peer.mint(), args: value([[1], []]).bytes, inputs: [], refs: [] });
    const set = (retries) =>
      ask(sim.driver, { op: "schedule", name: "s", timetable, spec: specOf({ retries }), call: call() });
    sim.pass(set(0) - sim.now);
    sim.fail(running()[0]);
    const [tick] = await find({ key: "s@" });
    expect(tick).toMatchObject({ kind: "tick", state: "failed" });
    set(9);
    const { run } = await retry(tick.id);
    expect(sim.tables.tasks.get(run).spec.task.retries).toBe(9);
  });

  test("is for the tenant's administrators and the sender", async () => {
    const { sim, run, view } = recorded();
    run("k", "boom");
    const asked = { ...(await view("k")), op: "rerun", call: new Uint8Array(1), force: false };
    expect(() => question(sim, asked, { user: "bob", see: ["root"], submit: ["root"], act: [] })).toThrow(/adminacl/);
  });
});

test("a paused deployment starts nothing, through a failover, but lets a running task call others", async () => {
  const { sim, produce, running } = recorded();
  for (const key of ["a", "b", "c"]) produce(key);
  const pause = (isPaused) => question(sim, { op: "pause", deployment: "d", isPaused });
  expect([pause(true), pause(true)]).toEqual([true, false]);
  const [first] = running();
  const child = sim.inside(first).submit();
  sim.finish(first);
  sim.finish(child);
  sim.reload();
  sim.pass(2000);
  expect([running(), question(sim, { op: "status" }).paused]).toMatchObject([[], [{ cause: "operator" }]]);
  expect(question(sim, { op: "explain", id: [...sim.tables.tasks.values()][0].id }).reason.kind).toBe("paused");
  pause(false);
  sim.finish(running()[0]);
  sim.finish(running()[0]);
  expect([sim.tables.tasks.size, sim.tables.throttles.size]).toEqual([0, 0]);
});

test.each([{ target: "db" }, { cache: true }])("a task with %o goes on after a pause", (options) => {
  const { sim, produce, running } = recorded();
  ask(sim.driver, {
    op: "setTarget",
    path: "db",
    settings: parseTargetOptions("db", { limits: { concurrency: 1 } }),
    mustExist: false,
  });
  ask(sim.driver, { op: "deploy", name: "d", hash: CODE, tasks: [["f", options]], keep: 1 });
  for (const key of ["a", "b", "c"]) produce(key, { key, args: [key] });
  question(sim, { op: "pause", deployment: "d", isPaused: true });
  sim.finish(running()[0]);
  sim.pass(2000);
  expect(running()).toEqual([]);
  question(sim, { op: "pause", deployment: "d", isPaused: false });
  sim.finish(running()[0]);
  sim.finish(running()[0]);
  expect(sim.tables.tasks.size).toBe(0);
});

test("a cancelled task counts as cancelled, with the attempt that it had", () => {
  const { sim } = recorded();
  const task = sim.submit();
  sim.pass(2000);
  sim.driver.cancel(task);
  expect(sim.history.at(-1)).toMatchObject({ type: "cancelled", attempt: 1, node: "a", millis: 2000 });
  expect(question(sim, { op: "status" }).tasks).toMatchObject({ failed: 0, cancelled: 1 });
});

test("a preview masks secrets, and ends whatever the value", () => {
  const cycle = { headers: [["Authorization", "abc"]], url: "https://x/?token=abc&page=2", maxTokens: 5 };
  expect(preview(cycle, 200)).toBe(
    '{"headers": [["Authorization", [secret]]], "url": "https://x/?token=[secret]&page=2", "maxTokens": 5}',
  );
  expect(preview(Object.assign(cycle, { cycle }), 500)).toHaveLength(501);
  expect(preview([new Array(2 ** 31), 1], 30)).toHaveLength(31);
  expect(
    preview(
      new Map([
        ["apiKey", 1],
        [2n, Buffer.alloc(2048)],
      ]),
      99,
    ),
  ).toBe('{"apiKey": [secret], 2: <Buffer of 2 KiB>}');
});
