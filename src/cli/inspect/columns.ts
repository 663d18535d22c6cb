// How each list's rows are shown.
import { countOutcome } from "../../http/by-id.js";
import { clip } from "../../protocol/thrown.js";
import { formatDuration, formatSize } from "../../protocol/units.js";
import type { Rows } from "../../protocol/views.js";
import { formatAmounts, formatLabels, formatTime, formatUse } from "../format.js";
import { formatTable } from "../table.js";
import type { PastRow } from "./past.js";

/** Each header with its cell. */
export type Columns<Row> = Record<string, (row: Row) => string | number | null | undefined>;

export type Live = Exclude<keyof Rows, "targets" | "sweeps" | "deployments" | "schedules">;

const field =
  <Name extends string>(name: Name) =>
  <Cell>(row: { [Key in Name]?: Cell }): Cell | undefined =>
    row[name];
const [ID, NAME, STATE, JOB, NODE] = [field("id"), field("name"), field("state"), field("job"), field("node")];
const [QUEUE, USER, PARTITION] = [field("queue"), field("user"), field("partition")];
const NODES = ({ nodes }: { nodes: (string | null)[] }): string => [...new Set(nodes)].join(" ").trim();
const ENDED = ({ at }: PastRow): string => formatTime(at);
const CAUSE = ({ cause }: PastRow): string => clip(cause ?? "", 200);

const sumOf =
  (outcome: "finished" | "failed") =>
  ({ progress = [] }: PastRow<"jobs">): number =>
    countOutcome(progress, outcome);

export const LIVE_COLUMNS: { [Name in Live]: Columns<Rows[Name]> } = {
  jobs: {
    ID,
    NAME,
    STATE,
    QUEUE,
    USER,
    UNFINISHED: field("tasks"),
    FINISHED: field("finished"),
    FAILED: field("failed"),
  },
  tasks: {
    ID,
    NAME,
    STATE,
    JOB,
    ATTEMPT: field("attempt"),
    NODE,
    PROGRESS: ({ progress }) => (progress === null ? null : `${Math.round(100 * progress)}%`),
  },
  objects: { ID, "MADE BY": NAME, STATE, JOB, SIZE: ({ size }) => formatSize(size), COPIES: NODES },
  nodes: { NAME, ID, STATE, PARTITION, TASKS: field("tasks"), "IN USE": formatUse, LABELS: formatLabels },
  executors: {
    NODE,
    PID: field("pid"),
    STATE: ({ running }) => (running > 0 ? "busy" : "idle"),
    JOB,
    RUNNING: field("running"),
    DONE: field("done"),
    MEMORY: ({ memory }) => formatSize(memory),
  },
  actors: { ID, CLASS: field("class"), NAME, STATE, JOB, CALLS: field("calls"), NODES },
  groups: { ID, NAME, STATE, JOB, STRATEGY: field("strategy"), BUNDLES: ({ nodes }) => nodes.length, NODES },
  queues: {
    QUEUE: field("path"),
    STATE,
    PARTITION,
    JOBS: field("jobs"),
    "IN USE": ({ used }) => formatAmounts(used),
    GUARANTEED: ({ guaranteed }) => formatAmounts(guaranteed),
    MAX: ({ max }) => formatAmounts(max),
  },
};

export const PAST_COLUMNS: { [Name in "jobs" | "tasks"]: Columns<PastRow<Name>> } = {
  jobs: { ID, NAME, STATE, QUEUE, USER, FINISHED: sumOf("finished"), FAILED: sumOf("failed"), ENDED, CAUSE },
  tasks: {
    ID,
    NAME,
    STATE,
    JOB,
    ATTEMPT: field("attempt"),
    NODE,
    TOOK: ({ millis }) => (millis === undefined ? null : formatDuration(millis)),
    ENDED,
    CAUSE,
  },
};

export function formatColumns<Row>(columns: Columns<Row>, rows: Row[], empty: string): string {
  const cells = Object.values(columns);
  return formatTable(
    Object.keys(columns),
    rows.map((row) => cells.map((cell) => `${cell(row) ?? ""}` || "-")),
    empty,
  );
}
