// Reading a partition's history, and following it.
import { checkKeys, expect } from "../protocol/checks.js";
import { RejectedError } from "../protocol/errors.js";
import { type Events, TOPICS, type Topic } from "../protocol/events.js";
import type { Millis } from "../protocol/ids.js";
import type { Response } from "../protocol/requests.js";
import { parseCount, show } from "../protocol/units.js";
import { pause } from "../support/time.js";
import { currentScope } from "./context.js";
import { parseSignal } from "./deadline.js";
import type { Runtime } from "./runtime.js";
import type { Scope } from "./objects/scope.js";

/** How long a subscriber that has read everything waits before it looks again. */
const POLL: Millis = 100;

/** Something that happened. `cursor` is its number in its topic, and `at` the scheduler's time. */
export type HeddleEvent<Of extends Topic = Topic> = Events[Of] & { cursor: number; at: Date };

/** Stands for `count` events that were dropped from the history before they were read. */
export interface MissedEvents {
  type: "missed";
  count: number;
  cursor: number;
}

/** The options of `subscribe`. */
export interface SubscribeOptions {
  /** The `cursor` of the last event that was handled; 0 for all that is kept. Default: from now on. */
  after?: number;
  /** Ends the loop, without an error. */
  signal?: AbortSignal;
}

type Source = Pick<Runtime, "events">;

function parseTopic<Of extends Topic>(topic: Of, call: string): Of {
  return expect(topic, TOPICS.includes(topic), `The topic of ${call}`, `one of ${TOPICS.join(", ")}`);
}

/** The next few events after the one numbered `after`; none if it is the last. */
async function eventsAfter<Of extends Topic>(
  source: Source,
  topic: Of,
  after: number,
): Promise<(HeddleEvent<Of> | MissedEvents)[]> {
  let next = after + 1;
  return (await source.events(topic, after)).flatMap(({ at, last, events }) => {
    const first = last - events.length + 1;
    const missed: MissedEvents[] = first > next ? [{ type: "missed", count: first - next, cursor: first - 1 }] : [];
    const numbered = events.map((event, index) => ({ ...event, cursor: first + index, at: new Date(at) }));
    const unseen = numbered.slice(Math.max(0, next - first)) as unknown as HeddleEvent<Of>[];
    next = last + 1;
    return [...missed, ...unseen];
  });
}

/** The last `limit` events up to the one numbered `last`, as far as they are still stored. */
export async function lastEvents<Of extends Topic>(
  source: Source,
  topic: Of,
  limit: number,
  last: number,
): Promise<HeddleEvent<Of>[]> {
  const found: HeddleEvent<Of>[] = [];
  for (let after = Math.max(0, last - limit); after < last;) {
    const events = await eventsAfter(source, topic, after);
    for (const event of events) if (event.type !== "missed" && event.cursor <= last) found.push(event);
    after = events.at(-1)?.cursor ?? last;
  }
  return found;
}

async function* subscription<Of extends Topic>(
  scope: Scope,
  topic: Of,
  latest: Promise<Response>,
  { after, signal }: SubscribeOptions,
): AsyncGenerator<HeddleEvent<Of> | MissedEvents, void> {
  const last = (await latest) as number;
  let cursor = after ?? last;
  if (cursor > last) {
    throw new RejectedError(
      `The cursor ${cursor} is past the last event of ${show(topic)}, ${last}: it is another topic's or ` +
        "another partition's, or the store was rolled back. Subscribe without it.",
    );
  }
  while (!signal?.aborted) {
    const events = await scope.whileOpen(() => eventsAfter(scope.runtime, topic, cursor));
    for (const event of events) if (!signal?.aborted) yield event;
    cursor = events.at(-1)?.cursor ?? cursor;
    if (events.length === 0) await pause(POLL, signal);
  }
}

/** The partition's events of one topic, from this call on, for as long as the loop runs. */
export function subscribe<Of extends Topic>(
  topic: Of,
  options: SubscribeOptions = {},
): AsyncGenerator<HeddleEvent<Of> | MissedEvents, void> {
  const scope = currentScope("subscribe()");
  checkKeys(options, ["after", "signal"], "subscribe()");
  const after =
    options.after === undefined ? undefined : parseCount(options.after, `The option "after" of subscribe()`);
  const signal = parseSignal(options.signal, "subscribe()");
  // Asked now, in order with this program's calls, though the loop may begin later.
  const latest = scope.ask({ op: "cursor", topic: parseTopic(topic, "subscribe()") });
  latest.catch(() => {});
  return subscription(scope, topic, latest, { after, signal });
}

/** The last `limit` events of a topic that are still kept, oldest first. Default 1,000. */
export async function history<Of extends Topic>(
  topic: Of,
  options: { limit?: number } = {},
): Promise<HeddleEvent<Of>[]> {
  const scope = currentScope("history()");
  checkKeys(options, ["limit"], "history()");
  const limit = parseCount(options.limit ?? 1000, `The option "limit" of history()`);
  const last = (await scope.ask({ op: "cursor", topic: parseTopic(topic, "history()") })) as number;
  return lastEvents(scope.runtime, topic, limit, last);
}
