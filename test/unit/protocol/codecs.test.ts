import { isDeepStrictEqual } from "node:util";
import { ObjectId } from "bson";
import { Decimal } from "decimal.js";
import fc from "fast-check";
import Long from "long";
import { DateTime } from "luxon";
import { expect, test } from "vitest";
import { codec } from "../../../src/client/objects/codec.js";
import { TaskError, UsageError } from "../../../src/protocol/errors.js";
import { recordThrown, reviveError } from "../../../src/protocol/values/thrown.js";
import { encodeArguments } from "../../../src/workers/executor/foreign/values.js";
import { copy, decode, encode, findIn, placeIn, PLACES } from "../support/values.js";

const SEEDED = { seed: 18, numRuns: 60 };
const places = fc.array(fc.constantFrom(...PLACES), { maxLength: 4 });

class Box {
  #content;
  constructor(content) {
    this.#content = content;
  }
  open() {
    return this.#content;
  }
}
codec(Box, { name: "box", encode: (box) => box.open(), decode: (content) => new Box(content) });

/** As a process that lacks the codec sees it. */
const renamed = (bytes) => Buffer.from(Buffer.from(bytes).toString("latin1").replace("box", "bag"), "latin1");

test.each([
  {
    Class: DateTime,
    instances: fc
      .tuple(fc.integer(), fc.constantFrom("Asia/Tokyo", "UTC", "America/New_York"))
      .map(([at, zone]) => DateTime.fromSeconds(at, { zone })),
    encode: (time) => [time.toMillis(), time.zoneName],
    decode: ([at, zone]) => DateTime.fromMillis(at, { zone }),
  },
  {
    Class: Decimal,
    instances: fc.bigInt().map((digits) => new Decimal(`${digits}e-20`)),
    encode: (number) => number.valueOf(),
    decode: (text) => new Decimal(text),
  },
  {
    Class: ObjectId,
    instances: fc.uint8Array({ minLength: 12, maxLength: 12 }).map((bytes) => new ObjectId(bytes)),
    encode: (id) => id.toHexString(),
    decode: (hex) => new ObjectId(hex),
  },
  {
    Class: Long,
    instances: fc.tuple(fc.integer(), fc.integer(), fc.boolean()).map((parts) => new Long(...parts)),
    encode: ({ low, high, unsigned }) => [low, high, unsigned],
    decode: (parts) => new Long(...parts),
  },
])("a $Class.name is refused without a codec, and equal with one", ({ Class, instances, ...both }) => {
  const [field] = fc.sample(instances, SEEDED);
  expect(() => encode({ field })).toThrow(new RegExp(`^value.field is an? ${Class.name}, .* Declare a codec`));
  codec(Class, { name: Class.name, ...both });
  const property = fc.property(places, instances, (places, sent) => {
    const got = findIn(places, copy(placeIn(places, sent)));
    expect([got instanceof Class, got.equals(sent), String(got)]).toEqual([true, true, String(sent)]);
  });
  fc.assert(property, SEEDED);
});

test("a codec's data may be any value, and the value around it is neither changed nor lost", () => {
  const anything = fc.anything({ withMap: true, withSet: true, withDate: true, withSparseArray: true, maxDepth: 2 });
  const property = fc.property(anything, (data) => {
    const box = new Box(new Box(data));
    const sent = { data, boxes: [box, box] };
    const got = copy(Object.assign(sent, { self: sent }));
    expect(got.data).toEqual(data);
    expect(got.boxes[0].open().open()).toBe(got.data);
    expect([got.boxes[0] === got.boxes[1], got.self === got, sent.boxes[0] === box]).toEqual([true, true, true]);
  });
  fc.assert(property, SEEDED);
});

test("data that looks like a stand-in stays data", () => {
  expect(isDeepStrictEqual(copy([[0, "box", 1], new Box(1)])[0], [0, "box", 1])).toBe(true);
});

test("what a codec cannot do is refused, with its path", () => {
  class Crate extends Box {}
  class Broken {}
  codec(Broken, { name: "broken", encode: (it) => it.a.b, decode: () => new Broken() });
  const loop = new Box([]);
  loop.open().push(loop);
  expect(() => encode([new Crate(1)])).toThrow(/^value\[0\] is a Crate, .*"box" is for its parent class alone/);
  expect(() => encode([new Box({ a() {} })])).toThrow('value[0].encode("box").a is a function');
  expect(() => encode([new Broken()])).toThrow('value[0] made the codec "broken" throw (Cannot read');
  expect(() => encode(loop)).toThrow(/^value.encode\("box"\)\[0\] is inside .* Break the cycle/);
});

test("a reader is told which codec it lacks, or which has failed", () => {
  const lacking = () => decode({ bytes: renamed(encode(new Box(1)).bytes), refs: [] });
  expect(lacking).toThrow(/the codec "bag", which this process has not declared. Import the module/);
  class Old {}
  codec(Old, { name: "old", encode: () => null, decode: (data) => data.version });
  expect(() => copy(new Old())).toThrow('The codec "old" cannot decode a value (Cannot read');
});

test("a reader of JSON gets what encode gave, and needs no codec", () => {
  expect(decode({ bytes: renamed(encode([new Box("12.50")]).bytes), refs: [] }, { asData: true })).toEqual(["12.50"]);
  expect(encodeArguments([{ price: new Box("12.50") }]).json).toEqual([{ price: "12.50" }]);
});

test("a thrown error keeps a class that has a codec, and is still read where one is lacking", () => {
  class Declined extends Error {}
  codec(Declined, { name: "declined", encode: ({ message }) => message, decode: (message) => new Declined(message) });
  const thrown = Object.assign(new Declined("no", { cause: 1 }), { price: new Box(5) });
  const record = recordThrown("Failed", thrown);
  const { cause } = reviveError(record);
  expect([cause instanceof Declined, cause.stack, cause.cause, cause.price.open()]).toEqual([true, thrown.stack, 1, 5]);
  const lacking = reviveError({ ...record, cause: renamed(record.cause) });
  expect(lacking.cause).toMatchObject({ message: "no", price: expect.stringContaining('the codec "bag"') });
});

test.each([
  [() => {}, {}, "must be a class"],
  [class A {}, { decode: undefined }, 'The option "decode" of the codec of A must be a function'],
  [class A {}, { name: "" }, "A codec's name must be text"],
  [class A {}, { name: "box" }, 'The codec "box" is declared twice'],
  [class A {}, { version: 2 }, 'Unknown option "version"'],
  [Box, {}, 'Box has the codec "box" already'],
  ...[Object, Date, Buffer, TypeError, TaskError].map((Class) => [Class, {}, "arrives as it is"]),
])("a wrong declaration is refused: %#", (Class, options, message) => {
  const declare = () => codec(Class, { name: "other", encode: String, decode: String, ...options });
  expect(declare).toThrow(UsageError);
  expect(declare).toThrow(message);
});
