import { setImmediate as nextTurn } from "node:timers/promises";

const PIECES_PER_SLICE = 10_000;

/** Runs `work` to its end, with pauses in which leases are renewed. */
export async function inSlices(work: Iterator<void>, signal: AbortSignal): Promise<void> {
  for (let piece = 1; !work.next().done; piece++) {
    if (piece % PIECES_PER_SLICE === 0) await nextTurn(undefined, { signal });
  }
}
