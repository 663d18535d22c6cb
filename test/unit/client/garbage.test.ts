import { expect, test } from "vitest";
import { paceCollections } from "../../../src/support/garbage.js";

/** How often it collects over a million refs, 1,000 each 100 ms, when a collection takes `pause`. */
function collectionsWith(pause) {
  let [time, collections] = [0, 0];
  const note = paceCollections(
    () => ((time += pause), collections++),
    () => time,
  );
  for (let batch = 0; batch < 1000; batch++, time += 100) note(1000);
  return collections;
}

test("a long stream is collected behind at an even pace", () => {
  expect(collectionsWith(10)).toBe(40);
});

test("a large heap is collected less often", () => {
  expect(collectionsWith(1000)).toBe(6);
});
