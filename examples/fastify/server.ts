// A Fastify server that streams a task's tokens to a page. Reload the page halfway, and it misses nothing.
//
//   heddle run examples/fastify/server.ts [PORT]
import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { Readable } from "node:stream";
import Fastify from "fastify";
import { connect, disconnect, follow, use } from "heddle";
import { tell } from "./tasks.js";

const app = Fastify();
const closing = new AbortController();

const requestId = new AsyncLocalStorage<string>();
app.addHook("preHandler", (request, _, done) => requestId.run(request.id, done));
use({
  call({ meta }, next) {
    meta.requestId = requestId.getStore();
    next();
  },
});

async function* eventsOf(key: string, after: string | undefined, signal: AbortSignal): AsyncGenerator<string> {
  try {
    for await (const { value, cursor, restarted } of follow(key, { after, signal }))
      yield `${restarted ? "event: restart\ndata:\n\n" : ""}id: ${cursor}\ndata: ${JSON.stringify(value)}\n\n`;
    yield `event: end\ndata: "Done."\n\n`;
  } catch (error) {
    // When the server shuts down, the browser goes on with the next one.
    if (!signal.aborted) yield `event: end\ndata: ${JSON.stringify((error as Error).message)}\n\n`;
  }
}

app.get("/", (_, reply) => reply.type("text/html").send(readFileSync(new URL("page.html", import.meta.url))));

app.post<{ Body: { topic: string } }>("/stories", async ({ body }) => {
  const key = randomUUID();
  await tell.submit([body], { key, ttl: "1h" });
  return { key };
});

app.get<{ Params: { key: string } }>("/stories/:key", ({ params, headers }, reply) => {
  const left = new AbortController();
  reply.raw.on("close", () => left.abort());
  const signal = AbortSignal.any([left.signal, closing.signal]);
  const events = eventsOf(params.key, headers["last-event-id"]?.toString(), signal);
  return reply.type("text/event-stream").header("connection", "close").send(Readable.from(events));
});

// Open streams end first, then the requests that are under way, and then the connection that those have used.
app.addHook("preClose", async () => closing.abort());
app.addHook("onClose", disconnect);
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => void app.close());

await connect();
console.log(await app.listen({ host: "127.0.0.1", port: Number(process.argv[2] ?? 3000) }));
