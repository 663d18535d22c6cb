// The indexes over a partition's targets and sweeps, and what a step has yet to do about them. None is stored.
import TinyQueue from "tinyqueue";
import type { Millis } from "../protocol/ids.js";
import type { Gate } from "./gates.js";
import type { Attempt } from "./records.js";
import type { Run, Sweep } from "./sweeps.js";
import type { Target } from "./targets.js";

export class Fleet {
  /** Those that are listed, and any other for as long as something is charged to it or waits for it. */
  readonly targets = new Map<string, Target>();
  /** By the name that they stand for. */
  readonly replicas = new Map<string, Set<Target>>();
  readonly patterns = new Set<string>();
  /** Counts the changes of patterns, after which every target's settings are worked out again. */
  version = 0;
  listed = 0;
  /** The listed targets by path; null if they have changed. */
  sorted: Target[] | null = null;
  readonly gates = new Map<string, Gate>();
  /** By key. */
  readonly sweeps = new Map<string, Sweep>();
  readonly charged = new Set<Attempt>();
  /** The ends of backoffs and of rates' windows. Each only has something looked at again. */
  readonly alarms = new TinyQueue<{ at: Millis; ring(): void }>([], (a, b) => a.at - b.at);

  /** Targets that may have room or may be unused, and gates whose tasks have moved. */
  readonly stirred = new Set<Target>();
  readonly stirredGates = new Set<Gate>();
  readonly settledRuns = new Set<Run>();
  /** The paths and replicas' names that sweeps must look at again, each with all below it. */
  changed = new Set<string>();
  /** How many such reviews are on the agenda. */
  reviews = 0;
  /** When to look for orphans again. */
  nextOrphanAt: Millis = Infinity;
  mayOffer = false;
  /** Counts the tasks that were let through to the scheduler. */
  released = 0;
  /** Counts the runs that have got a node. */
  turns = 0;
}
