// Decides whether a call that has its inputs gets an entry's result, waits for an equal call, or runs.
import { finishAs } from "../../handlers/attempts.js";
import { subscribe } from "../../handlers/dependencies.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { builtInName } from "../../protocol/built-in.js";
import type { Reach } from "../../protocol/cache.js";
import { nodesNear } from "../../scheduler/locality.js";
import { NONE } from "../../state/lists.js";
import type { Task } from "../../state/records.js";
import { scoped, userOf } from "../../state/scopes.js";
import { hold, isHeldBack, makeReady } from "../../state/tasks.js";
import { awaitDigests, awaitFiles } from "./digesting.js";
import { addEntry, dropEntry, newEntry, useEntry, warnUncached } from "./entries.js";
import { keepFiles } from "./files.js";
import { identify, keyOf, Obstacles, reachOf } from "./identity.js";
import { explainMiss } from "./misses.js";
import type { CacheTables, Entry, Identity } from "./state.js";

/** A sweep's run is also given its target, and is meant to run. */
export function holdForLookup(tables: CacheTables, task: Task): boolean {
  const { cache, name, targeting } = task.spec.task;
  if (!cache || name === builtInName("digest") || targeting?.sweep) return false;
  if (task.tries.made > 0 || tables.misses.has(task) || tables.entryOfTask.get(task.id)?.size === null) return false;
  tables.lookups.add(task);
  return hold(task);
}

function run(tables: CacheTables, task: Task, why: string): void {
  tables.misses.set(task, why);
  makeReady(tables, task, nodesNear(tables, task));
}

function runUncached(tables: CacheTables, task: Task, why: string, out: StepOutput): void {
  warnUncached(tables, task.spec.job, task.spec.task.name, why, out);
  run(tables, task, why);
}

function hit(tables: CacheTables, task: Task, entry: Entry, out: StepOutput): void {
  useEntry(tables, entry);
  finishAs(tables, task, entry.objects, { type: "cached", attempt: undefined }, out);
}

function miss(
  tables: CacheTables,
  task: Task,
  id: string,
  identity: Identity,
  { hash, parts }: Reach,
  missed: string,
): void {
  const { job, task: spec } = task.spec;
  const { now } = tables;
  if (!tables.cachedCode.has(hash)) tables.cachedCode.add({ id: hash, parts, entries: 0 });
  const call = { ...identity, task: task.id, job: job.id, user: userOf(job.profile), missed };
  const due = typeof spec.cache?.ttl === "number" ? now + spec.cache.ttl : null;
  addEntry(tables, newEntry({ id, call, objects: task.outputs, size: null, made: now, used: now, due }));
  run(tables, task, missed);
}

/** Why the task may not have this entry, if so. */
function staleness({ now }: CacheTables, { spec }: Task, { call, made, size }: Entry): string | undefined {
  if (spec.job.profile.refreshesCache && call?.job !== spec.job.id) return "its program runs with --no-cache";
  return size && made + (spec.task.cache?.ttl ?? Infinity) <= now
    ? "the cached result is older than its ttl"
    : undefined;
}

function lookUp(tables: CacheTables, task: Task, out: StepOutput): void {
  const reach = reachOf(tables, task.spec);
  if (!reach)
    return runUncached(tables, task, "no shipped module has the option cache. Give it where the task is declared", out);
  const obstacles = new Obstacles();
  const identity = identify(tables, task, reach.hash, obstacles);
  const { refusal, unsettled, undigested } = obstacles;
  out.weight += (task.args?.length ?? 0) + 64 * task.inputs.length;
  if (refusal) return runUncached(tables, task, refusal, out);
  if (unsettled)
    return subscribe(tables, { kind: "subscriber", onSettled: () => void tables.lookups.add(task) }, unsettled, out);
  if (undigested.size > 0) return awaitDigests(tables, task, undigested, out);
  if (awaitFiles(tables, task, out)) return;

  const call = { ...identity, files: tables.filesOfTask.get(task) ?? null };
  const id = scoped(task.spec.job.profile.queue, keyOf(call));
  const entry = tables.cache.get(id);
  const stale = entry && staleness(tables, task, entry);
  if (task.inputs !== NONE) keepFiles(tables, task);
  if (entry?.size && !stale) return hit(tables, task, entry, out);
  if (entry && !stale) return void (entry.followers ??= []).push(task);
  const missed = stale ?? explainMiss(tables, task, call, reach);
  if (entry) dropEntry(tables, entry, out);
  miss(tables, task, id, call, reach, missed);
}

export function lookUpCalls(tables: CacheTables, out: StepOutput, spend: () => boolean): void {
  for (const task of tables.lookups) {
    if (!spend()) return;
    tables.lookups.delete(task);
    if (!isHeldBack(task)) continue;
    if (tables.misses.has(task)) makeReady(tables, task, nodesNear(tables, task));
    else lookUp(tables, task, out);
  }
}
