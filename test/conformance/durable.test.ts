import { randomUUID } from "node:crypto";
import { cancel, drop, get, inspect, keep, lookup, put, release, schedule, status, unschedule } from "heddle";
import { afterEach, expect, test } from "vitest";
import { collectGarbage } from "../../src/support/garbage.js";
import { scratchFile } from "../support/files.js";
import { failureOf, inEachMode, objectCount } from "../support/modes.js";
import { until } from "../support/waiting.js";
import { add, echo, fail, gatedOnce, record } from "./fixtures/common.js";
import { clock, split, submitsAndLooksUp } from "./fixtures/durable.js";

const ttl = "1s";

inEachMode(() => {
  // Nothing of a key, a name or a schedule is left after its time.
  afterEach(() =>
    until(async () => (collectGarbage(), (await objectCount()) === 0 && (await status()).jobs.length === 1)),
  );

  test("the same key gives the same ref and runs once, finished or not, until its ttl is over", async () => {
    const [gate, key] = [scratchFile(), randomUUID()];
    const first = await gatedOnce.submit([gate.path, "first"], { key, ttl });
    const again = await gatedOnce.submit([gate.path, "first"], { key, ttl });
    expect([again.id, (await lookup(key)).id]).toEqual([first.id, first.id]);
    await expect(add.submit([1, 2], { key })).rejects.toThrow(/has been used with task "gatedOnce"/);
    gate.open();
    expect(await get(again)).toBe("first");
    await until(async () => (await lookup(key)) === undefined);
    expect(await get(first)).toBe("first");
  });

  test("submit takes refs and large arguments, gives several returns as a tuple, and works in a task", async () => {
    const large = "x".repeat(300_000);
    expect(await get(await add.submit([add.remote(1, 2), put(4)], { ttl }))).toBe(7);
    expect(await get(await echo.submit([large], { ttl }))).toBe(large);
    expect(await get(await split.submit(["a b"], { ttl }))).toEqual(["a", "b"]);
    expect(await get(submitsAndLooksUp.remote(randomUUID()))).toBe(5);
  });

  test("a failed or cancelled key stays so, unless it is submitted with retry", async () => {
    const key = randomUUID();
    const delayed = await echo.options({ delay: "1h" }).submit([1], { key, ttl: "10m" });
    cancel(delayed);
    expect((await failureOf(delayed)).name).toBe("CancelledError");
    expect((await echo.submit([1], { key })).id).toBe(delayed.id);
    expect(await get(await echo.submit([1], { key, ttl, retry: true }))).toBe(1);
  });

  test("a kept name holds its object, and what is inside it, until it is dropped", async () => {
    const inner = put("inner");
    const outer = put({ inner });
    await keep(outer, "logo");
    await expect(keep(inner, "logo")).rejects.toThrow(/"logo" is taken/);
    await expect(keep(fail.remote("no value"), "other")).rejects.toThrow(/no value/);
    release(inner, outer);
    expect(await get((await get(await lookup("logo"))).inner)).toBe("inner");
    expect([await drop("logo"), await drop("logo"), await lookup("logo")]).toEqual([true, false, undefined]);
  });

  test("delay takes a duration or a Date, and holds back only its own task", async () => {
    const start = Date.now();
    const never = clock.options({ delay: "1h" }).remote();
    const times = await get([
      clock.options({ delay: 300 }).remote(),
      clock.options({ delay: new Date(start + 400) }).remote(),
    ]);
    // The scheduler's clock may differ from this one by a rounding.
    expect([times[0] >= start + 295, times[1] >= start + 395]).toEqual([true, true]);
    expect((await inspect(never)).state).toBe("waiting");
    cancel(never);
    expect(() => clock.options({ delay: new Date(NaN) })).toThrow(/"delay"/);
  });

  test("a schedule fires at each tick, under a key of its own, until it is removed", async () => {
    const log = scratchFile();
    const first = await schedule("ticker", { cron: "* * * * * *", tz: "Europe/Paris", ttl: "2s" }, record, [
      log.path,
      "tick",
    ]);
    expect(await get(await until(() => lookup(`ticker@${first.toISOString()}`)))).toBe("tick");
    await log.written(2);
    expect([await unschedule("ticker"), await unschedule("ticker")]).toEqual([true, false]);
    await expect(schedule("x", { cron: "0 0 30 2 *" }, clock, [])).rejects.toThrow(/no tick to come/);
    await expect(schedule("x", { cron: "often" }, clock, [])).rejects.toThrow(/not a cron expression/);
  });
});
