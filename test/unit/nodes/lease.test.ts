import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { NodeLease } from "../../../src/workers/node/lease.js";
import { monotonicNow } from "../../../src/workers/protocol.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** A lease for a timeout of 10 s that the core has confirmed just now. Times are counted from then. */
function held() {
  const start = monotonicNow();
  const seen = { ask: [], extended: [], lapsed: [], expired: [] };
  const note =
    (event) =>
    (at = monotonicNow()) =>
      seen[event].push(Math.round(at - start));
  const lease = new NodeLease(10_000, Object.fromEntries(Object.keys(seen).map((event) => [event, note(event)])));
  expect(lease.isHeld).toBe(false);
  lease.confirmed(start);
  return { lease, seen, start };
}

test("work is told to stop, and then killed, before the node's timeout", () => {
  const { seen } = held();
  vi.advanceTimersByTime(60_000);
  expect(seen).toEqual({ ask: [], lapsed: [7000], expired: [8500], extended: [9500] });
});

test("it counts from when a batch was sent, and not from its acknowledgement", () => {
  const { lease, seen, start } = held();
  vi.advanceTimersByTime(6000);
  lease.delivered(start + 2000);
  vi.advanceTimersByTime(60_000);
  expect(seen.lapsed).toEqual([9000]);
});

test("after a lapse only a fresh answer of the core brings it back", () => {
  const { lease, seen, start } = held();
  vi.advanceTimersByTime(20_000);
  lease.delivered(start + 20_000);
  expect([lease.isHeld, seen.ask]).toEqual([false, [20_000]]);
  vi.advanceTimersByTime(8000);
  lease.confirmed(start + 20_000);
  expect(lease.isHeld).toBe(false);
  lease.confirmed(start + 28_000);
  expect(lease.isHeld).toBe(true);
});
