// Makes the record of a run that has ended.
import type { ErrorRecord } from "../../protocol/errors.js";
import type { TaskId } from "../../protocol/ids.js";
import type { RunRow, RunTrace } from "../../protocol/runs.js";
import { formatSize, KIB } from "../../protocol/units.js";
import { packDetail } from "../../protocol/wire/run-records.js";
import { NONE } from "../../state/lists.js";
import { creatorOf, errorOf } from "../../state/objects.js";
import type { Job, ObjectRecord, Task } from "../../state/records.js";
import { queueJobId, scoped } from "../../state/scopes.js";
import { blobsOf, inlineSizeOf, keepTask, packCall, type KeptCall, type KeptTask } from "./calls.js";
import { addClosed } from "./filing.js";
import { previewOfObject } from "./previews.js";
import { HIDDEN, inputOf, isHidden } from "./privacy.js";
import { accountBlobs, type OpenRecord, type Root, type RunTables } from "./state.js";
import { causeOf } from "./tracing.js";

/** The most input that a record keeps in itself. */
const KEPT_INPUT = { failed: 256 * KIB, other: 8 * KIB };
/** The share of the budget that one run's large inputs may take. */
const BLOB_SHARE = 1 / 16;

export function latestCodeId(profile: KeptCall["profile"], task: string): string {
  return scoped(queueJobId(profile), task);
}

export function indexOpen(tables: RunTables, record: OpenRecord, sign: 1 | -1): void {
  for (const { id, kept } of record.roots) {
    if (sign === 1) tables.recordOfRoot.set(id, record);
    else tables.recordOfRoot.delete(id);
    if (kept) accountBlobs(tables, blobsOf(kept), sign);
  }
}

export function keep(tables: RunTables, task: Task, record: OpenRecord | undefined): KeptTask {
  if (isHidden(tables, task)) return { spec: task.spec.task, args: null, inputs: [], refs: [], preview: HIDDEN };
  const [roots, room] = record ? [record.roots.map(({ id }) => id), BLOB_SHARE * tables.policy.runBudget] : [NONE, 0];
  return keepTask(task, roots, room, inputOf(tables, task));
}

export function inputOfRun(tables: RunTables, { roots }: Pick<OpenRecord, "roots">): string {
  const shown = roots.slice(0, 20).map(({ id, terms, kept }) => {
    const text = kept?.preview ?? inputOf(tables, tables.tasks.get(id) as Task);
    return roots.length > 1 ? `${terms.path}args: ${text}` : text;
  });
  return shown.join("\n");
}

interface Ending {
  row: RunRow;
  roots: readonly Root[];
  trace: RunTrace;
  job: Job | undefined;
  main: TaskId | null;
  ticket: KeptCall["ticket"];
}

/** Why the record will not have what it takes to run again, if so. */
function obstacleTo(tasks: KeptTask[], hasFailed: boolean): string | undefined {
  if (tasks.some(({ spec, args, inputs }) => spec.record === false || (!args && inputs.length === 0)))
    return "Its input was not recorded";
  if (tasks.some(({ spec }) => spec.method || spec.life || spec.window || spec.group || spec.targeting?.sweep))
    return "It belongs to an actor, a stream, a placement group or a sweep";
  const most = hasFailed ? KEPT_INPUT.failed : KEPT_INPUT.other;
  const isLarge = tasks.reduce((sum, task) => sum + inlineSizeOf(task), 0) > most;
  if (!isLarge && (hasFailed || tasks.every((task) => blobsOf(task).length === 0))) return undefined;
  return `Its input was larger than the ${formatSize(most)} that such a record keeps`;
}

export function close(tables: RunTables, ending: Ending, result: string | null, error: ErrorRecord | null): void {
  const { row, roots, trace, job, main, ticket } = ending;
  const state = !error ? "finished" : error.code === "CANCELLED" ? "cancelled" : "failed";
  const tasks = roots.map(({ kept }) => kept as KeptTask);
  const obstacle = obstacleTo(tasks, state !== "finished");
  const { queue = row.queue, user = row.owner, groups, osGroups } = job?.profile ?? {};
  const call: KeptCall = {
    profile: { queue, user, groups, osGroups },
    steps: tasks.map(({ spec, args, inputs, refs, terms }, at) => {
      const { path, options, files } = (roots[at] as Root).terms;
      const [task, isWorkflow] = [spec.name, !!spec.isWorkflow];
      const own = row.kind === "message" ? null : spec;
      return { path, options, files, task, isWorkflow, spec: own, args, inputs, refs, terms };
    }),
    result: roots.findIndex(({ id }) => id === main),
    ticket,
  };
  const { tasks: tree, logs, hasMoreTasks, hasMoreLogs } = trace;
  const [input, packed] = [inputOfRun(tables, ending), obstacle ?? packCall(call)];
  const detail = packDetail({ tasks: tree, logs, hasMoreTasks, hasMoreLogs, input, result, error, call: packed });
  row.state = state;
  row.ended = Math.floor(tables.now);
  row.cause = error && causeOf(error.message);
  addClosed(tables, {
    id: row.id,
    row,
    detail,
    inputs: obstacle || state === "finished" ? NONE : tasks.flatMap(blobsOf),
  });
  if (state !== "failed" || row.kind !== "call" || obstacle || tables.policy.runBudget === 0) return;
  const id = latestCodeId(call.profile, row.task);
  const code = tables.latestCode.get(id)?.code ?? row.version;
  tables.latestCode.add({ id, code, due: tables.now + tables.policy.runKeep.failed });
}

/** Call once its result is settled. A second call does nothing. */
export function closeRecord(tables: RunTables, result: ObjectRecord, key: KeptCall["ticket"]): void {
  const record = tables.openRecords.get(result.id);
  if (!record) return;
  // A graph's result may be there before its other tasks have ended.
  const roots = record.roots.map((root) =>
    root.kept ? root : { ...root, kept: keep(tables, tables.tasks.get(root.id) as Task, record) },
  );
  const error = errorOf(result) ?? null;
  const [job, main] = [tables.jobs.get(record.job), creatorOf(result)];
  const isHiding =
    record.hasSecret ||
    (job?.owner === "driver" && job.isPrivate) ||
    roots.some(({ kept }) => kept?.spec.record === false);
  const ticket = key && { fingerprint: key.fingerprint, use: key.use, ttl: key.ttl };
  const ending = { row: record.row, roots, trace: record.trace, job, main, ticket };
  close(tables, ending, error ? null : isHiding ? HIDDEN : previewOfObject(result), error);
  tables.openRecords.delete(record);
  indexOpen(tables, record, -1);
  if (tables.openByAge.length > 2 * tables.openRecords.size)
    tables.openByAge = tables.openByAge.filter(({ row }) => row.ended === null);
}
