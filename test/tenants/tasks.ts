import { appendFileSync, existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { context, get, task } from "heddle";

/** Waits at its gate, and notes why if its signal ends that. It has no retry to be charged. */
export const polite = task(
  "polite",
  async (gate) => {
    const { attempt, signal, nodeName: node } = context();
    const note = (entry) => appendFileSync(gate, `${JSON.stringify(entry)}\n`);
    note({ node });
    const noteStop = () => note({ stopped: signal.reason.message });
    signal.addEventListener("abort", noteStop);
    while (!existsSync(`${gate}.open`)) await sleep(20, undefined, { signal });
    signal.removeEventListener("abort", noteStop);
    return attempt;
  },
  { retries: 0 },
);

/** Gives the spans in which it and those below it computed, on the machine's one clock. */
export const nest = task("nest", async (depth) => {
  const compute = () => {
    const start = process.hrtime.bigint();
    while (process.hrtime.bigint() < start + 2_000_000n);
    return [start, process.hrtime.bigint()];
  };
  const before = compute();
  const below = depth > 0 ? await get(nest.remote(depth - 1)) : [];
  return [before, ...below, compute()];
});
