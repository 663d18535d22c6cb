import { expect } from "../protocol/checks.js";
import { TimeoutError } from "../protocol/errors.js";
import { formatDuration, parseDuration } from "../protocol/units.js";
import type { Duration } from "../protocol/units.js";
import { after } from "../support/time.js";

export function parseSignal(signal: unknown, call: string): AbortSignal | undefined {
  return expect(
    signal,
    signal === undefined || signal instanceof AbortSignal,
    `The option "signal" of ${call}`,
    "an AbortSignal",
  );
}

/** A signal that aborts with `signal` or after `timeout`, and a function that ends both watches. */
export function deadline(
  options: { timeout?: Duration; signal?: AbortSignal },
  call: string,
  consequence: string,
): [AbortSignal | undefined, (() => void)?] {
  const { timeout } = options;
  const signal = parseSignal(options.signal, call);
  if (timeout === undefined || timeout === Infinity || signal?.aborted) return [signal];
  const millis = parseDuration(timeout, `The option "timeout" of ${call}`);
  const either = new AbortController();
  const follow = (): void => either.abort(signal?.reason);
  const expire = (): void =>
    either.abort(new TimeoutError(`${call} timed out after ${formatDuration(millis)}. ${consequence}`));
  const cancel = after(millis, expire);
  signal?.addEventListener("abort", follow);
  return [either.signal, () => (cancel(), signal?.removeEventListener("abort", follow))];
}
