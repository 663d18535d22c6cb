import { all, cancel, get, put, RejectedError } from "heddle";
import { expect, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { failureOf, inEachMode } from "../support/modes.js";
import { add, echo, gated } from "./fixtures/common.js";
import { bytes, countArguments, range } from "./fixtures/values.js";

const env = {
  HEDDLE_MAX_ARGUMENTS: "5",
  HEDDLE_MAX_RETURNS: "3",
  HEDDLE_MAX_VALUE_SIZE: "1Mi",
  HEDDLE_MAX_QUEUED_TASKS: "20",
};

inEachMode(
  () => {
    test("a call past a limit is refused at once, naming the setting", async () => {
      const six = Array.from({ length: 6 }, (_, index) => put(index));
      expect(() => countArguments.remote(...six)).toThrow("HEDDLE_MAX_ARGUMENTS");
      expect(() => echo.remote(six)).toThrow("HEDDLE_MAX_ARGUMENTS");
      expect(() => all(six)).toThrow("HEDDLE_MAX_ARGUMENTS");
      expect(() => range.options({ returns: 4 }).remote(4)).toThrow("HEDDLE_MAX_RETURNS");
      expect(() => put(Buffer.alloc(2_000_000))).toThrow("HEDDLE_MAX_VALUE_SIZE");
      expect(() => echo.remote({ text: "x".repeat(2_000_000) })).toThrow("HEDDLE_MAX_VALUE_SIZE");
      expect(await get(countArguments.remote(...six.slice(1)))).toEqual([5, 5]);
      expect(await get(range.options({ returns: 3 }).remote(3))).toEqual([0, 1, 2]);
    });

    test("a result past the limit fails its task, naming the setting", async () => {
      const error = await failureOf(bytes.remote(2_000_000, 0));
      expect(error).toBeInstanceOf(RejectedError);
      expect(error.message).toContain("HEDDLE_MAX_VALUE_SIZE");
    });

    test("a task past the queue's limit is refused while the others wait", async () => {
      const gate = scratchFile();
      const first = gated.remote(gate.path, 1);
      const queued = Array.from({ length: 19 }, () => add.remote(first, 1));
      expect((await failureOf(add.remote(first, 1))).message).toContain("HEDDLE_MAX_QUEUED_TASKS");
      gate.open();
      expect(await get(queued)).toEqual(Array(19).fill(2));
    });

    test("an option that is true or false takes nothing else", async () => {
      expect(() => cancel(put(1), { force: "yes" })).toThrow(/"force".*true or false/);
      await expect(echo.map([1], { ordered: "no" }).next()).rejects.toThrow(/"ordered".*true or false/);
      await expect(echo.map([1], { refs: 1 }).next()).rejects.toThrow(/"refs".*true or false/);
    });

    test.each([
      [{ cpu: -1 }, /"cpu" of task "add"/],
      [{ cpus: 1 }, /Unknown option "cpus"/],
      [{ memory: "lots" }, /"memory"/],
      [{ resources: { gpu: NaN } }, /gpu/],
      [{ labels: { zone: 1 } }, /zone/],
      [{ returns: 0 }, /"returns"/],
      [{ retries: 1.5 }, /"retries"/],
      [{ retryOn: "Error" }, /"retryOn"/],
      [{ backoff: { initial: "2s", max: "1s" } }, /"backoff"/],
      [{ timeout: "soon" }, /"timeout"/],
      [{ priority: "high" }, /"priority"/],
      [{ key: "" }, /"key"/],
    ])("the options %j are refused by name", (options, message) => {
      expect(() => add.options(options)).toThrow(message);
    });
  },
  { env },
);
