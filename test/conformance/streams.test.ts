import { cancel, get, history, inspect, release, status } from "heddle";
import { expect, test } from "vitest";
import { randomFile, scratchFile } from "../support/files.js";
import { inEachMode, objectCount } from "../support/modes.js";
import { range } from "../support/range.js";
import { until } from "../support/waiting.js";
import { flaky, mixed, numbers, relayed, spawner, total } from "./fixtures/sharing.js";

async function valuesOf(stream) {
  const values = [];
  for await (using ref of stream) values.push(await get(ref));
  return values;
}

inEachMode(
  (restart) => {
    test("items are objects while the task still runs, and its error comes after them", async () => {
      const gate = scratchFile();
      const items = mixed.remote(gate.path)[Symbol.asyncIterator]();
      const next = async () => (await items.next()).value;
      const first = await next();
      expect([await get(first), (await inspect(first)).state]).toEqual(["first", "done"]);
      gate.open();
      expect((await get(await next())).length).toBe(300_000);
      expect(await get(await next())).toBe("by ref");
      await expect(next()).rejects.toMatchObject({ code: "TASK_FAILED", cause: { name: "RangeError" } });
    });

    test("it pauses ahead of its reader, and leaving the loop cancels it and frees the rest", async () => {
      await restart();
      const log = scratchFile();
      const stream = numbers.options({ ahead: 10 }).remote(1e6, log.path);
      for await (using ref of stream) {
        if ((await get(ref)) < 20) continue;
        await until(async () => (await status()).nodes[0].resources.cpu.used === 0);
        expect(log.lines().length).toBeLessThanOrEqual(30);
        break;
      }
      await until(() => log.lines().at(-1) === "closed");
      await until(async () => (await objectCount()) === 0);
      expect((await history("tasks")).at(-1)).toMatchObject({ id: stream.id, type: "cancelled" });
    });

    test("a retry that repeats its items goes on", async () => {
      const expected = range(8).map((n) => ({ n, same: true }));
      expect(await valuesOf(flaky.remote("fields", 8))).toEqual(expected);
      expect(await valuesOf(flaky.options({ ahead: 2 }).remote("fields", 8))).toEqual(expected);
      expect(await valuesOf(flaky.remote("fields", 5))).toEqual(expected.slice(0, 5));
      expect(await valuesOf(relayed.remote(4))).toEqual(range(4));
    });

    test.each(["large", "put", "call", "file"])("so does one that makes the same items anew: %s", async (kind) => {
      expect(await valuesOf(flaky.remote(kind, 6, randomFile(10).path))).toHaveLength(6);
    });

    test.each([
      ["otherValue", 8, "it yielded others"],
      ["otherPut", 8, "it yielded others"],
      ["otherCall", 8, "it yielded others"],
      ["fields", 3, "it ended after 3"],
    ])("a retry that does not repeat them fails by name: %s, %i items", async (kind, count, how) => {
      const message = expect.stringContaining(
        `was retried, and did not repeat the 5 items that it had already given: ${how}`,
      );
      await expect(valuesOf(flaky.remote(kind, count))).rejects.toMatchObject({ code: "REJECTED", message });
    });

    test("reading to the end leaves the tasks that the generator started", async () => {
      const [gate, refs] = [scratchFile(), []];
      for await (const ref of spawner.remote(gate.path)) refs.push(ref);
      await inspect(refs[0]);
      gate.open();
      expect(await get(refs)).toEqual(["late"]);
    });

    test("a task reads a stream on the one CPU that they share", async () => {
      expect(await get(total.remote(numbers.options({ ahead: 100 }).remote(500)))).toBe(124_750);
      expect(await valuesOf(numbers.remote(0))).toEqual([]);
      expect(await numbers.local([3])).toEqual([0, 1, 2]);
    });

    test("it is read once, and ends when it is cancelled or released", async () => {
      const stream = numbers.remote(3);
      await get(total.remote(stream));
      await expect(valuesOf(stream)).rejects.toThrow(/took 3 items. A stream is read once/);

      const [cancelled, released] = [numbers.remote(1e6), numbers.remote(1e6)];
      cancel(cancelled);
      release(released);
      await expect(valuesOf(cancelled)).rejects.toMatchObject({ code: "CANCELLED" });
      await until(async () => (await status()).jobs[0].tasks === 0);
    });

    test("what makes no sense for a stream is refused", async () => {
      expect(() => numbers.options({ key: "k" })).toThrow(/a stream is read once/);
      expect(() => numbers.options({ ahead: 1 })).toThrow(/"ahead"/);
      expect(() => total.options({ ahead: 8 })).toThrow(/not a generator/);
      expect(() => numbers.map([1])).toThrow(/is a stream/);
      await expect(numbers.submit([1])).rejects.toThrow(/needs a reader/);
    });
  },
  { cpus: 1 },
);
