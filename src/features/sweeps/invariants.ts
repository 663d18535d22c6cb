import { Counter, differs, type Breaches } from "../../state/invariants/counting.js";
import { NONE } from "../../state/lists.js";
import { isListed, unitOf } from "../targets/tree.js";
import { membersOf, stateOn } from "./progress.js";
import type { Sweep, SweepTables } from "./state.js";

function* checkSweep(tables: SweepTables, sweep: Sweep, atRest: boolean): Breaches {
  const { id, job, spec, unitStates, counts } = sweep;
  if (!tables.jobs.holds(job) || !job.code.has(spec.code)) yield `Sweep ${id} has lost its code.`;
  const counted = new Counter<string>();
  for (const state of unitStates.values()) counted.add(state);
  for (const [state, count] of Object.entries(counts))
    yield* differs(`What is ${state} in sweep ${id}`, count, counted.of(state));
  if (!atRest) return;
  const listed = [...tables.targetIndex.targets.values()].filter(isListed);
  const setAside = [...tables.targetIndex.targets.values()].flatMap(
    ({ blockedTargets }) => blockedTargets?.get(sweep)?.targets ?? [],
  );
  const queued = new Set([...sweep.due.toArray(), ...setAside].map((target) => unitOf(tables, target)));
  for (const unit of new Set([...unitStates.keys(), ...listed.map((target) => unitOf(tables, target))])) {
    const state = stateOn(tables, sweep, unit, membersOf(tables, sweep, unit));
    if (state !== unitStates.get(unit)) yield `Sweep ${id} has ${unit} as ${unitStates.get(unit)}, but it is ${state}.`;
    else if (state === "due" && !queued.has(unit)) yield `Sweep ${id} overlooks ${unit}.`;
  }
}

export function* checkSweeps(tables: SweepTables, atRest: boolean): Breaches {
  const { changed, alarms } = tables.targetIndex;
  const { sweepsByKey: sweeps } = tables;
  const isCurrent = atRest && changed.size === 0 && (alarms.peek()?.at ?? Infinity) > tables.now;
  for (const sweep of tables.sweeps.values()) yield* checkSweep(tables, sweep, isCurrent);
  for (const run of tables.runs.values())
    if (sweeps.get(run.sweep)?.runs.get(run.unit) !== run) yield `Run ${run.id} belongs to no sweep.`;
  for (const { id, done, retryStates } of atRest ? tables.progress.values() : NONE)
    if (![...done, ...retryStates.map(([key]) => key)].every((key) => sweeps.has(key)))
      yield `The progress on ${id} has outlived its sweep.`;
}
