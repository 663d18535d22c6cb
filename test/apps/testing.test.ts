import { pbkdf2 } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import {
  actor,
  all,
  batch,
  connect,
  context,
  disconnect,
  file,
  get,
  inspect,
  RetryAfter,
  schedule,
  send,
  task,
  use,
} from "heddle";
import { testCluster } from "heddle/testing";
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { project } from "../support/project.js";
import { sendMail } from "./shop/mailer.js";
import { mail, order } from "./shop/orders.js";

vi.mock("./shop/mailer.js", () => ({ sendMail: vi.fn() }));
beforeEach(() => void sendMail.mockReset());

const texts = () => sendMail.mock.calls.map(([, text]) => text);

describe("a test cluster", () => {
  let cluster;
  beforeEach(async () => void (cluster = await testCluster({ resources: { gpu: 1 } })));
  afterEach(() => cluster.close());

  test("runs tasks, nested calls, streams, batches and actors that the test declares, on copies of their values", async () => {
    const seen = [];
    const double = batch("double", (numbers) => numbers.map((each) => 2 * each));
    const count = task("count", function* (to) {
      for (let each = 1; each <= to; each++) yield each;
    });
    const Sum = actor(
      "sum",
      class {
        total = 0;
        add(n) {
          return (this.total += n);
        }
      },
    );
    const run = task(
      "run",
      async (given) => {
        seen.push(given);
        const [sum, totals] = [Sum.create(), []];
        for await (const item of count.remote(given.to)) totals.push(sum.add.remote(double.remote(item)));
        return all(totals);
      },
      { cache: true, resources: { gpu: 1 } },
    );
    const given = { to: 3, large: new Uint8Array(500_000) };
    expect(await get([run.remote(given), run.remote(given)])).toEqual([
      [2, 6, 12],
      [2, 6, 12],
    ]);
    expect([seen.length, seen[0] === given, seen[0].large.length]).toEqual([2, false, 500_000]);
    await expect(get(task("run", () => () => {}).remote())).rejects.toThrow(/result of task "run".*function/);
  });

  test("skips a workflow's sleep and its timeout, with its module mocked", async () => {
    const run = await order.submit(["ann"], { key: "o-1" });
    const other = await order.submit(["bob"], { key: "o-2" });
    await cluster.advance("71h");
    expect(texts()).toEqual(["thanks", "thanks"]);
    await cluster.advance("1h");
    expect(texts()).toEqual(["thanks", "thanks", "reminder", "reminder"]);
    await send("o-1", "review", "good");
    expect(await get(run)).toBe("good");
    await cluster.advance("7d");
    expect(await get(other)).toBe("none");
    expect(Math.round((cluster.now() - Date.now()) / 86_400_000)).toBe(10);
  });

  test("moves schedules, debounces and RetryAfter with its clock", async () => {
    await schedule("hourly", { cron: "0 * * * *" }, mail, ["ann", "tick"]);
    mail.options({ debounce: { key: "k", wait: "4h" } }).remote("ann", "debounced");
    const slow = task("slow", () => (context().attempt === 1 ? Promise.reject(new RetryAfter("2h")) : "done")).remote();
    await cluster.advance("1h");
    expect((await inspect(slow)).state).toBe("waiting");
    await cluster.advance("2h");
    expect([await get(slow), texts()]).toEqual(["done", ["tick", "tick", "tick"]]);
  });

  test("does not skip ahead while a task waits for the disk", async () => {
    task("reader", async () => {
      const path = join(context().dir, "large");
      writeFileSync(path, Buffer.alloc(1 << 20));
      // These take up Node's threads, which makes the disk slow.
      for (let thread = 0; thread < 4; thread++) pbkdf2("", "", 100_000, 64, "sha512", () => {});
      await get(file(path));
      await mail.submit(["ann", "after"]);
    }).remote();
    await cluster.advance(0);
    expect(texts()).toEqual(["after"]);
  });

  test("fails attempts on purpose, before or after their function", async () => {
    cluster.fail(mail, { times: 2 });
    await get(mail.remote("ann", "once"));
    cluster.fail("mail", { after: true });
    await get(mail.remote("ann", "twice"));
    expect(texts()).toEqual(["once", "twice", "twice"]);
    cluster.fail(mail, { error: new RangeError("full") });
    await expect(get(mail.remote("ann", "never"))).rejects.toMatchObject({ cause: { name: "RangeError" } });
  });

  test("stays while the code under test connects and disconnects, and ends a task that hangs", async () => {
    await connect({ redisUrl: "redis://127.0.0.1:1" });
    await disconnect();
    const stuck = task("stuck", () => new Promise(() => {}), { timeout: 20 });
    stuck.options({ timeout: undefined }).remote();
    const stopped = task(
      "stopped",
      () => new Promise((_, reject) => context().signal.addEventListener("abort", reject)),
    );
    await expect(get(stopped.options({ timeout: 20 }).remote())).rejects.toThrow(/timed out/);
  });

  test("refuses a hook that does not go on, and makes no late call", async () => {
    const remove = use({ call: (_, next) => Promise.resolve().then(next) });
    expect(() => mail.remote("ann", "late")).toThrow(/call hook .* did not call next/);
    remove();
    onTestFinished(use({ run() {} }));
    await expect(get(mail.remote("ann", "skipped"))).rejects.toThrow(/run hook .* did not call next/);
    expect(texts()).toEqual([]);
  });
});

describe("local, with no cluster", () => {
  test("makes nested calls, under fake timers too", async () => {
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    const add = task("add", (a, b) => a + b);
    const fib = task("fib", (n) => (n < 2 ? n : add.remote(fib.remote(n - 1), fib.remote(n - 2))));
    const risky = task("risky", () =>
      get(add.remote(1, task("bad", () => JSON.parse("{")).remote())).catch(({ cause }) => cause.name),
    );
    expect([await fib.local([10]), await risky.local([])]).toEqual([55, "SyntaxError"]);
  });

  test("runs a workflow's calls once, and says what needs a test cluster", async () => {
    expect(await order.local(["ann"], { messages: { review: ["good"] } })).toBe("good");
    expect(texts()).toEqual(["thanks", "reminder"]);
    const Idle = actor("idle", class {});
    await expect(task("make", () => Idle.create()).local([])).rejects.toThrow(/no actors.*testCluster\(\)/);
  });
});

test("under node:test, a task's lines are covered", async () => {
  const folder = project({
    "tasks.mjs": `import { sleep, task, workflow } from "heddle";
      export const greet = task("greet", function greeting(name) { return "hello " + name; });
      export const later = workflow("later", async (name) => (await sleep("3d"), greet.remote(name)));`,
    "later.test.mjs": `import assert from "node:assert/strict";
      import { test } from "node:test";
      import { get } from "heddle";
      import { testCluster } from "heddle/testing";
      import { later } from "./tasks.mjs";
      test("it waits", async (t) => {
        const cluster = await testCluster();
        t.after(() => cluster.close());
        const run = later.remote("ann");
        await cluster.advance("3d");
        assert.equal(await get(run), "hello ann");
      });`,
  }).link();
  const coverage = join(folder.cwd, "coverage");
  const { code, stdout } = await folder.node(["--test", "later.test.mjs"], { NODE_V8_COVERAGE: coverage }).ended;
  expect([code, stdout]).toEqual([0, expect.stringContaining("pass 1")]);
  const scripts = readdirSync(coverage).flatMap((name) => JSON.parse(readFileSync(join(coverage, name))).result);
  const greeting = scripts
    .flatMap(({ functions }) => functions)
    .find(({ functionName }) => functionName === "greeting");
  expect(greeting.ranges[0].count).toBe(1);
  expect(readdirSync(folder.temp)).toEqual([]);
});
