// One task for every matching target. A run becomes a task only when it is next, so that millions can wait.
import type { Feature } from "../../handlers/feature.js";
import type { Sweeper } from "../targets/state.js";
import { checkSweeps } from "./invariants.js";
import { isNextOn, membersOf, reopenBlocked, review } from "./progress.js";
import { sweepRequests } from "./requests.js";
import { offerRuns, removeRun, resumeSweeps, withdrawIfFull } from "./runs.js";
import { SweepState, type SweepTables } from "./state.js";
import { storedProgress, storedRules, storedRun, storedSweep } from "./stored.js";
import { countsOn, sweepList } from "./views.js";

const sweeper: Sweeper = {
  choicesOf(tables: SweepTables, { id, spec }) {
    const [sweep, unit = ""] = [tables.sweepsByKey.get(spec.task.targeting?.sweep ?? ""), tables.runs.get(id)?.unit];
    const mayRun = sweep && !sweep.terms.paused && isNextOn(tables, sweep, unit);
    return [unit, mayRun ? membersOf(tables, sweep, unit) : []];
  },
  termsOf: (tables: SweepTables, key) => tables.sweepsByKey.get(key)?.terms,
  forget(tables: SweepTables, { id }, out) {
    const run = tables.runs.get(id);
    if (run) removeRun(tables, run, out);
  },
  review(tables: SweepTables, unit) {
    for (const sweep of tables.sweeps.values()) review(tables, sweep, unit, true);
  },
  onRoom: reopenBlocked,
  offerRuns,
  countsOn,
};

export const sweeps: Feature<SweepState, SweepTables> = {
  name: "sweeps",
  needs: ["targets"],
  state: () => new SweepState(sweeper),
  tables: { sweeps: storedSweep, sweepRules: storedRules, runs: storedRun, progress: storedProgress },
  requests: sweepRequests,
  lists: { sweeps: sweepList },
  hooks: {
    holdBack: withdrawIfFull,
    taskMoved(tables, { spec }) {
      if (spec.task.targeting?.sweep) tables.targetIndex.mayOffer = true;
    },
  },
  resume: resumeSweeps,
  check: checkSweeps,
};
