// Named sets of tasks that producers can call.
import type { Caller } from "../../handlers/callers.js";
import { useCode } from "../../handlers/code.js";
import { onFinish } from "../../handlers/jobs.js";
import { newStandingJob } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { RejectedError } from "../../protocol/errors.js";
import { parseTaskOptions } from "../../protocol/options.js";
import type { RequestOf } from "../../protocol/requests.js";
import type { Version } from "../../protocol/submissions.js";
import { show } from "../../protocol/units.js";
import { deploymentScope } from "../../state/scopes.js";
import { indexDeployment, type Deployment, type ProducerTables } from "./state.js";
import { letRunsStart } from "./pausing.js";

export function unknownDeployment(name: string): string {
  return `there is no deployment ${show(name)}. Make it with "heddle deploy FILE --name ${name}"`;
}

function findOrReject(tables: ProducerTables, name: string): Deployment {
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

function setVersions(tables: ProducerTables, deployment: Deployment, versions: Version[]): string {
  tables.deployments.edit(deployment).versions = versions;
  indexDeployment(tables, deployment);
  return (versions[0] as Version).hash;
}

export function onDeploy(tables: ProducerTables, { job: from }: Caller, request: RequestOf<"deploy">): string {
  const { name, hash, tasks, keep, filePrefixes = [], spans = null } = request;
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
    filePrefixes,
    isPaused: false,
    spans,
    pauseLoggedAt: -Infinity,
  });
  tables.deployments.edit(deployment).filePrefixes = filePrefixes;
  useCode(tables, deployment.job, hash);
  const others = deployment.versions.filter((version) => version.hash !== hash);
  return setVersions(tables, deployment, [{ hash, deployedAt: tables.now, tasks }, ...others].slice(0, keep));
}

/** Without a version, it goes to the newest that is older than the current one. */
export function onRollback(tables: ProducerTables, _: Caller, { name, version }: RequestOf<"rollback">): string {
  const deployment = findOrReject(tables, name);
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
export function onUndeploy(
  tables: ProducerTables,
  _: Caller,
  { name }: RequestOf<"undeploy">,
  out: StepOutput,
): boolean {
  const deployment = findOrReject(tables, name);
  letRunsStart(tables, deployment.job, out);
  tables.deployments.delete(deployment);
  tables.standingJobs.delete(deploymentScope(name));
  tables.throttles.deleteAt(name);
  onFinish(tables, deployment.job, { type: "finish", cancel: false }, out);
  return true;
}
