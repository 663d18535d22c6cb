import { explainId, viewJob } from "../../http/by-id.js";
import { formatDuration, formatSize, show } from "../../protocol/units.js";
import type { Explanation, JobView } from "../../protocol/views.js";
import { printable } from "../../support/printable.js";
import { formatAmounts, formatPairs, formatTime } from "../format.js";
import { printOutcome } from "../output.js";
import { withInspector } from "../session.js";
import { formatTable } from "../table.js";

/** A label with its lines. It is left out if it has none. */
type Field = [label: string, lines: string | null | undefined | string[]];

const LABEL_WIDTH = 12;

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

function formatFields(title: string, fields: Field[]): string {
  const lines = fields.flatMap(([label, given]) =>
    [given || []].flat().map((line, index) => `  ${(index === 0 ? label : "").padEnd(LABEL_WIDTH)}${line}`),
  );
  return [title, ...lines].map(printable).join("\n");
}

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
    ["Placement", placement],
    ["Needs", task && formatAmounts(task.needs)],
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
  return formatTable(["ATTEMPT", "OUTCOME", "NODE", "ENDED", "TOOK", "CAUSE"], rows, "");
}

function formatObject(found: Explanation, isAlone: boolean): string {
  if (!found.object) return "";
  const { id, job, name, state, size, nodes, creator, heldBy, aliasOf, error } = found.object;
  const isLarge = state === "stored" || state === "local";
  return formatFields(`Object ${id} ${OBJECT_STATES[state]}.`, [
    ...(isAlone ? causeFields(found) : []),
    ["Error", isAlone && error ? `${error.code}: ${error.message}`.split("\n") : null],
    ["Stack", error?.stack?.split("\n")],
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
  return [task, formatAttempts(found), formatObject(found, !task)];
}

function formatJob({ id, name, state, queue, user, cause, tasks, progress }: JobView): string[] {
  return [
    formatFields(`Job ${show(name)} (${id}) ${state === "ended" ? "has" : "is"} ${state}.`, [
      ["Why", cause],
      ["Queue", queue],
      ["User", user],
    ]),
    formatTable(
      ["TASK", "PENDING", "RUNNING", "FINISHED", "FAILED"],
      progress.map(({ name, pending, running, finished, failed }) => [name, pending, running, finished, failed]),
      "",
    ),
    tasks > 0 ? `To see why a task waits, explain one from "heddle list tasks --job ${id}".` : "",
  ];
}

export async function explain(id: string, { json }: { json?: boolean }): Promise<number> {
  const found = await withInspector<JobView | Explanation>((inspector) =>
    id.split(".").length === 2 ? viewJob(inspector, id, null) : explainId(inspector, id, null),
  );
  printOutcome(json, found, () =>
    ("progress" in found ? formatJob(found) : formatExplanation(found)).filter(Boolean).join("\n\n"),
  );
  return 0;
}
