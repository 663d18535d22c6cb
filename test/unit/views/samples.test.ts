import { expect, test } from "vitest";
import { sampled } from "../../../dashboard/src/api/samples.js";

/** The rates shown for ten tasks a second, from answers given and heard at these seconds. */
function ratesOf(answers) {
  let past = { totals: [], samples: [] };
  for (const [given, heard = given] of answers)
    past = sampled(past, 1000 * heard, { tasks: { finished: 10 * given, failed: 0 }, nodes: [], partitions: [] });
  return past.samples.map(({ finished }) => finished);
}

test("an answer that comes late is not charted as a burst", () => {
  expect(Math.max(...ratesOf([[0], [1], [2], [3], [3.1, 4], [5], [6], [7], [8], [9]]))).toBeLessThan(12.5);
});

test("a rate spans the time that a tab was hidden", () => {
  expect(ratesOf([[0], [1], [61], [62]])).toEqual([10, 10, 10]);
});
