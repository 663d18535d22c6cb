// Requests that make, change and delete sweeps.
import { RejectedError } from "../protocol/errors.js";
import type { RequestOf, Response, SweepRequest } from "../protocol/requests.js";
import { DEFAULT_TERMS, MAX_SWEEPS } from "../protocol/sweeps.js";
import type { SweepAnswer, SweepPolicy } from "../protocol/sweeps.js";
import { clip } from "../protocol/thrown.js";
import { show } from "../protocol/units.js";
import { RECORD_WEIGHT } from "../protocol/weight.js";
import { explainStalled } from "../scheduler/stalled.js";
import { usesProblem } from "../scheduler/targets.js";
import { accountPinning, scoped, unscoped } from "../state/durable.js";
import { sweepStatus } from "../state/fleet-status.js";
import { NONE } from "../state/lists.js";
import type { Job } from "../state/records.js";
import { unitOf } from "../state/sweep-filter.js";
import { membersOf, newSweep, policyOf, review, setbackOf, setProgress } from "../state/sweeps.js";
import type { StoredSweep, Sweep } from "../state/sweeps.js";
import type { Tables } from "../state/tables.js";
import { useCode } from "./code.js";
import { purgeProgress, scanFor } from "./fleet.js";
import type { Outbox } from "./outbox.js";
import { removeRun, withdrawOffers } from "./runs.js";
import { queueJob, unpin } from "./standing.js";
import type { TaskParts } from "./submit.js";

function nameOf(id: string): string {
  return show(unscoped(id)[1]);
}

function find(tables: Tables, id: string): Sweep {
  const sweep = tables.sweeps.get(id);
  if (sweep) return sweep;
  throw new RejectedError(
    `No sweep is named ${nameOf(id)} in queue ${unscoped(id)[0]}. Correct the name, or make it first.`,
  );
}

function checkOrder(tables: Tables, { id, after }: Sweep): void {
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
function checkUses(tables: Tables, sweep: Sweep): void {
  const uses = sweep.spec.targeting?.uses ?? NONE;
  for (const target of uses.length > 0 ? tables.fleet.targets.values() : NONE) {
    const members = membersOf(tables, sweep, unitOf(tables, target));
    const problem = members.length > 0 && usesProblem(tables, [members], uses);
    if (problem) throw new RejectedError(`Sweep ${nameOf(sweep.id)} is refused: ${problem}`);
  }
}

/** The run that was chosen ahead may not be the one that should go next any more. */
function chooseAgain(tables: Tables, out: Outbox): void {
  for (const sweep of tables.sweeps.values()) withdrawOffers(tables, sweep, out);
  tables.fleet.mayOffer = true;
  tables.fleet.nextOrphanAt = 0;
}

/** `jobOf` is called once nothing can be refused any more. */
function install(tables: Tables, stored: StoredSweep, jobOf: () => Job, out: Outbox): true {
  const draft = newSweep(stored);
  checkOrder(tables, draft);
  checkUses(tables, draft);
  chooseAgain(tables, out);
  const earlier = tables.sweeps.get(stored.id);
  const sweep = newSweep({ ...stored, job: jobOf() }, earlier?.runs);
  useCode(tables, sweep.job, sweep.spec.code);
  accountPinning(tables, sweep, 1);
  if (earlier) {
    tables.sweeps.delete(earlier);
    unpin(tables, earlier, out);
  }
  tables.fleet.sweeps.set(sweep.key, tables.sweeps.add(sweep));
  scanFor(tables, sweep);
  return true;
}

export function onSweep(
  tables: Tables,
  from: Job,
  { name, terms: given, spec }: RequestOf<"sweep">,
  { args, inputs, refs }: TaskParts,
  out: Outbox,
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

function onChange(tables: Tables, sweep: Sweep, { terms: given }: RequestOf<"changeSweep">, out: Outbox): true {
  const terms = { ...sweep.terms, ...given };
  if (Object.keys(given).some((name) => name !== "paused"))
    return install(tables, { ...sweep, terms }, () => sweep.job, out);
  sweep.terms = terms;
  tables.sweeps.touch(sweep);
  chooseAgain(tables, out);
  return true;
}

function onForgive(tables: Tables, sweep: Sweep, path: string | null, out: Outbox): number {
  const target = tables.fleet.targets.get(path ?? "");
  const named = target ? unitOf(tables, target) : path;
  const isBelow = (other: string): boolean => other.startsWith(`${path}/`);
  const isAsked = (unit: string): boolean =>
    path === null ||
    unit === named ||
    isBelow(unit) ||
    membersOf(tables, sweep, unit).some((each) => isBelow(each.path));
  const units = [...tables.progress.values()]
    .map(({ id }) => id)
    .filter((unit) => setbackOf(tables, sweep, unit) && isAsked(unit));
  for (const unit of units) {
    setProgress(tables, sweep.key, unit, null);
    review(tables, sweep, unit);
  }
  out.weight += units.length * RECORD_WEIGHT;
  return units.length;
}

function onDelete(tables: Tables, id: string, out: Outbox): boolean {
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
  tables.fleet.sweeps.delete(sweep.key);
  tables.sweeps.delete(sweep);
  unpin(tables, sweep, out);
  purgeProgress(tables);
  for (const target of tables.fleet.targets.values()) if (target.piles?.has(sweep)) tables.fleet.stirred.add(target);
  return true;
}

function onStatus(tables: Tables, sweep: Sweep): SweepAnswer {
  const stalled = explainStalled(tables, sweep);
  return { ...sweepStatus(tables, sweep), ...(stalled && { stalled }) };
}

function onPolicy(tables: Tables, policy: SweepPolicy | null, out: Outbox): SweepPolicy {
  if (policy === null) return policyOf(tables);
  chooseAgain(tables, out);
  return tables.sweepRules.add({ id: "rules", policy }).policy;
}

export function onSweepRequest(
  tables: Tables,
  queue: string,
  request: Exclude<SweepRequest, { op: "sweep" }>,
  out: Outbox,
): Response {
  if (request.op === "sweepPolicy") return onPolicy(tables, request.policy, out);
  const id = scoped(queue, request.name);
  switch (request.op) {
    case "changeSweep":
      return onChange(tables, find(tables, id), request, out);
    case "forgive":
      return onForgive(tables, find(tables, id), request.target, out);
    case "deleteSweep":
      return onDelete(tables, id, out);
    case "sweepStatus":
      return onStatus(tables, find(tables, id));
  }
}
