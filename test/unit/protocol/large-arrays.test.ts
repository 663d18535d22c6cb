import { deserialize, serialize } from "node:v8";
import fc from "fast-check";
import { expect, test } from "vitest";
import { INLINE_LIMIT } from "../../../src/protocol/limits.js";
import { ARRAY_HEAD, arrayAfter, splitArray } from "../../../src/protocol/values/large-arrays.js";

const LARGE = INLINE_LIMIT + 1;

test("V8 reads the two parts as the array, and the head tells its kind", () => {
  const views = fc.constantFrom(Uint8Array, Uint8ClampedArray, Int16Array, Float64Array, BigUint64Array);
  const lengths = fc.oneof(fc.integer({ min: LARGE, max: LARGE + 300 }), fc.constantFrom(2 ** 21 - 1, 2 ** 21));
  const holds = (View, length) => {
    const array = new View(length + 2).subarray(1, -1);
    new Uint8Array(array.buffer).fill(7, 100, 200);
    const [head, body] = splitArray(array);
    expect(serialize(deserialize(Buffer.concat([head, body]))).equals(serialize(array))).toBe(true);
    expect(arrayAfter(head, head.length + body.length)).toBe(View);
  };
  fc.assert(fc.property(views, lengths, holds), { seed: 1, numRuns: 20 });
});

test.each([
  ["a Buffer", Buffer.alloc(LARGE)],
  ["a list", [new Uint8Array(LARGE)]],
  ["a DataView", new DataView(new ArrayBuffer(LARGE))],
  ["text", "x".repeat(LARGE)],
])("%s is no such value", (_, value) => {
  const bytes = serialize(value);
  expect([splitArray(value), arrayAfter(bytes.subarray(0, ARRAY_HEAD), bytes.length)]).toEqual([undefined, undefined]);
});
