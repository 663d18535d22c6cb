// `heddle logs`: what tasks have printed, from the history.
import { explainId, taskOf, viewJob } from "../../http/by-id.js";
import type { EventFilter, Recorded } from "../../http/history.js";
import type { Inspector } from "../../http/inspector.js";
import { ConnectionError, UsageError } from "../../protocol/errors.js";
import { partitionOf } from "../../protocol/ids.js";
import type { Millis } from "../../protocol/ids.js";
import { show } from "../../protocol/units.js";
import { printable, printableLines } from "../../support/printable.js";
import { pause } from "../../support/time.js";
import { untilStopped } from "../daemon.js";
import { counted } from "../format.js";
import { printJsonLine } from "../output.js";
import { withInspector } from "../session.js";
import { executorLogs } from "../nodes/logs.js";
import type { ExecutorLogFlags } from "../nodes/logs.js";

const POLL: Millis = 250;
const POLLS_PER_CHECK = 4;
/** Of a node that is followed, whose past is all jobs'. */
const NODE_LINES = 10;

type LogFlags = ExecutorLogFlags & { job?: string; task?: string; follow?: boolean };

function print({ text, ...event }: Recorded<"logs">, json: boolean | undefined): void {
  if (json) return printJsonLine({ ...event, text });
  const prefix = printable(`[${event.name}@${event.node} ${event.task}]`);
  console.log(printableLines(text).replace(/(?<=^|\n)/g, () => `${prefix} `));
}

/** The last `most` lines up to the event numbered `last`, oldest first. */
async function tail(
  inspector: Inspector,
  partition: string,
  filter: EventFilter,
  last: number,
  most: number,
): Promise<Recorded<"logs">[]> {
  const events: Recorded<"logs">[] = [];
  let left = most;
  for await (const event of inspector.history.before(partition, "logs", filter, null, last + 1)) {
    const lines = event.text.split("\n").slice(-left);
    events.push({ ...event, text: lines.join("\n") });
    if ((left -= lines.length) === 0) break;
  }
  return events.reverse();
}

/** Throws for an id that the cluster does not know. A node is never over, since it may come back. */
async function isOver(inspector: Inspector, { job, id }: EventFilter): Promise<boolean> {
  if (id !== undefined) return (await explainId(inspector, id, null)).task === null;
  return job !== undefined && (await viewJob(inspector, job, null)).state === "ended";
}

async function partitionsOf(inspector: Inspector, filter: EventFilter): Promise<string[]> {
  const id = filter.id ?? filter.job;
  if (id !== undefined) return [partitionOf(id)];
  const named = (await inspector.status(null)).nodes.filter(({ name }) => name === filter.node);
  if (named.length === 0) throw new UsageError(`No node is named ${show(filter.node)}: see "heddle status".`);
  return [...new Set(named.map(({ partition }) => partition))];
}

async function follow(
  inspector: Inspector,
  partition: string,
  filter: EventFilter,
  from: number,
  json: boolean | undefined,
  stop: AbortSignal,
): Promise<void> {
  let [cursor, isAway] = [from, false];
  for (let poll = 0; !stop.aborted; poll++) {
    try {
      // Asked before the reading, so that its last lines are read too.
      const wasOver = poll % POLLS_PER_CHECK === 0 && (await isOver(inspector, filter));
      for (let before = -1; before !== cursor && !stop.aborted;) {
        const next = await inspector.history.after(partition, "logs", filter, null, (before = cursor));
        if (next.missed > 0)
          console.error(`heddle: ${counted(next.missed, "event")} of this or other jobs left the history unread.`);
        for (const event of next.events) print(event, json);
        cursor = next.cursor;
      }
      if (wasOver) return;
      if (poll % POLLS_PER_CHECK === 0) isAway = false;
    } catch (error) {
      if (!(error instanceof ConnectionError)) throw error;
      if (!isAway) console.error(printable(`heddle: ${error.message} Still following.`));
      isAway = true;
    }
    await pause(POLL, stop);
  }
}

async function taskLogs(inspector: Inspector, filter: EventFilter, flags: LogFlags): Promise<void> {
  const { lines = (filter.id ?? filter.job) ? Infinity : NODE_LINES, json } = flags;
  const cursors = new Map<string, number>();
  let count = 0;
  for (const partition of await partitionsOf(inspector, filter)) {
    const last = await inspector.history.latest(partition, "logs");
    const events = await tail(inspector, partition, filter, last, lines);
    for (const event of events) print(event, json);
    count += events.length;
    cursors.set(partition, last);
  }
  if (flags.follow)
    return untilStopped(async (stop) => {
      await Promise.all(
        [...cursors].map(([partition, last]) => follow(inspector, partition, filter, last, json, stop)),
      );
    });
  if (count > 0) return;
  await isOver(inspector, filter);
  console.error(printable(`The history has nothing that ${filter.id ?? filter.job} has printed.`));
}

export async function logs(node: string | undefined, flags: LogFlags): Promise<number> {
  const { job, task, follow } = flags;
  if (job === undefined && task === undefined) {
    if (node === undefined) throw new UsageError("Say whose logs: give a node's name, --job or --task.");
    if (!follow) return executorLogs(node, flags);
  }
  for (const flag of ["executor", "bytes"] as const)
    if (flags[flag] !== undefined)
      throw new UsageError(
        `--${flag} is for a node's files, and does not go with --job, --task or --follow: leave it out.`,
      );
  await withInspector((inspector) => taskLogs(inspector, { job, id: task && taskOf(task), node }, flags));
  return 0;
}
