// The steps of "Backup and restore" in docs/operations.md.
import { cpSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { disconnect, drop, get, keep, lookup, ObjectLostError, put } from "heddle";
import { expect, test } from "vitest";
import { findPrograms } from "../../src/cluster/services/programs.js";
import { redis as recipe } from "../../src/cluster/services/redis.js";
import { describeBytes } from "../failures/support/tasks.js";
import { start } from "../support/processes.js";
import { drive, ownService, startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";

const large = (fill) => put(new Uint8Array(300_000).fill(fill));
const read = async (name) => get(describeBytes.remote(await lookup(name)));

async function backUp() {
  const [redis, s3] = await Promise.all([ownService("redis"), ownService("s3")]);
  const cluster = await startCluster({ env: { HEDDLE_HEARTBEAT: "1s", ...redis.env, ...s3.env } });
  const [snapshot, bucket] = [join(cluster.dir, "dump.rdb"), join(cluster.dir, "bucket")];
  const stopReplicas = () => Promise.all(cluster.schedulers.map((replica) => replica.kill("SIGTERM")));
  await drive(cluster);
  await Promise.all([keep(large(1), "stays"), keep(large(2), "dropped")]);
  await disconnect();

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
    await Promise.all([cluster.nodes[0].kill(), redis.kill("SIGKILL")]);
    // With appendonly, Redis passes over a lone dump.rdb. An old-style log may begin with a snapshot.
    rmSync(join(redis.dir, "data", "appendonlydir"), { recursive: true });
    cpSync(snapshot, join(redis.dir, "data", "appendonly.aof"));
    await redis.restart();
    if (withBucket) cpSync(bucket, join(s3.dir, "data", "heddle"), { recursive: true });
    await cluster.addScheduler();
    await cluster.addNode();
    await drive(cluster);
  }
  return { cluster, later, restore };
}

test("Redis and the bucket, restored together, have every value of their time", async () => {
  const { cluster, restore } = await backUp();
  await restore({ withBucket: true });
  expect([await read("stays"), await read("dropped")]).toEqual([1, 2].map((fill) => [300_000, fill]));
  expect(await lookup("later")).toBeUndefined();
  expect(await cluster.check()).toEqual([]);
}, 180_000);

test("an older Redis alone misses the blobs that were deleted since, and removes those that were made since", async () => {
  const { cluster, later, restore } = await backUp();
  await restore({ withBucket: false });
  expect(await read("stays")).toEqual([300_000, 1]);
  expect((await cluster.check()).join("\n")).toMatch(/blob/i);
  await expect(read("dropped")).rejects.toThrow(ObjectLostError);
  await eventually(() => cluster.blobs()).not.toContain(later[0]);
}, 180_000);
