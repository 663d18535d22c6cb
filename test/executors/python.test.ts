import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import {
  all,
  cancel,
  CancelledError,
  CrashError,
  file,
  get,
  inspect,
  put,
  RejectedError,
  TaskError,
  TimeoutError,
} from "heddle";
import { expect, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { failureOf, onServices } from "../support/modes.js";
import { isGone } from "../support/processes.js";
import { until } from "../support/waiting.js";
import * as tasks from "./fixtures/tasks.js";
import { PYTHON } from "./support.js";

const env = { HEDDLE_EXECUTOR_PYTHON: PYTHON, HEDDLE_CANCEL_GRACE: "500ms" };

onServices(
  (restart) => {
    test("values go there and back, as Python's own types", async () => {
      const scalars = [1, 0.5, "é😀\ud800", null, true, Buffer.of(0, 255), new Date(1234), 2n ** 70n, NaN, 1e20];
      const value = { scalars, low: -Infinity, zero: -0, data: { $bytes: "text" }, own: JSON.parse('{"__proto__":1}') };
      expect(await get(tasks.echo.remote(value))).toEqual(value);
      expect((await get(tasks.kinds.remote(...scalars))).join(" ")).toBe(
        "int float str NoneType bool bytes datetime int float float",
      );
      expect(await get(tasks.echo.remote(undefined))).toBe("default");
    });

    test("large bytes cross whole, without a walk over each", async () => {
      const large = randomBytes(40_000_000);
      expect(large.equals(await get(tasks.echo.remote(put(large)), { timeout: "20s" }))).toBe(true);
    });

    test("a large argument is sent once, and each call has a copy of its own unless it is readonly", async () => {
      const large = put({ bytes: randomBytes(1_000_000), marks: [] });
      const calls = async (task) => {
        const answers = [];
        while (answers.length < 3) answers.push(await get(task.remote(large)));
        return answers.at(-1);
      };
      expect(await calls(tasks.use)).toEqual([true, 1_000_000, 1]);
      expect(await calls(tasks.use.options({ readonly: true }))).toEqual([true, 1_000_000, 3]);
    });

    test("it mixes with other tasks, and its process is reused", async () => {
      expect(await get(tasks.echo.remote(all([tasks.nested.remote(1), tasks.echo.remote(2)])))).toEqual([1, 2]);
      const mapped = [];
      for await (const each of tasks.echo.map([1, 2, 3], { ordered: true })) mapped.push(each);
      expect(mapped).toEqual([1, 2, 3]);
      const pids = new Set();
      for (let call = 0; call < 6; call++) {
        const ref = tasks.where.remote();
        const { pid, ...context } = await get(ref);
        expect(context).toMatchObject({ taskId: ref.id, dir: [] });
        pids.add(pid);
      }
      expect(pids.size).toBeLessThanOrEqual(2);
    });

    test("it takes a file, and returns a file, a folder and the file that it took", async () => {
      const { path } = scratchFile();
      const text = "quiet ".repeat(100_000);
      writeFileSync(path, text);
      const [loud, folder, same] = await get(tasks.shout.remote(file(path)));
      expect(readFileSync(loud.path, "utf8")).toBe(text.toUpperCase());
      expect(readdirSync(folder.path).sort()).toEqual(["empty", "loud.txt"]);
      expect(readFileSync(same.path, "utf8")).toBe(text);
    });

    test("what cannot cross is refused, with the remedy", async () => {
      expect((await failureOf(tasks.echo.remote([put(1)]))).message).toMatch(/holds Ref\(.*use all\(\)/);
      expect((await failureOf(tasks.unsendable.remote())).message).toMatch(/TypeError: The result holds a Event/);
      expect((await failureOf(tasks.lostFile.remote())).message).toMatch(/nothing.txt" cannot be read/);
      const error = await failureOf(tasks.unknown.remote());
      expect(error).toBeInstanceOf(RejectedError);
      expect(error.message).toMatch(/"python" on node .* has no function "unknown".* It has crash, echo, flaky/);
    });

    test("an exception keeps its class, traceback and cause, and retryOn matches them", async () => {
      const error = await failureOf(tasks.flaky.remote(1));
      expect(error).toBeInstanceOf(TaskError);
      expect(error.message).toBe('Task "flaky" failed: ValueError: attempt 1');
      expect(error.cause).toMatchObject({ name: "ValueError", cause: { name: "FileNotFoundError", code: "ENOENT" } });
      expect(error.cause.stack).toMatch(/tasks\.py", line \d+, in flaky\n\s+raise ValueError/);
      expect(error.cause.stack).not.toContain("heddle_executor.py");
      expect(await get(tasks.flaky.options({ retryOn: ["ValueError"] }).remote(2))).toBe(3);
      expect(await get(tasks.flaky.options({ retryOn: ["ENOENT"] }).remote(1))).toBe(2);
    });

    test("an exception keeps its attributes and its members", async () => {
      const { cause } = await failureOf(tasks.mirrors.remote());
      expect(cause.errors).toMatchObject([{ name: "RateLimit", status: 429, request: "1180591620717411303424" }]);
    });

    test("the deepest argument that is accepted comes back", async () => {
      const deepest = Array.from({ length: 400 }).reduce((next) => ({ next }), null);
      expect(JSON.stringify(await get(tasks.echo.remote(deepest)))).toBe(JSON.stringify(deepest));
      expect((await failureOf(tasks.echo.remote([deepest]))).message).toContain("nested too deeply");
    });

    test("a task reports progress and hears of its cancellation", async () => {
      const log = scratchFile();
      const ref = tasks.polite.remote(log.path);
      await until(async () => (await inspect(ref)).progress === 0.5);
      await cancel(ref);
      expect(await failureOf(ref)).toBeInstanceOf(CancelledError);
      expect((await log.written(2))[1]).toBe("cancelled");
    });

    test("a task that ignores its cancellation or its timeout is killed", async () => {
      const log = scratchFile();
      const cancelled = tasks.stubborn.remote(log.path);
      await log.written();
      await cancel(cancelled);
      expect(await failureOf(cancelled)).toBeInstanceOf(CancelledError);
      // So that Python's start does not use up the timeout.
      await get(tasks.echo.remote());
      expect(await failureOf(tasks.stubborn.options({ timeout: "2s" }).remote(log.path))).toBeInstanceOf(TimeoutError);
      for (const pid of await log.written(2)) await until(() => isGone(pid));
    });

    test.each(["thread", "process"])("a %s that a failed call leaves has stopped before the retry", async (kind) => {
      const log = scratchFile();
      await get(tasks.leave.remote(log.path, kind));
      expect(log.lines().join(" ")).toMatch(/^(left )+next next$/);
    });

    test("the working directory is put back", async () => {
      expect(await get(tasks.move.remote())).toBe(await get(tasks.move.remote()));
    });

    test("a crash is retried, gives the tail of the output, and leaves no process", async () => {
      const log = scratchFile();
      expect(await get(tasks.crash.remote(log.path, 1))).toBe("survived");
      const error = await failureOf(tasks.crash.options({ retries: 0 }).remote(log.path, 1));
      expect(error).toBeInstanceOf(CrashError);
      expect(error.message).toMatch(
        /"crash" crashed in the executor "python" .*SIGKILL.*after writing:\n[^]*last words/,
      );
      for (const pid of await log.written(2)) await until(() => isGone(pid));
    });

    test("with a concurrency, calls overlap in one process, which ends with its job", async () => {
      const pids = await get([1, 2, 3].map(() => tasks.meet.options({ cpu: 2 }).remote()));
      expect(new Set(pids).size).toBe(1);
      await restart();
      await until(() => isGone(pids[0]));
    });

    test("a crash is not charged to a call that shared the process", async () => {
      const { path } = scratchFile();
      const neighbour = tasks.neighbour.options({ cpu: 2 });
      const [innocent, guilty] = [neighbour.remote(path, false), neighbour.remote(path, true)];
      expect((await failureOf(guilty)).message).toContain("exited with code 3");
      expect(await get(innocent)).toBe("innocent");
    });
  },
  { env },
);
