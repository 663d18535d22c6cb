import { expect, test } from "vitest";
import { checkInvariants } from "../../../src/state/invariants/index.js";

/** `breaches` has, under a part of each sentence, the damage to a fresh partition that should bring it. */
export function testBreaches(busyPartition, breaches) {
  test("a sound partition has no breach", () => {
    expect(checkInvariants(busyPartition().tables)).toEqual([]);
  });

  test.each(Object.keys(breaches))('"%s" is found', (sentence) => {
    const partition = busyPartition();
    breaches[sentence](partition);
    expect(checkInvariants(partition.tables)).toContainEqual(expect.stringContaining(sentence));
  });
}
