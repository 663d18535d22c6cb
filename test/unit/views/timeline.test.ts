import fc from "fast-check";
import { expect, test } from "vitest";
import { chromeTrace, spansOf } from "../../../src/http/inspect/timeline.js";

function expectApart(events) {
  const slices = chromeTrace(spansOf(events)).traceEvents.filter(({ ph }) => ph === "X");
  const ends = new Map();
  expect(slices).toHaveLength(events.length);
  for (const { pid, tid, ts, dur } of slices) {
    expect(ts).toBeGreaterThanOrEqual(ends.get(`${pid} ${tid}`) ?? 0);
    expect(dur).toBeGreaterThanOrEqual(0);
    ends.set(`${pid} ${tid}`, ts + dur);
  }
}

test("slices on one thread of a trace do not overlap", () => {
  const event = fc.record({
    node: fc.constantFrom("a", "b"),
    slot: fc.nat(3),
    at: fc.nat(20).map((at) => 1.8e12 + at),
    millis: fc.tuple(fc.nat(5), fc.nat(20)).map(([whole, part]) => whole + part / 10_000),
  });
  fc.assert(
    fc.property(fc.array(event, { maxLength: 60, size: "max" }), (events) =>
      expectApart(events.sort((a, b) => b.at - a.at)),
    ),
    { numRuns: 200 },
  );
});
