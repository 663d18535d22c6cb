// Publishes to both brokers with their own clients and no heddle code, and holds the answers against the confirmations.
// After SIGTERM it waits for the last answers, and prints what it has found as JSON.
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "amqplib";
import { Queue, Worker } from "bullmq";
import { Redis } from "ioredis";

const ANSWERS = "chaos-answers";
const LAST_WAIT = 180_000;
const witness = JSON.parse(process.argv[2]);

const stay = (deployment, name, millis, target) => (number) => ({
  deployment,
  task: "stay",
  args: [number, witness, name, millis],
  options: { target },
});
/** Each keeps this many messages unanswered, which is more than its limit lets run. */
const KINDS = [
  [4, (number) => ({ deployment: "web", task: "double", args: [number] })],
  [4, (number) => ({ deployment: "wide", task: "double", args: [number] })],
  [4, stay("web", "quick", 600, "quick")],
  // Longer than a node's timeout, so that it would still run beside its retry.
  [2, stay("web", "slow", 9000, "slow")],
  [4, stay("metered", "metered", 600, "roomy")],
];

const confirmed = { amqp: 0, bullmq: 0 };
const unanswered = new Map();
const wrong = [];
let [sent, isStopping] = [0, false];

function onAnswer(answer) {
  if (answer.value !== 2 * Number(answer.key.slice(1))) wrong.push(`A wrong answer: ${JSON.stringify(answer)}`);
  unanswered.get(answer.key)?.();
  unanswered.delete(answer.key);
}

let channel;
async function stayConnected() {
  for (; ; await sleep(300)) {
    try {
      const model = await connect(`${process.env.HEDDLE_AMQP_URL}?heartbeat=5`, { noDelay: true, timeout: 3000 });
      const closed = new Promise((resolve) => model.on("error", () => {}).on("close", resolve));
      const opened = (await model.createConfirmChannel()).on("error", () => {});
      opened.on("close", () => model.close().catch(() => {}));
      await opened.assertQueue(ANSWERS, { durable: true, arguments: { "x-queue-type": "quorum" } });
      await opened.consume(ANSWERS, (message) => {
        if (!message) return void model.close().catch(() => {});
        onAnswer(JSON.parse(message.content.toString()));
        opened.ack(message);
      });
      channel = opened;
      await closed;
    } catch {
      // RabbitMQ is away.
    }
  }
}
void stayConnected();

const connection = new Redis(process.env.HEDDLE_REDIS_URL, { maxRetriesPerRequest: null, retryStrategy: () => 200 });
const shared = { connection: connection.on("error", () => {}), prefix: "heddle" };
const submit = new Queue("submit", { ...shared, skipMetasUpdate: true }).on("error", () => {});
const recovery = { lockDuration: 5000, stalledInterval: 5000, maxStalledCount: 1000, runRetryDelay: 200 };
new Worker(ANSWERS, async ({ data }) => onAnswer(data), { ...shared, ...recovery }).on("error", () => {});

const BROKERS = {
  amqp: (message) =>
    new Promise((resolve, reject) => {
      const options = { persistent: true, replyTo: ANSWERS };
      const body = Buffer.from(JSON.stringify(message));
      channel.sendToQueue("heddle.submit", body, options, (error) => (error ? reject(error) : resolve()));
    }),
  bullmq: (message) => submit.add("message", { ...message, replyTo: ANSWERS }, { removeOnComplete: true }),
};

async function produce(broker, messageOf) {
  for (; !isStopping; await sleep(300)) {
    const number = ++sent;
    const key = `m${number}`;
    const answered = new Promise((resolve) => unanswered.set(key, resolve));
    try {
      await BROKERS[broker]({ ...messageOf(number), key, ttl: "10s" });
      confirmed[broker]++;
      await answered;
    } catch {
      // With no confirmation, it is owed no answer.
      unanswered.delete(key);
    }
  }
}

const loops = KINDS.flatMap(([count, messageOf]) =>
  Array.from({ length: count }, (_, index) => produce(index % 2 ? "amqp" : "bullmq", messageOf)),
);
await new Promise((resolve) => process.on("SIGTERM", resolve));
isStopping = true;
await Promise.race([Promise.all(loops), sleep(LAST_WAIT)]);
const lost = [...wrong, ...[...unanswered.keys()].map((key) => `Message ${key} was never answered.`)];
process.stdout.write(`${JSON.stringify({ confirmed, lost })}\n`, () => process.exit(0));
