// What the routes share that answer with server-sent events.
import type { Millis } from "../../protocol/ids.js";
import { Bell } from "../../support/time.js";
import { failureOf } from "../failures.js";
import type { Context } from "../route.js";

/** How often the token of a reader that takes nothing is looked at. */
const STALLED_POLL: Millis = 1000;
/** Proxies end a connection that is silent for long. */
export const KEEP_ALIVE: Millis = 15_000;

/** JSON has no line break, so users' text cannot end its event. */
export function named(event: string, data: object): string {
  return `event: ${event}\ndata: ${JSON.stringify(data)}\n\n`;
}

/** Writes `first`, and then each text of `events` once the reader has room for it. */
export async function sendEvents(context: Context, first: string, events: AsyncIterable<string>): Promise<void> {
  const { inspector, request, reply, closed } = context;
  const { raw } = reply.hijack();
  const room = new Bell();
  raw.on("drain", room.ring).on("close", room.ring);
  raw.writeHead(200, { "content-type": "text/event-stream", "x-accel-buffering": "no" });
  raw.write(first);
  try {
    for await (const text of request.method === "HEAD" ? [] : events) {
      // After the reading, so that nothing from after a revocation is sent.
      await context.checkToken();
      if (text) raw.write(text);
      while (raw.writableNeedDrain && !closed.aborted) await room.wait(STALLED_POLL).then(() => context.checkToken());
      if (closed.aborted) break;
    }
    raw.end();
  } catch (error) {
    if (raw.writableNeedDrain) raw.destroy();
    else raw.end(named("end", failureOf(error, request, inspector.source).body));
  }
}
