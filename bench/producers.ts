// How fast a backlog of single-task messages is drained and answered, beside what each broker does with no heddle.
import { Queue, Worker } from "bullmq";
import { consumeAmqp } from "../src/broker/amqp-consumer.js";
import { AmqpPublisher } from "../src/broker/amqp-publisher.js";
import { Amqp, QUORUM_QUEUE } from "../src/broker/amqp.js";
import { formatTable } from "../src/cli/table.js";
import { startLocalService } from "../src/cluster/services/local.js";
import type { Services } from "../src/cluster/services/types.js";
import { type Stack, startStack } from "../src/cluster/stack.js";
import { createRedis } from "../src/store/redis.js";
import { SILENT } from "../src/support/log.js";
import { deferred, pause } from "../src/support/time.js";
import type { Measured } from "./measuring.js";
import { median } from "./median.js";
import { BARE_ENV, beside, heddle, heddleRun, runProgram } from "./programs.js";

const RUNS = 3;
const WINDOW = 500;
const TARGET = 5000;

interface Broker {
  name: string;
  /** Resolves once the broker has them all. */
  publish(queue: string, messages: object[], replyTo: string): Promise<void>;
  consume(queue: string, take: (json: { value?: number }) => void): Promise<() => Promise<unknown>>;
  /** If it is there, answers are left in their queue until all have come, and the clock stops then. */
  waiting?(queue: string): Promise<number>;
  close(): Promise<unknown>;
}

function rabbitmq(url: string): Broker {
  const [sending, receiving] = [new Amqp(url, SILENT), new Amqp(url, SILENT)];
  const publisher = new AmqpPublisher(sending);
  return {
    name: "RabbitMQ",
    async publish(queue, messages, replyTo) {
      const options = { persistent: true, replyTo: `heddle.${replyTo}` };
      await Promise.all(
        messages.map((json) => publisher.publish(`heddle.${queue}`, Buffer.from(JSON.stringify(json)), options)),
      );
    },
    async consume(name, take) {
      // Work waits in a quorum queue; answers go to a private one, as is usual.
      const options = name.startsWith("replies") ? { exclusive: true } : QUORUM_QUEUE;
      const handle = async ({ content }: { content: Buffer }): Promise<void> => take(JSON.parse(content.toString()));
      const consumer = consumeAmqp(receiving, { queue: `heddle.${name}`, options, prefetch: WINDOW, handle });
      return consumer.ready.then(() => consumer.close);
    },
    close: () => Promise.all([sending.close(), receiving.close()]),
  };
}

function bullmq(url: string, readsLater: boolean): Broker {
  const connection = createRedis(url, "patient");
  const options = { connection, prefix: "heddle" };
  return {
    name: readsLater ? "BullMQ, answers read later" : "BullMQ",
    ...(readsLater && { waiting: (name: string) => connection.llen(`heddle:${name}:wait`) }),
    async publish(name, messages, replyTo) {
      const queue = new Queue(name, options);
      await queue.addBulk(
        messages.map((json) => ({ name: "m", data: { ...json, replyTo }, opts: { removeOnComplete: true } })),
      );
      await queue.close();
    },
    async consume(name, take) {
      const worker = new Worker(name, async ({ data }) => take(data), {
        ...options,
        concurrency: WINDOW,
        removeOnComplete: { count: 0 },
      });
      return worker.waitUntilReady().then(() => () => worker.close());
    },
    close: async () => connection.disconnect(),
  };
}

let runs = 0;

/** Messages a second, until `count` have come back. With a `stack` they go through heddle, which starts after the last is published. */
async function measure(broker: Broker, count: number, stack?: Stack): Promise<number> {
  const back = `${stack ? "replies" : "bare"}-${++runs}`;
  const done = deferred();
  let [received, total] = [0, 0];
  const read = (): ReturnType<Broker["consume"]> =>
    broker.consume(back, ({ value = 0 }) => {
      total += value;
      if (++received === count) done.resolve();
    });
  const waiting = stack && broker.waiting;
  let stop = waiting ? undefined : await read();
  const publish = async (from: number, to: number): Promise<void> => {
    for (let first = from; first < to; first += WINDOW) {
      const numbers = Array.from({ length: Math.min(WINDOW, to - first) }, (_, index) => first + index);
      const messages = numbers.map((n) => ({
        deployment: "bench",
        key: `${runs}-${n}`,
        task: "identity",
        args: [n],
        ...(!stack && { value: n }),
      }));
      await broker.publish(stack ? "submit" : back, messages, back);
    }
  };
  let started = performance.now();
  if (!stack) {
    await publish(0, count);
  } else {
    const [scheduler] = stack.pids.schedulers as [number];
    // A stopped replica lets the backlog build up. Its takeover on waking is part of the time.
    process.kill(scheduler, "SIGSTOP");
    await publish(0, count).finally(() => process.kill(scheduler, "SIGCONT"));
    started = performance.now();
  }
  if (waiting) while ((await waiting(back)) < count) await pause(10);
  else await done.promise;
  const rate = count / ((performance.now() - started) / 1000);
  stop ??= await read();
  await done.promise.then(stop);
  if (total !== (count * (count - 1)) / 2)
    throw new Error(`${broker.name} gave wrong answers: they add up to ${total}.`);
  return rate;
}

async function startReplicaOf(url: string): Promise<Services> {
  const { hostname, port, password } = new URL(url);
  const redisConfig = { replicaof: `${hostname} ${port}`, masterauth: password };
  const replica = await startLocalService("redis", { redisConfig, env: BARE_ENV });
  const master = createRedis(url, "patient");
  while (!(await master.info("replication")).includes("state=online")) await pause(100);
  master.disconnect();
  return replica;
}

export async function compareBrokers({
  messages,
  redisReplica,
}: {
  messages: number;
  redisReplica?: boolean;
}): Promise<void> {
  const stack = await startStack({ nodes: 1, cpus: 2, schedulers: 1, env: BARE_ENV });
  const redisUrl = stack.env.HEDDLE_REDIS_URL as string;
  const brokers = [rabbitmq(stack.env.HEDDLE_AMQP_URL as string), bullmq(redisUrl, false), bullmq(redisUrl, true)];
  let replica: Services | undefined;
  try {
    if (redisReplica) replica = await startReplicaOf(redisUrl);
    await runProgram("heddle deploy", heddle(["deploy", beside("producer-tasks.ts"), "--name", "bench"], stack.env));
    const rows: (string | number)[][] = [];
    for (const broker of brokers) {
      const rates = { bare: [] as number[], heddle: [] as number[] };
      // In turns, so that both meet the machine in the same state. The first round warms up.
      for (let round = 0; round <= RUNS; round++) {
        rates.bare.push(await measure(broker, messages));
        rates.heddle.push(await measure(broker, messages, stack));
      }
      const warm = (all: number[]): number => Math.round(median(all.slice(1)));
      const [bare, ours] = [warm(rates.bare), warm(rates.heddle)];
      rows.push([broker.name, bare, ours, (ours / bare).toFixed(2), Math.min(TARGET, Math.round(bare / 2))]);
    }
    console.log(formatTable(["BROKER", "BARE, /s", "HEDDLE, /s", "RATIO", "TARGET, /s"], rows, ""));
    const [submit] = await runProgram<Measured>("submit", heddleRun([beside("submit-driver.ts")], stack.env));
    console.log(`One submit takes ${submit?.value.toFixed(2)} ms.`);
  } finally {
    await Promise.all(brokers.map((broker) => broker.close()));
    await stack.stop();
    await replica?.stop();
  }
}
