import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { RejectedError, ReleasedError } from "../../../src/protocol/errors.js";
import { decodeValue, encodeValue, REF_MARKER } from "../../../src/protocol/values/values.js";

fc.configureGlobal({ seed: 1, numRuns: 300 });

class Ref {
  constructor(id) {
    this[REF_MARKER] = id;
  }
}

const readRef = (value) => (value instanceof Ref ? value[REF_MARKER] : undefined);
const encode = (value) => encodeValue(value, readRef, (path) => `value${path.join("")}`);
const decode = (encoded) => decodeValue(encoded, (id) => new Ref(id));
const copy = (value) => decode(encode(value));

const CONTAINERS = [
  (left, right) => [left, right],
  (left, right) => ({ left, right }),
  (left, right) => new Map([[left, right]]),
  (left, right) => new Set([[left], right]),
];

describe("a value keeps", () => {
  test("what structuredClone keeps", () => {
    const kinds = { withBigInt: true, withDate: true, withMap: true, withSet: true, withTypedArray: true };
    const anything = fc.anything({ ...kinds, withBoxedValues: true, withSparseArray: true });
    fc.assert(fc.property(anything, (value) => void expect(copy(value)).toEqual(structuredClone(value))));
  });

  test("its refs wherever they are, and lists each once", () => {
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 4 },
        fc.constantFrom("a", "b", "c").map((id) => ({ built: new Ref(id), ids: [id] })),
        fc.string().map((built) => ({ built, ids: [] })),
        fc.tuple(fc.constantFrom(...CONTAINERS), tie("value"), tie("value")).map(([wrap, left, right]) => ({
          built: wrap(left.built, right.built),
          ids: [...left.ids, ...right.ids],
        })),
      ),
    }));
    fc.assert(
      fc.property(value, ({ built, ids }) => {
        const encoded = encode(built);
        expect(encoded.refs.toSorted()).toEqual([...new Set(ids)].sort());
        expect(decode(encoded)).toStrictEqual(built);
      }),
    );
  });

  test("cycles, and which of its parts are the same", () => {
    const ref = new Ref("a");
    const value = { refs: [ref, ref], map: new Map() };
    value.map.set(ref, value);
    const { refs, map } = copy(value);
    expect(refs[0]).toBe(refs[1]);
    expect(map.get(refs[0]).map).toBe(map);
  });

  test("a ref that is an error's cause", () => {
    expect(copy(new RangeError("far", { cause: new Ref("a") })).cause).toStrictEqual(new Ref("a"));
  });

  test("the fields of a class instance, without its methods", () => {
    class Point {
      x = 1;
      norm() {
        return this.x;
      }
    }
    expect(copy(new Point())).toStrictEqual({ x: 1 });
  });

  test("a key named __proto__ as data", () => {
    const value = copy(Object.fromEntries([["__proto__", new Ref("a")]]));
    expect(Object.getPrototypeOf(value)).toBe(Object.prototype);
    expect(Object.values(value)).toStrictEqual([new Ref("a")]);
  });

  test("data that only looks like a ref", () => {
    expect(copy([new Ref("a"), { [REF_MARKER]: "b" }])).toStrictEqual([new Ref("a"), { [REF_MARKER]: "b" }]);
  });
});

test("each reader gets its own bytes", () => {
  const encoded = encode({ buffer: Buffer.from([1, 2]), floats: new Float64Array([1, 2]), bytes: new Uint8Array([1]) });
  const first = decode(encoded);
  expect([Buffer.isBuffer(first.buffer), first.floats.buffer.byteLength]).toEqual([true, 16]);
  for (const view of Object.values(first)) view.fill(9);
  expect(Object.values(decode(encoded)).map((view) => view[0])).toEqual([1, 1, 1]);
});

describe("what would arrive hollow is refused with its path", () => {
  class Secret {
    #value = 1;
    reveal() {
      return this.#value;
    }
  }

  test.each([
    ["value.a[1] is a function", { a: [0, () => {}] }],
    ['value["a b"] is a symbol', { "a b": Symbol() }],
    ['value.get("home") is a URL', new Map([["home", new URL("file:///")]])],
    ["value[0] is a promise", new Set([Promise.resolve()])],
    ["value.keys() is a WeakMap", new Map([[new WeakMap(), 1]])],
    ["value.cause is a Secret", new Error("", { cause: new Secret() })],
    ["value.state is a Proxy", { state: new Proxy({}, {}) }],
  ])("%s", (start, value) => {
    expect(() => encode(value)).toThrow(RejectedError);
    expect(() => encode(value)).toThrow(start);
  });

  test("a released ref keeps its own error", () => {
    const refuse = () => {
      throw new ReleasedError("It was released.");
    };
    expect(() => encodeValue([new Ref("a")], refuse, () => "value")).toThrow(ReleasedError);
  });
});

describe("depth", () => {
  const WRAPS = [
    (inner) => [inner],
    (inner) => ({ inner }),
    (inner) => new Map([[1, inner]]),
    (inner) => new Set([inner]),
    (inner) => Object.assign([], { 5000: inner }),
    (inner) => new Error("wrapped", { cause: inner }),
  ];
  const nest = (wraps, depth) =>
    Array.from({ length: depth }).reduce((inner, _, level) => wraps[level % wraps.length](inner), "core");
  const depthOf = (value) => {
    let depth = 0;
    for (; value !== "core"; depth++) value = value.cause ?? [...(value.values?.() ?? Object.values(value))].at(-1);
    return depth;
  };
  const below = (frames, run) => (frames === 0 ? run() : below(frames - 1, run));

  test("1,000 levels of any containers are read again, even far down the stack, and one more is refused", () => {
    const property = fc.property(fc.array(fc.constantFrom(...WRAPS), { minLength: 1, maxLength: 4 }), (wraps) => {
      const encoded = encode(nest(wraps, 1000));
      expect(depthOf(below(1000, () => decode(encoded)))).toBe(1000);
      expect(() => encode(nest(wraps, 1001))).toThrow(/^value.{1,80} is nested too deeply: over 1000 levels. Flatten/);
    });
    fc.assert(property, { numRuns: 12, examples: WRAPS.map((wrap) => [[wrap]]) });
  });

  test("a value that is deeper than the stack is refused in the same way", () => {
    expect(() => encode(nest([WRAPS[0]], 100_000))).toThrow("is nested too deeply");
  });
});
