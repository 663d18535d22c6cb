// A partition's Pub/Sub channels. They only make a takeover quicker, so heddle also runs where an ACL forbids them.
import type { Redis } from "ioredis";
import type { Millis } from "../protocol/ids.js";
import { within } from "../support/time.js";
import type { PartitionKeys } from "./keys.js";
import { splitOperands } from "./operands.js";
import { connectRedis, type OutageMode } from "./redis.js";
import { shardOf } from "./shards.js";

const PATIENCE: Millis = 5000;

export interface Subscription {
  /** Its own connection. */
  redis: Redis;
  close(): void;
}

export interface Commit {
  number: number;
  /** A row of null is deleted. */
  changes: Iterable<[table: string, id: string, row: Buffer | null]>;
}

export async function subscribe(
  url: string,
  mode: OutageMode,
  keys: PartitionKeys,
  name: string,
): Promise<Subscription> {
  const own = await connectRedis(url, mode);
  const subscription = { redis: shardOf(own, keys), close: (): void => own.disconnect() };
  try {
    if (await within(PATIENCE, subscription.redis.ssubscribe(keys.channel(name)))) return subscription;
    throw new Error("Redis does not answer");
  } catch (error) {
    subscription.close();
    throw error;
  }
}

/** Undefined if Redis will not tell. */
export async function countSubscribers(redis: Redis, keys: PartitionKeys, name: string): Promise<number | undefined> {
  const counts = await shardOf(redis, keys)
    .pubsub("SHARDNUMSUB", keys.channel(name))
    .catch(() => []);
  return counts[1] as number | undefined;
}

function* changesIn(keys: PartitionKeys, operations: Buffer[]): Commit["changes"] {
  const prefix = keys.table("");
  for (let at = 0; at < operations.length; at += 3) {
    const [command, key, joined] = operations.slice(at, at + 3) as [Buffer, Buffer, Buffer];
    const [table, operands] = [key.toString().slice(prefix.length), splitOperands(joined)];
    const hasRows = command.toString() === "HSET";
    for (let index = 0; index < operands.length; index += hasRows ? 2 : 1)
      yield [table, String(operands[index]), hasRows ? (operands[index + 1] as Buffer) : null];
  }
}

/** Reads what commit.lua publishes. */
export function readCommit(keys: PartitionKeys, message: Buffer): Commit {
  const [number, ...operations] = splitOperands(message);
  return { number: Number(String(number)), changes: changesIn(keys, operations) };
}
