// The entries of a run: adding them, reading them back, and what a retry keeps of them.
import { letGo } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { CANCEL_ENTRY, type Entry, type JournalPage } from "../../protocol/workflows.js";
import { pin } from "../../state/claims.js";
import { idsOf, NONE } from "../../state/lists.js";
import { canonical } from "../../state/objects.js";
import type { Failure, ObjectRecord } from "../../state/records.js";
import type { EntryRow, Run, WorkflowTables } from "./state.js";

/** Users have named these. Any other, such as the second sleep, may be another one on the way that a retry takes. */
const NAMED = /^(step|call|receive|send) /;

export function placeOf({ id }: Pick<EntryRow, "id">): [run: string, serial: number] {
  const space = id.lastIndexOf(" ");
  return [id.slice(0, space), Number(id.slice(space + 1))];
}

function weighEntry({ bytes, objects }: EntryRow): number {
  return RECORD_WEIGHT + (bytes?.length ?? 0) + 32 * objects.length;
}

/** Enters (1) or withdraws (-1) all that follows from an entry. */
export function accountEntry(tables: WorkflowTables, run: Run, row: EntryRow, sign: 1 | -1): void {
  run.entries[placeOf(row)[1]] = sign === 1 ? row : undefined;
  pin(row.objects, sign);
  const job = tables.jobs.get(run.job);
  if (job) job.storedBytes += sign * weighEntry(row);
}

export function indexSpares(run: Run): void {
  run.spares = null;
  for (const row of run.entries) {
    if (!row?.isSpare || row.kind === "call") continue;
    run.spares ??= new Map();
    if (!run.spares.get(row.name)?.push(row)) run.spares.set(row.name, [row]);
  }
}

export function dropEntry(tables: WorkflowTables, run: Run, row: EntryRow, out: StepOutput): void {
  tables.entries.delete(row);
  accountEntry(tables, run, row, -1);
  letGo(tables, row.objects, out);
}

/** It takes the place of the first spare one of its name. */
export function addEntry(
  tables: WorkflowTables,
  run: Run,
  { name, kind, bytes }: Entry,
  objects: readonly ObjectRecord[],
  out: StepOutput,
): void {
  const row = { id: `${run.id} ${run.entries.length}`, name, kind, bytes, objects, at: tables.now, isSpare: false };
  accountEntry(tables, run, tables.entries.add(row), 1);
  const spare = run.spares?.get(name)?.shift();
  if (spare) dropEntry(tables, run, spare, out);
}

export function pageOf({ entries: rows }: Run, from: number, budget: number): JournalPage & { weight: number } {
  const entries: Entry[] = [];
  let [next, weight] = [from, 0];
  for (; next < rows.length && weight < budget; next++) {
    const row = rows[next];
    if (!row) continue;
    const { name, kind, bytes, objects, isSpare } = row;
    entries.push({ name, kind, bytes, refs: idsOf(objects), ...(isSpare && { isSpare }) });
    weight += weighEntry(row);
  }
  return { entries, next: next < rows.length ? next : null, weight };
}

function failuresIn({ objects }: EntryRow): Failure[] {
  return objects.flatMap((object) => {
    const { state } = canonical(object);
    return state.kind === "failed" ? [state.failure] : [];
  });
}

/**
 * Readies a failed run's journal for a retry. Up to the entry that it failed with, it is replayed as it was. From there on
 * failures are forgotten, and what has succeeded is spare. A failed call is made again, unless the run had got over it.
 */
export function rewind(tables: WorkflowTables, run: Run, out: StepOutput): void {
  const rows = run.entries.filter((row) => row !== undefined);
  const blamed = rows.findIndex(({ name, isSpare }) => !isSpare && (name === run.blamed || name === CANCEL_ENTRY));
  const [before, after] = blamed < 0 ? [rows, []] : [rows.slice(0, blamed), rows.slice(blamed)];
  const lastOf = new Map(after.map((row) => [row.name, row]));
  for (const row of after) {
    if (NAMED.test(row.name) && lastOf.get(row.name)?.kind !== "error") tables.entries.edit(row).isSpare = true;
    else dropEntry(tables, run, row, out);
  }
  const handled = new Set(before.flatMap((row) => (row.kind === "error" ? failuresIn(row) : [])));
  for (const row of rows) {
    if (row.kind !== "call" || !failuresIn(row).some((failure) => !handled.has(failure))) continue;
    const { objects } = row;
    accountEntry(tables, run, row, -1);
    tables.entries.edit(row).objects = NONE;
    accountEntry(tables, run, row, 1);
    letGo(tables, objects, out);
  }
  indexSpares(run);
}
