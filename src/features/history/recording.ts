// The events that follow from what the kernel tells.
import type { TaskOutcome } from "../../handlers/feature.js";
import type { Events } from "../../protocol/events.js";
import { clip } from "../../protocol/units.js";
import type { Job, Task } from "../../state/records.js";
import { userOf } from "../../state/scopes.js";
import { resourcesOf } from "../../state/views.js";
import { record } from "./events.js";
import type { HistoryTables } from "./state.js";
import { historyOf, progressOf, sourcesOf, tallyEnded } from "./tallies.js";

const LONGEST_CAUSE = 1000;

const MOST_MAKERS = 10_000;

function makersOf(task: Task): string[] {
  const sources = [...sourcesOf(task, MOST_MAKERS), ...task.refs].slice(0, MOST_MAKERS);
  return [...new Set(sources.flatMap(({ creator }) => creator ?? []))];
}

export function recordTask(tables: HistoryTables, task: Task, outcome: TaskOutcome): true {
  const { id, spec, tries } = task;
  const { attempt, missed } = outcome;
  const type = "error" in outcome ? outcome.type : "finished";
  const millis = outcome.type === "finished" ? outcome.millis : type === "finished" ? 0 : null;
  const number =
    tries.made +
    (outcome.type === "finished" || (attempt && task.state.kind === "assigned" && tables.attempts.holds(attempt))
      ? 1
      : 0);
  const event: Events["tasks"] = { type, id, name: spec.task.name, job: spec.job.id, attempt: number };
  if (attempt) {
    event.node = attempt.node.profile.name;
    if (attempt.sent) event.placed = attempt.sent.why;
    event.slot = attempt.slot;
    event.millis = millis ?? tables.now - (attempt.sent?.at ?? tables.now);
  }
  if ("error" in outcome) event.cause = clip(outcome.error.message, LONGEST_CAUSE);
  if (outcome.type === "cached") event.cached = true;
  if (missed) event.missed = missed;
  if (task.parent) event.parent = task.parent.id;
  const after = task.inputs.length + task.refs.length > 0 && makersOf(task);
  if (after && after.length > 0) event.after = after;
  if (type !== "retrying") tallyEnded(tables, task, millis, outcome);
  record(tables, "tasks", event);
  return true;
}

function recordJob(tables: HistoryTables, job: Job, type: Events["jobs"]["type"]): void {
  const { id, profile, fate, started } = job;
  const progress = progressOf(tables, job);
  record(tables, "jobs", {
    type,
    id,
    name: profile.name,
    queue: profile.queue,
    user: userOf(profile),
    ...(fate && { cause: fate }),
    ...(type === "ended" && started !== null && { started }),
    ...(progress.length > 0 && { progress }),
  });
}

export function onJobAdded(tables: HistoryTables, job: Job): void {
  historyOf(tables, job).graph = new Map();
  if (job.profile.showsProgress) tables.watchedJobs.add(job);
  recordJob(tables, job, "started");
}

export function onJobRemoved(tables: HistoryTables, job: Job): void {
  recordJob(tables, job, "ended");
  for (const tally of historyOf(tables, job).tallies.values()) tables.tallies.delete(tally);
  tables.jobHistories.delete(job);
  tables.watchedJobs.delete(job);
}

export function recordUse(tables: HistoryTables): void {
  for (const node of tables.changedUse) {
    if (!tables.nodes.holds(node)) continue;
    record(tables, "resources", { type: "use", id: node.id, name: node.profile.name, resources: resourcesOf(node) });
  }
  tables.changedUse.clear();
}
