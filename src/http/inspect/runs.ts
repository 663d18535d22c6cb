// Finds the records of runs: with the leaders, and then in the segments that those name.
import type { Grants } from "../../protocol/access.js";
import { ObjectLostError } from "../../protocol/errors.js";
import { type Millis, partitionOf } from "../../protocol/ids.js";
import type { Blob } from "../../protocol/messages.js";
import type { Question } from "../../protocol/questions.js";
import { isWanted, maySee, newestFirst, patternOf, runPosition, timeOf } from "../../protocol/runs.js";
import type { CauseGroup, FoundRuns, RunDetail, RunFilter, RunRecord, RunRow, RunView } from "../../protocol/runs.js";
import { clip, show } from "../../protocol/units.js";
import { maskText } from "../../protocol/values/preview.js";
import { stackOf } from "../../protocol/values/thrown.js";
import { LONGEST_PAGE, type Page } from "../../protocol/views.js";
import { unpackDetail } from "../../protocol/wire/run-records.js";
import { unpackSegment } from "../../store/segments.js";
import { Forbidden, foreignCursor, NotFound } from "../errors.js";
import type { Inspector, Who } from "./inspector.js";

/** A filter that matches little gets a short page after this long. */
const TIMEOUT: Millis = 1000;
const READ_AHEAD = 4;
const CACHED_SEGMENTS = 8;
const GROUPED = { runs: 10_000, millis: 3000 };

export interface RunQuery extends RunFilter {
  partition?: string | undefined;
  limit: number;
  after?: string | undefined;
}

type RunsQuestion = Extract<Question, { op: "runs" }>;

/** A blob never changes. The one that was read last comes last. */
const cached = new Map<string, Promise<RunRecord[]>>();

/** One that has expired meanwhile has no records. */
function readSegment({ source }: Inspector, blob: Blob): Promise<RunRecord[]> {
  const records =
    cached.get(blob.key) ??
    source.readBlob(blob).then(unpackSegment, (error: unknown) => {
      if (error instanceof ObjectLostError) return [];
      throw error;
    });
  records.catch(() => cached.delete(blob.key));
  cached.delete(blob.key);
  cached.set(blob.key, records);
  for (const key of cached.keys()) if (cached.size > CACHED_SEGMENTS) cached.delete(key);
  return records;
}

async function partitionsFor(
  inspector: Inspector,
  partition: string | undefined,
  { id, job }: RunFilter,
): Promise<string[]> {
  const all = partition ? [await inspector.partition(partition)] : await inspector.source.partitions();
  const named = id ?? job;
  return all.filter((name) => named === undefined || name === partitionOf(named));
}

/** A leader answers in parts, between which it goes on with its work. */
async function askForRuns(
  inspector: Inspector,
  partition: string,
  question: RunsQuestion,
  who: Who,
): Promise<FoundRuns> {
  const rows = new Map<string, RunRow>();
  for (let from: Millis | undefined; ;) {
    const found = await inspector.ask(partition, { ...question, from }, who);
    for (const row of found.rows) rows.set(row.id, row);
    if (found.rest === null) return { ...found, rows: [...rows.values()] };
    from = found.rest;
  }
}

/** Newest first. */
export async function runPage(inspector: Inspector, query: RunQuery, who: Who): Promise<Page<RunRow>> {
  const { partition, limit, after: before = null, ...filter } = query;
  if (before !== null && !/^\d{15}\//.test(before)) throw foreignCursor(before);
  if (filter.job !== undefined) await inspector.checkJob(filter.job, who);
  const deadline = performance.now() + TIMEOUT;
  const unread: { blob: Blob; newest: string; grants: Grants | null }[] = [];
  // One more than the page, which shows whether there is a next.
  let rows: RunRow[] = [];
  for (const name of await partitionsFor(inspector, partition, filter)) {
    const grants = await inspector.grantsOf(name, who);
    const found = await askForRuns(inspector, name, { op: "runs", filter, before, limit: limit + 1 }, who);
    rows.push(...found.rows);
    unread.push(...found.segments.map((segment) => ({ ...segment, grants })));
  }
  unread.sort((a, b) => (a.newest < b.newest ? 1 : -1));
  for (const [index, { blob, newest, grants }] of unread.entries()) {
    rows = rows.sort(newestFirst).slice(0, limit + 1);
    const sure = rows.filter((row) => runPosition(row) > newest);
    if (sure.length >= limit) return { rows: sure.slice(0, limit), next: runPosition(sure[limit - 1] as RunRow) };
    // No id has a character before this one, so the next page begins with this segment's newest record.
    const next = `${newest}!`;
    if (performance.now() > deadline && index > 0 && (before === null || next < before)) return { rows: sure, next };
    if (index > 0)
      for (const ahead of unread.slice(index + 1, index + READ_AHEAD)) void readSegment(inspector, ahead.blob);
    for (const [row] of await readSegment(inspector, blob)) if (isWanted(row, filter, before, grants)) rows.push(row);
  }
  rows.sort(newestFirst);
  return { rows: rows.slice(0, limit), next: rows.length > limit ? runPosition(rows[limit - 1] as RunRow) : null };
}

/** It goes on past short pages, of which `limit` is the size. */
export async function* allRuns(inspector: Inspector, query: RunQuery, who: Who): AsyncGenerator<RunRow> {
  let { after } = query;
  do {
    const page = await runPage(inspector, { ...query, after }, who);
    yield* page.rows;
    after = page.next ?? undefined;
  } while (after !== undefined);
}

export async function findRecord(inspector: Inspector, id: string, who: Who): Promise<[RunRow, RunDetail] | undefined> {
  const partition = partitionOf(id);
  if (!(await inspector.source.partitions()).includes(partition)) return undefined;
  const near = await inspector.ask(partition, { op: "run", id }, who);
  if (near) return [near.row, unpackDetail(Buffer.from(near.detail, "base64"))];
  const grants = await inspector.grantsOf(partition, who);
  // It is not among the open runs, so none of those is looked at.
  const question = { op: "runs", filter: { id }, before: null, limit: 1, from: 0 } as const;
  const { segments } = await inspector.ask(partition, question, who);
  for (const { blob } of segments) {
    const found = (await readSegment(inspector, blob)).findLast(([row]) => isWanted(row, { id }, null, grants));
    if (found) return [found[0], unpackDetail(found[1])];
  }
  return undefined;
}

export function unknownRun(name: string): NotFound {
  return new NotFound(
    `No run has the key or id ${show(clip(name, 200))}. Its message may still be in its broker or among the dead letters, or its record has expired: see "heddle runs".`,
  );
}

export function viewOf([row, { call, error, logs, ...detail }]: [RunRow, RunDetail]): RunView {
  const stack = error && stackOf(error);
  return {
    ...row,
    ...detail,
    logs: logs.map((line) => ({ ...line, text: maskText(line.text) })),
    error: error && { code: error.code, message: maskText(error.message), stack: stack && maskText(stack) },
    obstacle: typeof call === "string" ? `${call}.` : null,
  };
}

export async function needRecord(inspector: Inspector, id: string, who: Who): Promise<[RunRow, RunDetail]> {
  const record = await findRecord(inspector, id, null);
  if (!record) throw unknownRun(id);
  if (maySee(await inspector.grantsOf(partitionOf(id), who), record[0])) return record;
  throw new Forbidden(`${id} belongs to another tenant: ask to be put in the submitacl or adminacl of its queue.`);
}

export async function viewRun(inspector: Inspector, id: string, who: Who): Promise<RunView> {
  return viewOf(await needRecord(inspector, id, who));
}

/** The largest groups first, of the latest failures that match. */
export async function groupFailures(
  inspector: Inspector,
  filter: Omit<RunQuery, "limit">,
  who: Who,
): Promise<{ groups: CauseGroup[]; isComplete: boolean }> {
  const groups = new Map<string, CauseGroup>();
  const deadline = performance.now() + GROUPED.millis;
  let [after, seen]: [string | undefined, number] = [undefined, 0];
  do {
    const page = await runPage(inspector, { ...filter, state: "failed", limit: LONGEST_PAGE, after }, who);
    for (const row of page.rows) {
      const [cause, at] = [patternOf(row.cause ?? ""), timeOf(row)];
      const name = `${row.task}\n${cause}`;
      const group = groups.get(name) ?? { cause, task: row.task, count: 0, first: at, last: at, example: row.id };
      groups.set(name, { ...group, count: group.count + 1, first: at });
    }
    [after, seen] = [page.next ?? undefined, seen + page.rows.length];
  } while (after !== undefined && seen < GROUPED.runs && performance.now() < deadline);
  return { groups: [...groups.values()].sort((a, b) => b.count - a.count), isComplete: after === undefined };
}
