// A transport carries batches without opening them, so the other files use only the default one.
import { all, cancel, get, put } from "heddle";
import { expect, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { failureOf, inEachMode } from "../support/modes.js";
import { range } from "../support/range.js";
import { add, echo, fail, gated, sum } from "./fixtures/common.js";

function tests(restart) {
  test("calls, errors and cancellations arrive, in one job after another", async () => {
    expect(await get(add.remote(put(1), add.remote(2, 3)))).toBe(6);
    expect((await failureOf(fail.remote("thrown"))).cause.message).toBe("thrown");
    const waiting = gated.remote(scratchFile().path);
    cancel(waiting, { force: true });
    expect((await failureOf(waiting)).code).toBe("CANCELLED");
    await restart();
    expect(await get(add.remote(1, 1))).toBe(2);
  });

  test("every byte survives, in a batch and through S3", async () => {
    const values = [256, 90_000, 300_000].map((size) => Buffer.from(range(size)));
    const copies = await get(values.map((value) => echo.remote(value)));
    expect(copies.map((copy, index) => copy.equals(values[index]))).toEqual([true, true, true]);
  });

  test("what takes many batches arrives whole and in order", async () => {
    const refs = range(10_000).map((number) => put(number));
    expect(await get(sum.remote(all(refs)))).toBe(49_995_000);
    const texts = range(100).map((number) => `${number}`.padEnd(50_000));
    expect(await get(texts.map((text) => echo.remote(text)))).toEqual(texts);
  });
}

inEachMode(tests, { modes: ["amqp", "direct"] });
