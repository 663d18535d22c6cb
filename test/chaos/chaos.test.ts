import { expect, test } from "vitest";
import { runChaos } from "./run.js";

test("a short seeded run loses no result and leaves nothing", { timeout: 400_000 }, async () => {
  const { faults, checked, lost, problems } = await runChaos(1, 20_000);
  expect({ lost, problems }).toEqual({ lost: [], problems: [] });
  expect(Object.keys(faults).length).toBeGreaterThan(2);
  expect(checked).toBeGreaterThan(0);
});
