// Runs a generator: each item goes to the core at once, and the generator pauses where the core says.
import { encodeOutput, store } from "../../client/writing.js";
import type { Millis } from "../../protocol/ids.js";
import { INLINE_LIMIT } from "../../protocol/limits.js";
import type { MessageOf } from "../../protocol/messages.js";
import { deferred, within } from "../../support/time.js";
import type { Attempt } from "./attempt.js";

/** A reader usually takes less than this to allow more, which is not worth giving the CPU back for. */
const SHORT_PAUSE: Millis = 50;

function emit(attempt: Attempt, position: number, value: unknown): void {
  const { scope, id, spec } = attempt;
  const encoded = encodeOutput(scope, spec.name, value);
  const say = (item: MessageOf<"yield">["item"]): void =>
    attempt.report({ type: "say", attempt: id, messages: [{ type: "yield", by: id, position, item }] });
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

/** A retry makes the items again from the first, and those that are stored already are dropped here. */
export async function emitItems(attempt: Attempt, items: AsyncIterable<unknown>): Promise<void> {
  const from = attempt.assignment.positions?.from ?? 0;
  let position = 0;
  for await (const item of items) {
    if (position >= from) {
      // A retry may begin with no room, and must still be able to end.
      if (position >= attempt.allowed) await untilAllowed(attempt, position);
      if (!attempt.isStopped) emit(attempt, position, item);
    }
    if (++position > from && position >= attempt.allowed) await untilAllowed(attempt, position);
    if (attempt.isStopped) return;
  }
}
