// How commands reach a running embedded cluster: one call of its `Source` on each connection to a Unix socket.
import { existsSync, readdirSync } from "node:fs";
import { connect, createServer, type Server } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Source } from "../../http/source.js";
import { ConnectionError, messageOf, ObjectLostError } from "../../protocol/errors.js";
import type { EventPage, Topic } from "../../protocol/events.js";
import type { Address } from "../../protocol/ids.js";
import { framer, unframer } from "../../workers/framing.js";
import { type Place, socketNameOf } from "./place.js";
import type { Blob } from "../../protocol/messages.js";

type Call =
  | { op: "hello" }
  | { op: "ask"; envelope: ReturnType<Parameters<Source["ask"]>[1]> }
  | { op: "blob"; blob: Blob }
  | { op: "after"; topic: Topic; after: number }
  | { op: "before"; topic: Topic; before: number; text: string | undefined };

export interface Greeting {
  partition: string;
  isKeeping: boolean;
}

async function answer(source: Source, call: Call, greeting: Greeting): Promise<unknown> {
  const { partition } = greeting;
  if (call.op === "hello") return greeting;
  if (call.op === "ask") return source.ask(partition, (address) => ({ ...call.envelope, address }));
  if (call.op === "blob") return source.readBlob(call.blob).catch(() => null);
  if (call.op === "after") return source.eventsAfter(partition, call.topic, call.after);
  const pages: EventPage[] = [];
  for await (const page of source.eventsBefore(partition, call.topic, call.before, call.text)) pages.push(page);
  return pages;
}

/** Only the node's user can enter its `folder`. It keeps no program alive. */
export function serveCommands(folder: string, place: Place, source: Source, greet: () => Greeting): Server {
  const server = createServer((socket) => {
    const read = unframer<Call>(async (call) => socket.end(framer()({ answer: await answer(source, call, greet()) })));
    socket.on("error", () => {}).unref();
    socket.on("data", (chunk: Buffer) => {
      try {
        read(chunk);
      } catch {
        socket.destroy();
      }
    });
  });
  // A path too long for a socket costs only the commands, which then say that they find no cluster.
  return server
    .on("error", () => {})
    .listen(join(folder, socketNameOf(place)))
    .unref();
}

function callAt<Answer>(path: string, call: Call): Promise<Answer> {
  return new Promise((resolve, reject) => {
    const gone = (why: string): void =>
      reject(new ConnectionError(`The embedded cluster has gone (${why}): start its program again.`));
    const socket = connect(path).on(
      "data",
      unframer<{ answer: Answer }>(({ answer }) => resolve(answer)),
    );
    socket.on("error", (error) => gone(messageOf(error))).on("close", () => gone("it did not answer"));
    socket.write(framer<Call>()(call));
  });
}

/** Of the programs that run for this place, the one that has its kept work, or else any. */
export async function findEmbedded(place: Place): Promise<Source | undefined> {
  const paths = readdirSync(tmpdir())
    .filter((name) => name.startsWith("heddle-node-"))
    .map((name) => join(tmpdir(), name, socketNameOf(place)))
    .filter((path) => existsSync(path));
  const greeted = await Promise.all(
    paths.map((path) =>
      callAt<Greeting>(path, { op: "hello" }).then(
        (greeting) => [{ path, ...greeting }],
        () => [],
      ),
    ),
  );
  const found = greeted.flat().find(({ isKeeping }) => isKeeping) ?? greeted.flat()[0];
  if (!found) return undefined;
  const { path, partition } = found;
  return {
    cluster: "embedded",
    services: undefined,
    partitions: async () => [partition],
    ask: (_, envelope) => callAt(path, { op: "ask", envelope: envelope("" as Address) }),
    async readBlob(blob) {
      const bytes = await callAt<Uint8Array | null>(path, { op: "blob", blob });
      if (bytes) return bytes;
      throw new ObjectLostError(`Blob ${blob.key} is gone.`);
    },
    eventsAfter: (_, topic, after) => callAt(path, { op: "after", topic, after }),
    async *eventsBefore(_, topic, before, text) {
      yield* await callAt<EventPage[]>(path, { op: "before", topic, before, text });
    },
  };
}
