import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import {
  all,
  cancel,
  CancelledError,
  CrashError,
  get,
  HeddleError,
  inspect,
  release,
  status,
  TaskError,
  TimeoutError,
} from "heddle";
import { describe, expect, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { failureOf, inEachMode } from "../support/modes.js";
import { isAlive } from "../support/processes.js";
import { until } from "../support/waiting.js";
import { add, echo, fail, gated, record } from "./fixtures/common.js";
import * as tasks from "./fixtures/failures.js";

const SOURCE = fileURLToPath(new URL("fixtures/failures.ts", import.meta.url));
const lineOf = (text) =>
  readFileSync(SOURCE, "utf8")
    .split("\n")
    .findIndex((line) => line.includes(text)) + 1;
const untilDead = (pids) => until(() => !pids.map(Number).some(isAlive));

/** Runs `flaky`, and gives its value or error with what each attempt noted. */
async function runFlaky(options, how, succeedsAt) {
  const log = scratchFile();
  const ref = tasks.flaky.options({ backoff: 1, ...options }).remote(log.path, how, succeedsAt);
  const outcome = await get(ref).catch((error) => error);
  return { ref, outcome, attempts: log.lines().map((line) => line.split(" ")) };
}

const env = { HEDDLE_CANCEL_GRACE: "200ms", NODE_OPTIONS: "--max-old-space-size=128" };

function stoppingTests() {
  describe("retries", () => {
    test.each([
      [undefined, 1],
      [["OtherError"], 1],
      [true, 4],
      [["QuotaError"], 4],
      [["E_QUOTA"], 4],
    ])("with retryOn %j, an error has %i attempts", async (retryOn, count) => {
      const { outcome, attempts } = await runFlaky({ retryOn }, "throw");
      expect(outcome).toBeInstanceOf(TaskError);
      expect(attempts).toHaveLength(count);
    });

    test("a crash is retried, under the same task id", async () => {
      const { ref, outcome, attempts } = await runFlaky({}, "exit", 2);
      expect(outcome).toBe(2);
      expect(attempts.map(([number, id]) => `${number} ${id}`)).toEqual([`1 ${ref.id}`, `2 ${ref.id}`]);
      expect((await inspect(ref)).attempt).toBe(2);
    });

    test("retries wait for their backoff, up to its max", async () => {
      const { attempts } = await runFlaky({ retryOn: true, backoff: { initial: 100, max: 200 } }, "throw", 3);
      // Jitter may halve a wait.
      expect(attempts[1][2] - attempts[0][2]).toBeGreaterThanOrEqual(49);
      expect(attempts[2][2] - attempts[1][2]).toBeGreaterThanOrEqual(99);
      // Doubling 40 times would never end.
      expect(
        (await runFlaky({ retryOn: true, retries: 40, backoff: { initial: 1, max: 2 } }, "throw", 41)).outcome,
      ).toBe(41);
    });

    test("process.exit ends in CrashError after the retries", async () => {
      const { outcome, attempts } = await runFlaky({ retries: 1 }, "exit");
      expect(outcome).toBeInstanceOf(CrashError);
      expect(outcome.message).toMatch(/"flaky".*code 3/);
      expect(attempts).toHaveLength(2);
    });

    test("running out of memory ends in CrashError", async () => {
      const error = await failureOf(tasks.exhaustMemory.options({ retries: 0 }).remote());
      expect(error).toBeInstanceOf(CrashError);
      expect(error.message).toContain("ran out of memory");
    });

    test("tasks queued behind a crash succeed without retries", async () => {
      const once = tasks.exitIf.options({ retries: 0 });
      // Only tasks that are known to be short are queued behind one another.
      await get(Array.from({ length: 100 }, () => once.remote(false)));
      const refs = Array.from({ length: 200 }, (_, index) => once.remote(index === 20));
      expect(await failureOf(refs.splice(20, 1)[0])).toBeInstanceOf(CrashError);
      expect(await get(refs)).toEqual(Array(199).fill("survived"));
    });

    test("parents that wait beside a crash succeed without retries", async () => {
      const [gate, pids] = [scratchFile(), scratchFile()];
      const input = gated.options({ cpu: 0 }).remote(gate.path, true);
      const crash = tasks.exitIf.options({ retries: 0 }).remote(input);
      const parents = Array.from({ length: 12 }, () =>
        tasks.watchOver.options({ retries: 0 }).remote([crash], pids.path),
      );
      expect(new Set(await pids.written(12)).size).toBeLessThan(12);
      gate.open();
      expect(await get(parents)).toEqual(Array(12).fill("CrashError"));
    });
  });

  describe("timeouts and cancelling", () => {
    test("a timeout is for one attempt, and is retried only if retryOn names it", async () => {
      const once = await runFlaky({ timeout: "500ms" }, "hang", 2);
      expect(once.outcome).toBeInstanceOf(TimeoutError);
      const retried = await runFlaky({ timeout: "500ms", retryOn: ["TimeoutError"] }, "hang", 2);
      expect(retried.outcome).toBeGreaterThanOrEqual(2);
    });

    test("cancel aborts the signal, and fails the task and its dependents", async () => {
      const log = scratchFile();
      const ref = tasks.polite.options({ retryOn: true }).remote(log.path);
      const dependent = echo.remote(ref);
      await log.written();
      cancel(ref);
      expect(await failureOf(ref)).toBeInstanceOf(CancelledError);
      expect(await failureOf(dependent)).toBeInstanceOf(CancelledError);
      expect(await log.written(2)).toEqual(["started", "CancelledError"]);
    });

    test("a cancelled task that has not started never does, and a finished one keeps its result", async () => {
      const [gate, log] = [scratchFile(), scratchFile()];
      const input = gated.remote(gate.path, 1);
      const waiting = record.remote(log.path, input);
      cancel(waiting);
      expect(await failureOf(waiting)).toBeInstanceOf(CancelledError);
      gate.open();
      await get(input);
      cancel(input);
      expect(await get(record.remote(log.path, add.remote(input, 1)))).toBe(2);
      expect(log.lines()).toEqual(["2"]);
    });

    test.each([false, true])(
      "cancel with force %s stops a busy loop, its descendants and their processes",
      async (force) => {
        const log = scratchFile();
        const ref = tasks.spin.remote(log.path, 1);
        const pids = await log.written(4);
        cancel(ref, { force });
        expect(await failureOf(ref)).toBeInstanceOf(CancelledError);
        await untilDead(pids);
      },
    );

    test("a timeout stops a busy loop, its descendants and their processes", async () => {
      const log = scratchFile();
      const ref = tasks.spin.options({ timeout: "1500ms" }).remote(log.path, 1);
      expect(await failureOf(ref)).toBeInstanceOf(TimeoutError);
      await untilDead(await log.written(2));
      await until(async () => (await status()).tasks.running === 0);
    });
  });
}

inEachMode(
  (_, mode) => {
    // They start many executors, and an embedded node treats those like any other node.
    if (mode !== "embedded") stoppingTests();

    describe("errors", () => {
      test("an error arrives with its name, properties, cause and source line", async () => {
        const error = await failureOf(tasks.overQuota.remote());
        expect(error).toBeInstanceOf(TaskError);
        expect(error).toBeInstanceOf(HeddleError);
        expect(error).toMatchObject({ code: "TASK_FAILED", message: expect.stringMatching(/"overQuota".*over quota/) });
        expect(error.cause).toMatchObject({
          name: "QuotaError",
          code: "E_QUOTA",
          details: { limit: 5n, at: new Date(0) },
        });
        expect(error.cause.cause).toBeInstanceOf(TypeError);
        expect(error.cause.stack).toContain(`test/conformance/fixtures/failures.ts:${lineOf("throw new QuotaError")}:`);
      });

      test("what is thrown need not be an error", async () => {
        for (const value of ["text", { status: 404 }, undefined]) {
          expect((await failureOf(tasks.throwValue.remote(value))).cause).toEqual(value);
        }
      });

      test("dependents fail with their input's error, and do not run", async () => {
        const log = scratchFile();
        const source = fail.remote("at the source");
        const early = record.remote(log.path, add.remote(source, 1));
        const { message } = await failureOf(source);
        for (const ref of [early, record.remote(log.path, source), record.remote(log.path, all([source]))]) {
          expect(await failureOf(ref)).toMatchObject({ name: "TaskError", message, cause: { name: "RangeError" } });
        }
        expect(log.lines()).toEqual([]);
      });

      test("a parent may catch its child's error, or pass it on", async () => {
        expect(await get(tasks.recover.remote())).toBe("caught");
        expect((await failureOf(tasks.passOn.remote())).message).toMatch(/"passOn".*"fail".*from the child/);
      });

      test("an error thrown in a task's callback fails that task", async () => {
        expect((await failureOf(tasks.throwInTimer.remote())).cause).toBeInstanceOf(SyntaxError);
      });
    });

    describe("keys", () => {
      test("the same key gives the same refs and runs once, even after a release", async () => {
        const log = scratchFile();
        const call = (key) => tasks.randomChild.options({ key }).remote(log.path);
        const [first, second] = [call("one"), call("one")];
        expect(first.id).toBe(second.id);
        const value = await get(first);
        release(first, second);
        expect(await get(call("one"))).toBe(value);
        expect(await get(call("two"))).not.toBe(value);
        expect(log.lines()).toHaveLength(2);
      });

      test("a retried parent gets its keyed child's result, and the child runs once", async () => {
        const [runs, seen] = [scratchFile(), scratchFile()];
        const value = await get(tasks.crashAfterChild.remote(runs.path, seen.path));
        expect([runs.lines(), seen.lines()]).toEqual([["ran"], [`${value}`, `${value}`]]);
      });
    });
  },
  { env },
);
