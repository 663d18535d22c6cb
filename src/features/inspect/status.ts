import { may, type Grants } from "../../protocol/access.js";
import type { JobId, TaskId } from "../../protocol/ids.js";
import type { JobStatus, Status } from "../../protocol/status.js";
import type { GraphTask, JobView } from "../../protocol/views.js";
import { explainUnfit } from "../../scheduler/unfit.js";
import { tooSmallFor } from "../../state/quotas.js";
import { NO_TOTALS, type Job, type TaskState } from "../../state/records.js";
import { scoped, userOf } from "../../state/scopes.js";
import { mayRun } from "../../state/task-sets.js";
import { nodeStatus, ownerOf, taskStateOf } from "../../state/views.js";
import { isAlive } from "../actors/state.js";
import { actorStatus } from "../actors/views.js";
import { groupStatus } from "../groups/views.js";
import { historyOf, progressOf } from "../history/tallies.js";
import { sweepStatus } from "../sweeps/views.js";
import { targetsStatus } from "../targets/views.js";
import { queueStatus, waitingByQueue } from "../tenants/views.js";
import type { InspectTables } from "./state.js";

function problemOf(tables: InspectTables, { taskSets, limits }: Job): string | null {
  for (const { shape, queue } of taskSets.values()) {
    const task = shape.capable.size === 0 || tooSmallFor(limits, shape.demand) ? queue.peek()?.task : undefined;
    if (task && !task.spec.group) return explainUnfit(tables, task);
  }
  return null;
}

export function jobStatus(tables: InspectTables, job: Job): JobStatus {
  const { partition } = tables.setup;
  const { id, profile, phase, unfinished: tasks } = job;
  const { name, queue, tags, isControlOnly } = profile;
  const state = phase === "ending" || isControlOnly || mayRun(job) ? phase : "waiting";
  const sum = (outcome: "finished" | "failed" | "cancelled"): number =>
    [...historyOf(tables, job).tallies.values()].reduce((total, tally) => total + tally[outcome], 0);
  return {
    id,
    name,
    partition,
    queue,
    user: userOf(profile),
    state,
    tags: Object.fromEntries(tags),
    tasks,
    finished: sum("finished"),
    failed: sum("failed"),
    cancelled: sum("cancelled"),
    isStanding: job.owner !== "driver",
    started: job.started,
    problem: problemOf(tables, job),
  };
}

/** Actors' lives are left out. */
function countTasks(tables: InspectTables): Record<TaskState["kind"], number> {
  const counts = { ...tables.taskCounts };
  for (const id of tables.members.keys()) counts[tables.tasks.get(id)?.state.kind ?? "finished"]--;
  return counts;
}

/** Reads counters only, so it costs the same with a million tasks. */
export function statusOf(tables: InspectTables): Status {
  const { partition } = tables.setup;
  const { waiting, delayed, parked, ready, queued, assigned } = countTasks(tables);
  const waitingIn = waitingByQueue(tables);
  const { finished, failed, cancelled, transfers, transferBytes, peerTransfers, peerBytes } =
    tables.totals.get("totals") ?? NO_TOTALS;
  return {
    partitions: [{ name: partition, holder: null }],
    nodes: [...tables.nodes.values()]
      .filter(({ state }) => state !== "joining")
      .sort((a, b) => a.joined - b.joined)
      .map((node) => nodeStatus(node, partition)),
    queues: [...tables.tenants.values()]
      .sort((a, b) => (a.id < b.id ? -1 : 1))
      .map((each) => queueStatus(tables, each, waitingIn)),
    jobs: [...tables.jobs.values()].map((job) => jobStatus(tables, job)),
    actors: [...tables.actors.values()].filter(isAlive).map((actor) => actorStatus(tables, actor)),
    groups: [...tables.groups.values()].filter(({ due }) => due === null).map(groupStatus),
    targets: targetsStatus(tables),
    sweeps: [...tables.sweeps.values()]
      .sort((a, b) => (a.id < b.id ? -1 : 1))
      .map((sweep) => sweepStatus(tables, sweep)),
    paused: [...tables.deployments.values()].flatMap(({ id, job }) => {
      const cause = tables.throttles.get(id)?.cause;
      return cause ? { deployment: id, job: job.id, cause } : [];
    }),
    redis: tables.memory.limit < Infinity ? tables.memory : null,
    tasks: {
      waiting: waiting + delayed + parked,
      ready: ready + queued,
      running: assigned,
      finished,
      failed,
      cancelled,
    },
    objects: { count: tables.objects.size, bytes: tables.objectBytes },
    transfers: { count: transfers, bytes: transferBytes },
    peerTransfers: { count: peerTransfers, bytes: peerBytes },
  };
}

export function visibleStatus(tables: InspectTables, grants: Grants | null): Status {
  const status = statusOf(tables);
  if (!grants) return status;
  const sees = (job: string): boolean => may(grants, "see", ownerOf(tables.jobs.get(job as JobId)));
  const own = <Row extends { job: string }>(rows: Row[]): Row[] => rows.filter(({ job }) => sees(job));
  return {
    ...status,
    nodes: status.nodes.map((node) => ({
      ...node,
      usage: node.usage && { ...node.usage, executors: own(node.usage.executors) },
    })),
    jobs: status.jobs.filter(({ id }) => sees(id)),
    actors: own(status.actors),
    groups: own(status.groups),
    paused: own(status.paused),
    targets: {
      ...status.targets,
      warnings: status.targets.warnings.filter((text) => text.startsWith("Target")),
      orphans: own(status.targets.orphans),
    },
    sweeps: status.sweeps.filter(({ queue, name }) => sees(tables.sweeps.get(scoped(queue, name))?.job.id ?? "")),
  };
}

export function jobView(tables: InspectTables, job: Job): JobView {
  const { graph } = historyOf(tables, job);
  const tasks = [...(graph?.values() ?? [])].map(({ outcome, ...entry }): GraphTask => {
    const task = tables.tasks.get(entry.id as TaskId);
    return { ...entry, state: outcome ?? (task && taskStateOf(task)) ?? "finished" };
  });
  return {
    ...jobStatus(tables, job),
    cause: job.fate,
    ended: null,
    progress: progressOf(tables, job),
    graph: graph && tasks,
  };
}
