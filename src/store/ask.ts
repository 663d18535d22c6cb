import type { Redis } from "ioredis";
import { newAddress } from "../link/link.js";
import type { Frame } from "../protocol/frames.js";
import type { Address, Millis } from "../protocol/ids.js";
import type { NodeRequest, StatusQuery } from "../protocol/messages.js";
import type { Asked } from "../protocol/questions.js";
import { pack, unpack } from "../protocol/wire/wire.js";
import type { PartitionKeys } from "./keys.js";
import { leaderOf } from "./lease.js";
import { appendToInbox } from "./partition.js";
import { readStream } from "./redis.js";

const BLOCK = 500;

/** How long an answer may take, and what is thrown after that. */
export interface Patience {
  timeout: Millis;
  error: Error;
}

/** Puts a question into a partition's inbox. Undefined if it has no leader, or loses it. */
export async function askLeader<Type extends Frame["type"]>(
  redis: Redis,
  keys: PartitionKeys,
  question: (address: Address) => StatusQuery | NodeRequest | Asked,
  patience?: Patience,
): Promise<{ frame: Extract<Frame, { type: Type }>; holder: string } | undefined> {
  const address = newAddress();
  const askedAt = performance.now();
  let leader = await leaderOf(redis, keys);
  if (leader) await appendToInbox(redis, keys, pack(question(address)));
  for (; leader; leader = await leaderOf(redis, keys)) {
    const [entry] = await readStream(redis, keys.replies(address), "0-0", BLOCK);
    if (!entry && patience && performance.now() - askedAt >= patience.timeout) throw patience.error;
    if (!entry) continue;
    await redis.del(keys.replies(address));
    return { frame: unpack(entry.bytes) as Extract<Frame, { type: Type }>, holder: leader };
  }
  return undefined;
}
