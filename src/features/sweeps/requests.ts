// Requests that make, change and delete sweeps.
import type { Caller } from "../../handlers/callers.js";
import { useCode } from "../../handlers/code.js";
import type { Feature } from "../../handlers/feature.js";
import { dropClaim, outliving, queueJob, standingParts } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { TaskParts } from "../../handlers/submit.js";
import { RejectedError } from "../../protocol/errors.js";
import type { RequestOf } from "../../protocol/requests.js";
import { DEFAULT_TERMS, MAX_SWEEPS, type SweepAnswer, type SweepPolicy } from "../../protocol/sweeps.js";
import { clip, show } from "../../protocol/units.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { accountClaim, claimOfPlan } from "../../state/claims.js";
import { NONE } from "../../state/lists.js";
import type { Job } from "../../state/records.js";
import { scoped, unscoped } from "../../state/scopes.js";
import { startReview } from "../targets/changes.js";
import { usesProblem } from "../targets/problems.js";
import { unitOf } from "../targets/tree.js";
import { membersOf, retryStateOf, review, setProgress } from "./progress.js";
import { purgeProgress, removeRun, withdrawOffers } from "./runs.js";
import { explainStalled } from "./stalled.js";
import { newSweep, policyOf, type Sweep, type SweepFields, type SweepTables } from "./state.js";
import { sweepStatus } from "./views.js";

function nameOf(id: string): string {
  return show(unscoped(id)[1]);
}

function find(tables: SweepTables, id: string): Sweep {
  const sweep = tables.sweeps.get(id);
  if (sweep) return sweep;
  throw new RejectedError(
    `No sweep is named ${nameOf(id)} in queue ${unscoped(id)[0]}. Correct the name, or make it first.`,
  );
}

function checkOrder(tables: SweepTables, { id, after }: Sweep): void {
  const trails = new Map(after.map((other) => [other, [id, other]]));
  for (const [other, trail] of trails) {
    if (other === id) {
      const cycle = clip(trail.map(nameOf).join(" after "), 300);
      throw new RejectedError(`The option "after" makes a cycle (${cycle}). Leave one of them out.`);
    }
    for (const next of find(tables, other).after) if (!trails.has(next)) trails.set(next, [...trail, next]);
  }
}

/** Against the targets that are there now. On a later one that is too small, it waits. */
function checkUses(tables: SweepTables, sweep: Sweep): void {
  const uses = sweep.spec.targeting?.uses ?? NONE;
  for (const target of uses.length > 0 ? tables.targetIndex.targets.values() : NONE) {
    const members = membersOf(tables, sweep, unitOf(tables, target));
    const problem = members.length > 0 && usesProblem(tables, [members], uses);
    if (problem) throw new RejectedError(`Sweep ${nameOf(sweep.id)} is refused: ${problem}`);
  }
}

/** The run that was chosen ahead may not be the one that should go next any more. */
function chooseAgain(tables: SweepTables, out: StepOutput): void {
  for (const sweep of tables.sweeps.values()) withdrawOffers(tables, sweep, out);
  tables.targetIndex.mayOffer = true;
  tables.targetIndex.nextOrphanAt = 0;
}

/** `jobOf` is called once nothing can be refused any more. */
function install(tables: SweepTables, stored: SweepFields, jobOf: () => Job, out: StepOutput): true {
  const draft = newSweep(stored);
  checkOrder(tables, draft);
  checkUses(tables, draft);
  chooseAgain(tables, out);
  const earlier = tables.sweeps.get(stored.id);
  const sweep = newSweep({ ...stored, job: jobOf() }, earlier?.runs);
  useCode(tables, sweep.job, sweep.spec.code);
  accountClaim(tables, claimOfPlan(sweep), 1);
  if (earlier) {
    tables.sweeps.delete(earlier);
    dropClaim(tables, claimOfPlan(earlier), out);
  }
  tables.sweepsByKey.set(sweep.key, tables.sweeps.add(sweep));
  startReview(tables, new Set([""]), (unit) => void (tables.sweeps.holds(sweep) && review(tables, sweep, unit, true)));
  return true;
}

function addSweep(
  tables: SweepTables,
  from: Job,
  { name, terms: given, spec }: RequestOf<"sweep">,
  { args, inputs, refs }: TaskParts,
  out: StepOutput,
): true {
  const id = scoped(from.profile.queue, name);
  const earlier = tables.sweeps.get(id);
  const [option] =
    Object.entries({ group: spec.group, returns: spec.returns > 1, target: spec.targeting?.names[0] }).find(
      ([, isSet]) => isSet,
    ) ?? [];
  if (option)
    throw new RejectedError(`The task of sweep ${show(name)} cannot have the option "${option}". Leave it out.`);
  if (!earlier && tables.sweeps.size >= MAX_SWEEPS)
    throw new RejectedError(`A partition may have ${MAX_SWEEPS} sweeps. Delete those that have ended.`);
  // A program that declares its sweeps at every start must not undo an operator's pause.
  const terms = { ...DEFAULT_TERMS, paused: earlier?.terms.paused ?? false, ...given };
  const stored = { id, key: earlier?.key ?? tables.mint(), job: from, terms, spec, args, inputs, refs };
  return install(tables, stored, () => queueJob(tables, from), out);
}

function onChange(
  tables: SweepTables,
  sweep: Sweep,
  { terms: given }: RequestOf<"changeSweep">,
  out: StepOutput,
): true {
  const terms = { ...sweep.terms, ...given };
  if (Object.keys(given).some((name) => name !== "paused"))
    return install(tables, { ...sweep, terms }, () => sweep.job, out);
  tables.sweeps.edit(sweep).terms = terms;
  chooseAgain(tables, out);
  return true;
}

function onForgive(tables: SweepTables, sweep: Sweep, path: string | null, out: StepOutput): number {
  const target = tables.targetIndex.targets.get(path ?? "");
  const named = target ? unitOf(tables, target) : path;
  const isBelow = (other: string): boolean => other.startsWith(`${path}/`);
  const isAsked = (unit: string): boolean =>
    path === null ||
    unit === named ||
    isBelow(unit) ||
    membersOf(tables, sweep, unit).some((each) => isBelow(each.path));
  const units = [...tables.progress.values()]
    .map(({ id }) => id)
    .filter((unit) => retryStateOf(tables, sweep, unit) && isAsked(unit));
  for (const unit of units) {
    setProgress(tables, sweep.key, unit, null);
    review(tables, sweep, unit);
  }
  out.weight += units.length * RECORD_WEIGHT;
  return units.length;
}

function onDelete(tables: SweepTables, id: string, out: StepOutput): boolean {
  const sweep = tables.sweeps.get(id);
  if (!sweep) return false;
  const follower = [...tables.sweeps.values()].find(({ after }) => after.includes(id));
  if (follower) {
    const remedy = `Delete that first, or change its "after"`;
    throw new RejectedError(
      `Sweep ${nameOf(id)} cannot be deleted while ${nameOf(follower.id)} comes after it. ${remedy}.`,
    );
  }
  chooseAgain(tables, out);
  for (const run of [...sweep.runs.values()]) removeRun(tables, run, out);
  tables.sweepsByKey.delete(sweep.key);
  tables.sweeps.delete(sweep);
  dropClaim(tables, claimOfPlan(sweep), out);
  purgeProgress(tables);
  for (const target of tables.targetIndex.targets.values())
    if (target.blockedTargets?.has(sweep)) tables.targetIndex.dirtyTargets.add(target);
  return true;
}

function onStatus(tables: SweepTables, sweep: Sweep): SweepAnswer {
  const stalled = explainStalled(tables, sweep);
  return { ...sweepStatus(tables, sweep), ...(stalled && { stalled }) };
}

function onPolicy(tables: SweepTables, policy: SweepPolicy | null, out: StepOutput): SweepPolicy {
  if (policy === null) return policyOf(tables);
  chooseAgain(tables, out);
  return tables.sweepRules.add({ id: "rules", policy }).policy;
}

function idIn({ job }: Caller, name: string): string {
  return scoped(job.profile.queue, name);
}

export const sweepRequests: Feature<object, SweepTables>["requests"] = {
  sweep(tables, caller, request, out) {
    // Its targets are the sweep's to check.
    const parts = standingParts(tables, caller, { ...request.spec, targeting: undefined }, request.call);
    return outliving(tables, parts, () => addSweep(tables, caller.job, request, parts, out));
  },
  changeSweep: (tables, caller, request, out) =>
    onChange(tables, find(tables, idIn(caller, request.name)), request, out),
  forgive: (tables, caller, { name, target }, out) => onForgive(tables, find(tables, idIn(caller, name)), target, out),
  deleteSweep: (tables, caller, { name }, out) => onDelete(tables, idIn(caller, name), out),
  sweepStatus: (tables, caller, { name }) => onStatus(tables, find(tables, idIn(caller, name))),
  sweepPolicy: (tables, _, { policy }, out) => onPolicy(tables, policy, out),
};
