import { cancel, get, inspect, put, release, ReleasedError, status, wait } from "heddle";
import { beforeEach, describe, expect, test } from "vitest";
import { collectGarbage } from "../../src/support/garbage.js";
import { scratchFile } from "../support/files.js";
import { failureOf, inEachMode, objectCount } from "../support/modes.js";
import { until } from "../support/waiting.js";
import { add, echo, gated, gatedOnce, record } from "./fixtures/common.js";
import * as tasks from "./fixtures/graphs.js";

const CHAIN = 300;
const untilObjects = (count) => until(async () => (await objectCount()) === count);

inEachMode(
  (restart) => {
    describe("on one CPU", () => {
      test("recursion by returned refs finishes", async () => {
        expect(await get(tasks.fibByRefs.remote(10))).toBe(55);
      });

      test("recursion by nested get finishes", async () => {
        expect(await get(tasks.fibByGet.remote(8))).toBe(21);
        expect(await get(tasks.descend.remote(50))).toBe(50);
      });

      test("500 parents wait at once in a few processes", async () => {
        const [gate, pids] = [scratchFile(), scratchFile()];
        const child = gated.options({ cpu: 0 }).remote(gate.path, 7);
        const parents = Array.from({ length: 500 }, () => tasks.waitFor.remote(pids.path, [child]));
        expect(new Set(await pids.written(500)).size).toBeLessThan(10);
        gate.open();
        expect(await get(parents)).toEqual(Array(500).fill(7));
      });

      test("a task that returns a ref does not wait for it", async () => {
        const gate = scratchFile();
        const before = (await status()).tasks.finished;
        const ref = tasks.handOver.remote(gate.path);
        await until(async () => (await status()).tasks.finished === before + 1);
        expect((await wait([ref], { timeout: 0 })).ready).toEqual([]);
        gate.open();
        expect(await get(ref)).toBe("handed over");
      });

      test("a higher priority goes first", async () => {
        const [gate, order] = [scratchFile(), scratchFile()];
        const blocker = gated.remote(gate.path);
        await until(async () => (await inspect(blocker)).state === "running");
        const refs = [0, 5, -1, 9].map((priority) => record.options({ priority }).remote(order.path, priority));
        await inspect(refs[3]);
        gate.open();
        await get(refs);
        expect(order.lines()).toEqual(["9", "5", "0", "-1"]);
      });

      test("fractions of a CPU run side by side", async () => {
        const gate = scratchFile();
        const refs = [1, 2, 3].map((value) => gatedOnce.options({ cpu: 0.5 }).remote(gate.path, value));
        await until(async () => (await status()).tasks.running === 2);
        expect(await status()).toMatchObject({ tasks: { ready: 1 }, nodes: [{ resources: { cpu: { used: 1 } } }] });
        gate.open();
        expect(await get(refs)).toEqual([1, 2, 3]);
      });
    });

    describe("an object's life", () => {
      beforeEach(async () => {
        if ((await objectCount()) > 0) await restart();
        await untilObjects(0);
      });

      test("a ref in a Map in a result outlives its maker and its container", async () => {
        for (const size of [10, 300_000]) {
          const container = tasks.boxed.remote(size);
          const inner = (await get(container)).map.get("inner");
          release(container);
          await untilObjects(1);
          expect(await get(inner)).toHaveLength(size);
          release(inner);
          await untilObjects(0);
        }
      });

      test("two aliases copy nothing, and releasing one leaves the other", async () => {
        const original = put("x".repeat(300_000));
        const [first, second] = [tasks.aliasOf.remote([original]), tasks.aliasOf.remote([original])];
        await wait([first, second], { count: 2 });
        expect((await status()).objects.bytes).toBeLessThan(310_000);
        release(original, first);
        await status();
        expect(await get(second)).toHaveLength(300_000);
        release(second);
        await untilObjects(0);
      });

      test("a chain of aliases resolves and frees", async () => {
        const gate = scratchFile();
        const before = (await status()).tasks.finished;
        let ref = gated.options({ cpu: 0 }).remote(gate.path, "end");
        for (let link = 0; link < CHAIN; link++) {
          const previous = ref;
          ref = tasks.aliasOf.remote([previous]);
          release(previous);
        }
        await until(async () => (await status()).tasks.finished === before + CHAIN);
        gate.open();
        expect(await get(ref)).toBe("end");
        release(ref);
        await untilObjects(0);
      });

      test("an alias cycle fails by name", async () => {
        for (const [own, other] of [
          ["a", "b"],
          ["self", "self"],
        ]) {
          const error = await failureOf(tasks.follow.options({ key: own }).remote(own, other));
          expect(error.message).toMatch(/cycle.*"follow"/);
        }
      });

      test("release frees at once, and later use throws", async () => {
        const ref = put(1);
        await untilObjects(1);
        release(ref, ref);
        await untilObjects(0);
        for (const use of [get, inspect, cancel, put, (ref) => wait([ref]), (ref) => echo.remote({ ref })]) {
          await expect(async () => use(ref)).rejects.toThrow(ReleasedError);
        }
      });

      test("release cancels nothing, and spares a pending get and a task's inputs", async () => {
        const [gate, done] = [scratchFile(), scratchFile()];
        const [first, second] = [gated.remote(gate.path, 1), put(2)];
        const total = add.remote(first, second);
        const value = get(total);
        release(first, second, total, record.remote(done.path, total));
        await status();
        gate.open();
        expect([await value, await done.written()]).toEqual([3, ["3"]]);
        await untilObjects(0);
      });

      test("using releases at the end of the block", async () => {
        let escaped;
        {
          using ref = put(1);
          escaped = ref;
          await untilObjects(1);
        }
        await untilObjects(0);
        await expect(get(escaped)).rejects.toThrow(ReleasedError);
      });

      test("garbage collection releases what nothing reaches", async () => {
        const kept = put("kept");
        await get(Array.from({ length: 50 }, (_, index) => echo.remote(index)));
        await until(async () => (collectGarbage(), (await objectCount()) === 1));
        expect(await get(kept)).toBe("kept");
      });

      test("a task's end releases its refs", async () => {
        const ref = tasks.fibByGet.remote(5);
        await get(ref);
        await untilObjects(1);
        expect(await get(ref)).toBe(5);
      });

      test("disconnecting cancels the job's work and ends its refs", async () => {
        const [value, running] = [put(1), gated.remote(scratchFile().path)];
        const outcome = failureOf(running);
        await restart();
        expect((await outcome).name).toBe("CancelledError");
        await expect(get(value)).rejects.toThrow(ReleasedError);
        expect(await get(add.remote(1, 2))).toBe(3);
      });
    });
  },
  { cpus: 1 },
);
