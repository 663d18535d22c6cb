// A topic as server-sent events. The history is the only buffer, so a slow reader costs nothing and is told what it missed.
import type { ServerResponse } from "node:http";
import { z } from "zod";
import { UsageError } from "../../protocol/errors.js";
import type { Topic } from "../../protocol/events.js";
import type { Millis } from "../../protocol/ids.js";
import { Bell, pause } from "../../support/time.js";
import { failureOf } from "../failures.js";
import type { EventFilter } from "../inspect/history.js";
import { type Context, route } from "../route.js";
import { eventFilter } from "./cluster.js";

const POLL: Millis = 200;
/** How often the token of a reader that takes nothing is looked at. */
const STALLED_POLL: Millis = 1000;
/** Proxies end a connection that is silent for long. */
const KEEP_ALIVE: Millis = 15_000;

type Options = EventFilter & { topic: Topic; partition?: string | undefined; after?: number | undefined };

/** JSON has no line break, so users' text cannot end its event. */
function named(event: string, data: object): string {
  return `event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;
}

function lastEventId({ request }: Context): number | undefined {
  const id = request.headers["last-event-id"];
  if (!id) return undefined;
  if (/^\d{1,15}$/.test(String(id))) return Number(id);
  throw new UsageError("Last-Event-ID must be the id of an event: leave it out to start from now.");
}

async function sendEvents(
  raw: ServerResponse,
  partition: string,
  from: number,
  options: Options,
  context: Context,
): Promise<void> {
  const { inspector, who, closed } = context;
  const room = new Bell();
  raw.on("drain", room.ring).on("close", room.ring);
  for (let cursor = from, wroteAt = performance.now(); !closed.aborted;) {
    if (raw.writableNeedDrain) {
      await room.wait(STALLED_POLL);
      await context.checkToken();
      continue;
    }
    const grants = await inspector.grantsOf(partition, who);
    const next = await inspector.history.after(partition, options.topic, options, grants, cursor);
    // After the reading, so that nothing from after a revocation is sent.
    await context.checkToken();
    const parts = next.events.map((event) => `id: ${event.cursor}\ndata: ${JSON.stringify(event)}\n\n`);
    if (next.missed > 0) parts.unshift(named("missed", { missed: next.missed }));
    if (parts.length > 0 || performance.now() - wroteAt > KEEP_ALIVE) {
      // An id alone moves a reader's cursor past what its filter has left out.
      raw.write(`${parts.join("")}${next.events.at(-1)?.cursor === next.cursor ? "" : `id: ${next.cursor}\n\n`}`);
      wroteAt = performance.now();
    }
    if (next.cursor === cursor) await pause(POLL, closed);
    cursor = next.cursor;
  }
}

async function streamEvents(options: Options, context: Context): Promise<void> {
  const { inspector, who, request, reply } = context;
  const partition = await inspector.partitionOfEvents(options, who);
  const latest = await inspector.history.latest(partition, options.topic);
  const from = lastEventId(context) ?? options.after ?? latest;
  if (from > latest)
    throw new UsageError(`The cursor ${from} is past the last event, ${latest}: leave it out to start from now.`);
  const { raw } = reply.hijack();
  raw.writeHead(200, { "content-type": "text/event-stream", "x-accel-buffering": "no" });
  raw.write(`retry: 1000\nid: ${from}\n\n`);
  try {
    if (request.method !== "HEAD") await sendEvents(raw, partition, from, options, context);
    raw.end();
  } catch (error) {
    if (raw.writableNeedDrain) raw.destroy();
    else raw.end(named("end", failureOf(error, request, inspector.source).body));
  }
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
