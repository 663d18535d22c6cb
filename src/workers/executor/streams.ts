// Runs a generator: each item goes to the core at once, and the generator pauses where the core says.
import { RefHashes } from "../../client/objects/ref-hashes.js";
import { encodeOutput, store } from "../../client/objects/writing.js";
import { hashValue } from "../../protocol/values/hash.js";
import type { Millis, ObjectId } from "../../protocol/ids.js";
import { INLINE_LIMIT } from "../../protocol/limits.js";
import type { MessageOf } from "../../protocol/messages.js";
import { Replay } from "./replay.js";
import type { Encoded } from "../../protocol/values/values.js";
import { deferred, within } from "../../support/time.js";
import { AttemptFault } from "../failures.js";
import type { Attempt } from "./attempt.js";

/** A reader usually takes less than this to allow more, which is not worth giving the CPU back for. */
const SHORT_PAUSE: Millis = 50;

function emit(attempt: Attempt, position: number, encoded: ObjectId | Encoded, hash: string): void {
  const { scope, id } = attempt;
  const say = (item: MessageOf<"yield">["item"]): void =>
    attempt.report({ type: "say", attempt: id, messages: [{ type: "yield", by: id, position, item, hash }] });
  if (typeof encoded === "string") return say({ kind: "alias", target: encoded });
  if (encoded.bytes.length <= INLINE_LIMIT) return say({ kind: "inline", bytes: encoded.bytes, refs: encoded.refs });
  const target = store(scope, encoded);
  say({ kind: "alias", target });
  scope.runtime.send({ type: "release", ids: [target] });
}

async function untilAllowed(attempt: Attempt, position: number): Promise<void> {
  const isOver = (): boolean => position < attempt.allowed || attempt.isStopped;
  if (isOver()) return;
  const allowed = deferred();
  attempt.onAllowed = () => isOver() && allowed.resolve();
  await within(SHORT_PAUSE, allowed.promise);
  if (!isOver()) await attempt.waiting(allowed.promise);
}

/** A retry makes the items again from the first. Those that are stored already are compared, and not sent. */
export async function emitItems(attempt: Attempt, items: AsyncIterable<unknown>): Promise<void> {
  const { scope, spec, assignment } = attempt;
  const replay = new Replay(assignment.positions ?? { from: 0 });
  const mismatch = (): AttemptFault =>
    new AttemptFault({ kind: "fatal", error: replay.mismatch(spec.name), names: [] });
  // An actor's call is never retried.
  const refs = spec.method ? undefined : (scope.refHashes = new RefHashes());
  for await (const item of items) {
    const { count: position, isBehind } = replay;
    // A retry may begin with no room, and must still be able to end.
    if (!isBehind && position >= attempt.allowed) await untilAllowed(attempt, position);
    if (attempt.isStopped) return;
    const encoded = encodeOutput(scope, spec.name, item);
    const hash = refs && (typeof encoded === "string" ? refs.of(encoded) : hashValue(encoded, refs.of));
    if (!replay.add(hash ?? "")) throw mismatch();
    if (isBehind) continue;
    emit(attempt, position, encoded, replay.hash);
    if (replay.count >= attempt.allowed) await untilAllowed(attempt, replay.count);
    if (attempt.isStopped) return;
  }
  if (replay.isBehind) throw mismatch();
}
