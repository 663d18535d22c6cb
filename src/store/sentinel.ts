// Connections that follow the master which Sentinels name. ioredis's own connector believes the first Sentinel that
// answers, moves each connection by itself, misses a switch while it subscribes, and hides why a Sentinel refused it.
import { createConnection, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { AbstractConnector, Redis, type RedisOptions } from "ioredis";
import type { Millis } from "../protocol/ids.js";
import { show } from "../protocol/units.js";
import { type HostAndPort, parseSentinelUrl } from "../config/sentinel-url.js";
import { Bell, pause } from "../support/time.js";
import { tlsFilesOf, usesTls } from "../config/tls-files.js";
import { secureContext, tlsOptions } from "../config/tls.js";

const ASK_EVERY: Millis = 250;
const ANSWER_TIMEOUT: Millis = 3000;
const DISCONNECT_TIMEOUT: Millis = 100;

interface Master extends HostAndPort {
  /** Each failover has a higher one. */
  epoch: number;
  /** Whether it has a replica that a failover could choose. */
  hasCandidate: boolean;
}

/** One for each URL in a thread, so that all its connections move together. It lasts while it has followers. */
class Watch {
  private static readonly running = new Map<string, Watch>();
  master: Master | undefined;
  /** Why no Sentinel names a master. */
  failure: Error | undefined;
  /** Whether a replica could take the master's place. With most Sentinels out of reach, one has to assume so. */
  mayPromote = true;
  private readonly followers = new Set<() => void>();
  private readonly answers: (Master | Error | undefined)[];
  private readonly clients: Redis[];
  private readonly stopping = new AbortController();

  private constructor(private readonly url: string) {
    const { sentinels, sentinelLogin, name } = parseSentinelUrl(url);
    this.answers = sentinels.map(() => undefined);
    this.clients = sentinels.map(
      (sentinel) =>
        new Redis({
          ...sentinel,
          ...sentinelLogin,
          tls: usesTls(url) ? tlsOptions(tlsFilesOf(url), sentinel.host) : undefined,
          lazyConnect: true,
          enableReadyCheck: false,
          retryStrategy: null,
          connectTimeout: ANSWER_TIMEOUT,
          socketTimeout: ANSWER_TIMEOUT,
          disconnectTimeout: DISCONNECT_TIMEOUT,
        }),
    );
    this.clients.forEach((client, index) => void this.keepAsking(client, name, index));
  }

  static follow(url: string, onAnswer: () => void): Watch {
    const watch = Watch.running.get(url) ?? new Watch(url);
    Watch.running.set(url, watch);
    watch.followers.add(onAnswer);
    return watch;
  }

  leave(onAnswer: () => void): void {
    if (!this.followers.delete(onAnswer) || this.followers.size > 0) return;
    Watch.running.delete(this.url);
    this.stopping.abort();
    for (const client of this.clients) client.disconnect();
  }

  private async keepAsking(client: Redis, name: string, index: number): Promise<void> {
    const { signal } = this.stopping;
    // A command learns only that the connection has closed.
    let cause: Error | undefined;
    client.on("error", (error: Error) => (cause ??= error));
    for (; !signal.aborted; await pause(ASK_EVERY, signal)) {
      cause = undefined;
      this.answers[index] = await ask(client, name).catch((error: Error) => cause ?? error);
      this.conclude();
    }
  }

  /** While no Sentinel answers, connections stay with the master that they have. */
  private conclude(): void {
    const { answers } = this;
    const masters = answers.filter((answer): answer is Master => answer !== undefined && !(answer instanceof Error));
    if (answers.includes(undefined) && masters.length <= answers.length / 2) return;
    this.master = masters.sort((a, b) => b.epoch - a.epoch)[0] ?? this.master;
    this.mayPromote =
      masters.length < answers.length / 2 ||
      masters.some((each) => each.epoch === this.master?.epoch && each.hasCandidate);
    this.failure = masters.length > 0 ? undefined : (answers[0] as Error);
    for (const follower of [...this.followers]) follower();
  }
}

function fieldOf(state: string[], name: string): string {
  return state[state.indexOf(name) + 1] as string;
}

/** Sentinel's own rules. */
function isCandidate(replica: string[], master: string[]): boolean {
  const longestGap = 10 * Number(fieldOf(master, "down-after-milliseconds"));
  const isStale = Number(fieldOf(replica, "master-link-down-time")) > longestGap;
  return (
    !isStale && !/s_down|disconnected/.test(fieldOf(replica, "flags")) && fieldOf(replica, "slave-priority") !== "0"
  );
}

async function ask(sentinel: Redis, name: string): Promise<Master> {
  if (sentinel.status === "wait" || sentinel.status === "end") await sentinel.connect();
  // In this order, an old address never comes with a new epoch.
  const [state, [host, port], replicas] = (await Promise.all([
    sentinel.call("sentinel", "master", name),
    sentinel.call("sentinel", "get-master-addr-by-name", name),
    sentinel.call("sentinel", "replicas", name),
  ]).catch((error: Error) => {
    if (/No such master/.test(error.message)) throw new Error(`its Sentinels know no master ${show(name)}`);
    throw /unknown command/.test(error.message) ? new Error("it is not a Sentinel") : error;
  })) as [string[], [string, string], string[][]];
  const hasCandidate = replicas.some((replica) => isCandidate(replica, state));
  return { host, port: Number(port), epoch: Number(fieldOf(state, "config-epoch")), hasCandidate };
}

class MasterConnector extends AbstractConnector {
  private readonly news = new Bell();
  sentinels: Pick<Watch, "mayPromote"> = { mayPromote: true };

  constructor(private readonly url: string) {
    super(DISCONNECT_TIMEOUT);
  }

  /** Sentinels may name a server that has been demoted, until they hear of it. */
  override check({ role }: { role?: string }): boolean {
    return role !== "slave";
  }

  override disconnect(): void {
    super.disconnect();
    this.news.ring();
  }

  /** It rejects only after `disconnect`, since ioredis takes a rejection as the end. */
  async connect(emit: (type: string, error: Error) => void): Promise<Socket> {
    this.connecting = true;
    while (this.connecting) {
      try {
        return await this.dial();
      } catch (error) {
        if (this.connecting) emit("error", error as Error);
      }
      if (this.connecting) await this.news.wait(ASK_EVERY);
    }
    throw new Error("Connection is closed.");
  }

  private async dial(): Promise<Socket> {
    let onAnswer = this.news.ring;
    const follower = (): void => onAnswer();
    const watch = Watch.follow(this.url, follower);
    this.sentinels = watch;
    try {
      while (this.connecting && !watch.master && !watch.failure) await this.news.wait(ASK_EVERY);
      if (!this.connecting || !watch.master) throw watch.failure ?? new Error("Connection is closed.");
      const { host, port } = watch.master;
      const socket = usesTls(this.url)
        ? connectTls({ host, port, ...tlsOptions(tlsFilesOf(this.url), host) })
        : createConnection({ host, port });
      // The old master may be frozen, or take writes for seconds yet, so it is not left to hang up.
      onAnswer = () => void ((watch.master?.host !== host || watch.master.port !== port) && socket.destroy());
      socket.once("error", (error) => (this.firstError = error)).once("close", () => watch.leave(follower));
      return (this.stream = socket);
    } catch (error) {
      watch.leave(follower);
      throw error;
    }
  }
}

/** What the Sentinels of a connection say. Undefined if it has none. */
export function sentinelsOf(redis: Redis): MasterConnector["sentinels"] | undefined {
  const connector: unknown = Reflect.get(redis, "connector");
  return connector instanceof MasterConnector ? connector.sentinels : undefined;
}

export function sentinelOptions(url: string): RedisOptions {
  const { login, db } = parseSentinelUrl(url);
  return {
    ...login,
    db,
    // It tells ioredis to wait for the handshake. Unfit files are refused here, and not at each try.
    tls: usesTls(url) ? { secureContext: secureContext(tlsFilesOf(url)) } : undefined,
    Connector: class extends MasterConnector {
      constructor() {
        super(url);
      }
    },
  };
}
