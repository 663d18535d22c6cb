import { NONE } from "../lists.js";
import { unitOf } from "../sweep-filter.js";
import { membersOf, placeOf } from "../sweeps.js";
import type { Sweep } from "../sweeps.js";
import type { Tables } from "../tables.js";
import { isListed } from "../targets.js";
import { Counter, differs } from "./counting.js";
import type { Breaches } from "./counting.js";

function* checkCharges(tables: Tables): Breaches {
  const { targets, charged } = tables.fleet;
  const used = new Map<string, Counter<string>>();
  const starting = new Counter<string>();
  for (const attempt of tables.attempts.values()) {
    const { id, task, charge } = attempt;
    if (!charge !== !task.spec.task.targeting || !charge === charged.has(attempt))
      yield `Attempt ${id} is not charged to its targets.`;
    for (const [path, amounts] of charge?.amounts ?? NONE) {
      const sums = used.get(path) ?? new Counter<string>();
      for (const [name, amount] of amounts) sums.add(name, amount);
      used.set(path, sums);
      starting.add(path, Number(charge?.isStarting));
      if (!targets.has(path)) yield `Target ${path} is in use but not in the books.`;
    }
  }
  for (const target of targets.values()) {
    const { path } = target;
    yield* differs(`What is starting on target ${path}`, target.starting, starting.of(path));
    for (const name of new Set([...(target.used?.keys() ?? NONE), ...(used.get(path)?.keys() ?? NONE)]))
      yield* differs(
        `The use of ${name} on target ${path}`,
        target.used?.get(name) ?? 0,
        used.get(path)?.of(name) ?? 0,
      );
  }
  yield* differs("The number of targets", tables.fleet.listed, [...targets.values()].filter(isListed).length);
}

function* checkGates(tables: Tables): Breaches {
  const inGates = new Set([...tables.fleet.gates.values()].flatMap(({ tasks }) => tasks.data));
  for (const task of tables.tasks.values())
    if (task.state.kind === "parked" && !inGates.has(task)) yield `Task ${task.id} waits for its targets in no gate.`;
}

function* checkSweep(tables: Tables, sweep: Sweep, atRest: boolean): Breaches {
  const { id, job, spec, places, counts } = sweep;
  if (!tables.jobs.holds(job) || !job.code.has(spec.code)) yield `Sweep ${id} has lost its code.`;
  const counted = new Counter<string>();
  for (const place of places.values()) counted.add(place);
  for (const [place, count] of Object.entries(counts))
    yield* differs(`What is ${place} in sweep ${id}`, count, counted.of(place));
  if (!atRest) return;
  const listed = [...tables.fleet.targets.values()].filter(isListed);
  const piled = [...tables.fleet.targets.values()].flatMap(({ piles }) => piles?.get(sweep)?.targets ?? []);
  const queued = new Set([...sweep.due.toArray(), ...piled].map((target) => unitOf(tables, target)));
  for (const unit of new Set([...places.keys(), ...listed.map((target) => unitOf(tables, target))])) {
    const place = placeOf(tables, sweep, unit, membersOf(tables, sweep, unit));
    if (place !== places.get(unit)) yield `Sweep ${id} has ${unit} as ${places.get(unit)}, but it is ${place}.`;
    else if (place === "due" && !queued.has(unit)) yield `Sweep ${id} overlooks ${unit}.`;
  }
}

export function* checkFleet(tables: Tables, atRest: boolean): Breaches {
  const { sweeps, changed, alarms } = tables.fleet;
  yield* checkCharges(tables);
  yield* checkGates(tables);
  const isCurrent = atRest && changed.size === 0 && (alarms.peek()?.at ?? Infinity) > tables.now;
  for (const sweep of tables.sweeps.values()) yield* checkSweep(tables, sweep, isCurrent);
  for (const run of tables.runs.values())
    if (sweeps.get(run.sweep)?.runs.get(run.unit) !== run) yield `Run ${run.id} belongs to no sweep.`;
  for (const { id, done, setbacks } of atRest ? tables.progress.values() : NONE)
    if (![...done, ...setbacks.map(([key]) => key)].every((key) => sweeps.has(key)))
      yield `The progress on ${id} has outlived its sweep.`;
}
