import type { Redis } from "ioredis";
import pLimit from "p-limit";
import type { Source } from "../http/source.js";
import { ConnectionError, HeddleError, messageOf } from "../protocol/errors.js";
import type { EventPage, Topic } from "../protocol/events.js";
import { askLeader, type Patience } from "../store/ask.js";
import { listPartitions } from "../store/cluster.js";
import { readEvents, readEventsBefore } from "../store/events.js";
import { PartitionKeys } from "../store/keys.js";
import { connectRedis } from "../store/redis.js";
import { connectChecked } from "../store/requirements.js";
import { publicAddress, type Settings } from "../config/settings.js";
import type { Blob } from "../protocol/messages.js";
import type { S3Blobs } from "../store/s3/blobs.js";

/** Each waits on a connection of its own. */
const QUESTIONS_AT_ONCE = 8;
/** A question that is never answered must not keep its connection for ever. */
const USUAL_PATIENCE: Patience = {
  timeout: 60_000,
  error: new ConnectionError("The scheduler did not answer in a minute: see its log, and try again."),
};

/** A cluster on the services. It fails at once while Redis is away, and never sends a command twice. */
export class RemoteSource implements Source {
  readonly cluster: string;
  private readonly turn = pLimit(QUESTIONS_AT_ONCE);
  private readonly connections: Redis[] = [];
  private readonly idle: Redis[] = [];
  private opening: Promise<S3Blobs> | undefined;
  readonly services: NonNullable<Source["services"]>;

  private constructor(redis: Redis, settings: Settings) {
    this.cluster = settings.cluster;
    this.services = { redis, settings, blobs: () => this.blobs() };
  }

  static async open(settings: Settings): Promise<RemoteSource> {
    return new RemoteSource(await connectChecked(settings, "strict"), settings);
  }

  partitions(): Promise<string[]> {
    return listPartitions(this.services.redis, this.cluster).catch(this.explain);
  }

  ask(partition: string, envelope: Parameters<Source["ask"]>[1], patience?: Patience): ReturnType<Source["ask"]> {
    return this.turn(async () => {
      const redis = this.idle.pop() ?? (await connectRedis(this.services.settings.redisUrl, "strict"));
      if (!this.connections.includes(redis)) this.connections.push(redis);
      return askLeader(redis, this.keysOf(partition), envelope, patience ?? USUAL_PATIENCE)
        .catch(this.explain)
        .finally(() => this.idle.push(redis));
    });
  }

  eventsAfter(partition: string, topic: Topic, after: number): Promise<EventPage[]> {
    return readEvents(this.services.redis, this.keysOf(partition), topic, after).catch(this.explain);
  }

  async *eventsBefore(partition: string, topic: Topic, before: number, text?: string): AsyncGenerator<EventPage> {
    try {
      yield* readEventsBefore(this.services.redis, this.keysOf(partition), topic, before, text);
    } catch (error) {
      this.explain(error);
    }
  }

  async readBlob(blob: Blob): Promise<Uint8Array> {
    return (await this.blobs()).get(blob);
  }

  close(): void {
    this.opening?.then((blobs) => blobs.close()).catch(() => {});
    for (const redis of [this.services.redis, ...this.connections]) redis.disconnect();
  }

  /** S3 is opened on first use, so that all else works without it. */
  private blobs(): Promise<S3Blobs> {
    return (this.opening ??= import("../store/s3/blobs.js")
      .then(({ S3Blobs }) => S3Blobs.open(this.services.settings.s3))
      .catch((error: unknown) => {
        this.opening = undefined;
        throw error;
      }));
  }

  private keysOf(partition: string): PartitionKeys {
    return new PartitionKeys(this.cluster, partition);
  }

  private readonly explain = (error: unknown): never => {
    if (error instanceof HeddleError) throw error;
    throw new ConnectionError(
      `Redis at ${publicAddress(this.services.settings.redisUrl)} is away (${messageOf(error).replace(/\.$/, "")}): try again.`,
    );
  };
}
