import type { Redis } from "ioredis";
import pLimit from "p-limit";
import type { Source } from "../http/source.js";
import { ConnectionError, HeddleError, messageOf } from "../protocol/errors.js";
import type { EventPage, Topic } from "../protocol/events.js";
import { askHolder } from "../replica/ask.js";
import type { Patience } from "../replica/ask.js";
import { identify, listPartitions } from "../store/cluster.js";
import { readEvents, readEventsBefore } from "../store/events.js";
import { PartitionKeys } from "../store/keys.js";
import { connectRedis } from "../store/redis.js";
import { publicAddress } from "../support/settings.js";
import type { Settings } from "../support/settings.js";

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
  private readonly lines: Redis[] = [];
  private readonly idle: Redis[] = [];

  private constructor(readonly services: { redis: Redis; settings: Settings }) {
    this.cluster = services.settings.cluster;
  }

  static async open(settings: Settings): Promise<RemoteSource> {
    const source = new RemoteSource({ redis: await connectRedis(settings.redisUrl, "strict"), settings });
    await identify(source.services.redis, settings.cluster).catch((error: unknown) => {
      source.close();
      throw error;
    });
    return source;
  }

  partitions(): Promise<string[]> {
    return listPartitions(this.services.redis, this.cluster).catch(this.explain);
  }

  ask(partition: string, envelope: Parameters<Source["ask"]>[1], patience?: Patience): ReturnType<Source["ask"]> {
    return this.turn(async () => {
      const line = this.idle.pop() ?? (await connectRedis(this.services.settings.redisUrl, "strict"));
      if (!this.lines.includes(line)) this.lines.push(line);
      return askHolder(line, this.keysOf(partition), envelope, patience ?? USUAL_PATIENCE)
        .catch(this.explain)
        .finally(() => this.idle.push(line));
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

  close(): void {
    for (const redis of [this.services.redis, ...this.lines]) redis.disconnect();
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
