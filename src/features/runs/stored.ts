import type { StoredForm } from "../../handlers/feature.js";
import type { JobId, Millis, TaskId } from "../../protocol/ids.js";
import type { Blob } from "../../protocol/messages.js";
import { newestFirst, type RunTrace } from "../../protocol/runs.js";
import { packRunRow, unpackRunRow } from "../../protocol/wire/run-records.js";
import { ONLY_STEP } from "./calls.js";
import { indexOpen } from "./closing.js";
import { accountClosed, accountSegment } from "./filing.js";
import type { ClosedRecord, LatestCode, OpenRecord, Outcome, Root, RunTables, Segment } from "./state.js";
import { newTrace } from "./tracing.js";

/** Null stands for what most have: one root that has the record's id and no terms, and an empty trace. */
type StoredOpen = [row: string, roots: readonly Root[] | null, trace: RunTrace | null, hasSecret: boolean];

function isPlain({ id, roots }: OpenRecord): boolean {
  const [{ id: root, kept, terms }] = roots as [Root];
  return roots.length === 1 && root === id && !kept && !terms.path && !terms.options && !terms.files?.length;
}

export const storedOpen: StoredForm<RunTables, OpenRecord, StoredOpen> = {
  store(record) {
    const { row, roots, trace, hasSecret } = record;
    const isEmpty = trace.tasks.length + trace.logs.length === 0 && !trace.hasMoreLogs;
    return [packRunRow(row), isPlain(record) ? null : roots, isEmpty ? null : trace, hasSecret];
  },
  load(tables, id, [fields, storedRoots, trace, hasSecret]) {
    const [row, roots] = [
      unpackRunRow(fields),
      storedRoots ?? [{ id: id as TaskId, terms: ONLY_STEP, kept: undefined }],
    ];
    const record = { id, job: row.job as JobId, row, roots, trace: trace ?? newTrace(), hasSecret };
    indexOpen(tables, tables.openRecords.restore(record), 1);
  },
};

type StoredClosed = [row: string, detail: Uint8Array, inputs: readonly Blob[]];

export const storedClosed: StoredForm<RunTables, ClosedRecord, StoredClosed> = {
  store: ({ row, detail, inputs }) => [packRunRow(row), detail, inputs],
  load: (tables, id, [row, detail, inputs]) =>
    void tables.closedRecords.restore({ id, row: unpackRunRow(row), detail, inputs }),
};

/** Redis gives rows in no order. */
export function orderRecords(tables: RunTables): void {
  tables.openByAge = [...tables.openRecords.values()].sort((a, b) => a.row.created - b.row.created);
  for (const record of [...tables.closedRecords.values()].sort((a, b) => newestFirst(b.row, a.row)))
    accountClosed(tables, record, 1);
}

type StoredSegment = [
  blob: Blob,
  outcome: Outcome,
  oldest: string,
  newest: string,
  ended: Millis,
  keys: Uint8Array,
  facets: Uint8Array,
  inputs: readonly Blob[],
];

export const storedSegment: StoredForm<RunTables, Segment, StoredSegment> = {
  store: (row) => [row.blob, row.outcome, row.oldest, row.newest, row.ended, row.keys, row.facets, row.inputs],
  load: (tables, id, [blob, outcome, oldest, newest, ended, keys, facets, inputs]) =>
    accountSegment(
      tables,
      tables.segments.restore({ id, blob, outcome, oldest, newest, ended, keys, facets, inputs }),
      1,
    ),
};

export const storedLatestCode: StoredForm<RunTables, LatestCode, [code: string, due: Millis]> = {
  store: ({ code, due }) => [code, due],
  load: (tables, id, [code, due]) => void tables.latestCode.restore({ id, code, due }),
};
