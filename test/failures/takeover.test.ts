import { get, kv } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { PartitionKeys } from "../../src/store/keys.js";
import { Lease } from "../../src/store/lease.js";
import { commit, readPosition } from "../../src/store/partition.js";
import { connectRedis } from "../../src/store/redis.js";
import { range } from "../support/range.js";
import { drive, expectEmpty, journal, proxyTo, startCluster } from "../support/scene.js";
import { until } from "../support/waiting.js";
import { gated, noted } from "./support/tasks.js";

/** Every key of the partition, with its content. */
async function dump(cluster) {
  const keys = (await cluster.keys()).filter((key) => key.includes("{default}")).sort();
  const read = async (key) => {
    const type = await cluster.redis.type(key);
    if (type === "stream") return cluster.redis.xrange(key, "-", "+");
    return type === "hash" ? cluster.redis.hgetall(key) : cluster.redis.dump(key);
  };
  return Object.fromEntries(await Promise.all(keys.map(async (key) => [key, await read(key)])));
}

test("after kill -9 of the holder, its follower takes over before the lease ends, and no task is lost or repeated", async () => {
  const cluster = await startCluster({ schedulers: 2, nodes: [{ cpus: 2 }] });
  await drive(cluster);
  const [runs, holder] = [journal(cluster), await cluster.holder()];
  // The second half waits at a gate, so that the kill is in mid-run however fast the machine is.
  const gate = journal(cluster);
  const held = gated.remote(gate.path, 0);
  const refs = range(6000).map((number) => noted.remote(runs.path, number, number < 3000 ? null : held));
  const standby = cluster.schedulers.find((each) => each !== holder);
  await Promise.all([get(refs[1000]), standby.printed("Following partition")]);
  // A lease that would outlast the test.
  holder.signal("SIGSTOP");
  await cluster.redis.pexpire(`${cluster.name}:{default}:lock`, 3_600_000);
  await holder.kill();
  gate.open();
  await standby.printed(/Holding partition .* taken over in/);

  expect(await get(refs)).toEqual(range(6000));
  expect(runs.runs()).toHaveLength(6000);
  await expectEmpty(cluster);
});

test("a follower that has missed commits loads the tables", async () => {
  const cluster = await startCluster();
  const proxy = await proxyTo(cluster.settings.redisUrl);
  const standby = await cluster.addScheduler({ env: { HEDDLE_REDIS_URL: proxy.url } });
  await Promise.all([drive(cluster, { transport: "direct" }), standby.printed("Following partition")]);
  standby.signal("SIGSTOP");
  const mend = proxy.cut();
  await kv.set("missed", true);
  await cluster.killLeader();
  mend();
  standby.signal("SIGCONT");
  await standby.printed(/Holding partition .* loaded in/);
  expect(await kv.get("missed")).toBe(true);
});

test("on SIGTERM a holder gives its lock up instead of letting it run out", async () => {
  const cluster = await startCluster();
  await drive(cluster);
  const gate = journal(cluster);
  const result = gated.remote(gate.path, "kept");
  await gate.started();

  expect((await cluster.schedulers[0].kill("SIGTERM")).code).toBe(0);
  expect(await cluster.redis.exists(`${cluster.name}:{default}:lock`, `${cluster.name}:replicas`)).toBe(0);
  gate.open();
  await cluster.addScheduler();
  expect(await get(result)).toMatchObject({ value: "kept", attempt: 1 });
});

test("a holder that is stopped past its lease and resumed writes nothing", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const stale = await cluster.addScheduler();
  const keys = new PartitionKeys(cluster.name, "default");
  await stale.printed(/Holding partition/);
  // Its read of the inbox is answered while it sleeps, so it wakes with something to commit.
  stale.signal("SIGSTOP");
  await cluster.redis.xadd(keys.inbox, "*", "e", "anything");
  const successor = await until(() => Lease.acquire(cluster.redis, keys, "successor"));
  onTestFinished(() => successor.release());
  const before = await dump(cluster);

  stale.signal("SIGCONT");
  await stale.printed(/Lost partition/);
  expect(await dump(cluster)).toEqual(before);
});

test("a commit that is replayed, stale, fenced or invalid changes nothing", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const redis = await connectRedis(cluster.settings.redisUrl, "strict");
  onTestFinished(() => redis.disconnect());
  const keys = new PartitionKeys(cluster.name, "default");
  const write = (lease, from, id, address = "reader") =>
    commit(redis, lease, from, "5-0", [{ table: "trash", written: [id, Buffer.from(id)], deleted: [] }], {
      letters: [{ address, frame: { type: "gone" }, last: false }],
      departed: [],
      history: [],
    });
  const first = await Lease.acquire(redis, keys, "first");
  const start = await readPosition(redis, keys);
  const next = await write(first, start, "kept");
  await first.release();
  const second = await Lease.acquire(redis, keys, "second");
  await redis.set(keys.replies("not-a-stream"), "text");
  const before = await dump(cluster);

  await expect(write(first, next, "fenced")).rejects.toThrow("FENCED");
  await expect(write(second, start, "kept")).rejects.toThrow("STALE");
  await expect(write(second, { ...next, cursor: "4-0" }, "stale")).rejects.toThrow("STALE");
  await expect(write(second, next, "invalid", "not-a-stream")).rejects.toThrow("INVALID");
  expect(await dump(cluster)).toEqual(before);
  expect(await write(second, next, "next")).toEqual({ commit: 2, cursor: "5-0" });
  await second.release();
});

test("a store in a newer format is refused by name", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  await cluster.redis.hset(`${cluster.name}:cluster`, { format: 999, id: "later" });
  const refusal = /stored in format 999, and this heddle reads up to format \d+: upgrade heddle/;
  for (const args of [["scheduler"], ["node", "--dir", cluster.dir], ["status"], ["check"]])
    expect(await cluster.heddle(args).ended).toMatchObject({ code: 1, stderr: expect.stringMatching(refusal) });
  await expect(drive(cluster)).rejects.toThrow(refusal);
  expect(await cluster.keys()).toEqual([`${cluster.name}:cluster`]);
});
