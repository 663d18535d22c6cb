// What heddle needs of a Redis. It is checked at the start, since a lack would show later and obscurely.
import type { Redis } from "ioredis";
import { isClusterUrl } from "../config/redis-url.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import { publicAddress, type Settings } from "../config/settings.js";
import { identify } from "./cluster.js";
import { connectRedis, isAtLeast, type OutageMode, runScript, serverInfo } from "./redis.js";
import { allShards } from "./shards.js";

/** Those of heddle and of BullMQ, by a form of their arguments. `K` stands for a key of the cluster. */
const FORMS: Record<string, string> = {
  "": "EXEC INFO MULTI PING TIME",
  "0": "SCAN",
  "0 0": "EVAL EVALSHA WAIT",
  K: "DEL EXISTS GET HGETALL HKEYS HLEN HVALS INCR LLEN LPOP PERSIST PTTL RPOP SCARD SMEMBERS TYPE UNLINK XLEN ZCARD ZPOPMIN",
  "K 0":
    "BZPOPMIN HDEL HEXISTS HGET HMGET HSCAN LINDEX LPOS LPUSH PEXPIRE PEXPIREAT RPUSH SADD SET SISMEMBER SREM XDEL ZREM ZSCORE",
  "K 0 0":
    "HINCRBY HMSET HSET HSETNX LRANGE LREM LSET LTRIM XRANGE XREVRANGE XTRIM ZADD ZCOUNT ZRANGE ZRANGEBYSCORE " +
    "ZREMRANGEBYRANK ZREMRANGEBYSCORE ZREVRANGE ZREVRANGEBYSCORE",
  "K 0 0 0": "XADD",
  "K K": "RENAME RPOPLPUSH",
  "K K 0 0": "LMOVE",
  "STREAMS K 0": "XREAD",
};
export const COMMANDS = Object.entries(FORMS).flatMap(([form, names]) =>
  names.split(" ").map((name) => `${name} ${form}`),
);

type Place = Pick<Settings, "redisUrl" | "cluster">;

function refusal({ redisUrl }: Place, problem: string): UsageError {
  return new UsageError(`Redis at ${publicAddress(redisUrl)} ${problem}.`);
}

/** Refuses a Redis on which heddle cannot run. */
export async function checkRedis(redis: Redis, place: Place): Promise<void> {
  const keys = `the keys ${place.cluster}:*`;
  const deny = (names: string[]): UsageError =>
    refusal(place, `does not let this user run ${names.join(", ")} on ${keys}: allow that with ACL SETUSER`);
  const orDeny = (names: string[]) => (error: unknown) => {
    throw /^NOPERM|^ERR unknown command/.test(messageOf(error)) ? deny(names) : error;
  };
  const info = await serverInfo(redis, "server").catch(orDeny(["INFO"]));
  if (!isAtLeast(info, 7, 0))
    throw refusal(place, `has version ${info.get("redis_version")}, and heddle needs 7.0 or later: upgrade it`);
  const mode = info.get("redis_mode") ?? info.get("server_mode");
  if (mode === "cluster" && !isClusterUrl(place.redisUrl))
    throw refusal(place, "is a node of a Redis Cluster: name it as redis+cluster://HOST:PORT,HOST:PORT");
  if (mode === "sentinel") throw refusal(place, "is a Sentinel: name it as redis+sentinel://HOST:PORT/MASTER");
  const commands = [...COMMANDS, ...(isAtLeast(info, 7, 2) ? ["WAITAOF 0 0 0"] : [])];
  const samples = commands.map((command) => command.replace(/\bK\b/g, `${place.cluster}:key`));
  const denied = await runScript<string[]>(redis, "permitted", [], samples).catch(orDeny(["EVAL", "EVALSHA"]));
  if (denied.length > 0) throw deny(denied.sort());
}

/** Fails, with nothing left open, if Redis is not there, is unfit, or has the cluster in a later format. */
export async function connectChecked(place: Place, mode: OutageMode): Promise<Redis> {
  const redis = await connectRedis(place.redisUrl, mode);
  try {
    await checkRedis(redis, place);
    await identify(redis, place.cluster);
    return redis;
  } catch (error) {
    redis.disconnect();
    throw error;
  }
}

async function checkMaster(redis: Redis, place: Place): Promise<void> {
  const info = await serverInfo(redis, "memory", "persistence", "replication");
  const eviction = info.get("maxmemory_policy") ?? "noeviction";
  const otherwise = "If its data may be lost, set HEDDLE_THROWAWAY_REDIS=1";
  if (eviction !== "noeviction")
    throw refusal(place, `may evict locks and tables (${eviction}): set maxmemory-policy noeviction. ${otherwise}`);
  if (info.get("aof_enabled") === "0" && info.get("connected_slaves") === "0")
    throw refusal(place, `would lose all work in a restart: set appendonly yes, or give it a replica. ${otherwise}`);
}

/** Refuses a Redis that would lose what has been acknowledged. */
export async function checkPersistence(redis: Redis, place: Place): Promise<void> {
  await Promise.all((await allShards(redis)).map((shard) => checkMaster(shard, place)));
}
