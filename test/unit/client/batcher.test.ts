import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { Batcher } from "../../../src/link/batcher.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function driversBatcher() {
  const sent = [];
  const channel = { send: (batch) => (sent.push(batch), new Promise(() => {})) };
  return { sent, batcher: new Batcher({ address: "a", welcome: { sender: "default.1" }, channel }, "reply") };
}

const release = () => ({ type: "release", ids: ["default.1.1"] });

test.each([
  ["a release", 25, (batcher) => batcher.push(release())],
  ["a large confirmation", 25, (batcher) => batcher.confirm(false)],
  ["a small confirmation", 250, (batcher) => batcher.confirm(false, 1)],
  ["a small confirmation and then a release", 25, (batcher) => (batcher.confirm(false, 1), batcher.push(release()))],
  ["a release and then a small confirmation", 25, (batcher) => (batcher.push(release()), batcher.confirm(false, 1))],
])("%s: one batch leaves after %i ms, each time", (_, millis, say) => {
  const { batcher, sent } = driversBatcher();
  for (const seq of [1, 2]) {
    say(batcher);
    vi.advanceTimersByTime(millis - 1);
    expect(sent).toHaveLength(seq - 1);
    vi.advanceTimersByTime(1);
    expect(sent).toHaveLength(seq);
    batcher.acknowledge(seq);
  }
  vi.runAllTimers();
  expect(sent).toHaveLength(2);
});

test("a confirmation that falls due behind a batch in flight goes after it", () => {
  const { batcher, sent } = driversBatcher();
  batcher.push(release());
  vi.runAllTimers();
  batcher.confirmed = 7;
  batcher.confirm(false, 1);
  vi.runAllTimers();
  batcher.acknowledge(1);
  vi.runAllTimers();
  expect(sent.map(({ confirmed }) => confirmed)).toEqual([0, 7]);
});
