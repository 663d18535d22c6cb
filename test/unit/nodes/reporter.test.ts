import { expect, test, vi } from "vitest";
import { Reporter } from "../../../src/workers/node/reporter.js";

/** What becomes of the result of a 100 ms task that has `behind` more in its executor's list. */
function report(behind) {
  const batcher = { push: vi.fn(), gather: vi.fn() };
  const slot = { list: [], queue: [], executor: { pace: 100 } };
  const work = { id: "a", slot, assignment: { task: "t" } };
  slot.list.push(work, ...new Array(behind).fill({}));
  new Reporter({ batcher, works: new Map(), inputs: { unpinAll() {} } }).finish(work, slot.executor, {
    millis: 100,
    outputs: [],
  });
  return { sent: batcher.push.mock.calls.length, gathered: batcher.gather.mock.calls.length };
}

test("a result waits for others only if there is work behind it", () => {
  expect(report(0)).toEqual({ sent: 1, gathered: 0 });
  expect(report(1)).toEqual({ sent: 0, gathered: 1 });
});
