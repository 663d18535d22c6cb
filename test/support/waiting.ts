import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";

const TIMEOUT = 60_000;

/** Waits until `condition` gives something truthy, and gives that. A throw counts as "not yet". */
export async function until(condition, timeout = TIMEOUT) {
  const start = performance.now();
  for (;;) {
    let cause;
    try {
      const value = await condition();
      if (value) return value;
    } catch (error) {
      cause = error;
    }
    const waited = performance.now() - start;
    if (waited > timeout) throw new Error(`Still not true after ${timeout} ms: ${condition}`, { cause });
    // A look may cost a connection, so a long wait takes fewer of them.
    await sleep(Math.min(100, 5 + waited / 5));
  }
}

export const eventually = (look) => expect.poll(look, { timeout: TIMEOUT, interval: 100 });

/** Lets time pass where its length is the fault. */
export const outlast = sleep;
