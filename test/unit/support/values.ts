import { decodeValue, encodeValue } from "../../../src/protocol/values/values.js";

export const encode = (value) =>
  encodeValue(
    value,
    () => undefined,
    (path) => `value${path.join("")}`,
  );
export const decode = (encoded, options) => decodeValue(encoded, String, options);
export const copy = (value) => decode(encode(value));

/** Each puts a value somewhere: its step of a path, how to put it there, and how to find it again. */
export const PLACES = [
  ["[1]", (value) => [0, value], (array) => array[1]],
  [".field", (field) => ({ field }), (object) => object.field],
  [".named", (named) => Object.assign(["a"], { named }), (array) => array.named],
  ['.get("k")', (value) => new Map([["k", value]]), (map) => map.get("k")],
  [".keys()", (value) => new Map([[value, 1]]), (map) => [...map.keys()][0]],
  ["[0]", (value) => new Set([value]), (set) => [...set][0]],
  [".cause", (cause) => new Error("outer", { cause }), (error) => error.cause],
  [".errors[0]", (value) => new AggregateError([value]), (error) => error.errors[0]],
];

export const placeIn = (places, value) => places.reduceRight((inner, [, put]) => put(inner), value);
export const findIn = (places, value) => places.reduce((outer, [, , find]) => find(outer), value);
