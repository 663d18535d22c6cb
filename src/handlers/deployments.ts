// Named bundles of tasks that producers can call.
import type { Version } from "../protocol/durable.js";
import { RejectedError } from "../protocol/errors.js";
import { parseTaskOptions } from "../protocol/options.js";
import type { RequestOf } from "../protocol/requests.js";
import { show } from "../protocol/units.js";
import { hasCredit, isHeavy, pressureOf } from "../state/credit.js";
import type { Deployment } from "../state/durable.js";
import type { Job } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { useCode } from "./code.js";
import { onFinish } from "./jobs.js";
import type { Outbox } from "./outbox.js";
import { newStandingJob } from "./standing.js";

/** A deployment gets its credit back at this share of it, so that ingress does not flap. */
const REOPEN_SHARE = 0.8;

export function unknownDeployment(name: string): string {
  return `there is no deployment ${show(name)}. Make it with "heddle deploy FILE --name ${name}"`;
}

function need(tables: Tables, name: string): Deployment {
  const deployment = tables.deployments.get(name);
  if (deployment) return deployment;
  throw new RejectedError(`There is no deployment ${show(name)}: see "heddle list deployments".`);
}

/** The version whose hash starts with `prefix`, or a clause about why there is none. */
export function findVersion({ id, versions }: Deployment, prefix: string): Version | string {
  const found = versions.filter(({ hash }) => hash.startsWith(prefix));
  if (found.length === 1) return found[0] as Version;
  const kept = versions.map(({ hash }) => hash.slice(0, 12)).join(", ");
  return `${show(prefix)} does not name one version of deployment ${show(id)}, which has ${kept}`;
}

function setVersions(tables: Tables, deployment: Deployment, versions: Version[]): string {
  deployment.versions = versions;
  tables.deployments.touch(deployment);
  tables.untidy.add(deployment.job);
  return (versions[0] as Version).hash;
}

export function onDeploy(tables: Tables, from: Job, { name, hash, tasks, keep }: RequestOf<"deploy">): string {
  const { queue } = from.profile;
  if (!from.code.has(hash)) throw new RejectedError("The deployment's code has not been shipped.");
  for (const [task, options] of tasks) parseTaskOptions(task, options);
  let deployment = tables.deployments.get(name);
  if (deployment && deployment.job.profile.queue !== queue) {
    throw new RejectedError(
      `Deployment ${show(name)} is in queue ${deployment.job.profile.queue}: remove it first to move it.`,
    );
  }
  deployment ??= tables.deployments.add({
    id: name,
    job: newStandingJob(tables, "deployment", name, from),
    versions: [],
  });
  useCode(tables, deployment.job, hash);
  const others = deployment.versions.filter((version) => version.hash !== hash);
  return setVersions(tables, deployment, [{ hash, deployedAt: tables.now, tasks }, ...others].slice(0, keep));
}

/** Without a version, it goes to the newest that is older than the current one. */
export function onRollback(tables: Tables, { name, version }: RequestOf<"rollback">): string {
  const deployment = need(tables, name);
  const { versions } = deployment;
  const [current] = versions as [Version];
  const earlier = versions
    .filter(({ deployedAt }) => deployedAt <= current.deployedAt)
    .find((each) => each !== current);
  const target = version === null ? earlier : findVersion(deployment, version);
  if (!target) throw new RejectedError(`Deployment ${show(name)} has no earlier version to go back to.`);
  if (typeof target === "string") throw new RejectedError(`Cannot roll back: ${target}.`);
  const rest = versions.filter((each) => each !== target).sort((a, b) => b.deployedAt - a.deployedAt);
  return setVersions(tables, deployment, [target, ...rest]);
}

/** Work in flight is finished and answered; keys stay until they expire. */
export function onUndeploy(tables: Tables, { name }: RequestOf<"undeploy">, out: Outbox): boolean {
  const deployment = need(tables, name);
  tables.deployments.delete(deployment);
  tables.throttles.deleteAt(name);
  onFinish(tables, deployment.job, { type: "finish", cancel: false }, out);
  return true;
}

function isOutOfCredit(tables: Tables, job: Job, share: number): boolean {
  const pressure = pressureOf(tables);
  const fillsRedis = isHeavy(tables, job) ? pressure !== "none" : pressure === "critical";
  return job.unfinished >= share * tables.policy.deploymentCredit || !hasCredit(tables, job) || fillsRedis;
}

export function throttleIfNeeded(tables: Tables, { id, job }: Deployment): void {
  if (!tables.throttles.has(id) && isOutOfCredit(tables, job, 1)) tables.throttles.add({ id });
}

export function reopenDeployments(tables: Tables): void {
  for (const throttle of tables.throttles.values()) {
    if (!isOutOfCredit(tables, (tables.deployments.get(throttle.id) as Deployment).job, REOPEN_SHARE))
      tables.throttles.delete(throttle);
  }
}
