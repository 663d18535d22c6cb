import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";

let collect: (() => void) | undefined;

/** Finds the refs and handles that nothing reaches, which are then released. */
export function collectGarbage(): void {
  if (!collect) {
    setFlagsFromString("--expose-gc");
    collect = runInNewContext("gc") as () => void;
  }
  collect();
}

const MANY_REFS = 25_000;
/** Collecting takes at most a twentieth of the time, however large the heap is. */
const REST_PER_PAUSE = 19;

/**
 * Gives a function that is told of refs that are handed out. V8 cannot see the objects that they keep alive elsewhere,
 * and left to itself it collects ever more rarely.
 */
export function paceCollections(collectNow = collectGarbage, now = () => performance.now()): (refs: number) => void {
  let handedOut = 0;
  let restUntil = 0;
  return (refs) => {
    handedOut += refs;
    if (handedOut < MANY_REFS || now() < restUntil) return;
    handedOut = 0;
    const began = now();
    collectNow();
    restUntil = now() + REST_PER_PAUSE * (now() - began);
  };
}
