// Finding out which server is a master now.
import { Redis, type RedisOptions } from "ioredis";
import type { HostAndPort } from "../../config/redis-url.js";
import { tlsFilesOf, usesTls } from "../../config/tls-files.js";
import { tlsOptions } from "../../config/tls.js";
import type { Millis } from "../../protocol/ids.js";

export const ASK_EVERY: Millis = 250;
export const DISCONNECT_TIMEOUT: Millis = 100;
const ANSWER_TIMEOUT: Millis = 3000;

type WatchClass = new (url: string) => Watch;

/** A server that is asked about the masters. */
export class Informant {
  private readonly client: Redis;
  private cause: Error | undefined;

  constructor(url: string, server: HostAndPort, login: RedisOptions) {
    this.client = new Redis({
      ...server,
      ...login,
      tls: usesTls(url) ? tlsOptions(tlsFilesOf(url), server.host) : undefined,
      lazyConnect: true,
      enableReadyCheck: false,
      retryStrategy: null,
      connectTimeout: ANSWER_TIMEOUT,
      socketTimeout: ANSWER_TIMEOUT,
      disconnectTimeout: DISCONNECT_TIMEOUT,
    });
    // A command learns only that the connection has closed.
    this.client.on("error", (error: Error) => (this.cause ??= error));
  }

  /** Gives the answer, or why there is none. */
  async ask<Answer>(question: (client: Redis) => Promise<Answer>): Promise<Answer | Error> {
    const { client } = this;
    this.cause = undefined;
    try {
      if (client.status === "wait" || client.status === "end") await client.connect();
      return await question(client);
    } catch (error) {
      return this.cause ?? (error as Error);
    }
  }

  close(): void {
    this.client.disconnect();
  }
}

/** One for each URL in a thread, so that all its connections move together. It lasts while it has followers. */
export abstract class Watch {
  private static readonly running = new Map<string, Watch>();
  /** Why nobody names a master. */
  failure: Error | undefined;
  protected readonly stopping = new AbortController();
  private readonly followers = new Set<() => void>();

  constructor(protected readonly url: string) {}

  static follow(Kind: WatchClass, url: string, onAnswer: () => void): Watch {
    const watch = Watch.running.get(url) ?? new Kind(url);
    Watch.running.set(url, watch);
    watch.followers.add(onAnswer);
    return watch;
  }

  leave(onAnswer: () => void): void {
    if (!this.followers.delete(onAnswer) || this.followers.size > 0) return;
    Watch.running.delete(this.url);
    this.stopping.abort();
  }

  /** The last that was named. Only a Redis Cluster has another for each hash slot. */
  abstract masterOf(slot: number): HostAndPort | undefined;

  /** Whether a replica could take that master's place. */
  abstract mayPromote(slot: number): boolean;

  protected tellFollowers(): void {
    for (const follower of [...this.followers]) follower();
  }
}
