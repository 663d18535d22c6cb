import { all, get, kv, put, Ref, RejectedError, UsageError } from "heddle";
import { expect, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { failureOf, inEachMode } from "../support/modes.js";
import { add, echo, fail, gated, sum } from "./fixtures/common.js";
import { Money } from "./fixtures/money.js";
import * as tasks from "./fixtures/values.js";

const LARGE = 300_000;

const KINDS = {
  primitives: [undefined, null, true, -0, NaN, Infinity, 1.5, 2n ** 80n, "", "é😀\0\ud800"],
  builtIn: [new Date(5), /a+/giu, new Map([[{ a: 1 }, new Set([1n])]]), Object(7)],
  binary: [Buffer.from("hi"), Buffer.alloc(0), new Float64Array([1.5]), new BigInt64Array([-1n]), new ArrayBuffer(3)],
  views: [new Uint16Array([1, 2, 3]).subarray(1), new DataView(new ArrayBuffer(2))],
  holes: Object.assign(new Array(3), { 1: "only" }),
  error: new TypeError("as a value", { cause: 7 }),
  missing: undefined,
};

class Secret {
  #value = 1;
  reveal() {
    return this.#value;
  }
}

function tests() {
  test("a call gives a ref at once, and takes values and refs alike", async () => {
    const ref = add.remote(put(1), add.remote(2, put(3)));
    expect(ref).toBeInstanceOf(Ref);
    expect(await Promise.resolve(ref)).toBe(ref);
    expect(await get(ref)).toBe(6);
  });

  test("every kind of value survives as an argument, a result and a put", async () => {
    for (const value of [KINDS, { ...KINDS, padding: "x".repeat(LARGE) }, undefined, null]) {
      expect(await get([echo.remote(value), put(value), echo.remote(put(value))])).toStrictEqual([value, value, value]);
    }
  });

  test("cycles and shared parts are kept, and an instance keeps its data", async () => {
    class Point {
      x = 1;
      norm() {}
    }
    const point = new Point();
    const value = { twice: [point, point] };
    const copy = await get(echo.remote(Object.assign(value, { self: value })));
    expect(copy.self).toBe(copy);
    expect(copy.twice[0]).toBe(copy.twice[1]);
    expect(copy.twice[0]).toStrictEqual({ x: 1 });
  });

  test("what would arrive hollow is refused at the call, with its path", () => {
    const hollow = [() => {}, Symbol(), new URL("file:///a"), Promise.resolve(), new WeakMap(), new Secret()];
    for (const value of [...hollow, new URLSearchParams("a=1"), new AbortController().signal, [1].values()]) {
      expect(() => add.remote(1, { a: [0, value] }), String(value.constructor.name)).toThrow(
        /"add", args\[1\]\.a\[1\] is a/,
      );
      expect(() => put(new Map([["k", value]]))).toThrow('value.get("k"), is a');
      expect(() => put(value)).toThrow(RejectedError);
    }
  });

  test("an instance that has a codec arrives as one, wherever values go", async () => {
    const price = new Money(1250);
    const cents = (money) => money instanceof Money && money.cents;
    expect(cents(await get(tasks.double.remote(price)))).toBe(2500);
    expect(cents(await tasks.double.local([price]))).toBe(2500);
    expect(cents((await get(echo.remote(put({ price, padding: "x".repeat(LARGE) })))).price)).toBe(1250);
    const { value: item } = await tasks.once.remote(price)[Symbol.asyncIterator]().next();
    expect(cents(await get(item))).toBe(1250);
    expect(cents(await get(tasks.Till.create(price).add.remote(price)))).toBe(2500);
    await kv.set("price", price);
    expect(cents(await kv.get("price"))).toBe(1250);
    expect(cents((await failureOf(tasks.decline.remote(price))).cause.price)).toBe(1250);
  });

  test("an instance that has none is refused, wherever values go", async () => {
    const refusal = /is a Secret, whose private fields would be lost. Declare a codec/;
    expect(() => tasks.Till.create(new Secret())).toThrow(refusal);
    expect(() => tasks.Till.create(new Money(1)).add.remote(new Secret())).toThrow(refusal);
    await expect(kv.set("secret", new Secret())).rejects.toThrow(refusal);
    await expect(echo.local([new Secret()])).rejects.toThrow(refusal);
    await expect(tasks.secrets.remote()[Symbol.asyncIterator]().next()).rejects.toThrow(refusal);
  });

  test("errors arrive whole, returned or thrown", async () => {
    const whole = { name: "RateLimit", status: 429, cause: { code: "ECONNRESET" } };
    expect((await get(tasks.settle.remote()))[0].reason).toMatchObject(whole);
    expect((await failureOf(tasks.firstOf.remote())).cause.errors).toMatchObject([whole]);
  });

  test("the deepest value that is accepted comes back", async () => {
    const deepest = Array.from({ length: 1000 }).reduce((next) => ({ next }), null);
    expect(JSON.stringify(await get(echo.remote(deepest)))).toBe(JSON.stringify(deepest));
    expect(() => echo.remote([deepest])).toThrow(/args\[0\]\[0\]\.next.* is nested too deeply/);
  });

  test("a hollow result fails its task, with its path", async () => {
    expect((await failureOf(tasks.hollowResult.remote())).message).toMatch(/"hollowResult".*list\[1\], is a function/);
  });

  test("a ref refuses to become JSON, and points to get", () => {
    expect(() => JSON.stringify({ ref: put(1) })).toThrow(/get\(ref\)/);
  });

  test("put and remote take a snapshot", async () => {
    for (const size of [1, LARGE]) {
      const buffer = Buffer.alloc(size, 1);
      const refs = [put(buffer), echo.remote(buffer)];
      buffer.fill(2);
      expect((await get(refs)).map((copy) => copy.at(-1))).toEqual([1, 1]);
    }
  });

  test("large values pass between the driver and tasks in every direction", async () => {
    const made = tasks.bytes.remote(20_000_000, "abc");
    expect((await get(made)).equals(Buffer.alloc(20_000_000, "abc"))).toBe(true);
    const lengths = tasks.sizes.remote(made, Buffer.alloc(LARGE), put("x".repeat(LARGE + 1)), "ab");
    expect(await get(lengths)).toEqual([20_000_000, LARGE, LARGE + 1, 2]);
    expect(await get([tasks.putAndGet.remote(LARGE), tasks.passLarge.remote(LARGE)])).toEqual([LARGE, [LARGE, 2]]);
  });

  test("each task and each get has a private copy", async () => {
    for (const size of [1, LARGE]) {
      const ref = put(Buffer.alloc(size));
      expect(await get(Array.from({ length: 6 }, () => tasks.increment.remote(ref)))).toEqual([1, 1, 1, 1, 1, 1]);
      expect(await get(tasks.incrementFirst.remote(ref, ref))).toEqual([1, 0]);
      (await get(ref))[0] = 9;
      expect((await get(ref))[0]).toBe(0);
    }
  });

  test("readonly tasks in one executor share a large argument, and others do not", async () => {
    const ref = put(Buffer.alloc(LARGE));
    const run = (task) => get(Array.from({ length: 12 }, () => task.remote(ref)));
    const shared = await run(tasks.hasSeen.options({ readonly: true }));
    expect(shared.filter(([, seen]) => !seen)).toHaveLength(new Set(shared.map(([pid]) => pid)).size);
    expect((await run(tasks.hasSeen)).filter(([, seen]) => seen)).toEqual([]);
  });

  test("a ref nested in an argument stays a ref, and is not waited for", async () => {
    expect(await get(tasks.openNested.remote({ inner: add.remote(1, 2) }))).toEqual([true, 3]);
    const gate = scratchFile();
    const inner = gated.remote(gate.path, "late");
    for (const padding of ["", "x".repeat(LARGE)]) {
      const { set } = await get(echo.remote({ set: new Set([inner]), padding }));
      expect([...set].map((ref) => ref instanceof Ref && ref.id)).toEqual([inner.id]);
    }
    gate.open();
    expect(await get(inner)).toBe("late");
  });

  test("several returns are several refs, and each may be an alias", async () => {
    const refs = echo.options({ returns: 3 }).remote([1, put("aliased"), "x".repeat(LARGE)]);
    expect(new Set(refs.map(({ id }) => id)).size).toBe(3);
    expect(await get(refs)).toEqual([1, "aliased", "x".repeat(LARGE)]);
  });

  test("the wrong number of returns fails each ref", async () => {
    for (const ref of tasks.range.options({ returns: 2 }).remote(3)) {
      expect((await failureOf(ref)).message).toMatch(/"range".*array of 2, not an array of 3/);
    }
  });

  test("all is a ref of the array of values", async () => {
    const one = put(1);
    expect(await get(sum.remote(all([one, add.remote(1, 1), one])))).toBe(4);
    expect(await get(all([all([]), all(new Set([one]))]))).toEqual([[], [1]]);
    const [[large], small] = await get(echo.remote(all([all([tasks.bytes.remote(LARGE, 1)]), one])));
    expect([large.length, small]).toEqual([LARGE, 1]);
    expect((await failureOf(all([one, fail.remote("member")]))).message).toContain("member");
    expect(() => all([one, 2])).toThrow(UsageError);
  });

  test("10,000 arguments and 3,000 returns work", async () => {
    const numbers = Array.from({ length: 10_000 }, (_, index) => index);
    const refs = numbers.map((number) => put(number));
    expect(await get(tasks.countArguments.remote(...refs))).toEqual([10_000, 9999]);
    expect(await get(sum.remote(all(refs)))).toBe(49_995_000);
    expect(await get(tasks.range.options({ returns: 3000 }).remote(3000))).toEqual(numbers.slice(0, 3000));
  });
}

inEachMode(tests);
