// Connections that last for one command.
import type { Redis } from "ioredis";
import type { Version } from "../../client/code/manifest.js";
import { connectTimeout, tokenUnless } from "../../client/driver/connection.js";
import { thisProcess } from "../../client/context.js";
import { Driver } from "../../client/driver/driver.js";
import { type JobOptions, parseProfile } from "../../client/driver/profile.js";
import { notify } from "../../client/report.js";
import type { Scope } from "../../client/objects/scope.js";
import { RemoteSource } from "../remote-source.js";
import { RemoteLink } from "../remote.js";
import { Inspector } from "../../http/inspect/inspector.js";
import type { Leaders } from "../../http/inspect/nodes.js";
import { UsageError } from "../../protocol/errors.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import { show } from "../../protocol/units.js";
import { askLeader } from "../../store/ask.js";
import { listPartitions } from "../../store/cluster.js";
import { DeadLetters } from "../../store/dead-letters.js";
import { Replication } from "../../store/durability.js";
import { PartitionKeys } from "../../store/keys.js";
import { connectChecked } from "../../store/requirements.js";
import { S3Blobs } from "../../store/s3/blobs.js";
import { hasServices, readSettings, type Settings } from "../../config/settings.js";
import { findEmbedded } from "../embedded/commands.js";
import { placeOf } from "../embedded/place.js";
import { withKeptWork } from "../embedded/start.js";

export interface Session {
  redis: Redis;
  settings: Settings;
  cluster: string;
  /** Resolves once what has been written to the shared keys would outlast a failover of Redis. */
  replicated(): Promise<void>;
}

export async function withSession<T>(use: (session: Session) => Promise<T>): Promise<T> {
  const settings = readSettings(process.env);
  const redis = await connectChecked(settings, "patient");
  try {
    const replication = new Replication(redis, settings.cluster, notify);
    return await use({ redis, settings, cluster: settings.cluster, replicated: () => replication.confirm() });
  } finally {
    redis.disconnect();
  }
}

/** Resolves once what a command has changed would outlast a failover of Redis. */
export async function untilReplicated(): Promise<void> {
  if (hasServices(process.env))
    await withSession(({ redis, cluster }) => new Replication(redis, cluster, notify).confirmAll());
}

/** With no services named, it is that of the embedded cluster of this folder, whether or not its program runs. */
export async function withInspector<T>(use: (inspector: Inspector) => Promise<T>): Promise<T> {
  const embedded = !hasServices(process.env) && (await findEmbedded(placeOf(process.env)));
  if (embedded) return use(new Inspector(embedded));
  const kept = !hasServices(process.env) && (await withKeptWork((source) => use(new Inspector(source))));
  if (kept) return kept[0];
  const source = await RemoteSource.open(readSettings(process.env));
  return use(new Inspector(source)).finally(() => source.close());
}

/** Unlike an inspector, it waits for as long as Redis or a leader takes. */
export function withLeaders<T>(use: (leaders: Leaders) => Promise<T>): Promise<T> {
  return withSession(({ redis, cluster }) =>
    use({
      partitions: () => listPartitions(redis, cluster),
      ask: (partition, envelope, patience) =>
        askLeader(redis, new PartitionKeys(cluster, partition), envelope, patience),
    }),
  );
}

export async function withBlobs<T>({ s3 }: Settings, use: (blobs: S3Blobs) => Promise<T>): Promise<T> {
  const blobs = await S3Blobs.open(s3);
  return use(blobs).finally(() => blobs.close());
}

export function withDeadLetters<T>(
  { redis, settings, cluster }: Session,
  use: (letters: DeadLetters) => Promise<T>,
): Promise<T> {
  return withBlobs(settings, (blobs) => use(new DeadLetters(redis, blobs, cluster)));
}

/** Only a job that ships code is placed in a tenant queue. The others look things up, or take them away. */
export async function asDriver<T>(
  { settings }: Session,
  { partition, version, ...job }: { partition: string; version?: Version } & Pick<JobOptions, "queue" | "user">,
  use: (scope: Scope) => Promise<T>,
): Promise<T> {
  const profile = {
    ...parseProfile({ name: `heddle ${process.argv[2]}`, ...job }, "the command"),
    isControlOnly: !version,
  };
  const link = await RemoteLink.open(settings, partition, "direct");
  const options = {
    profile,
    token: version && tokenUnless(job.user),
    version: version ?? null,
    connectTimeout: connectTimeout(),
  };
  const driver = await Driver.connect(link, options);
  thisProcess.driverScope = driver.scope;
  return use(driver.scope).finally(() => driver.close());
}

export interface PartitionFlags {
  partition: string;
  queue?: string;
}

export async function checkPartition({ redis, cluster }: Session, partition: string): Promise<void> {
  if (partition === DEFAULT_PARTITION || (await listPartitions(redis, cluster)).includes(partition)) return;
  throw new UsageError(`No partition is named ${show(partition)}: see "heddle status".`);
}

/** Connecting makes a partition, which a mistyped name must not do. */
export function inPartition<T>({ partition, queue }: PartitionFlags, use: (scope: Scope) => Promise<T>): Promise<T> {
  return withSession(async (session) => {
    await checkPartition(session, partition);
    return asDriver(session, { partition, queue }, use);
  });
}
