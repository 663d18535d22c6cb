// What a job's tasks have come to, by name, and how they hang together. Nothing is scheduled from it.
import type { TaskOutcome } from "../../handlers/feature.js";
import type { Millis } from "../../protocol/ids.js";
import type { NameProgress } from "../../protocol/views.js";
import type { Job, ObjectRecord, Spec, Task } from "../../state/records.js";
import { scoped } from "../../state/scopes.js";
import type { HistoryTables, JobHistory, NameTally } from "./state.js";

/** Further names are counted together, so that a job's page stays bounded. */
const MOST_NAMES = 200;
const OTHER_NAMES = "(other names)";
const MOST_NEIGHBOURS = 32;
const SAMPLED_INPUTS = 8;
/** Up to this many tasks, a job's graph has each one. */
const MOST_GRAPH_TASKS = 150;

export function historyOf(tables: HistoryTables, job: Job): JobHistory {
  let history = tables.jobHistories.get(job);
  if (!history) tables.jobHistories.set(job, (history = { tallies: new Map(), graph: null }));
  return history;
}

export function newTally(job: Job, name: string): NameTally {
  const counts = { finished: 0, failed: 0, cancelled: 0, cached: 0, missed: 0, millis: 0, unfinished: 0 };
  return { id: scoped(job.id, name), job, name, ...counts, after: new Set(), calledBy: new Set() };
}

export function tallyOf(tables: HistoryTables, { job, task }: Spec): NameTally {
  const { tallies } = historyOf(tables, job);
  const name = tallies.size < MOST_NAMES || tallies.has(task.name) ? task.name : OTHER_NAMES;
  let tally = tallies.get(name);
  if (!tally) tallies.set(name, (tally = tables.tallies.add(newTally(job, name))));
  return tally;
}

function link(tables: HistoryTables, tally: NameTally, side: "after" | "calledBy", given: string): void {
  const name = historyOf(tables, tally.job).tallies.has(given) ? given : OTHER_NAMES;
  if (!tally[side].has(name) && tally[side].size < MOST_NEIGHBOURS) tables.tallies.edit(tally)[side].add(name);
}

/** The first few objects that a task reads, with lists as their members. */
export function sourcesOf({ inputs }: Task, most: number): ObjectRecord[] {
  return inputs
    .slice(0, most)
    .flatMap((input) => (input.state.kind === "list" ? input.state.members.slice(0, most) : input));
}

export function tallyNew(tables: HistoryTables, task: Task): void {
  const { id, spec, parent, inputs } = task;
  const tally = tallyOf(tables, spec);
  tally.unfinished++;
  if (parent?.spec.job === spec.job) link(tables, tally, "calledBy", parent.spec.task.name);
  if (inputs.length > 0)
    for (const { job, madeBy } of sourcesOf(task, SAMPLED_INPUTS))
      if (madeBy !== null && job === spec.job.id) link(tables, tally, "after", madeBy);

  const history = historyOf(tables, spec.job);
  if (history.graph?.size === MOST_GRAPH_TASKS) history.graph = null;
  const { graph } = history;
  if (!graph) return;
  const makers = sourcesOf(task, MOST_GRAPH_TASKS).flatMap(({ creator }) =>
    creator && graph.has(creator) ? creator : [],
  );
  graph.set(id, { id, name: spec.task.name, after: [...new Set(makers)], parent: parent?.id ?? null, outcome: null });
}

/** `millis` is null for one that failed or was cancelled. */
export function tallyEnded(
  tables: HistoryTables,
  { id, spec }: Task,
  millis: Millis | null,
  { type, missed }: TaskOutcome,
): void {
  const tally = tables.tallies.edit(tallyOf(tables, spec));
  const outcome = millis !== null ? "finished" : type === "cancelled" ? type : "failed";
  tally[outcome]++;
  if (type === "cached") tally.cached++;
  else if (missed) tally.missed++;
  tally.millis += millis ?? 0;
  const entry = historyOf(tables, spec.job).graph?.get(id);
  if (entry) entry.outcome = outcome;
}

export function progressOf(tables: HistoryTables, job: Job): NameProgress[] {
  const running = new Map<NameTally, number>();
  for (const { task } of job.attempts) {
    const tally = tallyOf(tables, task.spec);
    if (task.state.kind === "assigned") running.set(tally, (running.get(tally) ?? 0) + 1);
  }
  return [...historyOf(tables, job).tallies.values()].map((tally) => {
    const { name, unfinished, finished, failed, cancelled, cached, missed, millis, after, calledBy } = tally;
    const count = running.get(tally) ?? 0;
    return {
      name,
      pending: unfinished - count,
      running: count,
      finished,
      failed,
      ...(cancelled > 0 && { cancelled }),
      ...(cached + missed > 0 && { cached, missed }),
      millis,
      after: [...after],
      calledBy: [...calledBy],
    };
  });
}
