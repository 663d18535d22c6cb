import { EventEmitter } from "node:events";
import { runInNewContext } from "node:vm";
import { transformSync } from "esbuild";
import fc from "fast-check";
import ts from "typescript";
import { expect, test } from "vitest";
import { copy, encode, findIn, placeIn, PLACES } from "../support/values.js";

const SEEDED = { seed: 18, numRuns: 20 };
const places = fc.array(fc.constantFrom(...PLACES), { maxLength: 4 });

/** From text, so that the test runner's compiler leaves the class as it is written. */
const made = (source) => new Function(`${source}; return new Thing()`)();
const PRIVATE = "class Thing { #cents = 1; unit = 'EUR'; cents() { return this.#cents } }";
const compiledByTsc = ts.transpile(PRIVATE, { target: ts.ScriptTarget.ES2020 });
const compiledByEsbuild = transformSync(PRIVATE, { target: "es2020" }).code;

test.each([
  ["a private field", made(PRIVATE), "whose private fields"],
  ["a parent's private field", made("class Base { #a } class Thing extends Base { b = 1 }"), "whose private fields"],
  ["a private field after tsc", made(compiledByTsc), "whose private fields"],
  ["a private field after esbuild", made(compiledByEsbuild), "whose private fields"],
  ["state in a WeakMap", made("const all = new WeakMap(); function Thing() { all.set(this, this.a = 1) }"), "private"],
  ["a getter", made("class Thing { a = 1; get twice() { return 2 } }"), 'getter "twice"'],
  ["toJSON", made("class Thing { a = 1; toJSON() {} }"), "toJSON()"],
  ["toString", made("class Thing { a = 1; toString() {} }"), "toString()"],
  ["valueOf", made("class Thing { a = 1; valueOf() {} }"), "valueOf()"],
  ["toPrimitive", made("class Thing { a = 1; [Symbol.toPrimitive]() {} }"), "toPrimitive"],
  ["a symbol for a key", made("class Thing { a = 1; [Symbol('b')] = 2 }"), 'hidden field "Symbol(b)"'],
  ["a field that is not enumerable", Object.defineProperty(made("class Thing { a }"), "b", {}), 'hidden field "b"'],
  ["an inherited field", Object.create({ retries: 3 }), 'inherited field "retries"'],
  ["listeners", new EventEmitter(), "is an EventEmitter"],
  ["native state", process.env, "is an object, whose state is inside Node.js"],
  ["a frame", (function* () {})(), "is a Generator"],
  ...["Date", "Array", "Map", "Set", "RegExp", "Uint8Array", "Number"].map((name) => [
    `${name} for a parent`,
    made(`class Thing extends ${name} {}`),
    `what it adds to ${name}`,
  ]),
  ["a field on a Date", Object.assign(new Date(0), { zone: "UTC" }), 'added field "zone"'],
  ["a field on a Map", Object.assign(new Map(), { total: 1 }), 'added field "total"'],
  ["a symbol in a plain object", { [Symbol("gt")]: 5 }, "has the key Symbol(gt)"],
])("an object with %s is refused wherever it is, with its path", (_, value, reason) => {
  const property = fc.property(places, (places) => {
    const write = () => encode(placeIn(places, value));
    expect(write).toThrow(
      new RegExp(`^value${places.map(([step]) => step.replace(/\W/g, "\\$&")).join("")} (is|has) `),
    );
    expect(write).toThrow(expect.objectContaining({ code: "REJECTED", message: expect.stringContaining(reason) }));
  });
  fc.assert(property, SEEDED);
});

test.each([
  ["methods", "class Base { norm() {} } class Thing extends Base { a = 1 }"],
  ["a private method", "class Thing { a = this.#one(); #one() { return 1 } }"],
  ["a private static field", "class Thing { static #count = 1; a = Thing.#count }"],
  ["# in text", "class Thing { /* #12 */ a = 1; color() { return ['#fff', `#${1}`, /#a/] } }"],
  ["a default that it replaces", "function Thing() { this.a = 1 } Thing.prototype.a = 0"],
])("an instance with only data and %s arrives as a plain object", (_, source) => {
  const property = fc.property(places, (places) => {
    expect(findIn(places, copy(placeIn(places, made(source))))).toStrictEqual({ a: 1 });
  });
  fc.assert(property, SEEDED);
});

test("another realm's objects cross like this one's", () => {
  const source = "({ list: [new Date(1), new Map([[1, /a/]])], bytes: new Uint8Array(1), error: new TypeError('a') })";
  expect(copy(runInNewContext(source))).toStrictEqual(new Function(`return ${source}`)());
});
