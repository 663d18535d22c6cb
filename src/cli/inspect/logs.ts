// `heddle logs`: what tasks have printed, from the history.
import { taskOf } from "../../http/inspect/by-id.js";
import type { EventFilter } from "../../http/inspect/history.js";
import type { Inspector } from "../../http/inspect/inspector.js";
import { followLogs, isOver, lastLogs, partitionsWithLogs } from "../../http/inspect/logs.js";
import { UsageError } from "../../protocol/errors.js";
import type { Recorded } from "../../protocol/views.js";
import { printable, printableLines } from "../../support/printable.js";
import { untilStopped } from "../daemons/daemon.js";
import { printJsonLine } from "../output.js";
import { withInspector } from "../../cluster/admin/session.js";
import { type ExecutorLogFlags, executorLogs } from "../nodes/logs.js";
import { findRun, type Scope } from "../../http/inspect/run-actions.js";
import { unknownRun } from "../../http/inspect/runs.js";
import { runLogs } from "../runs/logs.js";

/** Of a node that is followed, whose past is all jobs'. */
const NODE_LINES = 10;

type LogFlags = ExecutorLogFlags & Scope & { job?: string; task?: string; follow?: boolean };

function print({ text, ...event }: Recorded<"logs">, json: boolean | undefined): void {
  if (json) return printJsonLine({ ...event, text });
  const prefix = printable(`[${event.name}@${event.node} ${event.task}]`);
  console.log(printableLines(text).replace(/(?<=^|\n)/g, () => `${prefix} `));
}

async function taskLogs(inspector: Inspector, filter: EventFilter, flags: LogFlags): Promise<void> {
  const { lines = (filter.id ?? filter.job) ? Infinity : NODE_LINES, json } = flags;
  const cursors = new Map<string, number>();
  let count = 0;
  for (const partition of await partitionsWithLogs(inspector, filter)) {
    const last = await inspector.history.latest(partition, "logs");
    const events = await lastLogs(inspector, partition, filter, last, lines);
    for (const event of events) print(event, json);
    count += events.length;
    cursors.set(partition, last);
  }
  const follow = async ([partition, last]: [string, number], stop: AbortSignal): Promise<void> => {
    for await (const each of followLogs(inspector, partition, filter, last, stop))
      if (typeof each === "string") console.error(printable(`heddle: ${each}`));
      else print(each, json);
  };
  if (flags.follow) return untilStopped((stop) => Promise.all([...cursors].map((each) => follow(each, stop))));
  if (count > 0) return;
  await isOver(inspector, filter);
  console.error(printable(`The history has nothing that ${filter.id ?? filter.job} has printed.`));
}

/** A node's name comes first. */
async function printIfRun(inspector: Inspector, name: string, flags: LogFlags): Promise<boolean> {
  const { deployment, queue } = flags;
  const { nodes, partitions } = await inspector.status(null);
  const mayBeNode = nodes.some((node) => node.name === name) || partitions.some(({ holder }) => !holder);
  const run =
    mayBeNode && !(deployment ?? queue) ? undefined : await findRun(inspector, name, { deployment, queue }, null);
  if (run) await runLogs(inspector, run.id, flags);
  else if (!inspector.source.services) throw unknownRun(name);
  return run !== undefined;
}

export async function logs(node: string | undefined, flags: LogFlags): Promise<void> {
  const { job, task, follow } = flags;
  if (job === undefined && task === undefined) {
    if (node === undefined) throw new UsageError("Say whose logs: give a node's name, a run's key, --job or --task.");
    if (await withInspector((inspector) => printIfRun(inspector, node, flags))) return;
    if (!follow) return executorLogs(node, flags);
  }
  for (const flag of ["executor", "bytes"] as const)
    if (flags[flag] !== undefined)
      throw new UsageError(
        `--${flag} is for a node's files, and does not go with --job, --task or --follow: leave it out.`,
      );
  await withInspector((inspector) => taskLogs(inspector, { job, id: task && taskOf(task), node }, flags));
}
