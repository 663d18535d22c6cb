// History: for each topic a stream of pages, each under the number of its last event.
import type { Redis } from "ioredis";
import type { EventPage, NewPage, Topic } from "../protocol/events.js";
import { pack, unpack } from "../protocol/wire.js";
import type { PartitionKeys } from "./keys.js";
import type { Operand } from "./operands.js";

const PAGES_AT_ONCE = 32;

/** What commit.lua needs to add a page: the oldest id to keep, the page's own, and its content. */
export function pageOperands({ page, keep }: NewPage): Operand[] {
  return [`${Math.max(0, page.last - keep + 1)}`, `${page.last}-0`, pack(page)];
}

export async function readEvents(redis: Redis, keys: PartitionKeys, topic: Topic, after: number): Promise<EventPage[]> {
  const entries = await redis.xrangeBuffer(keys.events(topic), `${after + 1}`, "+", "COUNT", PAGES_AT_ONCE);
  return entries.map(([, fields]) => unpack(fields[1] as Buffer) as EventPage);
}
