import { expect, onTestFinished, test, vi } from "vitest";
import { invoke } from "../../../src/workers/executor/run.js";
import { ExecutorEvents } from "../../../src/workers/node/executors/executor-events.js";

/** A node with one attempt that counts against a rate. `said` has what the core hears. */
function paced() {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const [executor, said] = [{}, []];
  const work = { id: 1, phase: "listed", slot: { executor } };
  const reporter = { say: (_, { type }) => said.push(type) };
  const events = new ExecutorEvents({ works: new Map([[1, work]]), reporter });
  const attempt = {
    id: 1,
    spec: {},
    executor: {},
    reportStart: (type) => events.onReport(executor, { type, attempt: 1 }),
  };
  return { work, attempt, said };
}

test("a start is reported once, and only after the function has begun", () => {
  const { attempt, said } = paced();
  void invoke(attempt, 0, () => (said.push("first statement"), new Promise(() => {})));
  expect(said).toEqual(["first statement", "started"]);
  vi.runAllTimers();
  expect(said).toHaveLength(2);
});

test.each([
  ["listed", ["started"]],
  ["reporting", []],
])("100 ms after its call, an attempt that is %s has reported %j", (phase, expected) => {
  const { work, attempt, said } = paced();
  attempt.reportStart("starting");
  vi.advanceTimersByTime(99);
  expect(said).toEqual([]);
  work.phase = phase;
  vi.advanceTimersByTime(1);
  expect(said).toEqual(expected);
});
