import { readdirSync, readFileSync } from "node:fs";
import { get } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { startLocalService } from "../../src/cluster/services/local.js";
import { freePort } from "../../src/cluster/services/ports.js";
import { ConnectionError } from "../../src/protocol/errors.js";
import { connectRedis } from "../../src/store/redis.js";
import { checkRedis, COMMANDS } from "../../src/store/requirements.js";
import { add } from "../producers/fixtures/tasks.js";
import { AmqpProducer, BullProducer, deploy } from "../producers/support.js";
import { refusal, succeed } from "../support/commands.js";
import { pathWith } from "../support/conda.js";
import { ROOT } from "../support/processes.js";
import { TcpProxy } from "../support/proxy.js";
import { drive, ownService, startCluster } from "../support/scene.js";
import { eventually } from "../support/waiting.js";

const NAMES = COMMANDS.map((command) => command.split(" ", 1)[0]);
const onlyServices = (env, amqp = false) => startCluster({ schedulers: 0, nodes: [], env, amqp });

test("a Redis that evicts, or has neither a log nor a replica, is refused unless it is a throwaway", async () => {
  const redis = await ownService("redis", { appendonly: "no", "maxmemory-policy": "allkeys-lru" });
  const cluster = await onlyServices(redis.env);
  expect(await refusal(cluster, "scheduler")).toMatch(/\(allkeys-lru\): set maxmemory-policy noeviction.*THROWAWAY/);
  await cluster.addScheduler({ env: { HEDDLE_THROWAWAY_REDIS: "1" } });
  await cluster.redis.config("SET", "maxmemory-policy", "noeviction");
  expect(await refusal(cluster, "scheduler")).toMatch(/set appendonly yes, or give it a replica.*THROWAWAY/);
  await ownService("redis", {
    replicaof: `127.0.0.1 ${redis.port}`,
    masterauth: new URL(cluster.settings.redisUrl).password,
  });
  await eventually(() => cluster.redis.info("replication")).toContain("connected_slaves:1");
  await cluster.addScheduler();
});

test("a Redis that goes away under a command, such as a starting replica's checks, is named as the cause", async () => {
  const cluster = await onlyServices({});
  const proxy = await TcpProxy.open(cluster.settings.redisUrl);
  onTestFinished(() => proxy.close());
  const lost = /Cannot reach Redis at redis:\S+ \(the connection was lost\): try again/;
  const redis = await connectRedis(proxy.url, "strict");
  onTestFinished(() => redis.disconnect());
  const underWay = redis.blpop(`${cluster.settings.cluster}:nothing`, 0);
  const mend = proxy.cut();
  await expect(underWay).rejects.toThrow(lost);
  await expect(redis.ping()).rejects.toThrow(lost);
  await expect(checkRedis(redis, cluster.settings)).rejects.toThrow(ConnectionError);
  mend();
  await eventually(() => redis.ping().catch(() => "")).toBe("PONG");
  await expect(redis.call("NONESUCH")).rejects.toThrow(/^ERR unknown command/);
});

test("Redis 6, and one node of a Redis Cluster, are refused by name", { timeout: 600_000 }, async () => {
  const old = await startLocalService("redis", {
    env: { ...process.env, PATH: await pathWith("redis-server", "6.2") },
  });
  onTestFinished(() => old.stop());
  const cluster = await onlyServices(old.env);
  for (const command of ["scheduler", "node", "status"])
    expect(await refusal(cluster, command)).toMatch(/has version 6\.2\.\d+, and heddle needs 7\.0 or later/);
  const sharded = await ownService("redis", { "cluster-enabled": "yes", "cluster-port": `${await freePort()}` });
  expect(await refusal(await onlyServices(sharded.env), "scheduler")).toMatch(/name it as redis\+cluster:/);
  const HEDDLE_REDIS_URL = old.env.HEDDLE_REDIS_URL.replace("redis:", "redis+cluster:");
  expect((await cluster.heddle(["status"], { env: { HEDDLE_REDIS_URL } }).ended).stderr).toContain(
    "not a Redis Cluster",
  );
});

test("an ACL is refused with the commands that it lacks, and those that are checked are enough", async () => {
  const redis = await ownService("redis");
  const { redis: admin } = await onlyServices(redis.env);
  const url = Object.assign(new URL(redis.env.HEDDLE_REDIS_URL), { username: "narrow", password: "secret" });
  const cluster = await onlyServices({ HEDDLE_REDIS_URL: url.href }, true);
  const allowed = [...NAMES, "WAITAOF"].map((name) => `+${name}`);
  const allow = (...rules) => admin.acl("SETUSER", "narrow", "reset", "on", ">secret", ...allowed, ...rules);
  for (const [rules, lacks] of [
    [["~*", "-xtrim", "-wait"], "WAIT, XTRIM"],
    [["~*", "-@scripting"], "EVAL, EVALSHA"],
    [["~other:*"], "BZPOPMIN, DEL"],
  ]) {
    await allow(...rules);
    expect(await refusal(cluster, "scheduler")).toContain(`does not let this user run ${lacks}`);
  }

  await Promise.all([allow(`~${cluster.name}:*`), admin.acl("LOG", "RESET")]);
  await cluster.addScheduler();
  const producers = [new AmqpProducer(cluster), new BullProducer(cluster)];
  onTestFinished(() => Promise.all(producers.map((producer) => producer.close())));
  await Promise.all([cluster.addNode(), deploy(cluster, "demo"), drive(cluster)]);
  for (const producer of producers)
    expect((await producer.ask({ deployment: "demo", task: "add", args: [1, 2] })).value).toBe(3);
  expect(await get(await add.submit([2, 2]))).toBe(4);
  await succeed(cluster, "check");
  // The client libraries name their connections, and go on if they may not. So does a leader without channels.
  const denied = (await admin.acl("LOG", 100)).map((entry) => entry[entry.indexOf("object") + 1]);
  expect(denied.filter((name) => !/^(client\||ssubscribe)/.test(name))).toEqual([]);
});

test("every command of the scripts is checked", () => {
  const folder = `${ROOT}src/store/lua/`;
  const scripts = readdirSync(folder).map((name) => readFileSync(folder + name, "utf8"));
  const used = Array.from(scripts.join().matchAll(/call\("(\w+)"/g), ([, name]) => name);
  expect(NAMES).toEqual(expect.arrayContaining(used.filter((name) => !["PUBSUB", "SPUBLISH"].includes(name))));
});
