// A deployment may span partitions, which share nothing. So its tasks may not use what each partition keeps for itself.
import { hash } from "node:crypto";
import type { Caller } from "../../handlers/callers.js";
import type { CallTerms } from "../../protocol/call-terms.js";
import type { ObjectId } from "../../protocol/ids.js";
import type { TaskSpec } from "../../protocol/options.js";
import type { Request } from "../../protocol/requests.js";
import { show } from "../../protocol/units.js";
import type { Job } from "../../state/records.js";
import { deploymentScope, scoped } from "../../state/scopes.js";
import type { ProducerTables } from "./state.js";

/** Null for a request that stays within its caller's own work. */
const REQUESTS: Record<Request["op"], string | null> = {
  ...{ secure: null, kill: null, ungroup: null, next: null, follow: null, journal: null, reuse: null, cursor: null },
  ...{ deploy: null, rollback: null, undeploy: null },
  ...{ submit: "submit()", lookup: "lookup()", send: "send() to a key", keep: "keep()", drop: "drop()" },
  ...{ schedule: "schedules", unschedule: "schedules" },
  ...{ findActor: "named actors", group: "named groups", findGroup: "named groups" },
  ...{ kvSet: "kv", kvGet: "kv", kvDelete: "kv", kvKeys: "kv" },
  ...{ setTarget: "targets", removeTarget: "targets", pauseTarget: "targets", resumeTarget: "targets" },
  ...{ applyTargets: "targets", listTargets: "targets" },
  ...{ sweep: "sweeps", changeSweep: "sweeps", forgive: "sweeps", deleteSweep: "sweeps" },
  ...{ sweepStatus: "sweeps", sweepPolicy: "sweeps" },
};

/** Stored keys are found by this, so it is a part of the stored format. */
export function placeOfKey<Place>(places: readonly Place[], key: string): Place {
  const index = places.length > 1 ? hash("sha256", key, "buffer").readUInt32BE() % places.length : 0;
  return places[index] as Place;
}

export function cannotSpan(deployment: string, use: string): string {
  return (
    `Deployment ${show(deployment)} spans partitions, which share nothing, so it cannot use ${use}. ` +
    `Put the tasks that need that in a deployment with one partition.`
  );
}

export function useInSpec({ name, targeting }: Pick<TaskSpec, "name" | "targeting">): string | undefined {
  return targeting && `a target's limits, as task ${show(name)} does`;
}

export function useInTerms({ serial, debounce }: CallTerms = {}): string | undefined {
  return serial !== undefined ? `the option "serial"` : debounce && `the option "debounce"`;
}

export function refuseIfSpanning(tables: ProducerTables, job: Job, use: string | null | undefined): string | undefined {
  const deployment = use && tables.deployments.get(job.profile.name);
  return deployment && deployment.job === job && deployment.spans ? cannotSpan(deployment.id, use) : undefined;
}

function staysWithin(tables: ProducerTables, request: Request): boolean {
  if (request.op === "group") return request.name === null;
  if (request.op !== "send" || request.deployment !== null) return false;
  return tables.objects.has(request.key as ObjectId);
}

/** A driver goes to the key's partition by itself. A task cannot. */
function keyElsewhere(tables: ProducerTables, request: Request, { task }: Caller): string | undefined {
  if ((request.op !== "send" && request.op !== "lookup") || request.deployment === null) return undefined;
  const { op, key, deployment: name } = request;
  const deployment = tables.deployments.get(name);
  const { partition } = tables.setup;
  const isElsewhere = deployment
    ? placeOfKey(deployment.spans ?? [partition], key) !== partition
    : (op === "send" || !!task) && !tables.tickets.has(scoped(deploymentScope(name), key));
  if (!isElsewhere) return undefined;
  const what = deployment ? `The key ${show(key)} of deployment ${show(name)}` : `Deployment ${show(name)}`;
  return `${what} is not in partition ${show(partition)}. A task reaches no other, so call ${op}() in a program, once it is deployed.`;
}

export function checkRequest(tables: ProducerTables, request: Request, caller: Caller): string | undefined {
  const use = staysWithin(tables, request) ? null : REQUESTS[request.op];
  return refuseIfSpanning(tables, caller.job, use) ?? keyElsewhere(tables, request, caller);
}
