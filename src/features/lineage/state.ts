import type { StoredForm } from "../../handlers/feature.js";
import type { JobId, ObjectId, TaskId } from "../../protocol/ids.js";
import type { TaskSpec } from "../../protocol/options.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { accountClaim, pin } from "../../state/claims.js";
import { idsOf } from "../../state/lists.js";
import { needObjects } from "../../state/objects.js";
import type { Job, ObjectRecord, Task } from "../../state/records.js";
import { need, Table } from "../../state/table.js";
import type { Tables } from "../../state/tables.js";

/** An input that can itself be made again. It is not held, so a chain keeps no bytes but its last. */
export type Link = readonly [lineage: TaskId, blob: number, output: number];

/** The call that has made some blobs which are on one node alone. */
export interface Lineage {
  /** Its task's. */
  readonly id: TaskId;
  readonly job: Job;
  readonly spec: TaskSpec;
  readonly args: Uint8Array | null;
  readonly inputs: readonly (ObjectRecord | Link)[];
  readonly refs: readonly ObjectRecord[];
  /** In the order in which its outputs reach them. One that is inside an output, or is a pack, has -1 as its `output`. */
  readonly blobs: readonly (readonly [id: ObjectId, size: number, crc32: number, output: number])[];
  /** Its one blob is its whole result, and nothing has been made of that, so other bytes would do. */
  readonly mayDiffer: boolean;
  /** The longest chain of links behind it. */
  readonly depth: number;
  /** The outputs of the task that makes them again. */
  readonly remade: readonly ObjectRecord[];
  // derived
  /** Its blobs that are still on their node alone, and the links to it. */
  uses: number;
}

export class LineageState {
  readonly lineages = new Table<TaskId, Lineage>();
  readonly lineageOf = new Map<ObjectRecord, [Lineage, number]>();
  /** Those that may be of no more use, and held tasks that may go on. */
  readonly changedLineages = new Set<Lineage>();
  readonly remakeReaders = new Map<Lineage, Task[]>();
  readonly releasedReaders = new Set<Task>();
}

export type LineageTables = Tables & LineageState;

export const isLink = (input: ObjectRecord | Link): input is Link => Array.isArray(input);

export function heldBy({ inputs, refs }: Lineage): ObjectRecord[] {
  return [...inputs.filter((input): input is ObjectRecord => !isLink(input)), ...refs];
}

/** Enters (1) or withdraws (-1) all that follows from a row, but for its `remade`. Those that it links to must be there. */
export function accountLineage(tables: LineageTables, lineage: Lineage, sign: 1 | -1): void {
  const { job, args, inputs, blobs } = lineage;
  // A driver's job keeps its code anyway.
  accountClaim(
    tables,
    { objects: heldBy(lineage), plan: lineage, job: job.owner === "driver" ? undefined : job },
    sign,
  );
  job.storedBytes += sign * (RECORD_WEIGHT + (args?.length ?? 0));
  for (const [id] of inputs.filter(isLink)) {
    const earlier = tables.lineages.get(id);
    if (earlier && (earlier.uses += sign) === 0) tables.changedLineages.add(earlier);
  }
  blobs.forEach(([id, , crc32], index) => {
    const object = tables.objects.get(id);
    if (sign === -1 && object && tables.lineageOf.get(object)?.[0] === lineage) tables.lineageOf.delete(object);
    if (sign === -1 || object?.state.kind !== "blob" || !object.state.home || object.state.blob.crc32 !== crc32) return;
    tables.lineageOf.set(object, [lineage, index]);
    lineage.uses++;
  });
}

type StoredLineage = [
  job: JobId,
  spec: TaskSpec,
  args: Uint8Array | null,
  inputs: (ObjectId | Link)[],
  refs: ObjectId[],
  blobs: Lineage["blobs"],
  mayDiffer: boolean,
  depth: number,
  remade: ObjectId[],
];

export const storedLineage: StoredForm<LineageTables, Lineage, StoredLineage> = {
  store: ({ job, spec, args, inputs, refs, blobs, mayDiffer, depth, remade }) => [
    job.id,
    spec,
    args,
    inputs.map((input) => (isLink(input) ? input : input.id)),
    idsOf(refs),
    blobs,
    mayDiffer,
    depth,
    idsOf(remade),
  ],
  load(tables, id, [job, spec, args, inputs, refs, blobs, mayDiffer, depth, remade]) {
    const row = tables.lineages.restore({
      ...{ id, job: need(tables.jobs, job, "job"), spec, args, blobs, mayDiffer, depth, uses: 0 },
      inputs: inputs.map((input) => (typeof input === "string" ? need(tables.objects, input, "object") : input)),
      refs: needObjects(tables, refs),
      remade: needObjects(tables, remade),
    });
    pin(row.remade, 1);
  },
  pins: (row) => [...heldBy(row), ...row.remade],
};
