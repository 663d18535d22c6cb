// Closed records stay in Redis until there are enough for a segment in S3. Both end by age, and by their budgets.
import { discardBlob } from "../../handlers/freeing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { Blob } from "../../protocol/messages.js";
import { newestFirst, runPosition, timeOf, type RunFilter } from "../../protocol/runs.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { budgetOf, pressureOf } from "../../state/credit.js";
import { filterOf, hashOf, prefixHashes } from "./bloom.js";
import {
  accountBlobs,
  outcomeOf,
  OUTCOMES,
  type ClosedRecord,
  type Outcome,
  type RunTables,
  type Segment,
} from "./state.js";

const ROW_BYTES = 400;
const KEY_BITS = 48;
const WARNING_INTERVAL = 60_000;
/** The fields that a segment's `facets` have. */
const FACETS = ["id", "task", "deployment", "job", "state"] as const;

/** The leader has written these records to a blob. */
export interface Filed {
  kind: "filed";
  blob: Blob;
  records: ClosedRecord[];
}

function sizeOfRecord({ row, detail }: ClosedRecord): number {
  return ROW_BYTES + (row.key?.length ?? 0) + (row.cause?.length ?? 0) + detail.length;
}

function sizeOfBlobs(blobs: readonly Blob[]): number {
  return blobs.reduce((sum, { size }) => sum + size, 0);
}

export function accountClosed(tables: RunTables, record: ClosedRecord, sign: 1 | -1): void {
  const unfiled = tables.unfiled[outcomeOf(record.row)];
  unfiled.records[sign === 1 ? "add" : "delete"](record);
  unfiled.bytes += sign * sizeOfRecord(record);
  tables.recordTotals.inBlobs += sign * sizeOfBlobs(record.inputs) || 0;
  accountBlobs(tables, record.inputs, sign);
}

export function accountSegment(tables: RunTables, { blob, inputs, keys, facets }: Segment, sign: 1 | -1): void {
  tables.recordTotals.inBlobs += sign * sizeOfBlobs([blob, ...inputs]);
  tables.recordTotals.inFilters += sign * (ROW_BYTES + keys.length + facets.length);
  accountBlobs(tables, [blob, ...inputs], sign);
}

function removeClosed(tables: RunTables, record: ClosedRecord): void {
  tables.closedRecords.delete(record);
  accountClosed(tables, record, -1);
}

function removeSegment(tables: RunTables, segment: Segment): void {
  tables.segments.delete(segment);
  accountSegment(tables, segment, -1);
}

export function addClosed(tables: RunTables, record: ClosedRecord): void {
  // A keyed call has the same id when its caller's retry runs it again.
  const earlier = tables.closedRecords.get(record.id);
  if (earlier) removeClosed(tables, earlier);
  if (tables.policy.runKeep[outcomeOf(record.row)] > 0) accountClosed(tables, tables.closedRecords.add(record), 1);
}

/** The records for the next segment, if there are enough. */
export function pickUnfiled(tables: RunTables): ClosedRecord[] | undefined {
  const [{ segmentRecords }, room] = [tables.policy, budgetOf(tables, "records") / 8];
  const due = [tables.unfiled.failed, tables.unfiled.other].find(
    ({ records, bytes }) => records.size >= segmentRecords || bytes >= room,
  );
  if (!due) return undefined;
  const picked: ClosedRecord[] = [];
  for (const record of due.records) if (picked.push(record) === 4 * segmentRecords) break;
  return picked;
}

export function facetHashes(fields: Pick<RunFilter, (typeof FACETS)[number]>): number[] {
  return FACETS.flatMap((name) => (fields[name] ? hashOf(`${name} ${fields[name]}`) : []));
}

/** If a record has gone meanwhile, the others are written again, so that none is in two places or names a deleted blob. */
export function onFiled(tables: RunTables, { blob, records }: Filed, out: StepOutput): void {
  if (!records.every((record) => tables.closedRecords.holds(record))) return discardBlob(tables, blob.key, out);
  const rows = records.map(({ row }) => row).sort(newestFirst);
  const [newest, oldest] = [rows[0], rows.at(-1)];
  if (!newest || !oldest) return;
  const [keys, facets] = [new Set<number>(), new Set<number>()];
  for (const { key } of rows) for (const hash of prefixHashes(key ?? "")) keys.add(hash);
  for (const name of FACETS)
    for (const value of new Set(rows.map((row) => row[name]))) facets.add(hashOf(`${name} ${value}`));
  const segment = tables.segments.add({
    id: tables.mint(),
    blob,
    outcome: outcomeOf(newest),
    oldest: runPosition(oldest),
    newest: runPosition(newest),
    ended: timeOf(newest),
    keys: filterOf(keys, KEY_BITS * rows.length),
    facets: filterOf(facets),
    inputs: records.flatMap(({ inputs }) => inputs),
  });
  accountSegment(tables, segment, 1);
  for (const record of records) removeClosed(tables, record);
  out.weight += RECORD_WEIGHT + segment.keys.length + segment.facets.length;
}

export function expireRecords(tables: RunTables): void {
  const isOver = (outcome: Outcome, ended: number): boolean => ended + tables.policy.runKeep[outcome] <= tables.now;
  for (const segment of tables.segments.values())
    if (isOver(segment.outcome, segment.ended)) removeSegment(tables, segment);
  for (const outcome of OUTCOMES)
    for (const record of tables.unfiled[outcome].records) {
      if (!isOver(outcome, timeOf(record.row))) break;
      removeClosed(tables, record);
    }
  for (const latest of tables.latestCode.values()) if (latest.due <= tables.now) tables.latestCode.delete(latest);
}

/** The oldest go first, and no failure while there is anything else. */
function evictSegments(tables: RunTables): void {
  const { recordTotals: totals, policy } = tables;
  const isOver = (): boolean => totals.inBlobs > policy.runBudget || totals.inFilters > budgetOf(tables, "filters");
  if (!isOver()) return;
  const rank = ({ outcome }: Segment): number => OUTCOMES.indexOf(outcome);
  for (const segment of [...tables.segments.values()].sort((a, b) => rank(a) - rank(b) || a.ended - b.ended))
    if (isOver()) removeSegment(tables, segment);
  for (const record of tables.closedRecords.values())
    if (record.inputs.length > 0 && totals.inBlobs > policy.runBudget) removeClosed(tables, record);
}

/** Records that S3 does not take in time must not fill Redis. The newest go, since the oldest may be on their way there. */
function shedUnfiled(tables: RunTables, out: StepOutput): void {
  const { unfiled, recordTotals: totals, meters } = tables;
  const room = budgetOf(tables, "records") / (pressureOf(tables) === "critical" ? 4 : 1);
  const isOver = (): boolean => unfiled.other.bytes + unfiled.failed.bytes > room;
  if (!isOver()) return;
  for (const outcome of OUTCOMES) {
    const records = [...unfiled[outcome].records];
    for (; records.length > 0 && isOver(); meters.droppedRecords++) removeClosed(tables, records.pop() as ClosedRecord);
  }
  if (tables.now < totals.warnedAt + WARNING_INTERVAL) return;
  totals.warnedAt = tables.now;
  out.log(
    "warn",
    "Records of runs are dropped, since they come faster than S3 takes them: see that S3 is up, or raise Redis's maxmemory.",
  );
}

export function boundRecords(tables: RunTables, out: StepOutput): void {
  shedUnfiled(tables, out);
  evictSegments(tables);
  if (tables.unrecordedBlobs.length > 0)
    for (const key of tables.unrecordedBlobs.splice(0)) discardBlob(tables, key, out);
}
