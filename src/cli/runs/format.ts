// A run's record, for `heddle explain`.
import { formatTime, shortVersion } from "../../protocol/format.js";
import { inTreeOrder, type RunView, type TaskRecord } from "../../protocol/runs.js";
import { formatDuration, show } from "../../protocol/units.js";
import { formatFields, formatTable } from "../table.js";

const STATES = {
  waiting: "is waiting",
  running: "is running",
  finished: "has finished",
  failed: "has failed",
  cancelled: "was cancelled",
};
const SHOWN_LINES = 20;

function formatTree({ tasks, hasMoreTasks }: RunView): string {
  const rowsOf = ([{ name, state, attempts }, depth]: [TaskRecord, number]): (string | number)[][] => {
    const label = `${"  ".repeat(depth)}${name}`;
    if (attempts.length === 0) return [[label, state]];
    return attempts.map(({ outcome, node, ended, millis, cause = "" }) => [
      ...[label, outcome, node, formatTime(ended), formatDuration(millis), cause.split("\n")[0] ?? ""],
    ]);
  };
  const rows = [...inTreeOrder(tasks).flatMap(rowsOf), ...(hasMoreTasks ? [["(and more)"]] : [])];
  return formatTable(["TASK", "OUTCOME", "NODE", "ENDED", "TOOK", "CAUSE"], rows);
}

export function formatRecord(run: RunView): string[] {
  const { id, key, task, state, deployment, queue, user, version, created, started, ended, error, logs } = run;
  const lines = logs.flatMap(({ text }) => text.split("\n"));
  const head = formatFields(`Run ${show(key ?? id)} of ${show(task)} ${STATES[state]}.`, [
    ["Error", (error?.message ?? run.cause)?.split("\n")],
    ["Stack", error?.stack?.split("\n")],
    ["Input", run.input.split("\n")],
    ["Result", run.result],
    ["Logs", lines.length > SHOWN_LINES ? ["…", ...lines.slice(-SHOWN_LINES)] : lines],
    ["Id", id],
    ["Deployment", deployment],
    ["Version", shortVersion(version)],
    ["Queue", queue],
    ["User", user],
    ["Created", formatTime(created)],
    ["Started", started === null ? null : formatTime(started)],
    ["Ended", ended === null ? null : formatTime(ended)],
    ["Retry", state === "failed" ? (run.obstacle ?? `heddle retry ${id}`) : null],
  ]);
  return [head, formatTree(run)];
}
