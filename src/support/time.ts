import type { Millis } from "../protocol/ids.js";

/** A longer `setTimeout` fires at once. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Like `setTimeout` for any length of time. Gives a function that cancels it. */
export function after(millis: Millis, callback: () => void): () => void {
  let timer: NodeJS.Timeout;
  const arm = (left: Millis): void => {
    timer = left > LONGEST_TIMER ? setTimeout(arm, LONGEST_TIMER, left - LONGEST_TIMER) : setTimeout(callback, left);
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
