// What a job's tasks have come to, by name, and how they hang together. Nothing is scheduled from it.
import type { Millis } from "../protocol/ids.js";
import type { GraphTask, NameProgress } from "../protocol/views.js";
import { scoped } from "./durable.js";
import type { Job, ObjectRecord, Task } from "./records.js";
import { Tables } from "./tables.js";

/** Further names are counted together, so that a job's page stays bounded. */
const MOST_NAMES = 200;
const OTHER_NAMES = "(other names)";
const MOST_NEIGHBOURS = 32;
const SAMPLED_INPUTS = 8;
/** Up to this many tasks, a job's graph has each one. */
const SKETCHED_TASKS = 150;

export interface NameTally {
  readonly id: string;
  readonly job: Job;
  readonly name: string;
  finished: number;
  failed: number;
  millis: Millis;
  readonly after: Set<string>;
  readonly calledBy: Set<string>;
  // derived
  unfinished: number;
}

/** A task of a small job, remembered past its end. */
export type Sketch = Omit<GraphTask, "state"> & { outcome: "finished" | "failed" | null };

export function newTally(job: Job, name: string): NameTally {
  const tally = {
    id: scoped(job.id, name),
    job,
    name,
    finished: 0,
    failed: 0,
    millis: 0,
    after: new Set<string>(),
    calledBy: new Set<string>(),
    unfinished: 0,
  };
  job.tallies.set(name, tally);
  return tally;
}

export function tallyFor(tables: Tables, job: Job, given: string): NameTally {
  const name = job.tallies.size < MOST_NAMES || job.tallies.has(given) ? given : OTHER_NAMES;
  return job.tallies.get(name) ?? tables.tallies.add(newTally(job, name));
}

function link(tables: Tables, tally: NameTally, neighbours: Set<string>, other: NameTally | null | undefined): void {
  if (other?.job !== tally.job || neighbours.has(other.name) || neighbours.size >= MOST_NEIGHBOURS) return;
  neighbours.add(other.name);
  tables.tallies.touch(tally);
}

/** The first few objects that a task reads, with lists as their members. */
function sourcesOf({ inputs }: Task, most: number): ObjectRecord[] {
  return inputs
    .slice(0, most)
    .flatMap((input) => (input.state.kind === "list" ? input.state.members.slice(0, most) : input));
}

export function tallyNew(tables: Tables, task: Task): void {
  const { tally, job, task: spec } = task.spec;
  if (task.parent) link(tables, tally, tally.calledBy, task.parent.spec.tally);
  if (task.inputs.length > 0)
    for (const { maker } of sourcesOf(task, SAMPLED_INPUTS)) link(tables, tally, tally.after, maker);
  if (job.sketch?.size === SKETCHED_TASKS) job.sketch = null;
  if (!job.sketch) return;
  const makers = sourcesOf(task, SKETCHED_TASKS).flatMap(({ creator }) =>
    creator && job.sketch?.has(creator) ? creator : [],
  );
  job.sketch.set(task.id, {
    id: task.id,
    name: spec.name,
    after: [...new Set(makers)],
    parent: task.parent?.id ?? null,
    outcome: null,
  });
}

/** `millis` is null for one that failed. */
export function tallyEnded(tables: Tables, { id, spec: { tally, job } }: Task, millis: Millis | null): void {
  if (millis === null) tally.failed++;
  else tally.finished++;
  tally.millis += millis ?? 0;
  tables.tallies.touch(tally);
  const sketch = job.sketch?.get(id);
  if (sketch) sketch.outcome = millis === null ? "failed" : "finished";
}

export function progressOf(job: Job): NameProgress[] {
  const running = new Map<NameTally, number>();
  for (const { task } of job.attempts)
    if (task.state.kind === "assigned") running.set(task.spec.tally, (running.get(task.spec.tally) ?? 0) + 1);
  return [...job.tallies.values()].map((tally) => {
    const { name, unfinished, finished, failed, millis, after, calledBy } = tally;
    const count = running.get(tally) ?? 0;
    return {
      name,
      pending: unfinished - count,
      running: count,
      finished,
      failed,
      millis,
      after: [...after],
      calledBy: [...calledBy],
    };
  });
}
