// The core: the kernel, the list of its features, and the order of a step. It does no I/O and reads no clock.
import { dispatchCalls } from "./features/actors/dispatch.js";
import { actors } from "./features/actors/index.js";
import { backpressure } from "./features/backpressure/index.js";
import { cancelDeferred } from "./features/batches/ending.js";
import { startBatches } from "./features/batches/gathering.js";
import { batches } from "./features/batches/index.js";
import { evict } from "./features/cache/evicting.js";
import { cache } from "./features/cache/index.js";
import { lookUpCalls } from "./features/cache/lookup.js";
import { debounce } from "./features/debounce/index.js";
import { replaceCalls } from "./features/debounce/replacing.js";
import { answerFollowers } from "./features/emits/following.js";
import { emits } from "./features/emits/index.js";
import { boundEmitted } from "./features/emits/keeping.js";
import { lineage } from "./features/lineage/index.js";
import { reviewLineages } from "./features/lineage/remaking.js";
import { deadlocks } from "./features/deadlocks/index.js";
import { groups } from "./features/groups/index.js";
import { placeGroups } from "./features/groups/placing.js";
import { releaseGroups } from "./features/groups/removing.js";
import { writeEvents } from "./features/history/events.js";
import { tellProgress } from "./features/history/progress.js";
import { history } from "./features/history/index.js";
import type { StoredTopic } from "./features/history/stored.js";
import { inspect } from "./features/inspect/index.js";
import type { InspectTables } from "./features/inspect/state.js";
import { kv } from "./features/kv/index.js";
import type { KvTables } from "./features/kv/state.js";
import { producers } from "./features/producers/index.js";
import type { StoredDeployment, StoredThrottle } from "./features/producers/state.js";
import { reviewThrottles } from "./features/producers/throttles.js";
import { scaling } from "./features/scaling/index.js";
import type { ScalingTables } from "./features/scaling/state.js";
import { fireSchedules } from "./features/schedules/handlers.js";
import { schedules } from "./features/schedules/index.js";
import type { StoredSchedule } from "./features/schedules/state.js";
import { serial } from "./features/serial/index.js";
import { giveTurns } from "./features/serial/turns.js";
import { streams } from "./features/streams/index.js";
import { answerReaders } from "./features/streams/items.js";
import { expireTickets } from "./features/submissions/expiry.js";
import { submissions, type SubmissionFinding } from "./features/submissions/index.js";
import type { StoredArchive, StoredName, StoredTicket } from "./features/submissions/stored.js";
import { sweeps } from "./features/sweeps/index.js";
import { absorbTargetChanges, releaseWork } from "./features/targets/changes.js";
import { targets } from "./features/targets/index.js";
import { tenants } from "./features/tenants/index.js";
import type { StoredConfig } from "./features/tenants/state.js";
import { workflows } from "./features/workflows/index.js";
import { expireMail } from "./features/workflows/mail.js";
import { dropEndedRuns } from "./features/workflows/runs.js";
import { admitJobs } from "./handlers/admission.js";
import { tellSubscribers } from "./handlers/dependencies.js";
import { dispatchTasks, fireTimers } from "./handlers/dispatch.js";
import { FeatureSet } from "./handlers/feature-set.js";
import type { Feature } from "./handlers/feature.js";
import { endAbandoned } from "./handlers/handles.js";
import { advanceJobs } from "./handlers/jobs.js";
import { resumeAttempts } from "./handlers/lending.js";
import { pruneStandingJobs } from "./handlers/standing.js";
import { Kernel, type Input, type KernelFinding, type Phase, type StepOrder } from "./handlers/step.js";
import type { Setup } from "./state/policy.js";
import type { KernelRows } from "./state/stored.js";
import { boundRecords, type Filed } from "./features/runs/filing.js";
import { runs } from "./features/runs/index.js";
import { series } from "./features/series/index.js";

/** Each comes after those that it needs. The kernel asks and tells them from the last to the first. */
const FEATURES = [
  history,
  series,
  runs,
  kv,
  emits,
  tenants,
  backpressure,
  groups,
  actors,
  streams,
  targets,
  sweeps,
  // Only the first call of a batch needs room on a target.
  batches,
  // A call that is cached needs neither its lost inputs nor room on a target.
  lineage,
  cache,
  // A call has its turn before it is looked up or gathered.
  serial,
  debounce,
  submissions,
  workflows,
  producers,
  schedules,
  scaling,
  deadlocks,
  inspect,
] as unknown as readonly Feature[];

/** A partition's tables, as the replica sees them. A feature's type includes those of the features that it needs. */
export type CoreTables = InspectTables & KvTables & ScalingTables;
/** The rows that commands and gateways read without a lock. */
export interface StoredRows extends KernelRows {
  archives: StoredArchive;
  config: StoredConfig;
  deployments: StoredDeployment;
  names: StoredName;
  schedules: StoredSchedule;
  throttles: StoredThrottle;
  tickets: StoredTicket;
  topics: StoredTopic;
}

/** What the leader has found out itself, and hands to a step beside the inbox's entries. */
export type Finding = KernelFinding | FeatureFinding;
export type CoreInput = Input<FeatureFinding>;
type FeatureFinding = SubmissionFinding | Filed;

/** A feature's phase, which is left out with its feature. */
function of<Own, State>({ name }: Feature<Own, State>, phase: Phase<NoInfer<State>>): [string, Phase] {
  return [name, phase as Phase];
}

const STEP: Record<keyof StepOrder, (Phase | [feature: string, Phase])[]> = {
  // What is due comes first, so that all that it causes is done in the same step.
  // A call that is replaced must not start, though its time has come.
  timers: [
    of(debounce, replaceCalls),
    fireTimers,
    of(submissions, expireTickets),
    of(workflows, expireMail),
    of(schedules, fireSchedules),
  ],

  // Each of these may give work to the others, so they are repeated.
  cascades: [
    // These two come first, since a long cascade takes all the room of every step: answers and rates would wait for its end.
    tellSubscribers,
    of(targets, absorbTargetChanges),
    (tables, _, spend) => tables.cascades.advance(spend),
    of(batches, cancelDeferred),
    of(serial, giveTurns),
    of(cache, lookUpCalls),
    of(cache, evict),
    of(lineage, reviewLineages),
    // The cascades have let go of objects, and so of handles.
    endAbandoned,
    // A job ends only once its bundles are back.
    of(groups, releaseGroups),
    // It looks at the roots whose keys have ended, which the next phase takes away.
    of(workflows, dropEndedRuns),
    // It ends standing jobs that have nothing left, which the next phase removes.
    pruneStandingJobs,
    advanceJobs,
    // A job that has gone makes room for the next, whose gang is then placed.
    admitJobs,
    // Before any task, or small tasks would always take a group's room.
    of(groups, placeGroups),
  ],

  dispatch: [
    // After the cascades, so that a reader gets all of a step's items in one answer.
    of(streams, answerReaders),
    of(emits, answerFollowers),
    // After the cascades too, so that a batch has all the calls that the step has brought.
    of(batches, startBatches),
    // By now the step has freed all the memory that it will.
    of(producers, reviewThrottles),
    // Tasks that have waited in `get` have their CPU back before new work can take it.
    resumeAttempts,
    // What has room on its targets again must be before the scheduler when that looks.
    of(targets, (tables, out) => releaseWork(tables, out.weight + tables.policy.stepWeight, out)),
    // Calls need no allocation, and have their own share of the commit, so tasks cannot keep them waiting.
    of(actors, dispatchCalls),
    dispatchTasks,
    of(history, tellProgress),
  ],

  // Every phase may record events, or end runs.
  closing: [of(emits, boundEmitted), of(runs, boundRecords), of(history, writeEvents)],
};

function orderFor({ list }: FeatureSet): StepOrder {
  const isListed = (feature: string): boolean => list.some(({ name }) => name === feature);
  const keep = (phases: (typeof STEP)["timers"]): Phase[] =>
    phases
      .filter((phase) => !Array.isArray(phase) || isListed(phase[0]))
      .map((phase) => (Array.isArray(phase) ? phase[1] : phase));
  return {
    timers: keep(STEP.timers),
    cascades: keep(STEP.cascades),
    dispatch: keep(STEP.dispatch),
    closing: keep(STEP.closing),
  };
}

export const ALL_FEATURES = new FeatureSet(FEATURES);

/** Empty tables. A `Loader` fills them from the store. */
export function newTables(setup: Setup, features = ALL_FEATURES): CoreTables {
  return features.newTables(setup) as CoreTables;
}

export class Core extends Kernel<CoreTables, FeatureFinding> {
  constructor(tables: CoreTables) {
    super(tables, orderFor(tables.features));
  }
}
