// Connections that last for one command.
import type { Redis } from "ioredis";
import { connectTimeout, tokenUnless } from "../client/connection.js";
import { thisProcess } from "../client/context.js";
import { Driver } from "../client/driver.js";
import { parseProfile } from "../client/profile.js";
import type { JobOptions } from "../client/profile.js";
import type { Scope } from "../client/scope.js";
import type { Shipment } from "../client/shipper.js";
import { RemoteSource } from "../cluster/remote-source.js";
import { RemoteLink } from "../cluster/remote.js";
import { Inspector } from "../http/inspector.js";
import type { Holders } from "../http/nodes.js";
import { askHolder } from "../replica/ask.js";
import { identify, listPartitions } from "../store/cluster.js";
import { DeadLetters } from "../store/dead-letters.js";
import { PartitionKeys } from "../store/keys.js";
import { connectRedis } from "../store/redis.js";
import { S3Blobs } from "../store/s3.js";
import { readSettings } from "../support/settings.js";
import type { Settings } from "../support/settings.js";

export interface Store {
  redis: Redis;
  settings: Settings;
  cluster: string;
}

export async function withStore<T>(use: (store: Store) => Promise<T>): Promise<T> {
  const settings = readSettings(process.env);
  const redis = await connectRedis(settings.redisUrl, "patient");
  try {
    await identify(redis, settings.cluster);
    return await use({ redis, settings, cluster: settings.cluster });
  } finally {
    redis.disconnect();
  }
}

export async function withInspector<T>(use: (inspector: Inspector) => Promise<T>): Promise<T> {
  const source = await RemoteSource.open(readSettings(process.env));
  return use(new Inspector(source)).finally(() => source.close());
}

/** Unlike an inspector, it waits for as long as Redis or a holder takes. */
export function withHolders<T>(use: (holders: Holders) => Promise<T>): Promise<T> {
  return withStore(({ redis, cluster }) =>
    use({
      partitions: () => listPartitions(redis, cluster),
      ask: (partition, envelope, patience) =>
        askHolder(redis, new PartitionKeys(cluster, partition), envelope, patience),
    }),
  );
}

export async function withDeadLetters<T>(
  { redis, settings, cluster }: Store,
  use: (letters: DeadLetters) => Promise<T>,
): Promise<T> {
  const blobs = await S3Blobs.open(settings.s3);
  return use(new DeadLetters(redis, blobs, cluster)).finally(() => blobs.close());
}

/** Only a job that ships code is placed in a tenant queue. The others look things up, or take them away. */
export async function asDriver<T>(
  { settings }: Store,
  { partition, shipment, ...job }: { partition: string; shipment?: Shipment } & Pick<JobOptions, "queue" | "user">,
  use: (scope: Scope) => Promise<T>,
): Promise<T> {
  const profile = { ...parseProfile({ name: `heddle ${process.argv[2]}`, ...job }, "the command"), isClerk: !shipment };
  const link = await RemoteLink.open(settings, partition, "direct");
  const options = {
    profile,
    token: shipment && tokenUnless(job.user),
    code: undefined,
    connectTimeout: connectTimeout(),
  };
  const driver = await Driver.connect(link, options, shipment);
  thisProcess.driverScope = driver.scope;
  return use(driver.scope).finally(() => driver.close());
}
