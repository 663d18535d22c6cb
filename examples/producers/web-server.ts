// A web handler that starts work and returns its id at once. The work goes on even if this server is killed.
//   heddle run examples/producers/web-server.ts
//   curl -H 'content-type: text/plain' -d 'some words' http://127.0.0.1:3000/counts
import { randomUUID } from "node:crypto";
import Fastify from "fastify";
import { connect } from "heddle";
import { countWords } from "./tasks.js";

await connect();

const app = Fastify();
app.post<{ Body: string }>("/counts", { schema: { body: { type: "string" } } }, async (request, reply) => {
  const id = randomUUID();
  await countWords.submit([request.body], { key: id, ttl: "1h" });
  return reply.code(202).send({ id });
});

console.log(`Listening on ${await app.listen({ host: "127.0.0.1", port: Number(process.env.PORT ?? 3000) })}`);
