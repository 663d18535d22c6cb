import { readFileSync } from "node:fs";
import { Redis, type RedisOptions } from "ioredis";
import { ConnectionError, messageOf } from "../protocol/errors.js";
import { isClusterUrl, isSentinelUrl } from "../config/redis-url.js";
import { publicAddress } from "../config/settings.js";
import { tlsFilesOf, usesTls } from "../config/tls-files.js";
import { explainFailure, tlsOptions } from "../config/tls.js";
import { followingOptions } from "./masters/connector.js";
import { explainingOutages } from "./outages.js";
import { ShardedRedis } from "./shards.js";

const RECONNECT_DELAY = 200;
const CONNECT_TIMEOUT = 5000;
/** A connection that answers nothing for this long is made anew. It is above every blocking read. */
const SOCKET_TIMEOUT = 15_000;

/**
 * For a connection that carries heartbeats, and makes no blocking read. While packets are lost, TCP doubles its pauses,
 * so a connection stays silent for up to as long again as the cut. A new one is through in about a second.
 */
const HEARTBEAT_TIMEOUTS = { socketTimeout: 5000, connectTimeout: 2000 };

/**
 * During an outage, a `patient` connection keeps its commands and sends them again, so they must be safe to repeat.
 * A `strict` one rejects them, and never sends one twice.
 */
export type OutageMode = "patient" | "strict";

const OUTAGE_MODES: Record<OutageMode, RedisOptions> = {
  patient: { maxRetriesPerRequest: null },
  strict: { maxRetriesPerRequest: 0, enableOfflineQueue: false, autoResendUnfulfilledCommands: false },
};

/** What a master answers once it has been demoted: to a write, and to a read that was blocked. */
const DEMOTED = /^(READONLY|UNBLOCKED force unblock)/;
/** What a Redis Cluster answers in place of running a command, while a slot moves or has no master. */
const UNSETTLED = /^(MOVED|ASK|TRYAGAIN|CLUSTERDOWN) /;
const SEND_AGAIN = 2;

function reconnectOnError(url: string, mode: OutageMode): RedisOptions["reconnectOnError"] {
  const isPatient = mode === "patient";
  // A slot's keys are waited for until all have moved, since a script needs them together.
  if (isClusterUrl(url))
    return ({ message }) => isPatient && (UNSETTLED.test(message) || DEMOTED.test(message)) && SEND_AGAIN;
  // A host name may lead to the new master too, but only Sentinels are sure to find one.
  return ({ message }) => DEMOTED.test(message) && (isSentinelUrl(url) && isPatient ? SEND_AGAIN : true);
}

function clientFor(url: string, options: RedisOptions): Redis {
  if (isClusterUrl(url)) return new ShardedRedis(url, options);
  if (isSentinelUrl(url)) return new Redis({ ...options, ...followingOptions(url) });
  return new Redis(url, {
    ...options,
    ...(usesTls(url) && { tls: tlsOptions(tlsFilesOf(url), new URL(url).hostname) }),
  });
}

/** It connects on first use, and for ever after. */
export function createRedis(url: string, mode: OutageMode): Redis {
  const redis = clientFor(url, {
    ...OUTAGE_MODES[mode],
    lazyConnect: true,
    connectTimeout: CONNECT_TIMEOUT,
    socketTimeout: SOCKET_TIMEOUT,
    disconnectTimeout: 100,
    retryStrategy: () => RECONNECT_DELAY,
    reconnectOnError: reconnectOnError(url, mode),
  });
  // Each failure also reaches a command or ends in a reconnection.
  return redis.on("error", () => {}).setMaxListeners(0);
}

/** Has `redis` made anew soon enough for a node's timeout. Its first connection may take as long as any other. */
export function carryingHeartbeats(redis: Redis): Redis {
  const shorten = (): void => void Object.assign(redis.options, HEARTBEAT_TIMEOUTS);
  if (redis.status === "ready") shorten();
  return redis.once("ready", shorten);
}

/** Redis hangs up without a word on a client whose certificate it refuses, and on one that speaks no TLS. */
function remedyFor(url: string, error: unknown): string | undefined {
  if (!/ECONNRESET|EPIPE|Connection is closed/.test(messageOf(error))) return undefined;
  return usesTls(url)
    ? "if it asks for a client certificate, set HEDDLE_CERT_FILE and HEDDLE_KEY_FILE to one that it trusts"
    : "start it, or correct HEDDLE_REDIS_URL, which begins with rediss for TLS";
}

/** Fails at once, and says why, if Redis is not there. */
export async function connectRedis(url: string, mode: OutageMode): Promise<Redis> {
  const redis = createRedis(url, mode);
  let timer: NodeJS.Timeout | undefined;
  try {
    await new Promise((resolve, reject) => {
      const giveUp = (): void => reject(new Error("it does not answer"));
      // A server that has answered may be loading its data, which takes as long as it takes.
      timer = setTimeout(() => redis.stream?.bytesRead || giveUp(), CONNECT_TIMEOUT);
      redis.once("error", reject).connect().then(resolve, reject);
    });
    return explainingOutages(redis, url);
  } catch (error) {
    redis.disconnect();
    throw new ConnectionError(
      `Cannot reach Redis at ${publicAddress(url)} ${explainFailure(error, "HEDDLE_REDIS_URL", remedyFor(url, error))}.`,
    );
  } finally {
    clearTimeout(timer);
  }
}

/** Runs a script of `lua/`, whose head gives its contract. */
export function runScript<Result>(
  redis: Redis,
  script: string,
  keys: string[],
  args: (string | number | Buffer)[],
): Promise<Result> {
  const name = `heddle_${script}`;
  if (!(name in redis))
    redis.defineCommand(name, { lua: readFileSync(new URL(`lua/${script}.lua`, import.meta.url), "utf8") });
  // As arrays, since a commit has more arguments than a call can take.
  return (Reflect.get(redis, name) as (...all: unknown[]) => Promise<Result>).call(redis, keys.length, keys, args);
}

export interface StreamEntry {
  id: string;
  bytes: Buffer;
}

/** The entries after `cursor`, waiting up to `block` ms for the first. It needs a connection to itself. */
export async function readStream(redis: Redis, key: string, cursor: string, block: number): Promise<StreamEntry[]> {
  const streams = await redis.xreadBuffer("COUNT", 64, "BLOCK", Math.ceil(block), "STREAMS", key, cursor);
  return (streams?.[0]?.[1] ?? []).map(([id, fields]) => ({ id: id.toString("latin1"), bytes: fields[1] as Buffer }));
}

/** The fields of `INFO`'s sections. */
export async function serverInfo(redis: Redis, ...sections: string[]): Promise<Map<string, string>> {
  const text = (await Promise.all(sections.map((section) => redis.info(section)))).join("\n");
  return new Map([...text.matchAll(/^(\w+):(.*?)\r?$/gm)].map(([, name, value]) => [name as string, value as string]));
}

/** `info` has the section "server". */
export function isAtLeast(info: Map<string, string>, major: number, minor: number): boolean {
  const [first = 0, second = 0] = (info.get("redis_version") ?? "").split(".").map(Number);
  return first > major || (first === major && second >= minor);
}
