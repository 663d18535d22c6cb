import { cpSync } from "node:fs";
import { join } from "node:path";
import { ConnectionError, drop, get, keep, kv, put } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { call, serve, tokenFor } from "../http/support.js";
import { linesOf } from "../support/files.js";
import { range } from "../support/range.js";
import { drive, ownService, startCluster } from "../support/scene.js";
import { startSentinels } from "../support/sentinel.js";
import { eventually, until } from "../support/waiting.js";
import { add, submitsAdd } from "./fixtures/tasks.js";
import { AmqpProducer, BullProducer, deploy, rows } from "./support.js";

const deployment = "demo";
const sum = (key) => ({ deployment, key, task: "add", args: [1, 2] });

async function startScene(env) {
  const cluster = await startCluster({ schedulers: 0, nodes: [], amqp: true, env });
  const url = await serve(cluster);
  const [amqp, bullmq] = [new AmqpProducer(cluster), new BullProducer(cluster)];
  onTestFinished(() => Promise.all([amqp.close(), bullmq.close()]));
  await Promise.all([cluster.addNode({ cpus: 2 }), deploy(cluster, deployment)]);
  return { cluster, url, amqp, bullmq };
}

/** Starts each of `actions`. The result has the outcomes of those that have ended. */
function outcomesOf(actions) {
  const outcomes = {};
  for (const [name, action] of Object.entries(actions))
    action.then(
      (value) => (outcomes[name] = value),
      (error) => (outcomes[name] = error),
    );
  return outcomes;
}

async function waitingIn({ cluster, amqp }) {
  const channel = await amqp.amqp.channel();
  return (await channel.checkQueue(`${cluster.name}.submit`).finally(() => channel.close())).messageCount;
}

/** Redis skips its fsyncs during a rewrite of its log, and this rewrite does not end. */
async function stopFsyncs({ redis }) {
  await redis.config("SET", "no-appendfsync-on-rewrite", "yes", "rdb-key-save-delay", "100000000");
  await redis.bgrewriteaof();
  await eventually(() => redis.info("persistence")).toContain("aof_rewrite_in_progress:1");
  return () => redis.config("SET", "no-appendfsync-on-rewrite", "no");
}

test("nothing is acknowledged while Redis's replica lags, so a failover to it loses nothing", async () => {
  const redis = await startSentinels();
  const { cluster, url, amqp, bullmq } = await startScene({ HEDDLE_REDIS_URL: redis.url });
  await Promise.all([drive(cluster), redis.acquainted()]);
  const large = put(new Uint8Array(300_000));
  await keep(large, "large");
  const blob = (await cluster.blobs()).find((key) => !key.includes("/code-"));

  // A replica that is connected, and behind.
  await redis.replica.kill("SIGSTOP");
  const job = await bullmq.send(sum("job"));
  const late = outcomesOf({
    submit: add.submit([1, 2]).then((ref) => get(ref)),
    inTask: get(submitsAdd.remote(1, 2)),
    kv: kv.set("name", 1),
    http: call(url, "POST /api/submit?wait=30s", { body: sum("http") }).then(({ json }) => json.value),
    command: cluster.heddle(["submit", deployment, "add", "1", "2"]).ended.then(({ code }) => code),
    amqp: amqp.ask(sum("amqp")).then(({ value }) => value),
  });
  await cluster.schedulers[0].printed(/Acknowledgements wait for Redis's replicas: 0 of 1/);
  await eventually(() => rows(cluster, "tickets")).toBe(6);
  expect(await get(add.remote(2, 2))).toBe(4);
  expect([late, await job.getState()]).toEqual([{}, "active"]);
  await redis.replica.kill("SIGCONT");
  await eventually(() => late).toEqual({ submit: 3, inTask: 3, kv: true, http: 3, command: 0, amqp: 3 });
  await eventually(() => job.getState()).toBe("completed");

  // A replica whose link is down: the master does not count it, and the Sentinels promote it all the same.
  for (const { client } of redis.sentinels)
    await until(async () => !/s_down|disconnected/.test(await client.call("sentinel", "replicas", "main")));
  await redis.replica.client.config("SET", "masterauth", "wrong");
  await redis.master.client.call("client", "kill", "type", "replica");
  const keys = range(200).map((number) => `key ${number}`);
  await Promise.all(keys.map((key) => amqp.send(sum(key))));
  large[Symbol.dispose]();
  const lost = outcomesOf({
    submit: add.submit([1, 2]),
    drop: drop("large"),
    http: call(url, "POST /api/submit", { body: sum("lost") }).then(({ status }) => status),
  });
  await eventually(() => rows(cluster, "tickets")).toBe(6 + keys.length + 2);
  await eventually(() => rows(cluster, "trash")).toBe(1);
  await redis.master.kill("SIGKILL");

  const unknown = expect.any(ConnectionError);
  await eventually(() => lost).toEqual({ submit: unknown, drop: unknown, http: 503 });
  await eventually(() => new Set(amqp.answers.map(({ key }) => key))).toEqual(new Set(["amqp", ...keys]));
  const stored = await redis.replica.client.hkeys(`${cluster.name}:{default}:tickets`);
  expect(stored.filter((id) => /key \d+$/.test(id))).toHaveLength(keys.length);
  expect(await cluster.blobs()).toContain(blob);
});

test("with no Sentinel too, a token is revoked only once Redis's replica knows", async () => {
  const master = await ownService("redis", { "repl-diskless-sync-delay": "0" });
  const cluster = await startCluster({ schedulers: 0, nodes: [], env: master.env });
  const masterauth = new URL(cluster.settings.redisUrl).password;
  const replica = await ownService("redis", { replicaof: `127.0.0.1 ${master.port}`, masterauth });
  await eventually(() => cluster.redis.info("replication")).toContain("state=online");
  const { id } = await tokenFor(cluster, "alice", "view");
  await replica.kill("SIGSTOP");
  const command = cluster.heddle(["token", "revoke", id]);
  await command.printed(/Acknowledgements wait for Redis's replicas: 0 of 1/);
  expect(command.stdout).toBe("");
  await replica.kill("SIGCONT");
  expect(await command.ended).toMatchObject({ code: 0, stdout: `Token ${id} is revoked.\n` });
});

test("RabbitMQ's ack waits for Redis's disk and holds up nothing; what comes again without an id runs once", async () => {
  const redis = await ownService("redis", { appendfsync: "everysec" });
  const scene = await startScene(redis.env);
  const { cluster, amqp } = scene;
  const file = join(cluster.dir, "runs");
  const send = (line) => amqp.send({ deployment, task: "record", args: [file, line] });
  const unacknowledged = () => cluster.redis.keys(`${cluster.name}:unacknowledged:*`);
  await send("equal");
  await until(async () => amqp.answers.length === 1 && (await unacknowledged()).length === 0);

  const resumeFsyncs = await stopFsyncs(cluster);
  // More than a replica's prefetch.
  const lines = [...range(1200).map(String), "equal", "equal"];
  await Promise.all(lines.map(send));
  await until(() => amqp.answers.length === 1 + lines.length);
  await cluster.schedulers[0].kill();
  await eventually(() => waitingIn(scene)).toBe(lines.length);

  await Promise.all([send("equal"), resumeFsyncs()]);
  const replica = await cluster.addScheduler();
  await until(async () => amqp.answers.length >= 2 + 2 * lines.length && (await unacknowledged()).length === 0);
  // The killed replica's last answers may come twice, so that count does not say that the new message has run.
  await eventually(() => new Set(amqp.answers.map(({ key }) => key)).size).toBe(2 + lines.length);
  expect(linesOf(file).sort()).toEqual([...lines, "equal", "equal"].sort());

  // A replica that stops sends its last acks.
  await amqp.ask(sum("last"));
  await replica.kill("SIGTERM");
  expect(await waitingIn(scene)).toBe(0);
});

test("a message that Redis loses before its fsync is stored again", async () => {
  const redis = await ownService("redis", { appendfsync: "everysec" });
  const { cluster, amqp } = await startScene(redis.env);
  await stopFsyncs(cluster);
  const folder = join(redis.dir, "data", "appendonlydir");
  const synced = join(cluster.dir, "synced");
  cpSync(folder, synced, { recursive: true });
  await amqp.send({ ...sum("kept"), options: { delay: "1h" } });
  await until(() => rows(cluster, "tickets"));

  await redis.kill("SIGKILL");
  cpSync(synced, folder, { recursive: true });
  await redis.restart();
  await eventually(() => cluster.redis.hkeys(`${cluster.name}:{default}:tickets`)).toEqual([
    expect.stringMatching(/kept$/),
  ]);
});
