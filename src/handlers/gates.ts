// Lets parked tasks through to the scheduler as their targets have room.
import { subjectOf } from "../protocol/options.js";
import type { Targeting } from "../protocol/targets.js";
import { nodesNear } from "../scheduler/locality.js";
import { explainStuck, fitOf } from "../scheduler/targets.js";
import { headOfGate, isOffered, joinLots, leaveLots } from "../state/gates.js";
import type { Gate, Lot } from "../state/gates.js";
import { NONE } from "../state/lists.js";
import type { Tables } from "../state/tables.js";
import type { Target } from "../state/targets.js";
import { offerTask } from "../state/tasks.js";
import type { Outbox } from "./outbox.js";
import { warnOnce } from "./warnings.js";

export function advanceGate(tables: Tables, gate: Gate, out: Outbox): void {
  const { fleet } = tables;
  if (isOffered(gate.front)) return;
  if (gate.scoutOf) {
    gate.scoutOf.scout = null;
    fleet.stirred.add(gate.scoutOf.target);
  }
  gate.front = gate.scoutOf = null;
  const task = headOfGate(gate);
  if (!task) {
    leaveLots(tables, gate);
    if (fleet.gates.get(gate.id) === gate) fleet.gates.delete(gate.id);
  }
  if (!task || gate.lots.length > 0) return;
  const fit = fitOf(tables, task);
  if ("taken" in fit) {
    gate.front = gate.tasks.pop() ?? null;
    fleet.released++;
    return offerTask(tables, task, nodesNear(tables, task));
  }
  joinLots(gate, task, fit.blockers);
  const { job, task: spec } = task.spec;
  const cause = explainStuck(tables, spec.targeting as Targeting);
  if (cause) warnOnce(tables, job, cause, () => `${subjectOf(spec)} is waiting: ${cause}`, out);
}

function sendScout(tables: Tables, lot: Lot, out: Outbox): void {
  for (let gate = lot.first; gate && !lot.scout; gate = lot.first) {
    const task = headOfGate(gate);
    const fit = task && fitOf(tables, task);
    const isStillBlocked = fit && "blockers" in fit && fit.blockers.includes(lot.target);
    // It keeps its place here, and its other lots still name what they wait for.
    if (isStillBlocked) return;
    leaveLots(tables, gate);
    advanceGate(tables, gate, out);
    if (!gate.front) continue;
    lot.scout = gate;
    gate.scoutOf = lot;
  }
}

/** Call when the target may have room. */
export function wakeLots(tables: Tables, target: Target, out: Outbox): void {
  for (const [key, lot] of target.lots ?? NONE) {
    sendScout(tables, lot, out);
    if (!lot.first && !lot.scout) target.lots?.delete(key);
  }
  if (target.lots?.size === 0) target.lots = null;
}
