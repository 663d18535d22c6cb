import { serialize } from "node:v8";
import fc from "fast-check";
import { expect, test } from "vitest";
import { arrayIn, LONGEST_HEAD, splitArray } from "../../../src/protocol/large-arrays.js";

test("the two parts are what V8 writes, and the head tells where the array starts", () => {
  const views = fc.constantFrom(Uint8Array, Uint8ClampedArray, Int16Array, Float64Array, BigUint64Array);
  const lengths = fc.oneof(fc.nat(300), fc.constantFrom(16_383, 16_384, 2 ** 21));
  const holds = (View, length) => {
    const array = new View(length + 2).subarray(1, -1);
    const [head, body] = splitArray(array);
    const bytes = serialize(array);
    expect(Buffer.concat([head, body]).equals(bytes)).toBe(true);
    expect(arrayIn(bytes.subarray(0, LONGEST_HEAD), bytes.length)).toEqual({ View, at: head.length });
  };
  fc.assert(fc.property(views, lengths, holds), { seed: 1, numRuns: 60 });
});

test.each([[Buffer.alloc(9)], [[new Uint8Array(9)]], [new DataView(new ArrayBuffer(9))], ["text"], [null]])(
  "%o is no such value",
  (value) => {
    const bytes = serialize(value);
    expect([splitArray(value), arrayIn(bytes.subarray(0, LONGEST_HEAD), bytes.length)]).toEqual([undefined, undefined]);
  },
);
