// The lists, with the filters and the states that each has.
import { UsageError } from "../../protocol/errors.js";
import { show } from "../../protocol/units.js";
import { TASK_STATES } from "../../protocol/views.js";
import type { Filter } from "../../protocol/views.js";

export interface ListFlags extends Filter {
  partition?: string;
  limit?: number;
  after?: string;
  all?: boolean;
  json?: boolean;
  watch?: boolean;
}

const FILTERS = ["job", "name", "state", "node", "queue", "partition"] as const;

interface Kind {
  /** Besides `state`, which those have that have states. */
  filters: (typeof FILTERS)[number][];
  states?: readonly string[];
  /** The states of rows that only the history has. */
  past?: readonly string[];
}

const OF_JOBS: Kind["filters"] = ["job", "name", "node", "queue", "partition"];

const KINDS = {
  jobs: {
    filters: ["job", "name", "queue", "partition"],
    states: ["waiting", "running", "finishing", "ending"],
    past: ["ended", "rejected"],
  },
  tasks: { filters: OF_JOBS, states: TASK_STATES, past: ["finished", "failed", "cancelled"] },
  objects: {
    filters: OF_JOBS,
    states: ["pending", "uploading", "inline", "stored", "local", "list", "alias", "failed"],
  },
  nodes: { filters: ["name", "node", "partition"], states: ["alive", "drained", "draining"] },
  executors: { filters: ["job", "node", "queue", "partition"], states: ["busy", "idle"] },
  actors: { filters: OF_JOBS, states: ["starting", "alive"] },
  groups: { filters: OF_JOBS, states: ["pending", "placed", "removing"] },
  queues: { filters: ["name", "queue", "partition"], states: ["configured", "dynamic", "draining"] },
  targets: { filters: ["name", "partition"], states: ["enabled", "disabled"] },
  sweeps: { filters: ["name", "queue", "partition"], states: ["running", "paused", "ended"] },
  orphans: { filters: ["job", "name", "node", "partition"] },
  deployments: { filters: ["name", "queue", "partition"] },
  schedules: { filters: ["name", "queue", "partition"] },
  "dead-letters": { filters: [] },
} satisfies Record<string, Kind>;

export type Listed = keyof typeof KINDS;
export const LISTED = Object.keys(KINDS) as Listed[];

export function pastStatesOf(what: Listed): readonly string[] {
  return (KINDS[what] as Kind).past ?? [];
}

export function checkFlags(what: Listed, flags: ListFlags): void {
  const { filters, states = [], past = [] }: Kind = KINDS[what];
  const own = FILTERS.filter((name) => (name === "state" ? states.length > 0 : filters.includes(name)));
  const foreign = FILTERS.find((name) => flags[name] !== undefined && !own.includes(name));
  if (foreign) {
    const remedy = own.length > 0 ? `filter them by ${own.map((name) => `--${name}`).join(", ")}` : "leave it out";
    throw new UsageError(`--${foreign} does not apply to ${what}: ${remedy}.`);
  }
  const known = [...states, ...past];
  if (flags.state !== undefined && !known.includes(flags.state))
    throw new UsageError(`There is no state ${show(flags.state)} of ${what}: give one of ${known.join(", ")}.`);
  if (flags.all && flags.limit !== undefined)
    throw new UsageError("--all and --limit contradict each other: give one.");
}
