import { explainId, viewJob } from "../../http/inspect/by-id.js";
import { formatDuration, formatSize, show } from "../../protocol/units.js";
import type { Explanation, JobView } from "../../protocol/views.js";
import { counted, formatPairs, formatPlainAmounts, formatTime } from "../../protocol/format.js";
import { printOutcome } from "../output.js";
import { withInspector } from "../../cluster/admin/session.js";
import { type Field, formatFields, formatTable } from "../table.js";
import { NotFound } from "../../http/errors.js";
import type { Inspector } from "../../http/inspect/inspector.js";
import { findRun, type Scope } from "../../http/inspect/run-actions.js";
import { findRecord, viewOf, viewRun } from "../../http/inspect/runs.js";
import type { RunView } from "../../protocol/runs.js";
import { formatRecord } from "../runs/format.js";
import { unknownName, unlessUnknown } from "../runs/names.js";

const TASK_STATES = {
  waiting: "is waiting for its inputs",
  delayed: "is delayed",
  parked: "is waiting for a target",
  ready: "is ready, and has not started",
  running: "is running",
  finished: "has finished",
  failed: "has failed",
  cancelled: "was cancelled",
  retrying: "has ended",
};

const OBJECT_STATES = {
  pending: "has no value yet",
  uploading: "is being uploaded",
  inline: "is small, and kept by the scheduler",
  stored: "is in S3",
  local: "is only on its node",
  list: "is a list of other objects",
  alias: "stands for another object",
  failed: "holds an error",
};

function causeFields({ through, reason }: Explanation): Field[] {
  const path = through.map(({ id, name }, index) => `${index > 0 ? "which waits for " : ""}${show(name)} (${id})`);
  const root = through.at(-1);
  return [
    ["Waits for", path],
    [root ? "Root cause" : "Why", reason && `${root ? `Task ${show(root.name)}: ` : ""}${reason.text}`],
    ["Remedy", reason?.remedy],
  ];
}

function formatTask(found: Explanation): string {
  const { id, job, task, attempts, placement } = found;
  const last = attempts.at(-1);
  const [name, state] = [task?.name ?? last?.name, task?.state ?? last?.type];
  if (state === undefined) return "";
  const progress = typeof task?.progress === "number" ? `, ${Math.round(100 * task.progress)}% done` : "";
  return formatFields(`Task ${show(name)} (${task?.id ?? last?.id ?? id}) ${TASK_STATES[state]}.`, [
    ...causeFields(found),
    ["Error", task ? null : last?.cause?.split("\n")],
    ["Attempt", task?.node && `${task.attempt}, on node ${show(task.node)}${progress}`],
    ["Input", found.input],
    ["Cache", found.cache],
    ["Placement", placement],
    ["Needs", task && formatPlainAmounts(task.needs)],
    ["Labels", task && formatPairs(task.labels)],
    ["Called by", task?.parent],
    ["Job", job],
  ]);
}

function formatAttempts({ attempts }: Explanation): string {
  const rows = attempts.map(({ attempt, type, node = "-", at, millis, cause = "" }) => {
    return [
      attempt || "-",
      type === "retrying" ? "failed, retried" : type,
      node,
      formatTime(at),
      millis === undefined ? "-" : formatDuration(millis),
      cause,
    ];
  });
  return formatTable(["ATTEMPT", "OUTCOME", "NODE", "ENDED", "TOOK", "CAUSE"], rows);
}

function formatRun({ run }: Explanation): string {
  if (!run) return "";
  const rows = run.steps.map(({ name, state, at }) => [name, state, formatTime(at)]);
  const head = formatFields(`Its journal has ${counted(run.entries, "record")}.`, [
    ["Key", run.key],
    ["Unread messages", run.mail.join(", ")],
  ]);
  return [head, formatTable(["STEP", "STATE", "AT"], rows)].filter(Boolean).join("\n\n");
}

function formatObject(found: Explanation, isAlone: boolean): string {
  if (!found.object) return "";
  const { id, job, name, state, size, nodes, creator, heldBy, aliasOf, error } = found.object;
  const isLarge = state === "stored" || state === "local";
  return formatFields(`Object ${id} ${OBJECT_STATES[state]}.`, [
    ...(isAlone ? causeFields(found) : []),
    ["Error", isAlone && error ? `${error.code}: ${error.message}`.split("\n") : null],
    ["Stack", error?.stack?.split("\n")],
    ["Cache", isAlone ? found.cache : null],
    ["Value", found.result],
    ["Stands for", aliasOf],
    ["Size", isLarge || size > 0 ? formatSize(size) : null],
    ["Copies", isLarge ? nodes.map(show).join(", ") || "on no node" : null],
    [
      "Creator",
      creator === null ? `the driver of job ${job}` : `task ${name === null ? creator : `${show(name)} (${creator})`}`,
    ],
    ["Held by", heldBy],
  ]);
}

function formatExplanation(found: Explanation): string[] {
  const task = formatTask(found);
  return [task, formatRun(found), formatAttempts(found), formatObject(found, !task)];
}

function formatJob({ id, name, state, queue, user, cause, problem, tasks, progress }: JobView): string[] {
  return [
    formatFields(`Job ${show(name)} (${id}) ${state === "ended" ? "has" : "is"} ${state}.`, [
      ["Why", cause],
      ["Problem", problem],
      ["Queue", queue],
      ["User", user],
    ]),
    formatTable(
      ["TASK", "PENDING", "RUNNING", "FINISHED", "FAILED", "CANCELLED"],
      progress.map(({ name, pending, running, finished, failed, cancelled = 0 }) => [
        name,
        pending,
        running,
        finished,
        failed,
        cancelled,
      ]),
    ),
    tasks > 0 ? `To see why a task waits, explain one from "heddle list tasks --job ${id}".` : "",
  ];
}

type Found = JobView | Explanation | (Partial<Explanation> & { record: RunView });

/** An id has what the leader and the history know, and any record beside it. A key stands for its latest run. */
async function look(inspector: Inspector, name: string, scope: Scope): Promise<Found> {
  const byId = await unlessUnknown<JobView | Explanation>(() =>
    name.split(".").length === 2 ? viewJob(inspector, name, null) : explainId(inspector, name, null),
  );
  if (!(byId instanceof NotFound)) {
    const record = "progress" in byId ? undefined : await findRecord(inspector, name, null);
    return record ? { ...byId, record: viewOf(record) } : byId;
  }
  const run = await findRun(inspector, name, scope, null);
  if (!run) throw unknownName(name, byId);
  const live = run.ended === null ? await unlessUnknown(() => explainId(inspector, run.id, null)) : {};
  return { ...(live instanceof NotFound ? {} : live), record: await viewRun(inspector, run.id, null) };
}

function format(found: Found, isKey: boolean): string[] {
  if ("progress" in found) return formatJob(found);
  if (!("record" in found)) return formatExplanation(found);
  const live = found.id === undefined ? undefined : (found as Explanation);
  if (!live) return formatRecord(found.record);
  if (isKey) return [...formatRecord(found.record), formatTask(live), formatRun(live)];
  // The object has the stack while something holds it.
  const { input, error } = found.record;
  const stack = live.object?.error ? null : error?.stack?.split("\n");
  return [
    ...formatExplanation(live),
    formatFields("Its record:", [
      ["Input", input.split("\n")],
      ["Stack", stack],
    ]),
  ];
}

export async function explain(name: string, { json, ...scope }: Scope & { json?: boolean }): Promise<void> {
  const found = await withInspector((inspector) => look(inspector, name, scope));
  printOutcome(json, found, () =>
    format(found, found.id !== name)
      .filter(Boolean)
      .join("\n\n"),
  );
}
