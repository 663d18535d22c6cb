// What a record keeps so that its run can be made again. It is stored, packed, in the record's detail.
import type { CallTerms } from "../../protocol/call-terms.js";
import type { Millis, ObjectId } from "../../protocol/ids.js";
import type { Blob, JobProfile } from "../../protocol/messages.js";
import type { TaskSpec } from "../../protocol/options.js";
import type { Step } from "../../protocol/submissions.js";
import type { KeyUse } from "../../state/keys.js";
import { idsOf, NONE } from "../../state/lists.js";
import { canonical } from "../../state/objects.js";
import type { ObjectRecord, Task } from "../../state/records.js";
import { packRow, unpackRow } from "../../protocol/wire/wire.js";

/** What a producer's message has said of one of its tasks. */
export type StepTerms = Pick<Step, "path" | "options" | "files">;

export const ONLY_STEP: StepTerms = { path: "", options: null };

/** The number of an earlier step, or an object with its value if that stands on its own. */
export type KeptInput = number | [id: ObjectId, value?: Uint8Array | Blob];

export interface KeptTask {
  spec: TaskSpec;
  args: Uint8Array | null;
  inputs: KeptInput[];
  refs: ObjectId[];
  terms?: CallTerms | undefined;
  preview: string;
}

interface KeptStep extends StepTerms, Pick<KeptTask, "args" | "inputs" | "refs" | "terms"> {
  task: string;
  isWorkflow: boolean;
  /** Null for a message's, which its deployment's current version gives. */
  spec: TaskSpec | null;
}

export interface KeptCall {
  profile: Pick<JobProfile, "queue" | "user" | "groups" | "osGroups">;
  steps: KeptStep[];
  /** The step whose result is the run's. */
  result: number;
  /** Null for a task that had no key. */
  ticket: { fingerprint: string; use: KeyUse | null; ttl: Millis } | null;
}

/** What JSON can say goes as that, like the rest of a record. */
export function packCall({ profile, steps, result, ticket }: KeptCall): Uint8Array {
  const plain = steps.map(({ path, options, files, task, isWorkflow, refs, terms }) => ({
    path,
    options,
    files,
    task,
    isWorkflow,
    refs,
    terms,
  }));
  const values = steps.map(({ args, inputs, spec }) => [args, inputs, spec]);
  return packRow([JSON.stringify({ profile, steps: plain, result, ticket }), values]);
}

export function unpackCall(bytes: Uint8Array): KeptCall {
  const [text, values] = unpackRow(bytes) as [string, [KeptStep["args"], KeptInput[], KeptStep["spec"]][]];
  const call = JSON.parse(text) as KeptCall;
  for (const [at, [args, inputs, spec]] of values.entries())
    Object.assign(call.steps[at] as KeptStep, { args, inputs, spec });
  return call;
}

/** `roots` are the ids of its run's steps. Blobs of more than `room` bytes together are not kept. */
export function keepTask(task: Task, roots: readonly string[], room: number, preview: string): KeptTask {
  const keep = (object: ObjectRecord): KeptInput => {
    const { state, id } = canonical(object);
    const step = roots.indexOf((object.state.kind === "list" ? object.state.members[0] : object)?.creator ?? "");
    if (step >= 0) return step;
    if (state.kind === "inline" && state.contains.length === 0) return [id, state.bytes];
    const isKept =
      state.kind === "blob" && !state.home && state.contains.length === 0 && (room -= state.blob.size) >= 0;
    return isKept ? [id, state.blob] : [id];
  };
  const { spec, args, inputs, refs } = task;
  // What an operator runs again does not wait for later calls.
  const terms = task.terms ? { ...task.terms, debounce: undefined } : undefined;
  return { spec: spec.task, args, inputs: inputs.map(keep), refs: idsOf(refs), terms, preview };
}

function valuesOf({ inputs }: KeptTask): readonly (Uint8Array | Blob)[] {
  if (inputs.length === 0) return NONE;
  return inputs.flatMap((input) => (typeof input === "number" || !input[1] ? [] : [input[1]]));
}

export function blobsOf(task: KeptTask): Blob[] {
  return valuesOf(task).filter((value): value is Blob => !(value instanceof Uint8Array));
}

/** The bytes that it would add to its record. */
export function inlineSizeOf(task: KeptTask): number {
  const bytes = valuesOf(task).reduce((sum, value) => sum + (value instanceof Uint8Array ? value.length : 0), 0);
  return bytes + (task.args?.length ?? 0) + 32 * (task.inputs.length + task.refs.length);
}
