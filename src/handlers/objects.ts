// Messages that make, hold and read objects.
import type { Inspection } from "../protocol/frames.js";
import type { ObjectId } from "../protocol/ids.js";
import { pastLimit } from "../protocol/limits.js";
import type { Blob, MessageOf, Output, Value } from "../protocol/messages.js";
import { RECORD_WEIGHT } from "../protocol/wire/weight.js";
import { resultBehindKey } from "../state/keys.js";
import { NONE } from "../state/lists.js";
import { addHolder, canonical, isSettled, producerOf, removeHolder, setObjectState } from "../state/objects.js";
import type { Holder, Job, Node, ObjectRecord, ObjectState } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import {
  createObject,
  lookUp,
  mayCreate,
  memoryRefusal,
  refuse,
  rejection,
  unknownObject,
  type Caller,
} from "./callers.js";
import { awaitMembers, enlist, settle } from "./dependencies.js";
import { excuse, newFailure, observe } from "./failures.js";
import { discardBlob, freeIfUnheld } from "./freeing.js";
import { lossOf } from "./locals.js";
import type { StepOutput } from "./step-output.js";
import { answerWatch, endWatch } from "./watches.js";

export function blobProblem(tables: Tables, { key, size, file }: Blob): string | undefined {
  const isFresh = key.startsWith(tables.setup.blobPrefix) && !tables.blobs.has(key) && !tables.trash.has(key);
  if (!isFresh) return `Blob ${key} is not a new upload.`;
  // A file is never in memory.
  return file ? undefined : pastLimit(tables.policy.limits, "valueSize", size, "A value");
}

/** The state that holds `value`, or a sentence about why it cannot be stored. `node` has a copy of it. */
export function stateFor(tables: Tables, value: Value, node: Node | null): ObjectState | string {
  const contains = lookUp(tables, value.refs);
  if (typeof contains === "string") return contains;
  if (value.kind === "inline") return { kind: "inline", bytes: value.bytes, contains };
  const { blob, isLocal } = value;
  const home = node && isLocal ? node.id : null;
  return blobProblem(tables, blob) ?? { kind: "blob", blob, contains, copies: node ? [node] : NONE, home };
}

/** The attempt has put the pack, which Redis may have had no room to take. */
export function packedState(
  tables: Tables,
  { pack: id, range }: Extract<Output, { kind: "packed" }>,
): ObjectState | string {
  const pack = tables.objects.get(id);
  if (!pack) return unknownObject(tables, id);
  if (pack.state.kind === "failed") return pack.state.failure.error.message;
  const isWithin = pack.state.kind === "blob" && range[0] + range[1] <= pack.state.blob.size;
  return isWithin ? { kind: "packed", pack, range } : `Object ${id} does not have the result that it is said to.`;
}

function create(tables: Tables, caller: Caller, id: ObjectId, state: ObjectState | string): ObjectRecord | undefined {
  if (!mayCreate(tables, caller, id)) return undefined;
  const outcome = memoryRefusal(tables, caller.job) ?? state;
  if (typeof outcome === "string") return void refuse(tables, caller, [id], outcome);
  const object = createObject(tables, caller, id, caller.task?.id ?? null);
  setObjectState(tables, object, outcome);
  return object;
}

export function onPut(tables: Tables, caller: Caller, { id, value }: MessageOf<"put">, out: StepOutput): void {
  const node = caller.holder.kind === "attempt" ? caller.holder.node : null;
  if (!create(tables, caller, id, stateFor(tables, value, node))) discardValue(tables, value, node, out);
}

export function discardValue(tables: Tables, value: Value, node: Node | null, out: StepOutput): void {
  if (value.kind !== "blob" || tables.blobs.has(value.blob.key)) return;
  discardBlob(tables, value.blob.key, out);
  if (node) out.order(node, { type: "drop", keys: [value.blob.key] });
}

export function onUpload(tables: Tables, caller: Caller, { id, refs }: MessageOf<"upload">): void {
  const contains = lookUp(tables, refs);
  create(tables, caller, id, typeof contains === "string" ? contains : { kind: "uploading", contains });
}

export function onUploadEnded(
  tables: Tables,
  job: Job,
  message: MessageOf<"uploaded" | "uploadFailed">,
  out: StepOutput,
): void {
  const object = tables.objects.get(message.id);
  if (object?.state.kind === "uploading" && object.job === job.id) {
    const problem = message.type === "uploaded" ? blobProblem(tables, message.blob) : undefined;
    const { contains } = object.state;
    if (message.type === "uploaded" && !problem) {
      return settle(tables, object, { kind: "blob", blob: message.blob, contains, copies: NONE }, out);
    }
    const error = message.type === "uploadFailed" ? message.error : rejection(problem as string);
    settle(tables, object, { kind: "failed", failure: newFailure(tables, job.id, error) }, out);
  }
  if (message.type === "uploaded") discardBlob(tables, message.blob.key, out);
}

export function onAll(tables: Tables, caller: Caller, { id, members: ids }: MessageOf<"all">, out: StepOutput): void {
  const members = pastLimit(tables.policy.limits, "arguments", ids.length, "all()") ?? lookUp(tables, ids);
  const list = create(
    tables,
    caller,
    id,
    typeof members === "string" ? members : { kind: "list", members, missing: 1 },
  );
  if (list) awaitMembers(tables, list, out);
}

export function onHold(tables: Tables, { holder }: Caller, { ids }: MessageOf<"hold">): void {
  for (const id of ids) {
    const object = tables.objects.get(id);
    if (object) addHolder(tables, holder, object);
  }
}

export function onRelease(tables: Tables, { holder }: Caller, { ids }: MessageOf<"release">, out: StepOutput): void {
  for (const id of ids) {
    const object = tables.objects.get(id);
    if (!object) continue;
    removeHolder(tables, holder, object);
    freeIfUnheld(tables, object, out);
  }
}

export function onWatch(
  tables: Tables,
  { holder }: Caller,
  { ids, values }: MessageOf<"watch">,
  out: StepOutput,
): void {
  const addWatch = tables.objects.watcher(holder, values, ids.length);
  for (const id of ids) {
    const object = tables.objects.get(id);
    if (!object) {
      const error = rejection(unknownObject(tables, id));
      out.answer(holder, { type: "delivery", id, delivery: { kind: "failed", error } });
      continue;
    }
    const watch = addWatch(object);
    if (!watch) continue;
    const end = canonical(object);
    if (isSettled(end)) answerWatch(tables, watch, out);
    else enlist(tables, watch, end, out);
  }
}

export function onUnwatch(tables: Tables, { holder }: Caller, { ids }: MessageOf<"unwatch">, out: StepOutput): void {
  for (const id of ids) {
    const watch = tables.objects.get(id)?.watches.find((each) => each.holder === holder);
    if (watch) endWatch(tables, watch, out);
  }
}

/** Lets go of all that an ended driver or attempt held, but `spared`. If it `failed`, that speaks for what it waited on. */
export function* dropHoldings(
  tables: Tables,
  holder: Holder,
  failed: boolean,
  out: StepOutput,
  spared?: ObjectRecord | null,
): Generator<void> {
  for (const watch of holder.watches ?? NONE) {
    if (watch.wantsValue) excuse(tables, watch.object);
    yield endWatch(tables, watch, out);
  }
  for (const object of holder.held ?? NONE) {
    if (object === spared) continue;
    if (failed) excuse(tables, object);
    removeHolder(tables, holder, object);
    yield freeIfUnheld(tables, object, out);
  }
}

function inspect(tables: Tables, id: ObjectId): Inspection {
  const object = tables.objects.get(id);
  if (!object) return { state: "failed", attempt: 0, progress: null, error: rejection(unknownObject(tables, id)) };
  const end = canonical(object);
  const { attempt } = resultBehindKey(object);
  if (end.state.kind === "failed") {
    observe(tables, end.state.failure);
    return { state: "failed", attempt, progress: null, error: end.state.failure.error };
  }
  const loss = lossOf(tables, end);
  if (loss) return { state: "failed", attempt, progress: null, error: loss };
  if (isSettled(end)) return { state: "done", attempt, progress: 1, error: null };
  const { state, tries } = producerOf(tables, end) ?? {};
  const made = tries?.made ?? 0;
  if (state?.kind === "assigned")
    return { state: "running", attempt: made + 1, progress: state.attempt.progress, error: null };
  return {
    state: state?.kind === "ready" || state?.kind === "queued" ? "ready" : "waiting",
    attempt: made,
    progress: null,
    error: null,
  };
}

export function onInspect(
  tables: Tables,
  { holder }: Caller,
  { request, ids }: MessageOf<"inspect">,
  out: StepOutput,
): void {
  const inspections = ids.map((id) => inspect(tables, id));
  out.answer(holder, { type: "inspected", request, inspections }, RECORD_WEIGHT * (1 + ids.length));
}
