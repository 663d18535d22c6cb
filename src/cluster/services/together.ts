/**
 * Runs `starts` in parallel. The first failure aborts the rest, and is thrown only once all have settled, so that
 * nothing is still starting while the caller cleans up.
 */
export async function startTogether(
  starts: ((signal: AbortSignal) => Promise<void>)[],
  outer?: AbortSignal,
): Promise<void> {
  const failed = new AbortController();
  const signal = outer ? AbortSignal.any([outer, failed.signal]) : failed.signal;
  await Promise.all(starts.map((start) => start(signal).catch((error: unknown) => failed.abort(error))));
  outer?.throwIfAborted();
  failed.signal.throwIfAborted();
}
