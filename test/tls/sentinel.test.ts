import { ConnectionError, disconnect, get, ObjectLostError } from "heddle";
import { expect, inject, onTestFinished, test } from "vitest";
import { connectRedis, readStream } from "../../src/store/redis.js";
import { readSettings } from "../../src/config/settings.js";
import { describeBytes, echo, gated, make } from "../failures/support/tasks.js";
import { range } from "../support/range.js";
import { drive, expectEmpty, journal, startCluster } from "../support/scene.js";
import { startSentinels } from "../support/sentinel.js";
import { eventually, until } from "../support/waiting.js";

const certificates = inject("certificates");

async function startScene(secure) {
  const redis = await startSentinels(secure ? certificates : undefined);
  const env = { HEDDLE_REDIS_URL: redis.url, HEDDLE_HEARTBEAT: "500ms", HEDDLE_MISSED_HEARTBEATS: "30" };
  const [cluster] = await Promise.all([startCluster({ schedulers: 2, env }), redis.acquainted()]);
  await drive(cluster);
  return { redis, cluster };
}

/** Keeps small and large values in flight until it is stopped or fails. Each round checks its results. */
function startWorkload() {
  let [rounds, isStopped] = [0, false];
  async function work() {
    for (; !isStopped; rounds++) {
      const numbers = range(50).map((index) => rounds * 50 + index);
      const large = describeBytes.remote(make.remote(300_000, rounds % 256));
      const results = await get([large, ...numbers.map((number) => echo.remote(echo.remote(number)))]);
      expect(results).toEqual([[300_000, rounds % 256], ...numbers]);
    }
  }
  const failure = work().catch((error) => error);
  return {
    /** Waits for some more rounds, and gives the error that came first, if one did. */
    advance(goal = rounds + 3) {
      return Promise.race([failure, until(() => rounds >= goal || isStopped).then(() => undefined)]);
    },
    stop: () => ((isStopped = true), failure),
  };
}

const isRollback = (error) => error instanceof ConnectionError && /store was rolled back/.test(error.message);
const isRightOrNamed = (error) => error === undefined || isRollback(error) || error instanceof ObjectLostError;
const isPromoted = ({ replica }) => until(async () => (await replica.client.role())[0] === "master");

async function expectRecovery({ redis, cluster }) {
  await disconnect();
  await drive(cluster);
  expect(await get(describeBytes.remote(make.remote(300_000, 7)))).toEqual([300_000, 7]);
  expect(await redis.replica.client.hlen(`${cluster.name}:{default}:jobs`)).toBeGreaterThan(0);
  await expectEmpty(cluster);
  for (const { stderr, hasEnded } of [...cluster.schedulers, ...cluster.nodes]) {
    expect(hasEnded).toBe(false);
    for (const password of redis.passwords) expect(stderr).not.toContain(password);
  }
}

test("kill -9 of the master, and of a Sentinel, under load and over TLS: results are right or fail by name", async () => {
  const scene = await startScene(true);
  const workload = startWorkload();
  expect(await workload.advance()).toBeUndefined();
  await Promise.all([scene.redis.master.kill("SIGKILL"), scene.redis.sentinels[0].server.stop()]);
  await isPromoted(scene.redis);
  await workload.advance();
  expect(await workload.stop()).toSatisfy(isRightOrNamed);
  await expectRecovery(scene);
});

test("SENTINEL FAILOVER loses what the old master takes meanwhile, and the driver is told", async () => {
  const scene = await startScene(false);
  const [workload, gate] = [startWorkload(), journal(scene.cluster)];
  expect(await workload.advance()).toBeUndefined();
  const waiting = get(gated.options({ cpu: 0 }).remote(gate.path, 0)).catch((error) => error);
  // With a wrong password the replica falls behind for certain, and not by chance.
  await scene.redis.replica.client.config("SET", "masterauth", "wrong");
  await scene.redis.master.client.call("client", "kill", "type", "replica");
  expect(await workload.advance()).toBeUndefined();
  await scene.redis.failOver();

  expect(await waiting).toSatisfy(isRollback);
  expect(await workload.stop()).toSatisfy(isRightOrNamed);
  await expectRecovery(scene);
});

test("SENTINEL FAILOVER with writes paused loses nothing", async () => {
  const scene = await startScene(false);
  const workload = startWorkload();
  expect(await workload.advance()).toBeUndefined();
  await scene.redis.master.client.call("client", "pause", "30000", "write");
  await scene.redis.failOver();
  await isPromoted(scene.redis);

  expect(await workload.advance()).toBeUndefined();
  expect(await workload.stop()).toBeUndefined();
  await expectRecovery(scene);
});

test("a write and a blocked read that meet a demoted master go on at the new one", async () => {
  const { url, master, replica, sentinels } = await startSentinels();
  const [writer, reader] = await Promise.all([connectRedis(url, "patient"), connectRedis(url, "patient")]);
  onTestFinished(() => [writer, reader].forEach((client) => client.disconnect()));
  const read = readStream(reader, "stream", "0-0", 14_000);
  await eventually(() => master.client.info("clients")).toContain("blocked_clients:1");
  // Unlike a Sentinel, this leaves the connections open.
  await replica.client.replicaof("NO", "ONE");
  await master.client.replicaof("127.0.0.1", replica.port);
  const written = writer.xadd("stream", "*", "f", "after");
  await eventually(() => master.client.info("errorstats")).toContain("READONLY");
  for (const { client } of sentinels) {
    await client.call("sentinel", "remove", "main");
    await client.call("sentinel", "monitor", "main", "127.0.0.1", replica.port, 2);
  }
  expect(await read).toEqual([{ id: await written, bytes: Buffer.from("after") }]);
});

test("what keeps a connection from the master is named, and no password is", async () => {
  const { url, master, sentinels, passwords } = await startSentinels(certificates);
  async function expectRefusal(HEDDLE_REDIS_URL, pattern, env = {}) {
    const { redisUrl } = readSettings({ ...inject("services"), HEDDLE_REDIS_URL, ...env });
    const { message } = await connectRedis(redisUrl, "strict").catch((error) => error);
    expect(message).toMatch(pattern);
    for (const password of passwords) expect(message).not.toContain(password);
  }
  await expectRefusal(url, /at rediss\+sentinel:\/\/127.*\/main .*set HEDDLE_CA_FILE/, { HEDDLE_CA_FILE: "" });
  await expectRefusal(url.replaceAll("127.0.0.1", "localhost"), /use a name that its certificate has/);
  await expectRefusal(url.replace("/main", "/other"), /know no master "other"/);
  await expectRefusal(`${url}x`, /WRONGPASS/);
  await expectRefusal(url.replace("heddle:", "heddle:x"), /WRONGPASS/);
  await expectRefusal(url.replace(/@127.*/, `@127.0.0.1:${master.port}/main`), /not a Sentinel/);
  await Promise.all(sentinels.map(({ server }) => server.stop()));
  await expectRefusal(url, /ECONNREFUSED/);
});
