// The steps of docs/production/backup.md.
import { cpSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { disconnect, drop, get, keep, lookup, ObjectLostError, put } from "heddle";
import { expect, test } from "vitest";
import { findPrograms } from "../../src/cluster/services/programs.js";
import { redis as recipe } from "../../src/cluster/services/redis.js";
import { DeadLetters } from "../../src/store/dead-letters.js";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { describeBytes as blobOf } from "../../src/support/blobs.js";
import { describeBytes } from "../failures/support/tasks.js";
import { succeed } from "../support/commands.js";
import { start } from "../support/processes.js";
import { drive, IMPATIENT, ownService, startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";

const large = (fill) => put(new Uint8Array(300_000).fill(fill));
const read = async (name) => get(describeBytes.remote(await lookup(name)));

const WARNING = /Another copy of this Redis has used the bucket.*heddle adopt/;

async function load(redis, snapshot) {
  await redis.kill("SIGKILL");
  // With appendonly, Redis passes over a lone dump.rdb. An old-style log may begin with a snapshot.
  rmSync(join(redis.dir, "data", "appendonlydir"), { recursive: true });
  cpSync(snapshot, join(redis.dir, "data", "appendonly.aof"));
  await redis.restart();
}

/** Keeps a large value, and gives its blob's key. */
async function keepLarge(cluster, fill, name) {
  const before = await cluster.blobs();
  await keep(large(fill), name);
  return until(async () => (await cluster.blobs()).find((key) => !before.includes(key) && !key.includes("/code-")));
}

/** Makes a replica list the bucket, and waits until it has deleted a stray blob that lay next to `key`. */
async function sweep(cluster, key) {
  const stray = `${dirname(key).replace(/\.[^./]+(\.\w+)$/, ".gone$1")}/stray`;
  const store = await S3Blobs.open(cluster.settings.s3);
  await store.put(blobOf(stray, Buffer.alloc(1)), Buffer.alloc(1)).finally(() => store.close());
  await cluster.schedulers.at(-1).kill("SIGTERM");
  await cluster.addScheduler();
  await eventually(() => cluster.blobs()).not.toContain(stray);
  await until(async () => !(await cluster.redis.exists(`${cluster.name}:{default}:trash`)));
}

async function backUp(meanwhile = async () => {}) {
  const [redis, s3] = await Promise.all([ownService("redis"), ownService("s3")]);
  const cluster = await startCluster({ env: { ...IMPATIENT, ...redis.env, ...s3.env } });
  const [snapshot, bucket] = [join(cluster.dir, "dump.rdb"), join(cluster.dir, "bucket")];
  const stopReplicas = () => Promise.all(cluster.schedulers.map((replica) => replica.kill("SIGTERM")));
  await drive(cluster);
  await Promise.all([keep(large(1), "stays"), keep(large(2), "dropped")]);
  await disconnect();
  await meanwhile(cluster);

  await stopReplicas();
  const cli = join(dirname((await findPrograms(recipe, {})).files[0]), "redis-cli");
  const env = { REDISCLI_AUTH: new URL(redis.env.HEDDLE_REDIS_URL).password };
  await cluster.redis.config("SET", "repl-diskless-sync-delay", "0");
  const saved = await start(cli, ["-h", "127.0.0.1", "-p", `${redis.port}`, "--rdb", snapshot], { env }).ended;
  expect(saved.code).toBe(0);
  cpSync(join(s3.dir, "data", "heddle"), bucket, { recursive: true });
  await cluster.addScheduler();

  const before = await cluster.blobs();
  await drive(cluster);
  await Promise.all([drop("dropped"), keep(large(3), "later")]);
  await disconnect();
  await until(async () => (await cluster.blobs()).filter((key) => before.includes(key)).length === before.length - 1);
  const later = (await cluster.blobs()).filter((key) => !before.includes(key));
  expect(later).toHaveLength(1);

  async function restore({ withBucket }) {
    await stopReplicas();
    await cluster.nodes[0].kill();
    await load(redis, snapshot);
    if (withBucket) cpSync(bucket, join(s3.dir, "data", "heddle"), { recursive: true });
    await cluster.addScheduler();
    await cluster.addNode();
    await drive(cluster);
  }
  return { cluster, later, restore, snapshot, s3 };
}

test("Redis and the bucket, restored together, have every value of their time, and clean up as before", async () => {
  const { cluster, restore } = await backUp();
  await restore({ withBucket: true });
  expect([await read("stays"), await read("dropped")]).toEqual([1, 2].map((fill) => [300_000, fill]));
  expect(await lookup("later")).toBeUndefined();
  expect(await cluster.check()).toEqual([]);
  await disconnect();
  await drive(cluster);
  await Promise.all([drop("stays"), drop("dropped")]);
  await eventually(async () => (await cluster.blobs()).filter((key) => !key.includes("/code-"))).toEqual([]);
}, 180_000);

test("an older Redis alone misses the blobs that were deleted since, and removes later ones only when told to", async () => {
  const { cluster, later, restore } = await backUp();
  await restore({ withBucket: false });
  expect(await read("stays")).toEqual([300_000, 1]);
  expect((await cluster.check()).join("\n")).toMatch(/blob/i);
  await expect(read("dropped")).rejects.toThrow(ObjectLostError);
  await sweep(cluster, await keepLarge(cluster, 4, "new"));
  expect(await cluster.blobs()).toContain(later[0]);
  expect(cluster.schedulers.at(-1).stderr).toMatch(WARNING);

  await succeed(cluster, "adopt");
  await eventually(() => cluster.blobs()).not.toContain(later[0]);
}, 180_000);

test("a cluster on a copy of Redis and the original, in one bucket, delete nothing of each other's", async () => {
  async function withLetters(cluster, use) {
    const store = await S3Blobs.open(cluster.settings.s3);
    return use(new DeadLetters(cluster.redis, store, cluster.name)).finally(() => store.close());
  }
  const refused = { broker: "amqp", body: Buffer.alloc(3000), messageId: null, replyTo: null };
  const { cluster, snapshot, s3 } = await backUp((each) => withLetters(each, (dead) => dead.add(refused, null, "why")));
  const redis = await ownService("redis");
  await load(redis, snapshot);
  const copy = await startCluster({ env: { ...IMPATIENT, ...redis.env, ...s3.env, HEDDLE_CLUSTER: cluster.name } });
  await drive(copy);
  await drop("stays");
  await withLetters(copy, async (dead) => dead.remove(await dead.page("-", 1)));
  await sweep(copy, await keepLarge(copy, 5, "the copy's"));
  await disconnect();

  await drive(cluster);
  await sweep(cluster, await keepLarge(cluster, 6, "last"));
  expect(await Promise.all(["stays", "later", "last"].map(read))).toEqual([1, 3, 6].map((fill) => [300_000, fill]));
  expect(await withLetters(cluster, async (dead) => dead.bodyOf((await dead.page("-", 1))[0]))).toHaveLength(3000);
  expect(await cluster.check()).toEqual([]);
  await disconnect();
  await drive(copy);
  expect(await read("the copy's")).toEqual([300_000, 5]);
}, 180_000);
