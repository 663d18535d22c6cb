// Remembers the call of a task with `durable: false`, for as long as one of its blobs could be lost.
import { letGo } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { pin } from "../../state/claims.js";
import { NONE } from "../../state/lists.js";
import { canonical, namedBy } from "../../state/objects.js";
import type { Attempt, ObjectRecord, Task } from "../../state/records.js";
import { accountLineage, heldBy, type Lineage, type LineageTables, type Link } from "./state.js";

/** An input that is this deep is held instead, which bounds what one loss makes again. */
const DEEPEST = 100;

/** The blobs that a task has made itself, and that its outputs reach. */
export function blobsMadeBy(id: string | null, outputs: readonly ObjectRecord[]): ObjectRecord[] {
  const reached = new Set(outputs);
  for (const { state } of reached) for (const named of namedBy(state)) if (named.creator === id) reached.add(named);
  return [...reached].filter(({ state }) => state.kind === "blob");
}

function isRepeatable({ handles }: LineageTables, { spec, inputs, refs }: Task): boolean {
  const { window, method, life, group, targeting } = spec.task;
  const hasHandle = [...inputs, ...refs].some((object) => handles.has(canonical(object).id));
  return !(window || method || life || group || targeting?.sweep || hasHandle) && spec.job.phase !== "ending";
}

/** Call once its outputs are settled, while it still has its arguments. */
export function recordLineage(tables: LineageTables, task: Task, { node }: Attempt): void {
  const { id, spec, args, refs, outputs } = task;
  const made = blobsMadeBy(id, outputs).map(({ id, state }) => ({
    id,
    ...(state as Extract<typeof state, { kind: "blob" }>),
  }));
  // The refs in a blob would have other ids the next time.
  const isPlain = made.every(({ contains }) => contains.length === 0);
  if (!made.some(({ home }) => home) || !isPlain || !isRepeatable(tables, task) || tables.lineages.has(id)) return;
  let depth = 0;
  const inputs = task.inputs.map((input): ObjectRecord | Link => {
    const [earlier, index = 0] = tables.lineageOf.get(canonical(input)) ?? [];
    const output = earlier?.blobs[index]?.[3] ?? -1;
    if (earlier?.job !== spec.job || earlier.depth === DEEPEST || output < 0) return input;
    depth = Math.max(depth, earlier.depth + 1);
    return [earlier.id, index, output];
  });
  const [output] = outputs as [ObjectRecord];
  const isWhole = outputs.length === 1 && canonical(output).id === made[0]?.id;
  const isRead = (): boolean => [...node.attempts].some(({ isEarly, task }) => isEarly && task.inputs.includes(output));
  const places = new Map(outputs.map((each, place) => [canonical(each).id, place]));
  const blobs = made.map(({ id, blob }) => [id, blob.size, blob.crc32, places.get(id) ?? -1] as const);
  const mayDiffer = isWhole && depth === 0 && !isRead();
  const row = {
    id,
    job: spec.job,
    spec: spec.task,
    args,
    inputs,
    refs,
    blobs,
    mayDiffer,
    depth,
    remade: NONE,
    uses: 0,
  };
  accountLineage(tables, tables.lineages.add(row), 1);
}

/** Those that link to it can no longer be made again either, which they find out when they try. */
export function dropLineage(tables: LineageTables, lineage: Lineage, out: StepOutput): void {
  if (!tables.lineages.holds(lineage)) return;
  accountLineage(tables, lineage, -1);
  tables.lineages.delete(lineage);
  pin(lineage.remade, -1);
  releaseReaders(tables, lineage);
  letGo(tables, [...heldBy(lineage), ...lineage.remade], out);
}

export function releaseReaders(tables: LineageTables, lineage: Lineage): void {
  for (const task of tables.remakeReaders.get(lineage) ?? NONE) tables.releasedReaders.add(task);
  tables.remakeReaders.delete(lineage);
}

export function onBlobLeft(tables: LineageTables, object: ObjectRecord): void {
  const [lineage] = tables.lineageOf.get(object) ?? [];
  tables.lineageOf.delete(object);
  if (lineage && --lineage.uses === 0) tables.changedLineages.add(lineage);
}
