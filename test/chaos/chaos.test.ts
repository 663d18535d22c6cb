import { expect, test } from "vitest";
import { NEEDS_ROOT } from "../support/bed/network.js";
import { runChaos } from "./run.js";

test(
  "a short seeded run loses no result or answer, keeps every limit and leaves nothing",
  { timeout: 600_000 },
  async ({ skip }) => {
    if (NEEDS_ROOT) skip(NEEDS_ROOT);
    const { faults, checked, confirmed, lost, problems } = await runChaos(1, 20_000);
    expect({ lost, problems }).toEqual({ lost: [], problems: [] });
    expect(Object.keys(faults).length).toBeGreaterThan(2);
    expect(Math.min(checked, confirmed.amqp, confirmed.bullmq)).toBeGreaterThan(0);
  },
);
