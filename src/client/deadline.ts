import { expect } from "../protocol/checks.js";
import { TimeoutError } from "../protocol/errors.js";
import { type Duration, formatDuration, parseDuration } from "../protocol/units.js";
import { after } from "../support/time.js";
import type { Millis } from "../protocol/ids.js";

/** What a wait for a ref says when it times out. */
export const WORK_GOES_ON = "The work goes on; cancel() would stop it.";

export function parseSignal(signal: unknown, call: string): AbortSignal | undefined {
  return expect(
    signal,
    signal === undefined || signal instanceof AbortSignal,
    `The option "signal" of ${call}`,
    "an AbortSignal",
  );
}

/** Undefined for a wait without an end. */
export function parseWait(timeout: Duration | undefined, call: string): Millis | undefined {
  return timeout === undefined || timeout === Infinity
    ? undefined
    : parseDuration(timeout, `The option "timeout" of ${call}`);
}

/** A signal that aborts with `signal` or after `timeout`, and a function that ends both watches. */
export function deadline(
  options: { timeout?: Duration; signal?: AbortSignal },
  call: string,
  consequence: string,
): [AbortSignal | undefined, (() => void)?] {
  const signal = parseSignal(options.signal, call);
  const millis = parseWait(options.timeout, call);
  if (millis === undefined || signal?.aborted) return [signal];
  const either = new AbortController();
  const follow = (): void => either.abort(signal?.reason);
  const expire = (): void =>
    either.abort(new TimeoutError(`${call} timed out after ${formatDuration(millis)}. ${consequence}`));
  const cancel = after(millis, expire);
  signal?.addEventListener("abort", follow);
  return [either.signal, () => (cancel(), signal?.removeEventListener("abort", follow))];
}
