// Making a file a deployment's version, rolling back, and removing.
import { realpathSync, statSync } from "node:fs";
import type { Sources } from "../../client/code/layers.js";
import { lockPackages } from "../../client/code/package-lock.js";
import type { ParsedEnv } from "../../client/code/runtime-env.js";
import { tracedVersion, type TracedVersion } from "../../client/code/traced.js";
import type { Scope } from "../../client/objects/scope.js";
import { readSettings } from "../../config/settings.js";
import { cannotSpan, useInSpec, useInTerms } from "../../features/producers/spanning.js";
import { UsageError } from "../../protocol/errors.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import { parseTaskOptions } from "../../protocol/options.js";
import { parseCallOptions } from "../../protocol/call-terms.js";
import type { Version } from "../../protocol/submissions.js";
import { show } from "../../protocol/units.js";
import { partitionsOfDeployment, readRow, registerDeployment, unregisterDeployment } from "../../store/deployments.js";
import { PartitionKeys } from "../../store/keys.js";
import type { External } from "../../support/blobs.js";
import { findTasks } from "./find-tasks.js";
import { asDriver, type Session, withBlobs, withSession } from "./session.js";

export interface DeployOptions {
  name: string;
  queue?: string;
  user?: string;
  /** Sorted, so that a key has the same place however they were named. */
  partition?: string[];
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

function checkSpanning(name: string, tasks: Version["tasks"]): void {
  for (const [task, options] of tasks) {
    const option = useInTerms(parseCallOptions(task, options).terms);
    const use = useInSpec(parseTaskOptions(task, options)) ?? (option && `${option}, as task ${show(task)} does`);
    if (use) throw new UsageError(cannotSpan(name, use));
  }
}

/** It connects to all of them first, so that one with no leader leaves the others as they were. */
function inEach<T>(
  session: Session,
  [partition, ...others]: string[],
  job: Omit<Parameters<typeof asDriver>[1], "partition">,
  use: (scopes: Scope[]) => Promise<T>,
): Promise<T> {
  if (partition === undefined) return use([]);
  return asDriver(session, { ...job, partition }, (scope) =>
    inEach(session, others, job, (scopes) => use([scope, ...scopes])),
  );
}

export function deployVersion(
  { version, tasks }: Built,
  options: DeployOptions,
  filePrefixes: string[],
): Promise<void> {
  const { name, user, keep } = options;
  return withSession(async (session) => {
    const { redis, cluster } = session;
    const partitions = options.partition ?? (await partitionsOfDeployment(redis, cluster, name)) ?? [DEFAULT_PARTITION];
    const spans = partitions.length > 1 ? partitions : undefined;
    if (spans) checkSpanning(name, tasks);
    const queue = options.queue ?? (await queueOf(session, partitions[0] as string, name));
    await inEach(session, partitions, { queue, user, version }, async (scopes) => {
      const own = await registerDeployment(redis, cluster, name, partitions);
      if (own.join() !== partitions.join())
        throw new UsageError(
          `Deployment ${show(name)} is in partition ${own.map(show).join(", ")}: remove it first to move it.`,
        );
      const request = { op: "deploy", name, hash: version.hash, tasks, keep, filePrefixes, spans } as const;
      await Promise.all(scopes.map((scope) => scope.ask(request)));
      // Its name may be on another shard.
      await session.replicated();
    });
  });
}

function withDeployment<T>(name: string, use: (session: Session, partitions: string[]) => Promise<T>): Promise<T> {
  return withSession(async (session) => {
    const partitions = await partitionsOfDeployment(session.redis, session.cluster, name);
    if (partitions) return use(session, partitions);
    throw new UsageError(`There is no deployment ${show(name)}: see "heddle list deployments".`);
  });
}

/** The oldest of the current versions, if a deploy or a rollback was cut short and has left several. */
async function laggingVersion({ redis, cluster }: Session, partitions: string[], name: string): Promise<string | null> {
  const rows = await Promise.all(
    partitions.map((each) => readRow(redis, new PartitionKeys(cluster, each), "deployments", name)),
  );
  const [oldest, ...others] = rows.flatMap((row) => row?.[1][0] ?? []).sort((a, b) => a.deployedAt - b.deployedAt);
  return oldest && others.some(({ hash }) => hash !== oldest.hash) ? oldest.hash : null;
}

/** With null, to the version before the current one. Gives the version that is current now. */
export function rollBack(name: string, wanted: string | null): Promise<string> {
  return withDeployment(name, (session, partitions) =>
    inEach(session, partitions, {}, async (scopes) => {
      let version = wanted ?? (await laggingVersion(session, partitions, name));
      for (const scope of scopes) version = (await scope.ask({ op: "rollback", name, version })) as string;
      return version as string;
    }),
  );
}

export function removeDeployment(name: string): Promise<void> {
  return withDeployment(name, async (session, partitions) => {
    for (const partition of partitions)
      // A deploy that was cut short may have left its name alone.
      if (await queueOf(session, partition, name))
        await asDriver(session, { partition }, (scope) => scope.ask({ op: "undeploy", name }));
    await unregisterDeployment(session.redis, session.cluster, name);
  });
}
