import { get } from "heddle";
import { runScheduler } from "heddle/scheduler";
import { expect, onTestFinished, test } from "vitest";
import { range } from "../support/range.js";
import { drive, journal, ownService, proxyTo, startCluster } from "../support/scene.js";
import { until } from "../support/waiting.js";
import { echo, gated } from "./support/tasks.js";

/** A node and a driver whose replica has gone. */
async function startWithoutReplica(env = {}) {
  const cluster = await startCluster({ env });
  await drive(cluster);
  await cluster.schedulers[0].kill("SIGTERM");
  // So that the driver's job can end without waiting.
  onTestFinished(() => cluster.addScheduler());
  return cluster;
}

const isLocked = async (cluster) => (await cluster.redis.exists(`${cluster.name}:{default}:lock`)) === 1;

test("heddle scheduler --until-idle does the waiting work, releases the lock and exits", async () => {
  const cluster = await startWithoutReplica();
  const results = get(range(100).map((number) => echo.remote(echo.remote(number))));
  expect((await cluster.heddle(["scheduler", "--until-idle"]).ended).code).toBe(0);
  expect(await isLocked(cluster)).toBe(false);
  expect(await results).toEqual(range(100));
});

test("runScheduler returns at its deadline, and the next call goes on from there", async () => {
  const cluster = await startWithoutReplica();
  const gate = journal(cluster);
  const result = get(gated.remote(gate.path, "continued"));
  while (gate.runs().length === 0) await runScheduler({ ...cluster.options, deadline: "2s" });
  expect(await runScheduler({ ...cluster.options, deadline: new Date(Date.now() + 2500) })).toEqual({ idle: false });
  await until(async () => !(await isLocked(cluster)));

  gate.open();
  expect(await runScheduler(cluster.options)).toEqual({ idle: true });
  expect(await result).toMatchObject({ value: "continued", attempt: 1 });
});

test.each(["redisUrl", "s3Endpoint"])("runScheduler keeps its deadline while %s does not answer", async (option) => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const proxy = await proxyTo(cluster.options[option]);
  const deliver = proxy.hold();
  // Past the deadline, it would go on waiting and end in a ConnectionError.
  expect(await runScheduler({ ...cluster.options, [option]: proxy.url, deadline: "300ms" })).toEqual({ idle: false });
  await deliver();
});

test("runScheduler keeps its deadline when Redis freezes under it", async () => {
  const redis = await ownService("redis");
  const cluster = await startCluster({ schedulers: 0, nodes: [], env: redis.env });
  const proxy = await proxyTo(redis.env.HEDDLE_REDIS_URL);
  const running = runScheduler({ ...cluster.options, redisUrl: proxy.url, deadline: "4s" });
  await until(() => isLocked(cluster));
  proxy.hold();
  expect(await running).toEqual({ idle: false });
});
