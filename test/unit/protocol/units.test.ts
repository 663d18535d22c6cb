import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { UsageError } from "../../../src/protocol/errors.js";
import { formatDuration, formatSize, parseCount, parseDuration, parseSize } from "../../../src/protocol/units.js";

fc.configureGlobal({ seed: 1, numRuns: 300 });

describe("durations", () => {
  test.each([
    [250, 250],
    ["250", 250],
    ["5ms", 5],
    [" 30 s ", 30_000],
    ["1h30m", 5_400_000],
    [".5d", 43_200_000],
    ["1.1h", 3_960_000],
  ])("%j is %d ms", (value, millis) => expect(parseDuration(value, "timeout")).toBe(millis));

  test.each(["", "s", "-1s", "1w", "1h30", "1e3", -1, NaN, Infinity, null, 5n])("%o is refused by name", (value) => {
    expect(() => parseDuration(value, "timeout")).toThrow(/^timeout must be milliseconds or a duration/);
  });

  test("a decimal number of seconds is exact", () => {
    fc.assert(fc.property(fc.nat(1e9), (millis) => parseDuration(`${millis / 1000}s`, "timeout") === millis));
  });

  test.each([
    [12.4, "12 ms"],
    [999.6, "1 s"],
    [15_000, "15 s"],
    [1540, "1.5 s"],
    [90_000, "90 s"],
    [3_540_600, "59 min"],
    [86_400_000, "24 h"],
    [30 * 86_400_000, "30 d"],
  ])("%d ms is shown as %s", (millis, text) => expect(formatDuration(millis)).toBe(text));
});

describe("sizes", () => {
  test.each([
    [0, 0],
    [1.5, 2],
    ["100B", 100],
    ["2k", 2000],
    ["512Mi", 512 * 2 ** 20],
    ["1.5 GiB", 1.5 * 2 ** 30],
    ["9007199254740991", Number.MAX_SAFE_INTEGER],
  ])("%j is %d bytes", (value, bytes) => expect(parseSize(value, "memory")).toBe(bytes));

  test.each(["", "Mi", "5m", "5i", "-1", "1e3", "9000P", -1, NaN, {}])("%o is refused by name", (value) => {
    expect(() => parseSize(value, "memory")).toThrow(/^memory must be bytes or a size/);
  });

  test("a decimal number of gigabytes is exact", () => {
    fc.assert(fc.property(fc.nat(1e6), (mega) => parseSize(`${mega / 1000}G`, "memory") === mega * 1e6));
  });

  test.each([
    [1023, "1023 B"],
    [1536, "1.5 KiB"],
    [2 ** 20 - 1, "1 MiB"],
    [2 ** 50, "1024 TiB"],
  ])("%d bytes are shown as %s", (bytes, text) => expect(formatSize(bytes)).toBe(text));

  test("what is shown parses back to within 5%", () => {
    fc.assert(
      fc.property(fc.nat(), (bytes) => Math.abs(parseSize(formatSize(bytes), "size") - bytes) <= Math.ceil(bytes / 20)),
    );
  });
});

test("a count is whole, and no less than its least", () => {
  expect([parseCount("3", "nodes"), parseCount(0, "nodes")]).toEqual([3, 0]);
  for (const value of [0, 1.5, "", "two", "0x2"]) {
    expect(() => parseCount(value, "nodes", 1)).toThrow(/^nodes must be a whole number, 1 or more/);
  }
});

test.each([parseDuration, parseSize, parseCount])("%o gives an amount or a UsageError, for anything", (parse) => {
  const nearMisses = fc.string({ unit: fc.constantFrom(..."019. -msdhkMiB") });
  fc.assert(
    fc.property(fc.oneof(fc.anything(), nearMisses), (value) => {
      try {
        const amount = parse(value, "it");
        return Number.isFinite(amount) && amount >= 0;
      } catch (error) {
        return error instanceof UsageError;
      }
    }),
  );
});
