// Rows as tables of text, and the tables of targets, sweeps and orphans, which `heddle status` has too.
import { formatPlain, formatTime } from "./format.js";
import type { Standing, SweepStatus } from "./sweeps.js";
import type { OrphanStatus, TargetStatus } from "./targets.js";
import { clip, formatDuration } from "./units.js";

type Cell = string | number | null | undefined;

/** By header, the name of a field or a function of the row. */
export type Columns<Row> = Record<string, keyof Row | ((row: Row) => Cell)>;

export type TextTable = [header: string[], rows: (string | number)[][]];

const BAR_WIDTH = 20;
const SHOWN_FAILURES = 5;

/** `blank` stands in a cell that has nothing. */
export function tableOf<Row>(rows: Row[], columns: Columns<NoInfer<Row>>, blank = ""): TextTable {
  const cells = (row: Row): string[] =>
    Object.values(columns).map((cell) => `${(typeof cell === "function" ? cell(row) : row[cell]) ?? ""}` || blank);
  return [Object.keys(columns), rows.map(cells)];
}

/** Leaves out the columns that are empty in every row, since most clusters use few of the options. */
function withoutEmptyColumns([header, rows]: TextTable): TextTable {
  const isFilled = header.map((_, column) => rows.some((row) => row[column] !== ""));
  const filled = <Item>(row: Item[]): Item[] => row.filter((_, column) => isFilled[column]);
  return [filled(header), rows.map(filled)];
}

type Counts = Record<Standing, number>;

function totalOf({ done, running, backingOff, failed, waiting }: Counts): number {
  return done + running + backingOff + failed + waiting;
}

/** `#` is done and `!` has failed. It is full only when nothing is left. */
function progressBar(counts: Counts): string {
  const total = totalOf(counts);
  if (total === 0) return "";
  const share = (count: number, whole: number): number => Math.floor((whole * count) / total);
  const ended = share(counts.done + counts.failed, BAR_WIDTH);
  const failed = "!".repeat(counts.failed > 0 ? Math.max(1, share(counts.failed, BAR_WIDTH)) : 0);
  return `[${failed.padStart(ended, "#").padEnd(BAR_WIDTH, ".")}] ${share(counts.done, 100)}%`;
}

function progressColumns<Row>(countsOf: (row: Row) => Counts, withBars: boolean): Columns<Row> {
  return {
    PROGRESS: (row) => (withBars ? progressBar(countsOf(row)) : ""),
    DONE: (row) => countsOf(row).done,
    RUNNING: (row) => countsOf(row).running,
    "BACKING OFF": (row) => countsOf(row).backingOff,
    FAILED: (row) => countsOf(row).failed,
    WAITING: (row) => countsOf(row).waiting,
  };
}

function formatTargetUse({ limits, used }: TargetStatus): string {
  const [most, taken] = [new Map(Object.entries(limits)), new Map(Object.entries(used))];
  return [...new Set([...most.keys(), ...taken.keys()])]
    .map((name) => {
      const amounts = [taken.get(name) ?? 0, most.get(name) ?? []].flat();
      return `${name} ${amounts.map((amount) => formatPlain(name, amount)).join("/")}`;
    })
    .join(", ");
}

export function targetTable(targets: TargetStatus[], withBars: boolean): TextTable {
  const isSwept = targets.some(({ sweeps }) => totalOf(sweeps) > 0);
  return withoutEmptyColumns(
    tableOf(targets, {
      TARGET: "path",
      ENABLED: ({ enabled }) => (enabled ? "yes" : "no"),
      "PAUSED UNTIL": ({ paused }) => paused && (paused.until === null ? "resumed" : formatTime(paused.until)),
      "IN USE": formatTargetUse,
      RATE: ({ rate }) => rate && `${rate.max} per ${formatDuration(rate.per)}`,
      TAGS: ({ tags }) => tags.join(", "),
      "REPLICA OF": "replicaOf",
      ...(isSwept && progressColumns(({ sweeps }: TargetStatus) => sweeps, withBars)),
    }),
  );
}

export function sweepTable(sweeps: SweepStatus[], withBars: boolean): TextTable {
  const progress = progressColumns((sweep: SweepStatus) => sweep, withBars);
  return withoutEmptyColumns(
    tableOf(sweeps, {
      SWEEP: "name",
      STATE: "state",
      ...progress,
      TARGETS: "targets",
      PARTITION: "partition",
      QUEUE: "queue",
    }),
  );
}

export function failureTable(sweeps: SweepStatus[]): TextTable {
  const rows = sweeps.flatMap(({ name, failures, failed, backingOff }) => {
    const shown = failures
      .slice(0, SHOWN_FAILURES)
      .map(({ target, count, retryAt, cause }) => [name, target, count, formatTime(retryAt), clip(cause, 200)]);
    const more = failed + backingOff - shown.length;
    return more > 0 ? [...shown, [name, `and ${more} more`]] : shown;
  });
  return [["SWEEP", "FAILED ON", "TIMES", "NEXT TRY", "CAUSE"], rows];
}

export function orphanTable(orphans: OrphanStatus[]): TextTable {
  return tableOf(orphans, {
    ORPHAN: "name",
    ID: "task",
    NODE: "node",
    TARGETS: ({ targets }) => targets.join(", "),
    SINCE: ({ since }) => formatTime(since),
    "KILLED AT": ({ killAt }) => formatTime(killAt),
    CAUSE: "cause",
  });
}
