import type { Tables } from "../tables.js";
import { mayRun } from "../task-sets.js";
import { isSpent } from "../tasks.js";
import { Counter, differs, type Breaches } from "./counting.js";

export function* checkTasks(tables: Tables, atRest: boolean): Breaches {
  const states = new Counter<string>();
  const owned = new Counter<object>();
  for (const task of tables.tasks.values()) {
    const { id, state, spec, parent } = task;
    states.add(state.kind);
    owned.add(spec);
    if (state.kind !== "finished") owned.add(spec.job);
    if (state.kind === "ready") owned.add(state.taskSet);
    if (!tables.jobs.holds(spec.job)) yield `Task ${id} has outlived its job.`;
    if (!spec.task.method && !tables.code.has(spec.task.code)) yield `The code of task ${id} is gone.`;
    if (parent && !tables.tasks.holds(parent)) yield `The parent of task ${id} is gone.`;
    if (state.kind === "assigned" && !tables.attempts.holds(state.attempt)) yield `Task ${id} has lost its attempt.`;
    if (!atRest) continue;
    if (isSpent(task)) yield `Task ${id} is finished, yet its row is kept.`;
    if (state.kind !== "finished" && spec.job.phase === "ending") yield `Task ${id} is not cancelled with its job.`;
  }
  for (const [kind, count] of Object.entries(tables.taskCounts)) {
    yield* differs(`The number of ${kind} tasks`, count, states.of(kind));
  }
  for (const spec of tables.specs.values()) {
    yield* differs(`The use of spec ${spec.id}`, spec.tasks, owned.of(spec));
    if (spec.tasks === 0) yield `No task uses spec ${spec.id}, yet it is kept.`;
  }
  for (const job of tables.jobs.values()) {
    yield* differs(`The unfinished work of job ${job.id}`, job.unfinished, owned.of(job));
    if (job.owner === "driver" && job.phase === "running" && !tables.senders.has(job.id))
      yield `Job ${job.id} has no driver.`;
    for (const taskSet of job.taskSets.values()) {
      yield* differs(`The ready work of job ${job.id}`, taskSet.ready, owned.of(taskSet));
      if (taskSet.ready > 0 && mayRun(job) && !tables.backlog.has(taskSet)) yield `Job ${job.id} is overlooked.`;
    }
  }
  for (const { id, layers } of tables.code.values())
    for (const layer of layers) if (!tables.code.has(layer)) yield `Code ${id} has lost its layer ${layer}.`;
}
