// History: for each topic a stream of pages, each under the number of its last event.
import type { Redis } from "ioredis";
import type { EventPage, NewPage, Topic } from "../protocol/events.js";
import { MIB } from "../protocol/units.js";
import { pack, unpack } from "../protocol/wire/wire.js";
import type { PartitionKeys } from "./keys.js";
import type { Operand } from "./operands.js";

const PAGES_AT_ONCE = 32;
/** What Redis stores for a page besides its content. */
const ENTRY_BYTES = 32;

/** What commit.lua needs to add a page: the oldest id to keep, the page's own, and its content. */
export function pageOperands({ page, keep, room }: NewPage): Operand[] {
  const packed = pack(page);
  // Older events are taken to be as large as these.
  const fitting = Math.ceil((room * page.events.length) / (packed.length + ENTRY_BYTES));
  return [`${Math.max(0, page.last - Math.min(keep, fitting) + 1)}`, `${page.last}-0`, packed];
}

export async function readEvents(redis: Redis, keys: PartitionKeys, topic: Topic, after: number): Promise<EventPage[]> {
  const entries = await redis.xrangeBuffer(keys.events(topic), `${after + 1}`, "+", "COUNT", PAGES_AT_ONCE);
  return entries.map(([, fields]) => unpack(fields[1] as Buffer) as EventPage);
}

/** Newest first. It takes a few at a time, more as it goes on, and unpacks only those that have `text`. */
export async function* readEventsBefore(
  redis: Redis,
  keys: PartitionKeys,
  topic: Topic,
  before: number,
  text?: string,
): AsyncGenerator<EventPage> {
  const key = keys.events(topic);
  // A page is under its last event, so the one that has the event before `before` may be under a later one.
  const [first] = before < Infinity ? await redis.xrangeBuffer(key, `${before}`, "+", "COUNT", 1) : [];
  for (let from = first ? first[0].toString() : "+", count = 4; ;) {
    const entries = await redis.xrevrangeBuffer(key, from, "-", "COUNT", count);
    const pages = entries.map(([, fields]) => fields[1] as Buffer);
    for (const packed of pages) if (text === undefined || packed.includes(text)) yield unpack(packed) as EventPage;
    if (entries.length < count) return;
    from = `(${entries.at(-1)?.[0].toString()}`;
    const bytes = pages.reduce((sum, { length }) => sum + length, 1);
    count = Math.ceil(Math.min(4 * count, 2000, (count * MIB) / bytes));
  }
}
