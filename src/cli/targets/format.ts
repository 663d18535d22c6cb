// Targets, sweeps and orphans as tables. Each is empty text if it has no rows.
import type { Standing, SweepStatus } from "../../protocol/sweeps.js";
import type { OrphanStatus, TargetStatus } from "../../protocol/targets.js";
import { clip } from "../../protocol/thrown.js";
import { formatDuration } from "../../protocol/units.js";
import { formatPlain, formatTime } from "../format.js";
import { formatTable } from "../table.js";

const STANDINGS = ["done", "running", "backingOff", "failed", "waiting"] as const;
const STANDING_HEADER = ["DONE", "RUNNING", "BACKING OFF", "FAILED", "WAITING"];
const BAR_WIDTH = 20;
const SHOWN_FAILURES = 5;

type Counts = Record<Standing, number>;

/** `#` is done and `!` has failed. It is full only when nothing is left. */
function progressBar(counts: Counts): string {
  const total = STANDINGS.reduce((sum, standing) => sum + counts[standing], 0);
  if (total === 0) return "";
  const share = (count: number, whole: number): number => Math.floor((whole * count) / total);
  const ended = share(counts.done + counts.failed, BAR_WIDTH);
  const failed = "!".repeat(counts.failed > 0 ? Math.max(1, share(counts.failed, BAR_WIDTH)) : 0);
  return `[${failed.padStart(ended, "#").padEnd(BAR_WIDTH, ".")}] ${share(counts.done, 100)}%`;
}

function countCells(counts: Counts): number[] {
  return STANDINGS.map((standing) => counts[standing]);
}

function formatUse({ limits, used }: TargetStatus): string {
  const [most, taken] = [new Map(Object.entries(limits)), new Map(Object.entries(used))];
  return [...new Set([...most.keys(), ...taken.keys()])]
    .map((name) => {
      const amounts = [taken.get(name) ?? 0, most.get(name) ?? []].flat();
      return `${name} ${amounts.map((amount) => formatPlain(name, amount)).join("/")}`;
    })
    .join(", ");
}

/** Leaves out the columns that are empty in every row, since most fleets use few of the options. */
function formatFilled(header: string[], rows: (string | number)[][]): string {
  const isFilled = header.map((_, column) => rows.some((row) => row[column] !== ""));
  const filled = <Cell>(row: Cell[]): Cell[] => row.filter((_, column) => isFilled[column]);
  return formatTable(filled(header), rows.map(filled), "");
}

export function formatTargets(targets: TargetStatus[], withBars = false): string {
  const isSwept = targets.some(({ sweeps }) => countCells(sweeps).some(Boolean));
  return formatFilled(
    ["TARGET", "ENABLED", "IN USE", "RATE", "TAGS", "REPLICA OF", "PROGRESS", ...STANDING_HEADER],
    targets.map((target) => [
      target.path,
      target.enabled ? "yes" : "no",
      formatUse(target),
      target.rate ? `${target.rate.max} per ${formatDuration(target.rate.per)}` : "",
      target.tags.join(", "),
      target.replicaOf ?? "",
      withBars ? progressBar(target.sweeps) : "",
      ...countCells(target.sweeps).map((count) => (isSwept ? count : "")),
    ]),
  );
}

export function formatSweeps(sweeps: SweepStatus[], withBars = false): string {
  return formatFilled(
    ["SWEEP", "STATE", "PROGRESS", ...STANDING_HEADER, "TARGETS", "PARTITION", "QUEUE"],
    sweeps.map((sweep) => [
      sweep.name,
      sweep.state,
      withBars ? progressBar(sweep) : "",
      ...countCells(sweep),
      sweep.targets,
      sweep.partition,
      sweep.queue,
    ]),
  );
}

export function formatFailures(sweeps: SweepStatus[]): string {
  const rows = sweeps.flatMap(({ name, failures, failed, backingOff }) => {
    const shown = failures.slice(0, SHOWN_FAILURES).map(({ target, count, retryAt, cause }) => {
      return [name, target, count, retryAt === null ? "never" : formatTime(retryAt), clip(cause, 200)];
    });
    const more = failed + backingOff - shown.length;
    return more > 0 ? [...shown, [name, `and ${more} more`]] : shown;
  });
  return formatTable(["SWEEP", "FAILED ON", "TIMES", "NEXT TRY", "CAUSE"], rows, "");
}

export function formatOrphans(orphans: OrphanStatus[]): string {
  return formatTable(
    ["ORPHAN", "ID", "NODE", "TARGETS", "SINCE", "KILLED AT", "CAUSE"],
    orphans.map(({ name, task, node, targets, since, killAt, cause }) => [
      name,
      task,
      node,
      targets.join(", "),
      formatTime(since),
      killAt === null ? "never" : formatTime(killAt),
      cause,
    ]),
    "",
  );
}
