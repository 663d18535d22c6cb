import { existsSync } from "node:fs";
import { context, get, inspect, put, Ref, status, TaskError, TimeoutError, UsageError, wait } from "heddle";
import { describe, expect, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { failureOf, inEachMode } from "../support/modes.js";
import { until } from "../support/waiting.js";
import * as tasks from "./fixtures/calls.js";
import { add, echo, fail, gated, gatedOnce } from "./fixtures/common.js";

async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

const untilIdle = () =>
  until(async () => {
    const { waiting, ready, running } = (await status()).tasks;
    return waiting + ready + running === 0;
  });

test("local needs no cluster, and still serializes", async () => {
  const argument = { date: new Date(0) };
  expect(await echo.local([argument])).toEqual(argument);
  expect(await echo.local([argument])).not.toBe(argument);
  await expect(echo.local([{ fn() {} }])).rejects.toThrow("args[0].fn is a function");
  await expect(fail.local(["here"])).rejects.toMatchObject({ name: "TaskError", cause: { message: "here" } });
  const self = await tasks.describeSelf.local([], { attempt: 3, nodeName: "mine" });
  expect(self).toMatchObject({ attempt: 3, nodeName: "mine", files: [] });
  expect(existsSync(self.dir)).toBe(false);
});

test("without a connection, a call says how to get one", () => {
  expect(() => echo.remote(1)).toThrow(/remote\(\) needs a connection.*main/);
  expect(() => context()).toThrow("only inside a task");
});

function tests() {
  describe("get, wait and inspect", () => {
    test("get keeps the order, and takes repeats and nothing", async () => {
      const ref = echo.remote("a");
      expect(await get([ref, put("b"), ref])).toEqual(["a", "b", "a"]);
      expect(await get([])).toEqual([]);
      await expect(get(5)).rejects.toThrow(UsageError);
    });

    test("a timeout or a signal ends the get and not the task", async () => {
      const gate = scratchFile();
      const ref = gated.remote(gate.path, "late");
      const patient = get(ref);
      await expect(get(ref, { timeout: "20ms" })).rejects.toThrow(TimeoutError);
      const aborter = new AbortController();
      const aborted = get(ref, { signal: aborter.signal, timeout: "1h" });
      aborter.abort(new Error("enough"));
      await expect(aborted).rejects.toThrow("enough");
      await expect(get(ref, { signal: aborter.signal })).rejects.toThrow("enough");
      gate.open();
      expect([await patient, await get(ref, { timeout: "1m" })]).toEqual(["late", "late"]);
    });

    test("get throws a failure without waiting for the other refs", async () => {
      const gate = scratchFile();
      const slow = gated.remote(gate.path);
      await expect(get([slow, fail.remote("early")])).rejects.toThrow("early");
      gate.open();
      await get(slow);
    });

    test("wait gives the same refs, counts failed ones as ready, and does not throw at its timeout", async () => {
      const gate = scratchFile();
      const refs = [gated.remote(gate.path), fail.remote("failed"), echo.remote(1)];
      const places = async (options) => {
        const { ready, pending } = await wait(refs, options);
        return [ready, pending].map((part) => part.map((ref) => refs.indexOf(ref)));
      };
      expect(await places({ count: 2 })).toEqual([[1, 2], [0]]);
      expect(await places({ count: 3, timeout: 20 })).toEqual([[1, 2], [0]]);
      expect(await places()).toEqual([[1], [0, 2]]);
      await expect(places({ count: 4 })).rejects.toThrow("count");
      gate.open();
      expect(await places({ count: 3 })).toEqual([[0, 1, 2], []]);
    });

    test("inspect follows a task, with its progress and its error", async () => {
      const [first, second] = [scratchFile(), scratchFile()];
      const ref = tasks.halfway.remote(gated.remote(first.path, second.path));
      expect(await inspect(ref)).toEqual({ state: "waiting", attempt: 0 });
      first.open();
      await until(async () => (await inspect(ref)).progress === 0.5);
      expect(await inspect(ref)).toEqual({ state: "running", attempt: 1, progress: 0.5 });
      second.open();
      await get(ref);
      expect(await inspect(ref)).toEqual({ state: "done", attempt: 1, progress: 1 });
      const failed = fail.remote("inspected");
      await wait([failed]);
      expect(await inspect(failed)).toMatchObject({ state: "failed", attempt: 1, error: expect.any(TaskError) });
    });

    test("they all work inside a task", async () => {
      const gate = scratchFile();
      expect(await get(tasks.useEverything.remote(gate.path))).toEqual([true, "TimeoutError", "done", 1]);
      gate.open();
      await untilIdle();
    });

    test("status counts tasks by state", async () => {
      const gate = scratchFile();
      const first = gatedOnce.options({ cpu: 2 }).remote(gate.path, 1);
      await until(async () => (await inspect(first)).state === "running");
      const others = [add.remote(first, 1), add.options({ cpu: 1.5 }).remote(1, 2)];
      expect(await status()).toMatchObject({
        nodes: [{ name: expect.any(String), state: "alive" }],
        tasks: { waiting: 1, ready: 1, running: 1 },
      });
      gate.open();
      await get(others);
    });
  });

  describe("map", () => {
    test("it gives results in order, for values, refs and an async source", async () => {
      async function* source() {
        yield* [1, 2, 3];
      }
      expect(await collect(tasks.square.map([1, put(2), 3]))).toEqual([1, 4, 9]);
      expect(await collect(tasks.square.map(source(), { concurrency: 1 }))).toEqual([1, 4, 9]);
      expect(await collect(tasks.square.map([]))).toEqual([]);
      expect(await collect(echo.options({ returns: 2 }).map([[1, 2]]))).toEqual([[1, 2]]);
    });

    test("unordered, a slow item holds back no other", async () => {
      const gate = scratchFile();
      const items = [{ gate: gate.path, value: "slow" }, { value: "quick" }];
      const results = tasks.gatedItem.options({ cpu: 0.5 }).map(items, { ordered: false });
      expect((await results.next()).value).toBe("quick");
      gate.open();
      expect(await collect(results)).toEqual(["slow"]);
    });

    test("with refs, it gives a failed item's ref too", async () => {
      const refs = await collect(tasks.square.map([2, -1], { refs: true }));
      expect(refs).toEqual([expect.any(Ref), expect.any(Ref)]);
      expect([await get(refs[0]), (await failureOf(refs[1])).cause.message]).toEqual([4, "negative"]);
    });

    test("it reads an endless source a bounded way ahead, and closes it", async () => {
      let [taken, read, closed] = [0, 0, false];
      function* endless() {
        try {
          for (;;) yield taken++;
        } finally {
          closed = true;
        }
      }
      for await (const value of echo.map(endless(), { concurrency: 4 })) {
        expect(value).toBe(read++);
        expect(taken - read).toBeLessThanOrEqual(4);
        if (read === 100) break;
      }
      await until(() => closed);
    });

    test("leaving it cancels the rest", async () => {
      const [gate, log] = [scratchFile(), scratchFile()];
      const items = [{ value: 1 }, { gate: gate.path, log: log.path }];
      for await (const value of tasks.gatedItem.options({ cpu: 0.5 }).map(items)) {
        expect([value, await log.written()]).toEqual([1, ["started"]]);
        break;
      }
      expect(await log.written(2)).toEqual(["started", "aborted"]);
      gate.open();
      await untilIdle();
    });

    test("an item's error and the source's come after the results before them", async () => {
      function* broken() {
        yield 2;
        throw new Error("source");
      }
      for (const [items, message] of [
        [[2, -1, 3], "negative"],
        [broken(), "source"],
      ]) {
        const results = tasks.square.map(items);
        expect((await results.next()).value).toBe(4);
        await expect(results.next()).rejects.toThrow(message);
      }
    });

    test("inside a task, it lends its CPU to the items", async () => {
      expect(await get(tasks.sumSquares.options({ cpu: 2 }).remote(10))).toBe(285);
    });
  });

  describe("inside a task", () => {
    test("context describes the attempt, and its folder goes with it", async () => {
      const refs = [tasks.describeSelf.remote(), tasks.describeSelf.remote()];
      const [first, second] = await get(refs);
      const { nodes, jobs } = await status();
      const expected = { taskId: refs[0].id, attempt: 1, jobId: jobs[0].id, nodeName: nodes[0].name };
      expect(first).toMatchObject({ ...expected, aborted: false, files: [] });
      expect(first.dir).not.toBe(second.dir);
      expect(existsSync(first.dir)).toBe(false);
    });

    test("connecting is refused", async () => {
      expect((await failureOf(tasks.connectAgain.remote())).message).toContain("connected already");
    });

    test("a variable is made once in each executor", async () => {
      const uses = await get(Array.from({ length: 20 }, () => tasks.usePlain.remote()));
      expect(uses.every(({ made }) => made === 1)).toBe(true);
      expect(uses.filter((use) => use.uses === 1)).toHaveLength(new Set(uses.map(({ pid }) => pid)).size);
    });

    test("a variable is reset between the tasks that use it", async () => {
      const baskets = await collect(tasks.fillBasket.map(Array(20).keys()));
      expect(baskets.map(({ items }) => items)).toEqual(Array.from({ length: 20 }, (_, item) => [item]));
      expect(baskets.some(({ resets }) => resets > 0)).toBe(true);
    });

    test("a variable whose init fails is tried again", async () => {
      expect(await get(tasks.useShaky.remote())).toEqual(["Error: not yet", "ready"]);
    });

    test("local takes refs, and its function may submit", async () => {
      expect(await add.local([put(1), echo.remote(2)])).toBe(3);
      expect(await tasks.sumSquares.local([3])).toBe(5);
    });
  });
}

inEachMode(tests);
