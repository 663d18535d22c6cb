// Measures plain BullMQ at its best, with bulk adds, flows and two worker processes: bullmq-driver.ts [WORKLOAD...]
// Started with "worker", it is one of those.
import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { FlowProducer, Queue, QueueEvents, Worker, type FlowJob, type Job } from "bullmq";
import { Redis } from "ioredis";
import { measureMedian, medianMillis, WARM_UP_TASKS } from "./measuring.js";

const QUEUE = "bench";
/** Each is tried on a short fanout, and the fastest is kept. */
const CONCURRENCIES = [8, 64, 256];
const PER_BULK = 1000;

const options = { connection: new Redis(process.env.HEDDLE_REDIS_URL!, { maxRetriesPerRequest: null }) };

async function perform(job: Job<number>): Promise<number> {
  if (job.name === "identity") return job.data;
  return Object.values(await job.getChildrenValues<number>()).reduce((sum, value) => sum + value, job.data);
}

function serve(): void {
  const worker = new Worker(QUEUE, perform, { ...options, removeOnComplete: { count: 0 } });
  process.on("message", (concurrency: number) => ((worker.concurrency = concurrency), process.send!("set")));
  process.on("disconnect", () => process.exit());
  process.send!("ready");
}

async function drive(names: string[]): Promise<void> {
  const workers = [1, 2].map(() => fork(process.argv[1]!, ["worker"]));
  await Promise.all(workers.map((worker) => once(worker, "message")));
  const tune = (concurrency: number) =>
    Promise.all(workers.map((worker) => (worker.send(concurrency), once(worker, "message"))));
  const queue = new Queue(QUEUE, { ...options, streams: { events: { maxLen: 100_000 } } });
  const flows = new FlowProducer(options);
  const events = new QueueEvents(QUEUE, options);
  await events.waitUntilReady();

  /** Submits, and gives the results of that many jobs in the order of their ends. */
  async function results(count: number, submit: () => Promise<unknown>): Promise<number[]> {
    const values: number[] = [];
    const ended = new Promise((resolve) =>
      events.on("completed", ({ returnvalue }) => values.push(Number(returnvalue)) === count && resolve(0)),
    );
    await Promise.all([submit(), ended]);
    events.removeAllListeners("completed");
    return values;
  }

  async function rate(
    count: number,
    submit: () => Promise<unknown>,
    check: (values: number[]) => void,
  ): Promise<number> {
    const start = performance.now();
    check(await results(count, submit));
    return (1000 * count) / (performance.now() - start);
  }

  function fanout(tasks = 10_000): Promise<number> {
    const submit = async () => {
      for (let first = 0; first < tasks; first += PER_BULK)
        await queue.addBulk(
          Array.from({ length: Math.min(PER_BULK, tasks - first) }, (_, index) => ({
            name: "identity",
            data: first + index,
          })),
        );
    };
    return rate(tasks, submit, (values) =>
      assert.equal(
        values.reduce((a, b) => a + b),
        (tasks * (tasks - 1)) / 2,
      ),
    );
  }

  const leaf: FlowJob = { name: "identity", queueName: QUEUE, data: 1 };
  const sum = (data: number, ...children: FlowJob[]): FlowJob => ({ name: "add", queueName: QUEUE, data, children });
  const treeOf = (leaves: number): FlowJob => (leaves === 1 ? leaf : sum(0, treeOf(leaves / 2), treeOf(leaves / 2)));
  const chainOf = (links: number): FlowJob => (links === 1 ? leaf : sum(1, chainOf(links - 1)));
  const flow = (jobs: number, root: FlowJob, expected: number) =>
    rate(
      jobs,
      () => flows.add(root),
      (values) => assert.equal(values.at(-1), expected),
    );
  const workloads: Record<string, () => Promise<number>> = {
    fanout,
    roundtrip: () =>
      medianMillis(300, async (call) => assert.deepEqual(await results(1, () => queue.add("identity", call)), [call])),
    chain: () => flow(1000, chainOf(1000), 1000),
    tree: () => flow(4095, treeOf(2048), 2048),
  };

  await fanout(WARM_UP_TASKS);
  const tried: [rate: number, concurrency: number][] = [];
  for (const concurrency of CONCURRENCIES) tried.push([await tune(concurrency).then(() => fanout(3000)), concurrency]);
  await tune(tried.sort(([a], [b]) => b - a)[0]![1]);
  for (const name of names) if (workloads[name]) await measureMedian(name, workloads[name]);
  process.exit();
}

if (process.argv[2] === "worker") serve();
else await drive(process.argv.slice(2));
