// What becomes of a stream that nobody reads.
import { cancelTree } from "../../handlers/cancelling.js";
import type { HandleRules } from "../../handlers/feature.js";
import { LENT } from "../../handlers/handles.js";
import { letGo } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { warnOnce } from "../../handlers/warnings.js";
import type { Millis } from "../../protocol/ids.js";
import { CPU } from "../../protocol/resources.js";
import { show } from "../../protocol/units.js";
import { pin } from "../../state/claims.js";
import { accountHandle, noteRelease } from "../../state/handles.js";
import { removeHolder } from "../../state/objects.js";
import type { Job } from "../../state/records.js";
import { actorOf } from "../actors/state.js";
import type { ItemStream, StreamTables } from "./state.js";

const LONG_PAUSE: Millis = 3000;

/** A reader that calls the actor from inside its loop would wait for ever, so it is told. */
export function warnOfPausedMethods(tables: StreamTables, out: StepOutput): void {
  for (const { id, items, window, yieldedAt = tables.resumedAt } of tables.streams.values()) {
    const task = items.length >= window && tables.now - yieldedAt >= LONG_PAUSE ? tables.tasks.get(id) : undefined;
    const { job, task: spec } = task?.spec ?? {};
    const actor = task && actorOf(task);
    const concurrency = (actor && tables.tasks.get(actor.id)?.spec.task.concurrency) ?? 1;
    if (!actor || !job || task?.state.kind !== "assigned" || actor.tasks.size <= concurrency * actor.members.length)
      continue;
    const text =
      `Calls are waiting behind the stream ${show(spec?.name)}, which is paused until it is read. ` +
      "Read or release it, or give its actor a higher concurrency.";
    warnOnce(tables, job, `stream ${spec?.name}`, () => text, out);
  }
}

/** Nothing can read it any more. */
function closeStream(tables: StreamTables, stream: ItemStream, out: StepOutput): void {
  const task = tables.tasks.get(stream.id);
  if (task && task.state.kind !== "finished") {
    cancelTree(tables, task, " because nothing reads its stream", false, out);
  }
  tables.streams.delete(stream);
  accountHandle(tables, stream, -1);
  pin(stream.items, -1);
  letGo(tables, [stream.handle, ...stream.items], out);
}

/** An actor's stream that nobody has begun to read, and that other calls may be waiting behind. */
function blocksActor(tables: StreamTables, { id, read, items, window }: ItemStream): boolean {
  const task = read === 0 && items.length >= window ? tables.tasks.get(id) : undefined;
  return task?.state.kind === "assigned" && (task.spec.callee?.tasks.size ?? 0) > 1;
}

/** Its driver reads no more, and a paused stream may be keeping an actor from its other calls. */
export function releaseStreams(tables: StreamTables, job: Job): void {
  for (const { kind, handle } of job.handles) {
    if (kind !== "stream") continue;
    removeHolder(tables, job, handle);
    noteRelease(tables, handle);
  }
}

export const streamRules: HandleRules<StreamTables, ItemStream> = {
  kind: "stream",
  end: closeStream,
  // A paused stream has lent its CPU.
  keepsCharged: (tables, { id }) =>
    (tables.tasks.get(id)?.spec.task.demand ?? []).map(([name, amount]) => [name === CPU ? LENT : name, amount]),
  blocksOthers: blocksActor,
  idleTasks: ({ items, window }) => Number(items.length >= window),
};
