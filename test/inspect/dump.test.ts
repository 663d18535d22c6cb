import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { urlOf } from "../http/support.js";
import { json, refusal, succeed } from "../support/commands.js";
import { ownService, startCluster } from "../support/scene.js";
import { until } from "../support/waiting.js";

test("each replica dumps on request, holder or not, and no password is in it", async () => {
  const cluster = await startCluster({ schedulers: 2, nodes: [], schedulerFlags: ["--http", "0"], amqp: true });
  const holder = await cluster.holder();
  const other = cluster.schedulers.find((each) => each !== holder);
  const found = await json(cluster, "dump");
  const of = (dumps, { pid }) => dumps.find(({ dump }) => dump.pid === pid);
  expect(of(found, holder)).toMatchObject({
    state: "answered",
    dump: { partitions: [{ partition: "default", rows: { tasks: 0 } }] },
  });
  expect(of(found, other)).toMatchObject({
    state: "answered",
    dump: { partitions: [], settings: { cluster: cluster.name } },
  });
  expect(cluster.env.HEDDLE_AMQP_URL).toContain("@");
  expect(JSON.stringify(found)).not.toContain("@");
  expect(JSON.stringify(found)).not.toContain(cluster.env.AWS_SECRET_ACCESS_KEY);

  const served = await (await fetch(`${await urlOf(other)}/api/dump`)).json();
  expect(of(served, holder).dump.at).toBeGreaterThan(of(found, holder).dump.at);
  await other.kill("SIGTERM");
  expect(await succeed(cluster, "dump")).toMatch(/answered .* default \(0 tasks\)\n.* gone .* nothing\n/);
  await holder.kill("SIGTERM");
  expect(await refusal(cluster, "dump")).toMatch(/No replica runs/);
});

test("periodic dumps go to a file, also while Redis is away, and do not keep a replica from ending when idle", async () => {
  const redis = await ownService("redis");
  const cluster = await startCluster({ schedulers: 0, nodes: [], env: redis.env });
  const file = join(cluster.dir, "dump.json");
  const flags = ["--dump-file", file, "--dump-every", "100ms"];
  const read = () => JSON.parse(readFileSync(file, "utf8"));
  await succeed(cluster, "scheduler", "--until-idle", ...flags);
  expect(read().partitions).toMatchObject([{ partition: "default" }]);
  expect(await cluster.redis.pttl(`${cluster.name}:dumps:of:${read().replica}`)).toBeGreaterThan(0);

  const missing = join(cluster.dir, "no", "dump.json");
  expect(await refusal(cluster, "scheduler", "--dump-file", missing)).toMatch(/Cannot write the dump file/);

  await cluster.addScheduler({ flags });
  await redis.stop();
  const stoppedAt = Date.now();
  await until(() => read().at > stoppedAt);
});
