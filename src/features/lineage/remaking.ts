// Runs a call again when somebody wants a blob that was lost, and has the old object stand for the new one.
import { subscribe } from "../../handlers/dependencies.js";
import { excuse } from "../../handlers/failures.js";
import { replaceState } from "../../handlers/freeing.js";
import { isLost } from "../../handlers/locals.js";
import { letGo, startTask } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { show } from "../../protocol/units.js";
import { nodesNear } from "../../scheduler/locality.js";
import { pin } from "../../state/claims.js";
import { NONE } from "../../state/lists.js";
import { aliasOf, blobsBehind, canonical, errorOf, isSettled } from "../../state/objects.js";
import type { ObjectRecord, Task } from "../../state/records.js";
import { hold, isHeldBack, makeReady } from "../../state/tasks.js";
import { blobsMadeBy, dropLineage, releaseReaders } from "./recording.js";
import { isLink, type Lineage, type LineageTables, type Link } from "./state.js";

/** The object that a link leads to: the first one if that is still there, and else what will take its place. */
function follow(tables: LineageTables, [id, index, output]: Link, out: StepOutput): ObjectRecord | undefined {
  const earlier = tables.lineages.get(id);
  const [object, , crc32] = earlier?.blobs[index] ?? [];
  const first = object && tables.objects.get(object);
  const { state } = first ? canonical(first) : {};
  if (state?.kind === "blob" && state.blob.crc32 === crc32) return first;
  return earlier && remake(tables, earlier, out) ? earlier.remade[output] : undefined;
}

/** False if it cannot be, and then it is dropped. */
export function remake(tables: LineageTables, lineage: Lineage, out: StepOutput): boolean {
  const { job, spec, args, refs } = lineage;
  if (lineage.remade.length > 0) return true;
  const inputs =
    job.phase === "ending"
      ? [undefined]
      : lineage.inputs.map((input) => (isLink(input) ? follow(tables, input, out) : input));
  if (inputs.includes(undefined)) {
    dropLineage(tables, lineage, out);
    return false;
  }
  const remade = startTask(tables, job, spec, { args, inputs: inputs as ObjectRecord[], refs, until: null }, out);
  tables.lineages.edit(lineage).remade = remade;
  pin(remade, 1);
  // Whoever reads the lost object is told.
  for (const output of remade) excuse(tables, output);
  out.log("info", `A result of task ${show(spec.name)} (${lineage.id}) was lost, and is made again.`);
  awaitRemake(tables, lineage, out);
  return true;
}

export function awaitRemake(tables: LineageTables, lineage: Lineage, out: StepOutput): void {
  const awaited = lineage.remade.find((output) => !isSettled(canonical(output)));
  const onSettled = (): void => awaitRemake(tables, lineage, out);
  if (awaited) subscribe(tables, { kind: "subscriber", onSettled }, awaited, out);
  else tables.changedLineages.add(lineage);
}

function isSame({ blobs, mayDiffer }: Lineage, made: ObjectRecord[], whole: ObjectRecord): boolean {
  if (mayDiffer) return made[0] === whole;
  const fits = ({ state }: ObjectRecord, index: number): boolean =>
    state.kind === "blob" && state.blob.size === blobs[index]?.[1] && state.blob.crc32 === blobs[index][2];
  return made.length === blobs.length && made.every(fits);
}

function replaceLost(tables: LineageTables, lineage: Lineage, out: StepOutput): void {
  const { id, job, spec, blobs, remade } = lineage;
  const [first] = remade as [ObjectRecord];
  const made = blobsMadeBy(first.creator, remade);
  const error = errorOf(first);
  if (error || !isSame(lineage, made, canonical(first))) {
    const why = error?.message ?? "It gave other bytes than those that were read.";
    if (job.phase !== "ending")
      out.reply(job, {
        type: "notice",
        text: `A lost result of task ${show(spec.name)} (${id}) cannot be made again. ${why}`,
      });
    return dropLineage(tables, lineage, out);
  }
  blobs.forEach(([old], index) => {
    const [object, target] = [tables.objects.get(old), made[index] as ObjectRecord];
    if (object && tables.lineageOf.has(object) && isLost(tables, object))
      replaceState(tables, object, aliasOf(target), out);
  });
  tables.lineages.edit(lineage).remade = NONE;
  pin(remade, -1);
  letGo(tables, remade, out);
  releaseReaders(tables, lineage);
}

/** A task does not start while one of its inputs is being made again. */
export function holdForRemake(tables: LineageTables, task: Task): boolean {
  if (tables.lineages.size === 0 || task.inputs.length === 0 || task.spec.task.targeting?.sweep) return false;
  if (lostInputsOf(tables, task).length === 0) return false;
  tables.releasedReaders.add(task);
  return hold(task);
}

export function lostInputsOf(tables: LineageTables, { inputs }: Task): Lineage[] {
  return blobsBehind(inputs).flatMap((blob) => (isLost(tables, blob) && tables.lineageOf.get(blob)?.[0]) || []);
}

function reviewReader(tables: LineageTables, task: Task, out: StepOutput): void {
  const [awaited] = lostInputsOf(tables, task).filter(
    (lineage) => tables.lineages.holds(lineage) && remake(tables, lineage, out),
  );
  if (!awaited) return makeReady(tables, task, nodesNear(tables, task));
  if (!tables.remakeReaders.get(awaited)?.push(task)) tables.remakeReaders.set(awaited, [task]);
}

function review(tables: LineageTables, lineage: Lineage, out: StepOutput): void {
  const { remade } = lineage;
  if (!tables.lineages.holds(lineage)) return;
  if (remade.length > 0 && remade.every((output) => isSettled(canonical(output)))) replaceLost(tables, lineage, out);
  if (lineage.uses === 0 || lineage.job.phase === "ending") dropLineage(tables, lineage, out);
}

/** As cascades, so that no job ends before its rows have gone. */
export function reviewLineages(tables: LineageTables, out: StepOutput): void {
  function* once(act: () => void): Generator<void> {
    yield act();
  }
  for (const lineage of tables.changedLineages)
    tables.cascades.add(
      lineage.job.id,
      once(() => review(tables, lineage, out)),
    );
  for (const task of tables.releasedReaders)
    tables.cascades.add(
      task.spec.job.id,
      once(() => isHeldBack(task) && reviewReader(tables, task, out)),
    );
  tables.changedLineages.clear();
  tables.releasedReaders.clear();
}
