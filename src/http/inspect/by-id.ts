// One job, task or object: from its leader while it is there, and then from the history.
import { describeMiss, HIT } from "../../protocol/cache.js";
import type { Answers } from "../../protocol/questions.js";
import { countOutcome, describePlacement } from "../../protocol/views.js";
import type { Explanation, JobView, TaskEvent } from "../../protocol/views.js";
import { unknownId } from "../errors.js";
import type { Inspector, Who } from "./inspector.js";

const SHOWN_ATTEMPTS = 50;

/** A task has the id of its first result. */
export function taskOf(object: string): string {
  return object.replace(/:\d+$/, "");
}

export async function viewJob(inspector: Inspector, id: string, who: Who): Promise<JobView> {
  const partition = await inspector.partitionOf(id, "job");
  const live = await inspector.ask(partition, { op: "job", id }, who);
  if (live) return live;
  const last = await inspector.history.lastOfJob(id);
  if (!last) throw unknownId("job", id);
  await inspector.checkJob(id, who);
  const { name, queue, user, cause = null, progress = [], started = null, at } = last;
  return {
    id,
    name,
    partition,
    queue,
    user,
    state: "ended",
    tags: {},
    tasks: 0,
    finished: countOutcome(progress, "finished"),
    failed: countOutcome(progress, "failed"),
    cancelled: countOutcome(progress, "cancelled"),
    isStanding: false,
    problem: null,
    started,
    ended: at,
    cause,
    progress,
    graph: null,
  };
}

function mayHaveEndedAttempts(live: Answers["explain"]): boolean {
  if (live?.task) return live.task.attempt > Number(live.task.state === "running");
  return live?.object?.creator !== null;
}

/** The latest, oldest first. */
async function endedAttempts({ history }: Inspector, partition: string, id: string): Promise<TaskEvent[]> {
  const attempts: TaskEvent[] = [];
  for await (const event of history.before(partition, "tasks", { id: taskOf(id) }, null)) {
    const isFirst = event.attempt <= (event.type === "cancelled" ? 0 : 1);
    if (attempts.unshift(event) === SHOWN_ATTEMPTS || isFirst) break;
  }
  return attempts;
}

export async function explainId(inspector: Inspector, id: string, who: Who): Promise<Explanation> {
  const partition = await inspector.partitionOf(id, "task or object");
  const live = await inspector.ask(partition, { op: "explain", id }, who);
  // A task that has never run has no events, and looking for them would read the whole history.
  const attempts = mayHaveEndedAttempts(live) ? await endedAttempts(inspector, partition, id) : [];
  const job = live?.job ?? attempts[0]?.job;
  if (job === undefined) throw unknownId("task or object", id);
  if (!live) await inspector.checkJob(job, who);
  const last = attempts.findLast(({ placed }) => placed);
  const placement = live?.placement ?? (last?.node && last.placed ? describePlacement(last.node, last.placed) : null);
  const { cached, missed } = attempts.at(-1) ?? {};
  const cache = cached ? HIT : missed && describeMiss(missed);
  return {
    id,
    job,
    task: null,
    object: null,
    through: [],
    reason: null,
    ...(cache && { cache }),
    ...live,
    placement,
    attempts,
  };
}

/** A job, a task or an actor. False if it had ended already. */
export async function cancelId(
  inspector: Inspector,
  { id, force, by }: { id: string; force: boolean; by: string },
  who: Who,
): Promise<boolean> {
  const partition = await inspector.partitionOf(id, "job, task or actor");
  const wasRunning = await inspector.ask(partition, { op: "cancel", id, force, by }, who);
  // These throw for an id that the history does not know either.
  if (wasRunning === null) await (id.split(".").length > 2 ? explainId : viewJob)(inspector, id, who);
  return wasRunning ?? false;
}
