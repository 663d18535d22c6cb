// Producers on a Redis of 128 MB: npm run bench:soak -- [minutes] [messages a second in a burst]
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { startLocalService } from "../src/cluster/services/local.js";
import { MIB } from "../src/protocol/units.js";
import { readMemory } from "../src/store/memory.js";
import { Rig, until } from "../test/support/rig.js";
import { onAmqp, onBullmq } from "./soak/brokers.js";
import type { Producer } from "./soak/brokers.js";

const [minutes = 30, burstRate = 200] = process.argv.slice(2).map(Number);
/** The node does 100 a second at most. */
const STEADY_RATE = 20;
const BURST = { every: 300, lasts: 45 };
const TEXT = randomBytes(5000).toString("hex");
const TASKS = fileURLToPath(new URL("soak/tasks.ts", import.meta.url));

interface Answer {
  ok: boolean;
  value?: { n: number; text: string; run: string };
}

/** By message: how many answers it is owed, and which run has answered it. */
const owed = new Map<number, number>();
const runs = new Map<number, string>();
const counts = { confirmed: 0, repeated: 0, refused: 0, wrong: 0, ranTwice: 0 };

let refused = Promise.resolve();

function owe(n: number, change: number): void {
  const left = (owed.get(n) ?? 0) + change;
  if (left > 0) owed.set(n, left);
  else owed.delete(n);
}

function take({ value }: Answer): void {
  if (value?.text !== TEXT) return void counts.wrong++;
  if ((runs.get(value.n) ?? value.run) !== value.run) counts.ranTwice++;
  runs.set(value.n, value.run);
  owe(value.n, -1);
}

/** A quarter each: with and without a key, on either broker. */
async function send(producers: Producer[], n: number): Promise<void> {
  const message = { deployment: "soak", task: "work", args: [n, TEXT], ...(n % 4 < 2 && { key: `key-${n}` }) };
  const isConfirmed = (): Promise<boolean> =>
    (producers[n % 2] as Producer).send(message).then(
      () => true,
      () => false,
    );
  owe(n, 1);
  // Those that a full Redis has refused are tried again one at a time.
  const insist = async (): Promise<void> => {
    for (counts.refused++; !(await isConfirmed());) await sleep(100);
  };
  if (!(await isConfirmed())) await (refused = refused.then(insist));
  counts.confirmed++;
}

async function produce(rig: Rig, producers: Producer[]): Promise<void> {
  const started = performance.now();
  let used: number[] = [];
  for (let tenth = 0, n = 0; tenth < minutes * 600; tenth++) {
    const rate = (tenth / 10) % BURST.every < BURST.lasts ? burstRate : STEADY_RATE;
    for (let count = 0; count < rate / 10; count++) void send(producers, n++);
    if (tenth % 10 === 9) {
      // An earlier key again, which has often moved to S3.
      void send(producers, 4 * Math.floor((Math.random() * n) / 4) + (counts.repeated++ % 2));
      used.push((await readMemory(rig.client)).used / MIB);
    }
    if (tenth % 600 === 599) {
      const memory = `${Math.min(...used).toFixed(0)} to ${Math.max(...used).toFixed(0)} MiB`;
      console.log(
        `minute ${(tenth + 1) / 600}: ${counts.confirmed} confirmed, ${owed.size} waiting, Redis at ${memory}`,
      );
      used = [];
    }
    await sleep(started + 100 * (tenth + 1) - performance.now());
  }
}

const rabbit = await startLocalService("amqp");
const rig = await Rig.start({ maxmemory: "128mb" });
const producers: Producer[] = [];
try {
  Object.assign(rig.env, rabbit.env);
  await rig.daemon(["scheduler"]);
  await rig.daemon(["node", "--cpus", "2", "--dir", rig.dir]);
  const deploy = rig.heddle(["deploy", TASKS, "--name", "soak"]);
  if ((await deploy.ended) !== 0) throw new Error(deploy.stderr.join("\n"));
  const { redisUrl, cluster } = rig.settings;
  producers.push(onBullmq(redisUrl, cluster, take), await onAmqp(rabbit.env.HEDDLE_AMQP_URL as string, cluster, take));
  await produce(rig, producers);
  await until("the last answers", () => owed.size === 0, 600_000).catch(() => {});
  const left = (await readMemory(rig.client)).used / MIB;
  console.log({ ...counts, unanswered: owed.size, redisMiB: Math.round(left) });
  if (owed.size + counts.wrong + counts.ranTwice > 0) process.exitCode = 1;
} finally {
  for (const { stderr } of rig.commands) console.error(stderr.slice(-10).join("\n"));
  await Promise.all(producers.map((producer) => producer.close()));
  await Promise.all([rig.stop(), rabbit.stop()]);
}
