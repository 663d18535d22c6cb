// Sweeps, and where each stands on each target. A run becomes a task only when it is next, so that millions can wait.
import Denque from "denque";
import type { Millis, TaskId } from "../protocol/ids.js";
import type { TaskSpec } from "../protocol/messages.js";
import type { Standing, SweepPolicy, SweepTerms } from "../protocol/sweeps.js";
import { scoped, unscoped } from "./durable.js";
import { NONE } from "./lists.js";
import type { Job, ObjectRecord, Task } from "./records.js";
import { needsOf } from "./shapes.js";
import { filterOf, unitOf } from "./sweep-filter.js";
import type { Filter } from "./sweep-filter.js";
import type { Tables } from "./tables.js";
import { isEnabled, isListed } from "./targets.js";
import type { Target } from "./targets.js";

/** It waits either as `due`, or as `held` by another sweep or because its target is disabled. */
type Place = Exclude<Standing, "waiting"> | "due" | "held";

export interface StoredSweep {
  /** Its name within its tenant queue. */
  readonly id: string;
  /** What progress and runs know it by. A sweep that is deleted and made again has another. */
  readonly key: string;
  readonly job: Job;
  terms: SweepTerms;
  readonly spec: TaskSpec;
  readonly args: Uint8Array | null;
  readonly inputs: readonly ObjectRecord[];
  readonly refs: readonly ObjectRecord[];
}

export interface Sweep extends StoredSweep {
  readonly kind: "sweep";
  // derived
  readonly selects: Filter;
  readonly after: readonly string[];
  /** Sweeps with the same compete for the same nodes. */
  readonly lane: string;
  /** By unit: a target's path, or the name that replicas share. */
  readonly places: Map<string, Place>;
  readonly counts: Record<Place, number>;
  readonly runs: Map<string, Run>;
  /** The units that are backing off or have failed. */
  readonly troubled: Set<string>;
  /** The replicas of due units: those not tried yet, and those whose obstacle has moved. One that is no longer due is skipped. */
  readonly due: Denque<Target>;
  readonly reopened: Denque<Pile>;
  /** The task of its latest run, and when one last got a node. */
  offer: Task | null;
  turn: number;
}

/** Due targets of one sweep that wait for room in `blocker`. */
export interface Pile {
  readonly blocker: Target;
  readonly targets: Target[];
  isOpen: boolean;
}

export interface Run {
  readonly kind: "run";
  readonly id: TaskId;
  readonly job: Job;
  /** Its sweep's key. */
  readonly sweep: string;
  readonly unit: string;
  /** Its result. */
  readonly object: ObjectRecord;
}

/** `retryAt` is null once it has failed for good. */
export type Setback = readonly [sweep: string, failures: number, retryAt: Millis | null, cause: string];

/** What all sweeps have come to on one unit. It outlasts the target, which may come back. */
export interface Progress {
  readonly id: string;
  readonly done: readonly string[];
  readonly setbacks: readonly Setback[];
}

export interface SweepRules {
  readonly id: "rules";
  readonly policy: SweepPolicy;
}

export function policyOf(tables: Tables): SweepPolicy {
  return tables.sweepRules.get("rules")?.policy ?? "round-robin";
}

/** It knows no target until it has reviewed them. */
export function newSweep(
  { id, key, job, terms, spec, args, inputs, refs }: StoredSweep,
  runs = new Map<string, Run>(),
): Sweep {
  const [queue, name] = unscoped(id);
  return {
    kind: "sweep",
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
    lane: JSON.stringify([job.id, needsOf(spec)]),
    places: new Map(),
    counts: { due: 0, held: 0, running: 0, backingOff: 0, done: 0, failed: 0 },
    runs,
    troubled: new Set(),
    due: new Denque(),
    reopened: new Denque(),
    offer: null,
    turn: 0,
  };
}

export function setbackOf(tables: Tables, { key }: Sweep, unit: string): Setback | undefined {
  return tables.progress.get(unit)?.setbacks.find(([sweep]) => sweep === key);
}

/** Replaces what is stored about one sweep on one unit. */
export function setProgress(tables: Tables, key: string, unit: string, outcome: "done" | Setback | null): void {
  const earlier = tables.progress.get(unit);
  const done = (earlier?.done ?? NONE).filter((each) => each !== key).concat(outcome === "done" ? key : NONE);
  const setbacks = (earlier?.setbacks ?? NONE).filter(([each]) => each !== key);
  if (outcome && outcome !== "done") setbacks.push(outcome);
  if (done.length + setbacks.length > 0)
    tables.progress.add({ id: unit, done, setbacks: setbacks.length > 0 ? setbacks : NONE });
  else tables.progress.deleteAt(unit);
}

/** The unit's listed targets that pass the sweep's filters. */
export function membersOf(tables: Tables, sweep: Sweep, unit: string): Target[] {
  const { targets, replicas } = tables.fleet;
  const own = targets.get(unit);
  const members = new Set(replicas.get(unit));
  if (own && isListed(own) && unitOf(tables, own) === unit) members.add(own);
  return [...members].filter((target) => sweep.selects(tables, target));
}

/** Whether the sweeps that it comes after are done on the unit. */
export function isNextOn(tables: Tables, { after }: Sweep, unit: string): boolean {
  return after.every((id) => tables.progress.get(unit)?.done.includes(tables.sweeps.get(id)?.key ?? ""));
}

export function placeOf(tables: Tables, sweep: Sweep, unit: string, members: Target[]): Place | undefined {
  if (members.length === 0) return undefined;
  const done: readonly string[] = tables.progress.get(unit)?.done ?? NONE;
  if (done.includes(sweep.key)) return "done";
  if (sweep.runs.has(unit)) return "running";
  const [, , retryAt = 0] = setbackOf(tables, sweep, unit) ?? [];
  if (retryAt === null) return "failed";
  if (retryAt > tables.now) return "backingOff";
  return isNextOn(tables, sweep, unit) && members.some((target) => isEnabled(tables, target)) ? "due" : "held";
}

/** Brings the sweep up to date about one unit. With `afresh` its replicas are queued even if it was due before. */
export function review(tables: Tables, sweep: Sweep, unit: string, afresh = false): Place | undefined {
  const members = membersOf(tables, sweep, unit);
  const [before, place] = [sweep.places.get(unit), placeOf(tables, sweep, unit, members)];
  if (place === "due" && (afresh || before !== "due")) {
    const { due } = sweep;
    // Changes that come while it is paused would each queue all again.
    if (due.length > 4 * tables.fleet.listed)
      for (const target of new Set(due.splice(0, due.length))) if (isListed(target)) due.push(target);
    for (const target of members) due.push(target);
    tables.fleet.mayOffer = true;
  }
  if (place === before) return place;
  if (before) sweep.counts[before]--;
  if (place) sweep.counts[place]++;
  if (place) sweep.places.set(unit, place);
  else sweep.places.delete(unit);
  sweep.troubled[place === "backingOff" || place === "failed" ? "add" : "delete"](unit);
  if (place === "backingOff") {
    const ring = (): void => void (tables.sweeps.holds(sweep) && review(tables, sweep, unit));
    tables.fleet.alarms.push({ at: setbackOf(tables, sweep, unit)?.[2] as Millis, ring });
  }
  return place;
}

export function pileUp(sweep: Sweep, target: Target, blocker: Target): void {
  const pile = blocker.piles?.get(sweep);
  if (pile) pile.targets.push(target);
  else (blocker.piles ??= new Map()).set(sweep, { blocker, targets: [target], isOpen: false });
}

/** Call when the target may have room. */
export function reopenPiles(tables: Tables, { piles }: Target): void {
  for (const [sweep, pile] of piles ?? NONE) {
    if (!tables.sweeps.holds(sweep)) piles?.delete(sweep);
    else if (!pile.isOpen) sweep.reopened.push(pile);
    pile.isOpen = tables.fleet.mayOffer = true;
  }
}
