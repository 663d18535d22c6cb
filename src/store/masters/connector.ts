// A connection that follows a master: the one that Sentinels name, or the one that has a hash slot.
import { createConnection, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { AbstractConnector, type Redis, type RedisOptions } from "ioredis";
import { isSentinelUrl, parseClusterUrl, parseSentinelUrl } from "../../config/redis-url.js";
import { tlsFilesOf, usesTls } from "../../config/tls-files.js";
import { secureContext, tlsOptions } from "../../config/tls.js";
import { Bell } from "../../support/time.js";
import { SentinelWatch } from "./sentinels.js";
import { SlotWatch } from "./slots.js";
import { ASK_EVERY, DISCONNECT_TIMEOUT, Watch } from "./watch.js";

class MasterConnector extends AbstractConnector {
  private readonly news = new Bell();
  private watch: Watch | undefined;

  constructor(
    private readonly url: string,
    private readonly slot: number,
  ) {
    super(DISCONNECT_TIMEOUT);
  }

  get mayPromote(): boolean {
    return this.watch?.mayPromote(this.slot) ?? true;
  }

  /** A server that has been demoted is still named for a moment. */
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
    const { url, slot } = this;
    let onAnswer = this.news.ring;
    const follower = (): void => onAnswer();
    const watch = (this.watch = Watch.follow(isSentinelUrl(url) ? SentinelWatch : SlotWatch, url, follower));
    try {
      while (this.connecting && !watch.masterOf(slot) && !watch.failure) await this.news.wait(ASK_EVERY);
      const master = watch.masterOf(slot);
      if (!this.connecting || !master) throw watch.failure ?? new Error("Connection is closed.");
      const { host, port } = master;
      const socket = usesTls(url)
        ? connectTls({ host, port, ...tlsOptions(tlsFilesOf(url), host) })
        : createConnection({ host, port });
      // The old master may be frozen, or take writes for seconds yet, so it is not left to hang up.
      onAnswer = (): void => {
        const named = watch.masterOf(slot) ?? master;
        if (named.host !== host || named.port !== port) socket.destroy();
      };
      socket.once("error", (error) => (this.firstError = error)).once("close", () => watch.leave(follower));
      return (this.stream = socket);
    } catch (error) {
      watch.leave(follower);
      throw error;
    }
  }
}

/** Whether a replica could take the place of the connection's master. Undefined if nobody watches that. */
export function mayPromote(redis: Redis): boolean | undefined {
  const connector: unknown = Reflect.get(redis, "connector");
  return connector instanceof MasterConnector ? connector.mayPromote : undefined;
}

export function followingOptions(url: string, slot = 0): RedisOptions {
  const { login, db } = isSentinelUrl(url) ? parseSentinelUrl(url) : { ...parseClusterUrl(url), db: 0 };
  return {
    ...login,
    db,
    // It tells ioredis to wait for the handshake. Unfit files are refused here, and not at each try.
    tls: usesTls(url) ? { secureContext: secureContext(tlsFilesOf(url)) } : undefined,
    Connector: class extends MasterConnector {
      constructor() {
        super(url, slot);
      }
    },
  };
}
