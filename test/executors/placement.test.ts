import { get, inspect } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { BullProducer, deploy } from "../producers/support.js";
import { range } from "../support/range.js";
import { drive, startCluster } from "../support/scene.js";
import { until } from "../support/waiting.js";
import { unknown, where } from "./fixtures/tasks.js";
import { FIXTURES, PYTHON } from "./support.js";

test("drivers' and producers' calls go only to a node that has the type, whatever labels they ask for", async () => {
  const zone = ["--label", "zone=eu"];
  const labels = { zone: "eu" };
  const cluster = await startCluster({ nodes: [{ name: "plain", cpus: 4, flags: zone }] });
  await drive(cluster);
  const refs = range(4).flatMap(() => [where.remote(), where.options({ labels }).remote()]);
  await until(async () => (await inspect(refs.at(-1))).state === "ready");
  await cluster.addNode({ name: "snake", flags: [...zone, "--executor", `python=${PYTHON}`] });
  refs.push(await where.submit([], { ttl: "1s" }));
  expect((await get(refs)).map(({ node }) => node)).toEqual(refs.map(() => "snake"));

  await deploy(cluster, "mixed", `${FIXTURES}/tasks.ts`);
  const producer = new BullProducer(cluster);
  onTestFinished(() => producer.close());
  const ask = (message) => producer.ask({ deployment: "mixed", ...message });
  for (const answer of await Promise.all(range(4).map(() => ask({ task: "where", options: { labels } }))))
    expect(answer).toMatchObject({ ok: true, value: { node: "snake" } });
  const value = [{ $bytes: "aGk=" }, { $date: "2030-01-31T12:00:00.000Z" }, { $bigint: "12345678901234567890" }];
  expect(await ask({ task: "echo", args: [value] })).toMatchObject({ ok: true, value });
  expect((await ask({ task: "flaky", args: [1] })).error).toMatchObject({
    code: "TASK_FAILED",
    message: expect.stringContaining("ValueError: attempt 1"),
  });
});

test("a call goes to the node whose executor has its function, at no cost, and fails only if none has", async () => {
  const cluster = await startCluster({ nodes: [] });
  const other = cluster.write("other.py", "from heddle_executor import serve\nserve()\n");
  await cluster.addNode({ name: "other", cpus: 2, flags: ["--executor", `python=python3 ${other}`] });
  await cluster.addNode({ name: "snake", flags: ["--executor", `python=${PYTHON}`] });
  await drive(cluster);
  const refs = range(12).map(() => where.options({ retries: 0 }).remote());
  expect((await get(refs)).map(({ node }) => node)).toEqual(refs.map(() => "snake"));
  await expect(get(unknown.remote())).rejects.toThrow(/has no function "unknown"/);
});
