// Lost wake-ups. A core at rest may keep work from targets that have room only behind its like, which waits for a node.
import assert from "node:assert/strict";
import { lineTo, standingOf, sweepsIn } from "./tree.js";

function roomIn({ clock }, tables, { tree, grants }) {
  const attempts = [...tables.attempts.values()].filter(({ charge }) => charge);
  const hasRoomOn = (path, uses) => {
    const { limits, rate } = tree.at(path);
    const present = attempts.filter(({ id }) => grants.get(id).on.has(path));
    const recent = (tables.paces.get(path)?.starts ?? []).filter(([until]) => until > clock.now);
    const starting = present.filter(({ charge }) => charge.isStarting).length;
    if (rate && recent.reduce((sum, [, count]) => sum + count, starting) >= rate.max) return false;
    const demands = [tree.demandOn(path, uses), ...present.map(({ id }) => grants.get(id).on.get(path).demand)];
    return [...limits].every(([name, limit]) => demands.reduce((sum, each) => sum + (each.get(name) ?? 0), 0) <= limit);
  };
  return (path, uses) => tree.isEnabled(path) && lineTo(path).every((each) => hasRoomOn(each, uses));
}

/** A call behind one that is parked does not wait for its actor. */
function waitsForNode(task) {
  if (task.state.kind !== "queued") return task.state.kind === "ready";
  const line = [...task.spec.callee.callQueues.values()].find(({ calls }) => calls.data.includes(task));
  return !line?.calls.data.some(({ state, serial }) => state.kind === "parked" && serial < task.serial);
}

function kindOf(owner, { demand, priority, targeting }) {
  return `${owner} ${demand} ${targeting.names.length > 0 ? priority : "run"}`;
}

export function checkNoneWaits(world, tables, meter) {
  const { tree } = meter;
  const hasRoom = roomIn(world, tables, meter);
  const tasks = [...tables.tasks.values()].filter(({ spec }) => spec.task.targeting);
  const kindOfTask = ({ spec }) => kindOf(spec.callee?.id ?? spec.job.id, spec.task);
  const offered = new Set(tasks.filter(waitsForNode).map(kindOfTask));
  for (const task of tasks.filter(({ state }) => state.kind === "parked")) {
    const { names, uses } = task.spec.task.targeting;
    const fits = names.every((name) => tree.choices(name).some((path) => hasRoom(path, uses)));
    assert.ok(!fits || offered.has(kindOfTask(task)), `Task ${task.id} is left waiting, though ${names} has room.`);
    world.count(`rests with a parked ${task.spec.callee ? "call" : "task"}`);
  }
  const begun = new Set([...tables.runs.values()].map(({ sweep, unit }) => `${sweep} ${unit}`));
  for (const sweep of sweepsIn(world.store)) {
    const { id, key, job, terms, spec } = sweep;
    if (terms.paused || offered.has(kindOf(job, spec))) continue;
    for (const path of tree.selectedBy(sweep)) {
      const unit = tree.unitOf(path);
      if (begun.has(`${key} ${unit}`) || standingOf(world, sweep, unit) !== "due") continue;
      assert.ok(!hasRoom(path, spec.targeting.uses), `Sweep ${id} is left waiting, though ${path} has room.`);
      world.count("rests with a sweep waiting for room");
    }
  }
}
