// A topic as server-sent events. The history is the only buffer, so a slow reader costs nothing and is told what it missed.
import { z } from "zod";
import { UsageError } from "../../protocol/errors.js";
import type { Topic } from "../../protocol/events.js";
import type { Millis } from "../../protocol/ids.js";
import { pause } from "../../support/time.js";
import type { EventFilter } from "../inspect/history.js";
import { type Context, route } from "../route.js";
import { eventFilter } from "./fields.js";
import { KEEP_ALIVE, named, sendEvents } from "./server-sent.js";

const POLL: Millis = 200;

type Options = EventFilter & { topic: Topic; partition?: string | undefined; after?: number | undefined };

function lastEventId({ request }: Context): number | undefined {
  const id = request.headers["last-event-id"];
  if (!id) return undefined;
  if (/^\d{1,15}$/.test(String(id))) return Number(id);
  throw new UsageError("Last-Event-ID must be the id of an event: leave it out to start from now.");
}

async function* eventsAfter(
  partition: string,
  from: number,
  options: Options,
  { inspector, who, closed }: Context,
): AsyncGenerator<string> {
  for (let cursor = from, wroteAt = performance.now(); ;) {
    const grants = await inspector.grantsOf(partition, who);
    const next = await inspector.history.after(partition, options.topic, options, grants, cursor);
    const parts = next.events.map((event) => `id: ${event.cursor}\ndata: ${JSON.stringify(event)}\n\n`);
    if (next.missed > 0) parts.unshift(named("missed", { missed: next.missed }));
    if (parts.length > 0 || performance.now() - wroteAt > KEEP_ALIVE) {
      // An id alone moves a reader's cursor past what its filter has left out.
      if (next.events.at(-1)?.cursor !== next.cursor) parts.push(`id: ${next.cursor}\n\n`);
      wroteAt = performance.now();
    }
    yield parts.join("");
    if (next.cursor === cursor) await pause(POLL, closed);
    cursor = next.cursor;
  }
}

async function streamEvents(options: Options, context: Context): Promise<void> {
  const { inspector, who } = context;
  const partition = await inspector.partitionOfEvents(options, who);
  const latest = await inspector.history.latest(partition, options.topic);
  const from = lastEventId(context) ?? options.after ?? latest;
  if (from > latest)
    throw new UsageError(`The cursor ${from} is past the last event, ${latest}: leave it out to start from now.`);
  await sendEvents(context, `retry: 1000\nid: ${from}\n\n`, eventsAfter(partition, from, options, context));
}

export const EVENT_ROUTES = [
  route("GET /api/events/:topic", "view", {
    summary: "A topic's events as they happen, as server-sent events",
    input: eventFilter.extend({
      after: z.coerce.number().int().min(0).optional().describe("A cursor; Last-Event-ID comes first. Default: now."),
    }),
    contentType: "text/event-stream",
    answer: streamEvents,
  }),
];
