import fc from "fast-check";
import { expect, test } from "vitest";
import { parseKey } from "../../../src/protocol/submissions.js";
import { addressOf } from "../../../src/protocol/producers/producer.js";
import { skimFields } from "../../../src/replica/producers/skim.js";

test("skimming finds the address that parsing finds, wherever it stands", () => {
  const name = fc.constantFrom("key", "replyTo", "args", '"key"', "\\");
  const short = fc.string({ unit: fc.constantFrom(...'a"\\{}[]:,\n\u0001é😀') });
  const text = fc.oneof(
    name,
    short,
    short.map((each) => each.repeat(1000)),
  );
  const value = fc.oneof(text, fc.nat(), fc.array(text), fc.dictionary(name, text));
  const same = (message, indent) =>
    expect(addressOf(skimFields(JSON.stringify(message, null, indent)))).toEqual(addressOf(message));
  fc.assert(
    fc.property(fc.dictionary(name, value), fc.nat(2), (message, indent) => void same(message, indent)),
    { seed: 17, numRuns: 200 },
  );
});

test("an error shows only the start of a huge key", () => {
  expect(() => parseKey("k".repeat(10_000_000), "The key")).toThrow(/^The key must be .* not "k{999}…\.$/);
});
