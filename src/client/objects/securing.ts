import { ObjectLostError } from "../../protocol/errors.js";
import type { BlobContent } from "../../protocol/frames.js";
import type { ObjectId } from "../../protocol/ids.js";
import { pause } from "../../support/time.js";
import { collect } from "./reading.js";
import type { Scope } from "./scope.js";

/** Waits until an object that was made with `durable: false` is in the blob store. `isDeep` covers all that it reaches. */
export async function secure(scope: Scope, id: ObjectId, isDeep: boolean, signal?: AbortSignal): Promise<void> {
  for (let tries = 0; !(await scope.ask({ op: "secure", id, isDeep })); tries++) {
    await pause(Math.min(250, 2 * 1.5 ** tries), signal);
    signal?.throwIfAborted();
  }
}

/** Reads a blob. If that has died with its node, it reads the one that is made in its place. */
export async function readOrRemade<T>(
  scope: Scope,
  content: BlobContent,
  read: (content: BlobContent) => Promise<T>,
  signal?: AbortSignal,
): Promise<T> {
  const { id, isLocal, range } = content;
  try {
    return await read(content);
  } catch (error) {
    if (!(error instanceof ObjectLostError)) throw error;
    if (!isLocal) throw (scope.runtime.send({ type: "lost", id }), error);
    const [fresh] = await scope.runtime.waiting(
      secure(scope, id, false, signal).then(() => collect(scope, [id], signal)),
    );
    if (fresh?.kind !== "blob" || fresh.blob.key === content.blob.key) throw error;
    return readOrRemade(scope, { ...fresh, range }, read, signal);
  }
}
