import { plainAmount, plainAmounts } from "../protocol/resources.js";
import type { ActorStatus, GroupStatus, JobStatus, NodeStatus, QueueStatus, Status } from "../protocol/status.js";
import { isAlive, servingLife } from "./actors.js";
import type { Actor } from "./actors.js";
import { fleetStatus } from "./fleet-status.js";
import { isPlaced } from "./groups.js";
import type { Group } from "./groups.js";
import { NO_TOTALS } from "./records.js";
import type { Job, Node, TaskState } from "./records.js";
import type { Tables } from "./tables.js";
import { mayRun, userOf } from "./tenants.js";
import type { Tenant } from "./tenants.js";
import { plainName } from "./tethers.js";

export function resourcesOf({ offers, used }: Node): NodeStatus["resources"] {
  const use = (name: string, total: number): NodeStatus["resources"][string] => ({
    total: plainAmount(name, total),
    used: plainAmount(name, used.get(name) ?? 0),
  });
  return Object.fromEntries(offers.map(([name, total]) => [name, use(name, total)]));
}

export function nodeStatus(node: Node, partition: string): NodeStatus {
  const { id, profile, state, attempts } = node;
  return {
    id,
    name: profile.name,
    partition,
    state: state === "draining" ? "draining" : node.isDrained ? "drained" : "alive",
    resources: resourcesOf(node),
    foreign: Object.fromEntries(node.foreign.map(([name, amounts]) => [name, plainAmounts(amounts)])),
    labels: Object.fromEntries(profile.labels),
    tasks: attempts.size,
    usage: node.usage,
  };
}

export function jobStatus(job: Job, partition: string): JobStatus {
  const { id, profile, phase, unfinished: tasks } = job;
  const { name, queue, tags, isClerk } = profile;
  const state = phase === "ending" || isClerk || mayRun(job) ? phase : "waiting";
  const sum = (outcome: "finished" | "failed"): number =>
    [...job.tallies.values()].reduce((total, tally) => total + tally[outcome], 0);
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
  };
}

export function queueStatus({ id: path, state, settings, quota }: Tenant, partition: string): QueueStatus {
  const [guaranteed, max] = [plainAmounts(settings.guaranteed), plainAmounts(settings.max)];
  const used = plainAmounts([...quota.used].filter(([, amount]) => amount > 0));
  return { path, partition, state, guaranteed, max, used, jobs: quota.jobs };
}

export function actorStatus(tables: Tables, actor: Actor): ActorStatus {
  const { id, className, handle, detached, members, calls } = actor;
  const nodes = members.flatMap((member) => servingLife(tables, member)?.node.profile.name ?? []);
  const state = nodes.length > 0 ? "alive" : "starting";
  return { id, class: className, name: plainName(actor), job: handle.job, detached, state, nodes, calls: calls.size };
}

export function groupStatus(group: Group): GroupStatus {
  const { id, handle, detached, strategy, bundles } = group;
  const state = group.isRemoved ? "removing" : isPlaced(group) ? "placed" : "pending";
  const nodes = bundles.map(({ node }) => node?.profile.name ?? null);
  return { id, name: plainName(group), job: handle.job, detached, strategy, state, nodes };
}

/** Actors' lives are left out. */
function countTasks(tables: Tables): Record<TaskState["kind"], number> {
  const counts = { ...tables.taskCounts };
  for (const id of tables.members.keys()) counts[tables.tasks.get(id)?.state.kind ?? "finished"]--;
  return counts;
}

/** Reads counters only, so it costs the same with a million tasks. */
export function statusOf(tables: Tables): Status {
  const { partition } = tables.setup;
  const { waiting, delayed, parked, ready, queued, assigned } = countTasks(tables);
  const { finished, failed, transfers, transferBytes, peerTransfers, peerBytes } =
    tables.totals.get("totals") ?? NO_TOTALS;
  return {
    partitions: [{ name: partition, holder: null }],
    nodes: [...tables.nodes.values()]
      .filter(({ state }) => state !== "joining")
      .sort((a, b) => a.joined - b.joined)
      .map((node) => nodeStatus(node, partition)),
    queues: [...tables.tenants.values()]
      .sort((a, b) => (a.id < b.id ? -1 : 1))
      .map((each) => queueStatus(each, partition)),
    jobs: [...tables.jobs.values()].map((job) => jobStatus(job, partition)),
    actors: [...tables.actors.values()].filter(isAlive).map((actor) => actorStatus(tables, actor)),
    groups: [...tables.groups.values()].filter(({ due }) => due === null).map(groupStatus),
    ...fleetStatus(tables),
    tasks: { waiting: waiting + delayed + parked, ready: ready + queued, running: assigned, finished, failed },
    objects: { count: tables.objects.size, bytes: tables.objectBytes },
    transfers: { count: transfers, bytes: transferBytes },
    peerTransfers: { count: peerTransfers, bytes: peerBytes },
  };
}
