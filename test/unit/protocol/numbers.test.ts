import fc from "fast-check";
import { expect, test } from "vitest";
import { toJson } from "../../../src/protocol/values/json.js";
import { findChangedNumber, stringifyExactly } from "../../../src/protocol/values/numbers.js";
import { messageText, parseExactly } from "../../../src/protocol/producers/producer.js";

const SEEDED = { seed: 18, numRuns: 500 };
const large = fc.bigInt({ min: -(2n ** 72n), max: 2n ** 72n });
const finite = fc.oneof(fc.double({ noNaN: true, noDefaultInfinity: true }), large.map(Number), fc.constant(-0));

test("an integer is read exactly, or refused with its path and $bigint", () => {
  const integers = fc.oneof(large, large.map(Number).map(BigInt), fc.bigInt(2n ** 53n - 4n, 2n ** 53n + 4n));
  const property = fc.property(integers, fc.string(), (integer, text) => {
    const read = () => parseExactly(`{"args": [${JSON.stringify(`${text}\\`)}, [], {"id": ${integer}}]}`).args[2].id;
    if (BigInt(Number(integer)) === integer) expect(BigInt(read())).toBe(integer);
    else expect(read).toThrow(new RegExp(`^args\\[2\\]\\.id: .* Write \\{"\\$bigint": "${integer}"\\}`));
  });
  fc.assert(property, SEEDED);
});

test.each([
  ["1e999", '{"$float": "Infinity"}'],
  ["-1E+999", '{"$float": "-Infinity"}'],
  ["1e-999", "would become 0"],
  ["9".repeat(400), "$bigint"],
  ["9007199254740993.0", "$bigint"],
  ["9.007199254740993e15", "$bigint"],
  ["12345678901234567.89", "as text"],
])("the number %# is refused", (text, remedy) => expect(() => parseExactly(`[${text}]`)).toThrow(remedy));

test("a double is read however a program prints it, and digits in text are text", () => {
  const property = fc.property(finite, (value) => {
    for (const text of [value.toExponential(), value.toExponential(16), value.toExponential(30).toUpperCase()])
      expect(parseExactly(text) === value).toBe(true);
  });
  fc.assert(property, SEEDED);
  expect(parseExactly('[0.33333333333333333333, 0e5, "\\"9007199254740993"]')).toEqual([1 / 3, 0, '"9007199254740993']);
});

test("JSON that is passed on, and an answer, have no number that a reader would take for another", () => {
  const property = fc.property(finite, (value) => {
    expect(parseExactly(stringifyExactly({ a: [value] })).a[0]).toBe(value);
    expect(findChangedNumber(JSON.stringify(toJson(value)))).toBeUndefined();
  });
  fc.assert(property, SEEDED);
});

test("an answer has a $float for what JSON cannot say, and plain numbers for the rest", () => {
  const floats = ["NaN", "Infinity", "-Infinity", "-0", "1152921504606847000"];
  expect(toJson(new Float64Array(floats.map(Number)))).toEqual(floats.map(($float) => ({ $float })));
  expect(toJson([0, 0.1, 2 ** 53, 1e18, 1e300])).toEqual([0, 0.1, 2 ** 53, 1e18, 1e300]);
});

test("a message reads the same with any byte order mark, and damaged text is refused", () => {
  const text = '["café 🧵 \uFFFD"]';
  const utf16 = () => Buffer.from(`\uFEFF${text}`, "utf16le");
  const spellings = [Buffer.from(text), Buffer.from(`\uFEFF${text}`), utf16(), utf16().swap16()];
  expect(spellings.map(messageText)).toEqual(spellings.map(() => text));
  expect(() => messageText(Buffer.from('["café"]', "latin1"))).toThrow("Send it as UTF-8");
});
