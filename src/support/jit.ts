// Compiling takes CPU from the work, and on a small machine much of a short job's time goes to it.
import { setFlagsFromString } from "node:v8";

/** For heddle's own daemons. Their hot paths are long and flat, so deep inlining only lengthens compiling. */
export function inlineLess(): void {
  setFlagsFromString("--max-inlined-bytecode-size-cumulative=200");
}

/**
 * For an actor, which starts cold and may soon be gone: a program with three actors of 5,000 calls each took 15% less
 * CPU time. Later versions of V8 have a middle tier, and wait by themselves.
 */
export function optimizeLater(): void {
  if (process.versions.v8.startsWith("11.")) setFlagsFromString("--interrupt-budget=1000000");
}
