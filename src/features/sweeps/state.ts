import Denque from "denque";
import type { Millis, TaskId } from "../../protocol/ids.js";
import type { TaskSpec } from "../../protocol/options.js";
import type { Standing, SweepPolicy, SweepTerms } from "../../protocol/sweeps.js";
import type { Claim } from "../../state/claims.js";
import type { Job, ObjectRecord, Subscriber, Task } from "../../state/records.js";
import { scoped, unscoped } from "../../state/scopes.js";
import { needsOf } from "../../state/shapes.js";
import { Table } from "../../state/table.js";
import type { BlockedTargets, Sweeper, Target, TargetTables } from "../targets/state.js";
import { filterOf, type TargetFilter } from "./filter.js";

/** It waits either as `due`, or as `held` by another sweep or because its target is disabled. */
export type UnitState = Exclude<Standing, "waiting"> | "due" | "held";

export interface SweepFields {
  /** Its name within its tenant queue. */
  readonly id: string;
  /** What progress and runs know it by. A sweep that is deleted and made again has another. */
  readonly key: string;
  readonly job: Job;
  readonly terms: SweepTerms;
  readonly spec: TaskSpec;
  readonly args: Uint8Array | null;
  readonly inputs: readonly ObjectRecord[];
  readonly refs: readonly ObjectRecord[];
}

export interface Sweep extends SweepFields {
  // derived
  readonly selects: TargetFilter;
  readonly after: readonly string[];
  /** Sweeps with the same compete for the same nodes. */
  readonly roomKey: string;
  /** By unit: a target's path, or the name that replicas share. */
  readonly unitStates: Map<string, UnitState>;
  readonly counts: Record<UnitState, number>;
  readonly runs: Map<string, Run>;
  /** The units that are backing off or have failed. */
  readonly troubled: Set<string>;
  /** The replicas of due units: those not tried yet, and those whose obstacle has moved. One that is no longer due is skipped. */
  readonly due: Denque<Target>;
  readonly reopened: Denque<BlockedTargets>;
  /** The task of its latest run, and when one last got a node. */
  offer: Task | null;
  turn: number;
}

export interface Run extends Subscriber {
  readonly id: TaskId;
  readonly job: Job;
  /** Its sweep's key. */
  readonly sweep: string;
  readonly unit: string;
  /** Its result. */
  readonly object: ObjectRecord;
}

/** `retryAt` is null once it has failed for good. */
export type RetryState = readonly [sweep: string, failures: number, retryAt: Millis | null, cause: string];

/** What all sweeps have come to on one unit. It outlasts the target, which may come back. */
export interface Progress {
  readonly id: string;
  readonly done: readonly string[];
  readonly retryStates: readonly RetryState[];
}

export interface SweepRules {
  readonly id: "rules";
  readonly policy: SweepPolicy;
}

export class SweepState {
  readonly sweeps = new Table<string, Sweep>();
  readonly sweepRules = new Table<"rules", SweepRules>();
  readonly runs = new Table<TaskId, Run>();
  readonly progress = new Table<string, Progress>();
  readonly sweepsByKey = new Map<string, Sweep>();
  /** Counts the runs that have got a node. */
  sweepTurns = 0;

  constructor(readonly sweeper: Sweeper) {}
}

export type SweepTables = TargetTables & SweepState;

export function claimOfRun({ object, job }: Run): Claim {
  return { objects: [object], job };
}

export function policyOf(tables: SweepTables): SweepPolicy {
  return tables.sweepRules.get("rules")?.policy ?? "round-robin";
}

/** It knows no target until it has reviewed them. */
export function newSweep(
  { id, key, job, terms, spec, args, inputs, refs }: SweepFields,
  runs = new Map<string, Run>(),
): Sweep {
  const [queue, name] = unscoped(id);
  return {
    id,
    key,
    job,
    terms,
    spec,
    args,
    inputs,
    refs,
    selects: filterOf(name, terms),
    after: terms.after.map((other) => scoped(queue, other)),
    roomKey: JSON.stringify([job.id, needsOf(spec)]),
    unitStates: new Map(),
    counts: { due: 0, held: 0, running: 0, backingOff: 0, done: 0, failed: 0 },
    runs,
    troubled: new Set(),
    due: new Denque(),
    reopened: new Denque(),
    offer: null,
    turn: 0,
  };
}
