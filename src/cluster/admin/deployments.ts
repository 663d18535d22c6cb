// Making a file a deployment's version, rolling back, and removing.
import { realpathSync, statSync } from "node:fs";
import type { Sources } from "../../client/code/layers.js";
import { lockPackages } from "../../client/code/package-lock.js";
import type { ParsedEnv } from "../../client/code/runtime-env.js";
import { tracedVersion, type TracedVersion } from "../../client/code/traced.js";
import { readSettings } from "../../config/settings.js";
import { UsageError } from "../../protocol/errors.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import type { Version } from "../../protocol/submissions.js";
import { show } from "../../protocol/units.js";
import { partitionOfDeployment, readRow, registerDeployment, unregisterDeployment } from "../../store/deployments.js";
import { PartitionKeys } from "../../store/keys.js";
import type { External } from "../../support/blobs.js";
import { findTasks } from "./find-tasks.js";
import { asDriver, type Session, withBlobs, withSession } from "./session.js";

export interface DeployOptions {
  name: string;
  queue?: string;
  user?: string;
  partition?: string;
  keep: number;
}

interface Built {
  version: TracedVersion;
  tasks: Version["tasks"];
}

function withExternal<T>(use: (external: External) => Promise<T>): Promise<T> {
  return withBlobs(readSettings(process.env), (blobs) => use(blobs.external));
}

const ARCHIVES: Sources = {
  describe: (url) => withExternal((external) => external.describe(url)),
  download: (url, path) => withExternal((external) => external.download(url, path)),
};

/** It needs no services, unless the environment has an archive. */
export async function buildVersion(file: string, asked: ParsedEnv): Promise<Built> {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new UsageError(`There is no file ${file}: check the path.`);
  const path = realpathSync(file);
  const environment = { ...asked, ...(await lockPackages(asked.packages)) };
  const version = await tracedVersion({ modules: [path], environment, cwd: realpathSync(".") }, ARCHIVES);
  return { version, tasks: await findTasks(version, path) };
}

async function queueOf({ redis, cluster }: Session, partition: string, name: string): Promise<string | undefined> {
  const keys = new PartitionKeys(cluster, partition);
  const [job] = (await readRow(redis, keys, "deployments", name)) ?? [];
  return job && (await readRow(redis, keys, "jobs", job))?.[0].queue;
}

export function deployVersion(
  { version, tasks }: Built,
  options: DeployOptions,
  filePrefixes: string[],
): Promise<void> {
  const { name, user, keep } = options;
  return withSession(async (session) => {
    const { redis, cluster } = session;
    const partition = options.partition ?? (await partitionOfDeployment(redis, cluster, name)) ?? DEFAULT_PARTITION;
    const queue = options.queue ?? (await queueOf(session, partition, name));
    await asDriver(session, { partition, queue, user, version }, async (scope) => {
      const own = await registerDeployment(redis, cluster, name, partition);
      if (own !== partition)
        throw new UsageError(`Deployment ${show(name)} is in partition ${show(own)}: remove it first to move it.`);
      await scope.ask({ op: "deploy", name, hash: version.hash, tasks, keep, filePrefixes });
    });
  });
}

function withDeployment<T>(name: string, use: (session: Session, partition: string) => Promise<T>): Promise<T> {
  return withSession(async (session) => {
    const partition = await partitionOfDeployment(session.redis, session.cluster, name);
    if (partition) return use(session, partition);
    throw new UsageError(`There is no deployment ${show(name)}: see "heddle list deployments".`);
  });
}

/** With null, to the version before the current one. Gives the version that is current now. */
export function rollBack(name: string, version: string | null): Promise<string> {
  return withDeployment(name, (session, partition) =>
    asDriver(session, { partition }, (scope) => scope.ask({ op: "rollback", name, version }) as Promise<string>),
  );
}

export function removeDeployment(name: string): Promise<void> {
  return withDeployment(name, async (session, partition) => {
    // A deploy that was cut short may have left its name alone.
    if (await queueOf(session, partition, name))
      await asDriver(session, { partition }, (scope) => scope.ask({ op: "undeploy", name }));
    await unregisterDeployment(session.redis, session.cluster, name);
  });
}
