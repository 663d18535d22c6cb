import type { StoredForm } from "../../handlers/feature.js";
import type { JobId, ObjectId } from "../../protocol/ids.js";
import type { TaskSpec } from "../../protocol/options.js";
import type { SweepPolicy, SweepTerms } from "../../protocol/sweeps.js";
import { accountClaim, claimOfPlan } from "../../state/claims.js";
import { idsOf, NONE } from "../../state/lists.js";
import { needObjects } from "../../state/objects.js";
import { need } from "../../state/table.js";
import { newRun } from "./runs.js";
import {
  claimOfRun,
  newSweep,
  type Progress,
  type Run,
  type Sweep,
  type SweepRules,
  type SweepTables,
} from "./state.js";

type StoredSweep = [
  key: string,
  job: JobId,
  terms: SweepTerms,
  spec: TaskSpec,
  args: Uint8Array | null,
  inputs: ObjectId[],
  refs: ObjectId[],
];

export const storedSweep: StoredForm<SweepTables, Sweep, StoredSweep> = {
  store: (row) => [row.key, row.job.id, row.terms, row.spec, row.args, idsOf(row.inputs), idsOf(row.refs)],
  load(tables, id, [key, job, terms, spec, args, inputs, refs]) {
    const named = {
      job: need(tables.jobs, job, "job"),
      inputs: needObjects(tables, inputs),
      refs: needObjects(tables, refs),
    };
    const sweep = tables.sweeps.restore(newSweep({ id, key, terms, spec, args, ...named }));
    tables.sweepsByKey.set(key, sweep);
    accountClaim(tables, claimOfPlan(sweep), 1);
  },
  pins: (row) => claimOfPlan(row).objects,
};

export const storedRules: StoredForm<SweepTables, SweepRules, [policy: SweepPolicy]> = {
  store: (row) => [row.policy],
  load: (tables, id, [policy]) => void tables.sweepRules.restore({ id, policy }),
};

export const storedRun: StoredForm<SweepTables, Run, [job: JobId, sweep: string, unit: string]> = {
  store: (row) => [row.job.id, row.sweep, row.unit],
  load(tables, id, [job, sweep, unit]) {
    const run = tables.runs.restore(
      newRun(need(tables.objects, id, "object"), need(tables.jobs, job, "job"), sweep, unit),
    );
    tables.sweepsByKey.get(sweep)?.runs.set(unit, run);
    accountClaim(tables, claimOfRun(run), 1);
  },
  pins: ({ object }) => [object],
};

export const storedProgress: StoredForm<
  SweepTables,
  Progress,
  [done: Progress["done"], retryStates: Progress["retryStates"]]
> = {
  store: (row) => [row.done, row.retryStates],
  load(tables, id, [keys, retryStates]) {
    // The sweeps' own strings, so that all rows share them.
    const done = keys.map((key) => tables.sweepsByKey.get(key)?.key ?? key);
    tables.progress.restore({ id, done, retryStates: retryStates.length > 0 ? retryStates : NONE });
  },
};
