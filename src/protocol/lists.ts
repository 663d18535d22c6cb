// Each list that operators can ask for. `heddle list`, the HTTP routes, the check of a question and the dashboard's
// filters all follow from these entries. The leader finds a list's rows with its lister.
import type { CacheRow } from "./cache.js";
import { formatLabels, formatPlainAmounts, formatTime, formatUse, shortVersion } from "./format.js";
import { failureTable, orphanTable, sweepTable, tableOf, targetTable } from "./list-columns.js";
import type { Columns, TextTable } from "./list-columns.js";
import type { ActorStatus, GroupStatus, JobStatus, NodeStatus, QueueStatus } from "./status.js";
import type { SweepStatus } from "./sweeps.js";
import type { OrphanStatus, TargetStatus } from "./targets.js";
import { clip, formatDuration, formatSize } from "./units.js";
import { countOutcome, OBJECT_STATES, TASK_STATES } from "./views.js";
import type { DeadLetterRow, DeploymentRow, ExecutorRow, Filter, ObjectRow, PastRow } from "./views.js";
import type { ScheduleRow, StoredDeadLetter, StoredDeployment, StoredSchedule, TaskRow } from "./views.js";

/** The type of each list's rows. */
export interface Rows {
  jobs: JobStatus;
  tasks: TaskRow;
  objects: ObjectRow;
  nodes: NodeStatus;
  executors: ExecutorRow;
  actors: ActorStatus;
  groups: GroupStatus;
  queues: QueueStatus;
  targets: TargetStatus;
  sweeps: SweepStatus;
  orphans: OrphanStatus;
  deployments: DeploymentRow;
  schedules: ScheduleRow;
  cache: CacheRow;
}

export type ListName = keyof Rows;

/** `Row` is left out where any list will do. */
type List<Row = never> = {
  /** It completes "A page of". */
  description: string;
  /** Besides these, a list that has states can be filtered by state. */
  filters: Exclude<keyof Filter | "partition", "state">[];
  states?: readonly ([Row] extends [never] ? string : Row extends { state: infer State } ? State : string)[];
  /** The states of rows that only the history has, in the topic of the list's name. */
  past?: { states: string[]; columns: Columns<never> };
} & Printing<Row>;

/** A new list takes `columns`, which are the table that `heddle list` prints. */
type Printing<Row> = { columns: Columns<Row>; whole?: undefined } | { whole: Whole<never>; columns?: undefined };

/**
 * How `heddle list` shows a list that it reads whole (`cluster/admin/lists.ts`), and not a page at a time from the
 * leader. Such a list has no default limit, and its JSON is an array.
 */
interface Whole<Row> {
  /** What a page is sorted by, and its cursor. */
  keyOf(row: Row): string;
  tables(rows: Row[], isWatched: boolean): TextTable[];
}

const ALL_FILTERS: List["filters"] = ["job", "name", "node", "queue", "partition"];

const NODES = ({ nodes }: { nodes: (string | null)[] }): string => [...new Set(nodes)].join(" ").trim();
const ENDED = ({ at }: PastRow): string => formatTime(at);
const CAUSE = ({ cause = "" }: PastRow): string => clip(cause, 200);
const JOB = { ID: "id", NAME: "name", STATE: "state", QUEUE: "queue", USER: "user" } as const;
const TASK = { ID: "id", NAME: "name", STATE: "state", JOB: "job", ATTEMPT: "attempt", NODE: "node" } as const;

/** The lists that a partition's leader answers. */
export const LISTS: { [Name in ListName]: List<Rows[Name]> } = {
  jobs: {
    description: "the jobs that have not ended",
    filters: ["job", "name", "queue", "partition"],
    states: ["waiting", "running", "finishing", "ending"],
    columns: { ...JOB, UNFINISHED: "tasks", FINISHED: "finished", FAILED: "failed" },
    past: {
      states: ["ended", "rejected"],
      columns: {
        ...JOB,
        FINISHED: ({ progress = [] }) => countOutcome(progress, "finished"),
        FAILED: ({ progress = [] }) => countOutcome(progress, "failed"),
        ENDED,
        CAUSE,
      } satisfies Columns<PastRow<"jobs">>,
    },
  },
  tasks: {
    description: "the unfinished tasks",
    filters: ALL_FILTERS,
    states: TASK_STATES,
    columns: { ...TASK, PROGRESS: ({ progress }) => (progress === null ? null : `${Math.round(100 * progress)}%`) },
    past: {
      states: ["finished", "failed", "cancelled"],
      columns: {
        ...TASK,
        TOOK: ({ millis }) => (millis === undefined ? null : formatDuration(millis)),
        ENDED,
        CAUSE,
      } satisfies Columns<PastRow<"tasks">>,
    },
  },
  objects: {
    description: "the objects that something holds",
    filters: ALL_FILTERS,
    states: OBJECT_STATES,
    columns: {
      ID: "id",
      "MADE BY": "name",
      STATE: "state",
      JOB: "job",
      SIZE: ({ size }) => formatSize(size),
      COPIES: NODES,
    },
  },
  nodes: {
    description: "the nodes that have joined and not left",
    filters: ["name", "node", "partition"],
    states: ["alive", "drained", "draining"],
    columns: {
      NAME: "name",
      ID: "id",
      STATE: "state",
      PARTITION: "partition",
      TASKS: "tasks",
      "IN USE": formatUse,
      LABELS: formatLabels,
    },
  },
  executors: {
    description: "the executors, as their nodes last reported them",
    filters: ["job", "node", "queue", "partition"],
    states: ["busy", "idle"],
    columns: {
      NODE: "node",
      PID: "pid",
      STATE: ({ running }) => (running > 0 ? "busy" : "idle"),
      JOB: "job",
      RUNNING: "running",
      DONE: "done",
      MEMORY: ({ memory }) => formatSize(memory),
    },
  },
  actors: {
    description: "the actors and pools",
    filters: ALL_FILTERS,
    states: ["starting", "alive"],
    columns: { ID: "id", CLASS: "class", NAME: "name", STATE: "state", JOB: "job", CALLS: "calls", NODES },
  },
  groups: {
    description: "the placement groups",
    filters: ALL_FILTERS,
    states: ["pending", "placed", "removing"],
    columns: {
      ID: "id",
      NAME: "name",
      STATE: "state",
      JOB: "job",
      STRATEGY: "strategy",
      BUNDLES: ({ nodes }) => nodes.length,
      NODES,
    },
  },
  cache: {
    description: "the cached results",
    filters: ["name", "queue", "partition"],
    columns: {
      ID: "id",
      NAME: "name",
      QUEUE: "queue",
      SIZE: ({ size }) => formatSize(size),
      MADE: ({ made }) => formatTime(made),
      USED: ({ used }) => formatTime(used),
      "WHY IT RAN": "missed",
    },
  },
  queues: {
    description: "the tenant queues",
    filters: ["name", "queue", "partition"],
    states: ["configured", "dynamic", "draining"],
    columns: {
      QUEUE: "path",
      STATE: "state",
      PARTITION: "partition",
      JOBS: "jobs",
      "IN USE": ({ used }) => formatPlainAmounts(used),
      GUARANTEED: ({ guaranteed }) => formatPlainAmounts(guaranteed),
      MAX: ({ max }) => formatPlainAmounts(max),
    },
  },
  targets: {
    description: "the targets, with their limits and their use",
    filters: ["name", "partition"],
    states: ["enabled", "paused", "disabled"],
    whole: {
      keyOf: ({ path }) => path,
      tables: (targets, isWatched) => [targetTable(targets, isWatched)],
    } satisfies Whole<TargetStatus>,
  },
  sweeps: {
    description: "the sweeps, with their first failures",
    filters: ["name", "queue", "partition"],
    states: ["running", "paused", "ended"],
    whole: {
      keyOf: ({ partition, queue, name }) => `${partition}/${queue}/${name}`,
      tables: (sweeps, isWatched) => [sweepTable(sweeps, isWatched), failureTable(sweeps)],
    } satisfies Whole<SweepStatus>,
  },
  orphans: {
    description: "the attempts that still run though their target or sweep was stopped",
    filters: ["job", "name", "node", "partition"],
    whole: { keyOf: ({ task }) => task, tables: (orphans) => [orphanTable(orphans)] } satisfies Whole<OrphanStatus>,
  },
  deployments: {
    description: "the deployments, with their versions",
    filters: ["name", "queue", "partition"],
    whole: {
      keyOf: ({ partition, name }) => `${partition}/${name}`,
      tables: (deployments) => [
        tableOf(
          deployments.flatMap((each) => each.versions.map((version, age) => ({ ...each, ...version, age }))),
          {
            NAME: "name",
            VERSION: ({ version }) => shortVersion(version),
            "": ({ age, hasCredit, isPaused }) =>
              age > 0 ? "" : `current${isPaused ? ", paused" : hasCredit ? "" : ", out of credit"}`,
            DEPLOYED: "deployedAt",
            PARTITION: "partition",
            QUEUE: "queue",
            TASKS: ({ tasks }) => clip(tasks.join(", "), 60),
          },
        ),
      ],
    } satisfies Whole<StoredDeployment>,
  },
  schedules: {
    description: "the schedules, with their next calls",
    filters: ["name", "queue", "partition"],
    whole: {
      keyOf: ({ partition, queue, name }) => `${partition}/${queue}/${name}`,
      tables: (schedules) => [
        tableOf(schedules, {
          NAME: "name",
          TASK: "task",
          CRON: "cron",
          ZONE: "tz",
          OVERLAP: "overlap",
          NEXT: ({ next }) => next ?? "never",
          PARTITION: "partition",
          QUEUE: "queue",
        }),
      ],
    } satisfies Whole<StoredSchedule>,
  },
};

export const LIST_NAMES = Object.keys(LISTS) as ListName[];

/** Dead letters belong to no partition, so no leader has them, and their route reads Redis itself. */
const DEAD_LETTERS: List<DeadLetterRow> = {
  description: "the messages that were refused, oldest first",
  filters: [],
  whole: {
    keyOf: ({ id }) => id,
    tables: (letters) => [
      tableOf(letters, {
        ID: "id",
        TIME: "time",
        BROKER: "broker",
        KEY: ({ key }) => clip(key ?? "", 40),
        REASON: "reason",
      }),
    ],
  } satisfies Whole<StoredDeadLetter>,
};

export type AnyListName = ListName | "dead-letters";

export const ALL_LISTS: Record<AnyListName, List> = { ...LISTS, "dead-letters": DEAD_LETTERS };
