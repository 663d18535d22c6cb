import type { Millis } from "../protocol/ids.js";
import type { Meters } from "../protocol/views.js";
import { measure } from "../state/meters.js";

const INTERVAL: Millis = 250;

/** Measures how late this thread's timers are, until the result is called. */
export function watchLoopLag({ loopLag }: Meters): () => void {
  let last = performance.now();
  const timer = setInterval(() => {
    const now = performance.now();
    measure(loopLag, Math.max(0, now - last - INTERVAL));
    last = now;
  }, INTERVAL).unref();
  return () => clearInterval(timer);
}
