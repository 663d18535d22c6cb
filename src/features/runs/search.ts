// The leader's part of a search: what it has in memory, and which segments are worth reading.
import type { QuestionOf } from "../../handlers/feature.js";
import type { Grants } from "../../protocol/access.js";
import type { Answers } from "../../protocol/questions.js";
import { isWanted, maySee, newestFirst, positionOf } from "../../protocol/runs.js";
import type { FoundRuns, RunDetail, RunFilter, RunRow, RunTrace } from "../../protocol/runs.js";
import { packDetail } from "../../protocol/wire/run-records.js";
import type { Task } from "../../state/records.js";
import { mayHave, prefixHashes } from "./bloom.js";
import { facetHashes } from "./filing.js";
import { inputOfRun } from "./closing.js";
import { startOf } from "./recording.js";
import { countUntil, type OpenRecord, type Root, type RunTables, type Segment } from "./state.js";
import { addLogs, hasRoom, newTaskRecord } from "./tracing.js";

/** The most open records that one step looks at, so that a backlog's search holds up no scheduling. */
const LOOKED_AT = 10_000;

/** A root that has ended has left its result to its children. */
function stateOf({ tasks }: RunTables, { roots }: OpenRecord): "running" | "waiting" {
  const isGoing = ({ id }: Root): boolean => ["assigned", "finished"].includes(tasks.get(id)?.state.kind ?? "");
  return roots.some(isGoing) ? "running" : "waiting";
}

function currentRow(tables: RunTables, record: OpenRecord): RunRow {
  const { row, roots } = record;
  const states = roots.map(({ id }) => tables.tasks.get(id)?.state);
  const starts = states.flatMap((each) => (each?.kind === "assigned" ? startOf(tables, each.attempt) : []));
  return {
    ...row,
    state: stateOf(tables, record),
    started: row.started ?? starts[0] ?? null,
    attempts: row.attempts + starts.length,
  };
}

function segmentsFor(tables: RunTables, filter: RunFilter, before: string | null): Segment[] {
  const { key = "", since = 0, until, error, cause } = filter;
  const [prefixes, facets] = [prefixHashes(key).reverse(), facetHashes(filter)];
  const mayMatch = (segment: Segment): boolean =>
    segment.ended >= since &&
    (before === null || segment.oldest < before) &&
    (until === undefined || segment.oldest < positionOf(until + 1, "")) &&
    prefixes.every((hash) => mayHave(segment.keys, hash)) &&
    facets.every((hash) => mayHave(segment.facets, hash)) &&
    (segment.outcome === "failed" ||
      (error ?? cause) === undefined ||
      facetHashes({ state: "cancelled" }).every((hash) => mayHave(segment.facets, hash)));
  return [...tables.segments.values()].filter(mayMatch).sort((a, b) => (a.newest < b.newest ? 1 : -1));
}

/** It stops only between two times, since records of one time are in no order. */
function findOpen(tables: RunTables, question: QuestionOf<"runs">, grants: Grants | null): Omit<FoundRuns, "segments"> {
  const { filter, before, limit, from = Infinity } = question;
  const { state, since = 0, until = Infinity } = filter;
  const rows: RunRow[] = [];
  if (state && state !== "waiting" && state !== "running") return { rows, rest: null };
  // A row's state has to be worked out, so that comes last.
  const anyState = { ...filter, state: undefined };
  const first = countUntil(tables, Math.min(from, until, before === null ? Infinity : Number.parseInt(before))) - 1;
  for (let at = first, last = Infinity; at >= 0; at--) {
    const record = tables.openByAge[at] as OpenRecord;
    const { row } = record;
    if (row.created < last && (row.created < since || rows.length >= limit)) break;
    if (row.created < last && first - at >= LOOKED_AT) return { rows, rest: row.created };
    last = row.created;
    const isMatch = row.ended === null && isWanted(row, anyState, before, grants);
    if (isMatch && (!state || stateOf(tables, record) === state)) rows.push(currentRow(tables, record));
  }
  return { rows, rest: null };
}

/** The ended runs come with the last part, so one that ends during a search is not missed. */
export function findRuns(tables: RunTables, question: QuestionOf<"runs">, grants: Grants | null): FoundRuns {
  const { filter, before, limit } = question;
  const { rows, rest } = findOpen(tables, question, grants);
  if (rest !== null) return { rows, rest, segments: [] };
  for (const { row } of tables.closedRecords.values()) if (isWanted(row, filter, before, grants)) rows.push(row);
  return {
    rows: rows.sort(newestFirst).slice(0, limit),
    rest,
    segments: segmentsFor(tables, filter, before).map(({ blob, newest }) => ({ blob, newest })),
  };
}

/** With the tasks that have not ended, and what those have printed. */
function currentTrace(tables: RunTables, { trace: stored, roots }: OpenRecord): RunTrace {
  const trace = { ...stored, tasks: [...stored.tasks], logs: [...stored.logs] };
  const reached = new Set(roots.flatMap(({ id }): Task | [] => tables.tasks.get(id) ?? []));
  for (const task of reached) {
    for (const child of task.children ?? [])
      if (reached.size > 200) break;
      else reached.add(child);
    if (task.state.kind === "finished") continue;
    addLogs(trace, tables.notes.get(task)?.logs ?? []);
    const state = task.state.kind === "assigned" ? "running" : "waiting";
    const at = trace.tasks.findIndex(({ id }) => id === task.id);
    if (at >= 0) trace.tasks[at] = { ...newTaskRecord(task, state), ...trace.tasks[at], state };
    else if (!task.parent || hasRoom(trace, false)) trace.tasks.push(newTaskRecord(task, state));
    else trace.hasMoreTasks = true;
  }
  return trace;
}

export function readRun(tables: RunTables, { id }: QuestionOf<"run">, grants: Grants | null): Answers["run"] {
  const [open, closed] = [tables.openRecords.get(id), tables.closedRecords.get(id)];
  const row = open ? currentRow(tables, open) : closed?.row;
  if (!row || !maySee(grants, row)) return null;
  const detail: RunDetail | undefined = open && {
    ...currentTrace(tables, open),
    input: inputOfRun(tables, open),
    result: null,
    error: null,
    call: "It has not ended",
  };
  return { row, detail: Buffer.from(detail ? packDetail(detail) : (closed?.detail ?? [])).toString("base64") };
}
