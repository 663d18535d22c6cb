import { isDeepStrictEqual } from "node:util";
import fc from "fast-check";
import { expect, test } from "vitest";
import { codec } from "../../../src/client/objects/codec.js";
import { packSmallFile } from "../../../src/protocol/values/files.js";
import { hashData, hashValue } from "../../../src/protocol/values/hash.js";
import { callKey } from "../../../src/protocol/keys.js";
import { parseMessage } from "../../../src/protocol/producers/producer.js";
import { encodeValue, REF_MARKER } from "../../../src/protocol/values/values.js";
import { copy, encode, placeIn, PLACES } from "../support/values.js";

const SEEDED = { seed: 31, numRuns: 200 };
const hashOf = (value) => hashValue(encode(value));

const values = fc.anything({
  maxDepth: 3,
  withBigInt: true,
  withDate: true,
  withMap: true,
  withSet: true,
  withTypedArray: true,
  withSparseArray: true,
  withBoxedValues: true,
  stringUnit: "binary",
});

function withFieldsReversed(value) {
  if (Array.isArray(value)) return value.map(withFieldsReversed);
  if (value instanceof Map) return new Map([...value].map((entry) => entry.map(withFieldsReversed)));
  if (value instanceof Set) return new Set([...value].map(withFieldsReversed));
  if (value === null || Object.getPrototypeOf(Object(value)) !== Object.prototype || value === undefined) return value;
  return Object.fromEntries(
    Object.entries(value)
      .reverse()
      .map(([key, item]) => [key, withFieldsReversed(item)]),
  );
}

class Celsius {
  constructor(readonly degrees) {}
}
class Kelvin extends Celsius {}
for (const Class of [Celsius, Kelvin])
  codec(Class, { name: Class.name, encode: ({ degrees }) => degrees, decode: (degrees) => new Class(degrees) });

class FakeRef {
  constructor(id) {
    this[REF_MARKER] = id;
  }
}
const withRefs = (value) => encodeValue(value, (object) => object[REF_MARKER], String);

test("neither the order of fields nor a trip through a process changes a hash", () => {
  fc.assert(
    fc.property(values, (value) => {
      const hash = hashOf(value);
      expect([hashOf(withFieldsReversed(value)), hashOf(copy(value)), hashData(value)]).toEqual([hash, hash, hash]);
    }),
    SEEDED,
  );
});

test("values that differ have other hashes", () => {
  const byHash = new Map();
  for (const value of fc.sample(values, { ...SEEDED, numRuns: 2000 })) {
    const hash = hashOf(value);
    if (byHash.has(hash)) expect(isDeepStrictEqual(value, byHash.get(hash)), String(hash)).toBe(true);
    byHash.set(hash, value);
  }
  expect(byHash.size).toBeGreaterThan(1000);
});

test("values that look alike are told apart, wherever they are", () => {
  const long = "x".repeat(200_000);
  const alike = [
    ...[0, [0], [-0], 0n, "0", "0n", Object(0), NaN, null, undefined, "null", false, "", "\ud800", "\ud801", "\ufffd"],
    ...[
      [],
      {},
      new Map(),
      new Set(),
      [undefined],
      new Array(1),
      { a: undefined },
      [[]],
      ["a", "b"],
      ["a,b"],
      ['a","b'],
    ],
    ...[
      { a: "b" },
      new Map([["a", "b"]]),
      new Set(["a", "b"]),
      new Set(["b", "a"]),
      new Date(0),
      new Date(NaN),
      /a/,
      /a/g,
    ],
    ...[Buffer.of(0), Uint8Array.of(0), Int8Array.of(0), new ArrayBuffer(1), new DataView(new ArrayBuffer(1))],
    ...[
      new Error("a"),
      new Error("b"),
      new TypeError("a"),
      Object.assign(new Error("a"), { code: 1 }),
      { message: "a" },
    ],
    ...[new Celsius(0), new Kelvin(0), new Celsius(1), { degrees: 0 }, `${long}\ud800`, `${long}\ud801`],
    ...[1, 2].map((first) => [first, ...new Array(40_000).fill(7)]),
  ];
  for (const places of [[], ...PLACES.map((place) => [place])])
    expect(new Set(alike.map((value) => hashOf(placeIn(places, value)))).size).toBe(alike.length);
});

test("where an error was made does not count", () => {
  const elsewhere = () => new RangeError("late", { cause: { b: 1, a: 2 } });
  expect(hashOf(new RangeError("late", { cause: { a: 2, b: 1 } }))).toBe(hashOf(elsewhere()));
});

test("a part that is shared counts as its copies, and is hashed once", () => {
  const part = { a: [1] };
  expect(hashOf([part, part])).toBe(hashOf([{ a: [1] }, { a: [1] }]));
  const doubled = (leaf) => Array.from({ length: 200 }).reduce((inner) => [inner, inner], leaf);
  expect(hashOf(doubled(1))).not.toBe(hashOf(doubled(2)));
});

test("a cycle counts by where it leads", () => {
  const ring = (target, isReversed = false) => {
    const outer = isReversed ? { inner: {}, name: "n" } : { name: "n", inner: {} };
    outer.inner.next = target === "outer" ? outer : outer.inner;
    return hashOf(outer);
  };
  expect(ring("outer")).toBe(ring("outer", true));
  expect(ring("outer")).not.toBe(ring("inner"));
});

test("a ref counts as its id, and a keyed call lists its refs in an order of their own", () => {
  const [a, b] = [new FakeRef("p.a"), new FakeRef("p.b")];
  expect(hashValue(withRefs([a]))).not.toBe(hashValue(withRefs([b])));
  expect(hashValue(withRefs([a]))).not.toBe(hashOf([{ [REF_MARKER]: "p.a" }]));
  const keyOf = (value) => callKey("k", { ...withRefs(value), inputs: ["p.input"] });
  expect(keyOf({ y: b, x: a })).toEqual({ ...keyOf({ x: a, y: b }), refs: ["p.input", "p.a", "p.b"] });
});

test("a small file counts by its name and its content", () => {
  const hashOfFile = ([name, text]) =>
    hashValue({ bytes: packSmallFile({ form: "file", name, isExecutable: false }, Buffer.from(text)), refs: [] });
  expect(new Set(["ax", "ax", "ay", "bx"].map(hashOfFile)).size).toBe(3);
});

test("a message counts by what it asks for, however that is spelled", () => {
  const hash = (args, more = {}) => parseMessage({ deployment: "d", task: "f", args, ...more }).hash;
  const same = hash([{ at: { $date: "2026-01-01T00:00:00Z" }, x: { $object: "a" }, y: { $object: "b" } }]);
  const respelled = [{ y: { $object: "b" }, x: { $object: "a" }, at: { $date: "2026-01-01T01:00:00+01:00" } }];
  expect(hash(respelled, { version: "abcdef", options: { retries: 9 } })).toBe(same);
  const others = [null, { $object: "a" }, { $object: "b" }, { $literal: { $object: "a" } }, { $file: "s3://a/b" }];
  expect(new Set(others.map((arg) => hash([arg]))).size).toBe(others.length);
});

test("hashes are stored, so they stay as they are", () => {
  const value = {
    text: "é".repeat(200),
    at: new Date(0),
    list: [1n, -0, Buffer.of(1)],
    map: new Map([[1, new Kelvin(2)]]),
  };
  expect(hashOf(value)).toMatchInlineSnapshot(`"nLE7HUw3_Lf7XXA4CxuzFg"`);
});
