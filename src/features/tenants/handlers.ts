// A new tenant file, and a job's way into its queue.
import { rejection } from "../../handlers/callers.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import type { Configuration, JobProfile } from "../../protocol/messages.js";
import type { Amounts } from "../../protocol/resources.js";
import { clip, show } from "../../protocol/units.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { explainTooLarge } from "../../scheduler/unfit.js";
import { newQuota, tooSmallFor } from "../../state/quotas.js";
import { unreserve } from "../../state/reservations.js";
import { userOf } from "../../state/scopes.js";
import { groupsOf, limitsAlong, relinkTenants } from "./books.js";
import { placeJob } from "./placement.js";
import {
  ensureTenant,
  pathToRoot,
  nearestTenant,
  newTenant,
  pruneTenant,
  settingsBelow,
  type TenantTables,
} from "./state.js";

export function onConfig(tables: TenantTables, { serial, checksum, partitions }: Configuration, out: StepOutput): void {
  const earlier = tables.config.get("config");
  if (earlier && earlier.serial >= serial) return;
  const { partition } = tables.setup;
  const own = partitions.find(({ name }) => name === partition.toLowerCase());
  const queues = new Map(own?.queues);
  tables.config.add({ id: "config", serial, checksum, policy: own?.policy ?? null });
  for (const tenant of tables.tenants.values()) {
    if (tenant.state !== "configured" || queues.has(tenant.id)) continue;
    tables.tenants.edit(tenant).state = "draining";
  }
  for (const [path, settings] of queues) {
    const known = tables.tenants.get(path);
    if (known) Object.assign(tables.tenants.edit(known), { state: "configured", settings });
    else tables.tenants.add(newTenant(path, "configured", settings));
  }
  unreserve(tables, tables.reservations);
  relinkTenants(tables);
  for (const tenant of [...tables.tenants.values()]) pruneTenant(tables, tenant);
  out.weight += queues.size * RECORD_WEIGHT;
  const effect = own ? `${queues.size} queues` : "no such partition, which drains";
  out.log("info", `Partition ${show(partition)} has tenant file ${checksum.slice(0, 12)}, with ${effect}.`);
}

/** A gang that its limits could never hold. */
function gangProblem(tables: TenantTables, profile: JobProfile): string | undefined {
  if (!profile.gang) return undefined;
  const { members, demand } = profile.gang;
  const total: Amounts = demand.map(([name, amount]) => [name, members * amount]);
  const nearest = nearestTenant(tables, profile.queue);
  const line = pathToRoot(nearest);
  const quotas = [
    ...(nearest?.id === profile.queue ? [] : [newQuota(`queue ${profile.queue}`, settingsBelow(nearest).max)]),
    ...line.map(({ quota }) => quota),
    ...limitsAlong(line, userOf(profile), groupsOf(tables, profile)).map(([, label, { max }]) => newQuota(label, max)),
  ];
  const quota = tooSmallFor(quotas, total);
  return quota && `its gang is too large: ${explainTooLarge(total, quota)}`;
}

/** The profile with the queue that the job is placed in, or else the rejection, which is recorded. */
export function placeOrReject(tables: TenantTables, profile: JobProfile, out: StepOutput): JobProfile | ErrorRecord {
  if (!tables.config.has("config") || profile.isControlOnly) return profile;
  const verdict = placeJob(tables, profile);
  const placed = "path" in verdict ? { ...profile, queue: verdict.path } : profile;
  const reason =
    "path" in verdict
      ? gangProblem(tables, placed)
      : `${verdict.reason}. Name another queue, or change the tenant file.`;
  if (!reason) {
    ensureTenant(tables, placed.queue, "dynamic");
    return placed;
  }
  const { name, queue } = placed;
  const user = userOf(profile);
  const cause = clip(`Job ${show(name)} of user ${show(user)} is rejected: ${reason}`, 2000);
  tables.hooks.record(tables, "jobs", { type: "rejected", id: "", name, queue, user, cause });
  out.log("warn", cause);
  return rejection(cause);
}
