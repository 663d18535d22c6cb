// A new tenant file, and jobs' way in: to a queue, and past its `maxapplications`.
import type { ErrorRecord } from "../protocol/errors.js";
import type { JobId } from "../protocol/ids.js";
import type { Configuration, JobProfile } from "../protocol/messages.js";
import type { Amounts } from "../protocol/resources.js";
import { clip } from "../protocol/thrown.js";
import { show } from "../protocol/units.js";
import { RECORD_WEIGHT } from "../protocol/weight.js";
import { placeJob } from "../scheduler/admission.js";
import { explainTooLarge } from "../scheduler/unfit.js";
import { record } from "../state/events.js";
import { openLanes } from "../state/lanes.js";
import { newQuota, tooSmallFor } from "../state/quotas.js";
import type { Job } from "../state/records.js";
import { unreserve } from "../state/reservations.js";
import { newJob } from "../state/rows.js";
import type { Tables } from "../state/tables.js";
import {
  attachJob,
  ensureTenant,
  groupsOf,
  limitsAlong,
  lineage,
  nearestTenant,
  newTenant,
  pruneTenant,
  relinkTenants,
  settingsBelow,
  userOf,
} from "../state/tenants.js";
import { rejection } from "./callers.js";
import { openGang } from "./gangs.js";
import { recordJob } from "./history.js";
import type { Outbox } from "./outbox.js";
import { warnOnce } from "./warnings.js";

export function onConfig(tables: Tables, { serial, checksum, partitions }: Configuration, out: Outbox): void {
  const earlier = tables.config.get("config");
  if (earlier && earlier.serial >= serial) return;
  const { partition } = tables.setup;
  const own = partitions.find(({ name }) => name === partition.toLowerCase());
  const queues = new Map(own?.queues);
  tables.config.add({ id: "config", serial, checksum, policy: own?.policy ?? null });
  for (const tenant of tables.tenants.values()) {
    if (tenant.state !== "configured" || queues.has(tenant.id)) continue;
    tenant.state = "draining";
    tables.tenants.touch(tenant);
  }
  for (const [path, settings] of queues) {
    const known = tables.tenants.get(path);
    if (known) tables.tenants.touch(Object.assign(known, { state: "configured", settings }));
    else tables.tenants.add(newTenant(path, "configured", settings));
  }
  unreserve(tables, tables.reservations);
  relinkTenants(tables);
  for (const tenant of [...tables.tenants.values()]) pruneTenant(tables, tenant);
  out.weight += queues.size * RECORD_WEIGHT;
  const effect = own ? `${queues.size} queues` : "no such partition, which drains";
  out.event("info", `Partition ${show(partition)} has tenant file ${checksum.slice(0, 12)}, with ${effect}.`);
}

/** A gang that its limits could never hold. */
function gangProblem(tables: Tables, profile: JobProfile): string | undefined {
  if (!profile.gang) return undefined;
  const { members, demand } = profile.gang;
  const total: Amounts = demand.map(([name, amount]) => [name, members * amount]);
  const nearest = nearestTenant(tables, profile.queue);
  const line = lineage(nearest);
  const quotas = [
    ...(nearest?.id === profile.queue ? [] : [newQuota(`queue ${profile.queue}`, settingsBelow(nearest).max)]),
    ...line.map(({ quota }) => quota),
    ...limitsAlong(line, userOf(profile), groupsOf(tables, profile)).map(([, label, { max }]) => newQuota(label, max)),
  ];
  const quota = tooSmallFor(quotas, total);
  return quota && `its gang is too large: ${explainTooLarge(total, quota)}`;
}

/** The profile with the queue that the job is placed in, or else the rejection, which is recorded. */
export function placeOrReject(tables: Tables, profile: JobProfile, out: Outbox): JobProfile | ErrorRecord {
  if (!tables.config.has("config") || profile.isClerk) return profile;
  const verdict = placeJob(tables, profile);
  const placed = "path" in verdict ? { ...profile, queue: verdict.path } : profile;
  const reason =
    "path" in verdict
      ? gangProblem(tables, placed)
      : `${verdict.reason}. Name another queue, or change the tenant file.`;
  if (!reason) return (ensureTenant(tables, placed.queue, "dynamic"), placed);
  const { name, queue } = placed;
  const user = userOf(profile);
  const cause = clip(`Job ${show(name)} of user ${show(user)} is rejected: ${reason}`, 2000);
  record(tables, "jobs", { type: "rejected", id: "", name, queue, user, cause });
  out.event("warn", cause);
  return rejection(cause);
}

/** A standing job never ends, so it takes no place under a `maxapplications`. */
export function addJob(tables: Tables, id: JobId, profile: JobProfile, owner: Job["owner"]): Job {
  const job = tables.jobs.add(newJob(id, profile, owner));
  job.serial = tables.nextSerial++;
  job.sketch = new Map();
  job.isAdmitted = owner !== "driver";
  attachJob(tables, job);
  recordJob(tables, job, "started");
  if (job.isAdmitted || profile.isClerk) return job;
  tables.waitingJobs.add(job);
  tables.mayAdmit = true;
  return job;
}

/** By priority, and then in the order of arrival. */
export function admitJobs(tables: Tables, out: Outbox): void {
  if (!tables.mayAdmit) return;
  tables.mayAdmit = false;
  for (const job of [...tables.waitingJobs].sort(
    (a, b) => b.profile.priority - a.profile.priority || a.serial - b.serial,
  )) {
    if (job.phase === "ending") continue;
    const full = job.quotas.find(({ maxJobs, jobs }) => maxJobs > 0 && jobs >= maxJobs);
    if (full) {
      const text = `Job ${show(job.profile.name)} is waiting: ${full.label} runs ${full.jobs} already, and its maxapplications is ${full.maxJobs}.`;
      warnOnce(tables, job, "maxapplications", () => text, out);
      continue;
    }
    job.isAdmitted = true;
    for (const quota of job.quotas.slice(1)) quota.jobs++;
    tables.jobs.touch(job);
    tables.waitingJobs.delete(job);
    tables.hasNewRoom = true;
    if (job.profile.gang) openGang(tables, job, job.profile.gang);
    openLanes(tables, job);
  }
}
