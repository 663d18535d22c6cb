import { randomBytes } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { succeed } from "../support/commands.js";
import { ROOT, start } from "../support/processes.js";
import { pythonWithPika } from "./python.js";
import { deploy } from "./support.js";

let cluster;
beforeAll(async () => {
  cluster = await TestCluster.start({ amqp: true });
  await deploy(cluster, "texts", "examples/producers/tasks.ts");
});
afterAll(() => cluster.stop());

test("the BullMQ producer gets its graph's answer", async () => {
  const tsx = [
    `${ROOT}node_modules/tsx/dist/cli.mjs`,
    "examples/producers/bullmq-producer.ts",
    "one text",
    "and another text",
  ];
  expect(await start(process.execPath, tsx, { env: cluster.env }).ended).toMatchObject({
    code: 0,
    stdout: "5 words\n",
  });
});

test("the Python producer gets a small answer as a value and a large one by url", { timeout: 300_000 }, async () => {
  const python = await pythonWithPika();
  const file = join(cluster.dir, "content");
  for (const [content, way] of [
    ["a".repeat(1000), "in the answer"],
    [randomBytes(300_000), "by url"],
  ]) {
    writeFileSync(file, content);
    const ended = await start(python, ["examples/producers/pika_producer.py", file], { env: cluster.env }).ended;
    expect(ended).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(`^${content.length} bytes became \\d+, ${way}`),
    });
  }
});

test("the web server returns an id at once; it is killed, and another process gets the result", async () => {
  await cluster.nodes[0].kill("SIGTERM");
  const server = cluster.heddle(["run", "examples/producers/web-server.ts"], { env: { PORT: "0" } });
  const [, address] = await server.printed(/Listening on (\S+)\n/);
  const response = await fetch(`${address}/counts`, { method: "POST", body: "three small words" });
  const { id } = await response.json();
  expect(response.status).toBe(202);
  await server.kill();

  const poller = cluster.heddle(["run", "examples/producers/poll.ts", id]);
  await poller.printed(/^ready$/m);
  await cluster.addNode();
  expect(await poller.ended).toMatchObject({ code: 0, stdout: expect.stringMatching(/\n3 words\n$/) });
  expect(JSON.parse(await succeed(cluster, "result", id))).toEqual({ key: id, ok: true, value: 3 });
});
