// A producer with plain BullMQ and no heddle code. It sends one graph: count each text's words, then add them up.
//   tsx examples/producers/bullmq-producer.ts "one text" "and another text"
import { randomUUID } from "node:crypto";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";

const connection = new Redis(process.env.HEDDLE_REDIS_URL ?? "redis://localhost:6379", { maxRetriesPerRequest: null });
const options = { connection, prefix: process.env.HEDDLE_CLUSTER ?? "heddle" };
const key = randomUUID();
const replyTo = `words-${key}`;

const counts = process.argv
  .slice(2)
  .map((text, index) => [`text${index}`, { task: "countWords", args: [text] }] as const);
const total = { task: "sum", args: [counts.map(([label]) => ({ $task: label }))] };

const submit = new Queue("submit", options);
await submit.add("count", { deployment: "texts", key, replyTo, tasks: { ...Object.fromEntries(counts), total } });

const answers = new Worker<{ ok: boolean; value?: number; error?: { message: string } }>(
  replyTo,
  async () => {},
  options,
);
answers.once("completed", async ({ data }) => {
  console.log(data.ok ? `${data.value} words` : `Failed: ${data.error?.message}`);
  process.exitCode = data.ok ? 0 : 1;
  await answers.close();
  await new Queue(replyTo, options).obliterate();
  connection.disconnect();
});
