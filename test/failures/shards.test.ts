// With SHARDS_SERVER=valkey-server, these run on that program.
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { ConnectionError, get, lookup } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { registerPartition } from "../../src/store/cluster.js";
import { add } from "../producers/fixtures/tasks.js";
import { AmqpProducer, BullProducer, deploy, TASKS } from "../producers/support.js";
import { provide } from "../support/conda.js";
import { scratchFile, temporaryFolder } from "../support/files.js";
import { startRedisCluster } from "../support/redis-cluster.js";
import { drive, startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";

const TAGS = ["_shared", "default", "east"];

/** The shared keys and two partitions, each on a master of its own. */
async function startOnShards() {
  const [server, bin] = [process.env.SHARDS_SERVER, temporaryFolder()];
  if (server) symlinkSync(await provide(server), join(bin, "redis-server"));
  const shards = await startRedisCluster({ env: { ...process.env, PATH: `${bin}:${process.env.PATH}` } });
  onTestFinished(() => shards.stop());
  for (const [index, tag] of TAGS.entries()) await shards.moveSlot(tag, shards.nodes[index]);
  const nodes = [{}, { flags: ["--partition", "east"] }];
  const cluster = await startCluster({ env: shards.env, amqp: true, schedulers: 2, nodes });
  await Promise.all([deploy(cluster, "demo", TASKS, "--partition", "default,east"), drive(cluster)]);
  return { shards, cluster };
}

/** Sends through both brokers and the SDK without a pause, and keeps the keys that were acknowledged. */
function keepSending(cluster) {
  const producers = [new AmqpProducer(cluster), new BullProducer(cluster)];
  onTestFinished(() => Promise.all(producers.map((producer) => producer.close())));
  const answers = () => producers.flatMap((producer) => producer.answers);
  const [file, acknowledged] = [scratchFile(), { amqp: [], bullmq: [], sdk: [] }];
  const message = (key) => ({ deployment: "demo", task: "record", args: [file.path, key], key });
  const ways = {
    amqp: (key) => producers[0].send(message(key)),
    // A job is heddle's once it is completed. Until then, a failover may take it from its producer.
    async bullmq(key) {
      const job = await producers[1].send(message(key));
      return (await until(async () => /completed|unknown/.exec(await job.getState())))[0] === "completed";
    },
    sdk: (key) =>
      add
        .submit([key, ""], { key })
        .catch((error) => (error instanceof ConnectionError ? false : Promise.reject(error))),
  };
  let isOver = false;
  const loops = Object.entries(ways).map(async ([way, send]) => {
    for (let number = 0; !isOver; number++) {
      // RabbitMQ confirms far more than the nodes can run.
      if (way === "amqp") await until(() => isOver || number < producers[0].answers.length + 50);
      if ((await send(`${way}-${number}`)) !== false) acknowledged[way].push(`${way}-${number}`);
    }
  });
  return {
    /** Waits until each way has had some more acknowledged. */
    async goesOn() {
      const counts = () => [...Object.values(acknowledged), answers()].map(({ length }) => length);
      const before = counts();
      await Promise.race([Promise.all(loops), until(() => counts().every((count, at) => count >= before[at] + 10))]);
    },
    async expectNoneLost() {
      isOver = true;
      await Promise.all(loops);
      const sent = [...acknowledged.amqp, ...acknowledged.bullmq];
      const unanswered = () => {
        const right = new Set(answers().flatMap(({ key, value }) => (key === value ? [key] : [])));
        return sent.filter((key) => !right.has(key));
      };
      await eventually(unanswered).toEqual([]);
      expect(answers().filter(({ ok }) => !ok)).toEqual([]);
      expect(await get(await Promise.all(acknowledged.sdk.map((key) => lookup(key))))).toEqual(acknowledged.sdk);
      expect(await cluster.check()).toEqual([]);
      return { sent, ran: file.lines() };
    },
  };
}

test(
  "nothing acknowledged is lost while slots move, and then while each master is killed",
  { timeout: 400_000 },
  async () => {
    const { shards, cluster } = await startOnShards();
    const sending = keepSending(cluster);
    await sending.goesOn();
    for (const [index, tag] of TAGS.entries()) {
      await shards.moveSlot(tag, shards.nodes[(index + 1) % 3]);
      await sending.goesOn();
    }
    for (const tag of TAGS) {
      await shards.killMaster(tag);
      await sending.goesOn();
    }
    const { sent, ran } = await sending.expectNoneLost();
    expect(ran).toEqual(expect.arrayContaining(sent));
  },
);

test("a slot that is stuck in mid-move keeps no other partition from being taken over", async () => {
  const shards = await startRedisCluster({ replicas: 0 });
  onTestFinished(() => shards.stop());
  const cluster = await startCluster({ env: shards.env, schedulers: 2 });
  await drive(cluster);
  const [from, slot] = [await shards.masterOf("west"), await shards.nodes[0].client.cluster("KEYSLOT", "west")];
  await from.client.cluster("SETSLOT", slot, "MIGRATING", shards.nodes.find((node) => node !== from).id);
  await registerPartition(cluster.redis, cluster.name, "west");
  await (await cluster.holder()).kill();
  expect(await get(add.remote(1, 2))).toBe(3);
});
