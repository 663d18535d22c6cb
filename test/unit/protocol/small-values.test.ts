import { deserialize, serialize } from "node:v8";
import fc from "fast-check";
import { expect, test } from "vitest";
import { NOT_SMALL, readSmall, writeSmall } from "../../../src/protocol/values/small-values.js";

const leaf = fc.oneof(
  fc.integer(),
  fc.double(),
  fc.string(),
  fc.string({ unit: "binary" }),
  fc.constantFrom(true, false, null, undefined, -0),
);
const value = fc.oneof(leaf, fc.array(fc.oneof(leaf, fc.array(leaf))), fc.anything({ withSparseArray: true }));

test("V8 reads what is written here, and this reads what V8 writes or declines it", () => {
  const taken = { written: 0, read: 0 };
  const agrees = fc.property(value, (sent) => {
    const bytes = writeSmall(sent);
    if (bytes && ++taken.written) expect(deserialize(bytes)).toStrictEqual(structuredClone(sent));
    for (const read of [bytes ?? serialize(sent), serialize(sent)].map(readSmall)) {
      if (read !== NOT_SMALL && ++taken.read) expect(read).toStrictEqual(structuredClone(sent));
    }
  });
  fc.assert(agrees, { seed: 5, numRuns: 2000 });
  expect(Math.min(taken.written, taken.read)).toBeGreaterThan(500);
});

test("an array that is met twice, or has a hole or a property, is left to V8", () => {
  const twice = [1];
  const holeAndProperty = Object.assign(new Array(1), { name: 1 });
  for (const array of [[twice, twice], new Array(2), Object.assign([1], { name: 1 }), holeAndProperty]) {
    expect([writeSmall(array), readSmall(serialize(array))]).toEqual([undefined, NOT_SMALL]);
  }
});
