// `heddle logs NODE`: what a node's executors have printed.
import { readExecutorLogs } from "../../http/inspect/nodes.js";
import { ConnectionError, UsageError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { formatDuration, formatSize, KIB, show } from "../../protocol/units.js";
import { type ExecutorLog, LONGEST_LOGS } from "../../protocol/usage.js";
import { printableLines } from "../../support/printable.js";
import { parseNodeName } from "../flags.js";
import { printOutcome } from "../output.js";
import { withLeaders } from "../../cluster/admin/session.js";

const DEFAULT_BYTES = 16 * KIB;

export interface ExecutorLogFlags {
  executor?: number;
  bytes?: number;
  lines?: number;
  timeout: Millis;
  json?: boolean;
}

async function fromNode(
  name: string,
  { executor, lines, timeout, ...flags }: ExecutorLogFlags,
): Promise<ExecutorLog[]> {
  const { bytes = lines === undefined ? DEFAULT_BYTES : LONGEST_LOGS } = flags;
  if (bytes < 1 || bytes > LONGEST_LOGS)
    throw new UsageError(`--bytes must be from 1 B to ${formatSize(LONGEST_LOGS)}, not ${formatSize(bytes)}.`);
  const late = new ConnectionError(
    `Node ${show(name)} did not answer in ${formatDuration(timeout)}. See whether "heddle status" still has it, or raise --timeout.`,
  );
  const wanted = { pid: executor ?? null, bytes };
  parseNodeName(name);
  const found = await withLeaders((leaders) => readExecutorLogs(leaders, name, wanted, { timeout, error: late }));
  if (executor === undefined || found.length > 0) return found;
  throw new UsageError(
    `Node ${show(name)} has no log of executor ${executor}. Leave out --executor to see those that it has.`,
  );
}

function lastLines(text: string, count: number | undefined): string {
  return count === undefined
    ? text
    : text
        .split(/(?<=\n)/)
        .slice(-count)
        .join("");
}

function format({ pid, job, isRunning, text }: ExecutorLog): string {
  const lines = text ? text.replace(/\n$/, "").split("\n") : [];
  return [
    `==> executor ${pid}, job ${job}, ${isRunning ? "running" : "exited"} <==`,
    ...lines.map(printableLines),
  ].join("\n");
}

export async function executorLogs(name: string, flags: ExecutorLogFlags): Promise<void> {
  const found = (await fromNode(name, flags)).map((log) => ({ ...log, text: lastLines(log.text, flags.lines) }));
  const none = `No executor of node ${show(name)} has printed anything.`;
  printOutcome(flags.json, found, () => found.map(format).join("\n\n") || none);
}
