import type { Millis } from "../protocol/ids.js";

/** A longer `setTimeout` fires at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** An event loop that stands still for longer is taken to be at a breakpoint. */
const LONGEST_TURN: Millis = 200;

/** How long the process has stood still, if that is counted. */
let standstill: (() => Millis) | undefined;

/** From now on, the time for which a debugger holds the process does not count for `after`. */
export function discountStandstills(): void {
  let [total, lookedAt] = [0, performance.now()];
  standstill = () => {
    const gap = performance.now() - lookedAt;
    lookedAt += gap;
    return gap > LONGEST_TURN ? (total += gap) : total;
  };
  setInterval(standstill, LONGEST_TURN / 10).unref();
}

/** Like `setTimeout` for any length of time. Gives a function that cancels it. */
export function after(millis: Millis, callback: () => void): () => void {
  let timer: NodeJS.Timeout;
  const arm = (left: Millis): void => {
    const [began, stood] = standstill ? [performance.now(), standstill()] : [0, 0];
    const end = (): void => {
      const lost = standstill ? standstill() - stood : 0;
      const rest = lost > 0 ? left - (performance.now() - began - lost) : left - LONGEST_TIMER;
      if (rest > 0) arm(rest);
      else callback();
    };
    timer = setTimeout(end, Math.min(left, LONGEST_TIMER));
  };
  arm(millis);
  return () => clearTimeout(timer);
}

/** Ends early, without throwing, when `signal` aborts. */
export function pause(millis: Millis, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    if (signal?.aborted) return resolve();
    const end = (): void => {
      cancel();
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const cancel = after(millis, end);
    signal?.addEventListener("abort", end);
  });
}

/** The promise's value, or undefined if it takes longer than `millis`. */
export async function within<T>(millis: Millis, promise: Promise<T>): Promise<T | undefined> {
  const done = new AbortController();
  try {
    return await Promise.race([promise, pause(millis, done.signal).then(() => undefined)]);
  } finally {
    done.abort();
  }
}

/** For clean-up that must neither hang nor fail when a service is away. */
export async function tryWithin(millis: Millis, promise: Promise<unknown>): Promise<void> {
  await within(millis, promise).catch(() => {});
}

export interface Deferred<T> {
  promise: Promise<T>;
  resolve(value: T): void;
  reject(reason: unknown): void;
}

/** Its rejection is harmless if nobody waits for it. */
export function deferred<T = void>(): Deferred<T> {
  const result = {} as Deferred<T>;
  result.promise = new Promise<T>((resolve, reject) => Object.assign(result, { resolve, reject }));
  result.promise.catch(() => {});
  return result;
}

/** Wakes one loop. Unlike racing long-lived promises, waiting on it many times leaks nothing. */
export class Bell {
  private wake: (() => void) | null = null;

  readonly ring = (): void => this.wake?.();

  wait(millis = Infinity): Promise<void> {
    return new Promise((resolve) => {
      const cancel = millis < Infinity ? after(millis, this.ring) : undefined;
      this.wake = () => {
        this.wake = null;
        cancel?.();
        resolve();
      };
    });
  }
}
