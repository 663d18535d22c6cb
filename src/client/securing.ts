import type { ObjectId } from "../protocol/ids.js";
import { pause } from "../support/time.js";
import type { Scope } from "./scope.js";

/** Waits until an object that was made with `durable: false` is in the blob store. `isDeep` covers all that it reaches. */
export async function secure(scope: Scope, id: ObjectId, isDeep: boolean, signal?: AbortSignal): Promise<void> {
  for (let tries = 0; !(await scope.ask({ op: "secure", id, isDeep })); tries++) {
    await pause(Math.min(250, 2 * 1.5 ** tries), signal);
    signal?.throwIfAborted();
  }
}
