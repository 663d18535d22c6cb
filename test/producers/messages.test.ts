import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { PutObjectCommand, S3Client } from "@aws-sdk/client-s3";
import { connect, disconnect, get, keep, lookup, put } from "heddle";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { fromAmqp } from "../../src/replica/producers/incoming.js";
import { DeadLetters } from "../../src/store/dead-letters.js";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { TestCluster } from "../support/cluster.js";
import { listed, succeed } from "../support/commands.js";
import { linesOf } from "../support/files.js";
import { until } from "../support/waiting.js";
import { AmqpProducer, BullProducer, deploy } from "./support.js";

const deployment = "demo";
let cluster;
const producers = {};

beforeAll(async () => {
  cluster = await TestCluster.start({ amqp: true, env: { HEDDLE_MAX_MESSAGE_SIZE: "1Mi" } });
  Object.assign(producers, { amqp: new AmqpProducer(cluster), bullmq: new BullProducer(cluster) });
  await deploy(
    cluster,
    deployment,
    undefined,
    "--allow-file",
    `s3://${cluster.settings.s3.bucket}/${cluster.name}-own`,
  );
  await connect(cluster.options);
  await keep(put(40), "forty");
});

afterAll(async () => {
  await disconnect();
  await Promise.all(Object.values(producers).map((producer) => producer.close()));
  const breaches = await cluster.check();
  await cluster.stop();
  expect(breaches).toEqual([]);
});

describe.each(["amqp", "bullmq"])("through %s", (broker) => {
  const ask = (message) => producers[broker].ask({ deployment, ...message });
  const value = async (task, ...args) => {
    const answer = await ask({ task, args });
    expect(answer).toMatchObject({ ok: true });
    return answer.value;
  };
  const scratch = () => join(cluster.dir, randomUUID());

  test("a task is answered under its key", async () => {
    expect(await ask({ key: `${broker} sum`, task: "add", args: [1, 2] })).toEqual({
      key: `${broker} sum`,
      ok: true,
      value: 3,
    });
  });

  test("$ values go in as themselves and come back in the same form", async () => {
    const args = [
      { $bytes: "aGk=" },
      { $date: "2030-01-31T12:00:00.000Z" },
      { $bigint: "-12345678901234567890" },
      { $literal: { $bytes: 1 } },
    ];
    expect(await value("kinds", ...args)).toEqual(["Buffer", "Date", "BigInt", "Object"]);
    expect(await value("echo", ...args, { deep: [args[0]] })).toEqual([...args, { deep: [args[0]] }]);
  });

  test("no number changes on its way in or out", async () => {
    const floats = ["NaN", "Infinity", "-0", "1152921504606847000"].map(($float) => ({ $float }));
    expect(await value("echo", ...floats)).toEqual(floats);
    expect(await value("ratio", -1, 0)).toEqual({ $float: "-Infinity" });

    const [producer, key] = [producers[broker], randomUUID()];
    const head = JSON.stringify({ deployment, key, task: "echo", replyTo: producer.replyTo }).slice(0, -1);
    const text = `${head}, "args": [{"id": 9007199254740993}]}`;
    // As the job's own data, which is how BullMQ for Python writes a large integer.
    if (broker === "bullmq") await producer.sendData(text);
    else await producer.send(text);
    const { error } = await until(() => producer.answers.find((answer) => answer.key === key));
    expect(error.message).toMatch(/args\[0\]\.id: .*\{"\$bigint": "9007199254740993"\}/);
  });

  test("an instance is answered as what its codec's encode gives, small or large", async () => {
    expect(await value("links", 1)).toEqual(["s3://bucket/key"]);
    const { url } = await ask({ task: "links", args: [10_000] });
    expect(await (await fetch(url)).json()).toEqual(Array(10_000).fill("s3://bucket/key"));
  });

  test("a graph passes results and kept objects on as values, at any depth", async () => {
    const tasks = {
      last: { task: "echo", args: [{ $task: "sum" }, { both: [{ $task: "two" }, { $object: "forty" }] }] },
      sum: { task: "add", args: [{ $object: "forty" }, 2], options: { cpu: 0.5, retries: 0 } },
      two: { task: "pair", args: ["a", "b"] },
    };
    expect((await ask({ tasks })).value).toEqual([42, { both: [["a", "b"], 40] }]);
    expect((await ask({ tasks, result: "sum" })).value).toBe(42);
  });

  test("every copy of a key is answered, it runs once, and other arguments are rejected", async () => {
    const [file, key] = [scratch(), randomUUID()];
    const message = { key, task: "record", args: [file, "once"] };
    expect([(await ask(message)).value, (await ask(message)).value]).toEqual(["once", "once"]);
    expect((await ask({ ...message, args: [file, "twice"] })).error.message).toMatch(/^key: .* other arguments/);
    expect(linesOf(file)).toEqual(["once"]);
    expect(await get(await lookup(key, { deployment }))).toBe("once");
  });

  test("a failure is the key's answer until it is sent with retry", async () => {
    const message = {
      key: randomUUID(),
      task: "failsUntil",
      args: [scratch()],
      options: { retryOn: ["RangeError"], retries: 1 },
    };
    const error = { code: "TASK_FAILED", message: expect.stringContaining("RangeError: not yet, in attempt 2") };
    expect(await ask(message)).toEqual({ key: message.key, ok: false, error });
    writeFileSync(message.args[0], "");
    expect((await ask(message)).ok).toBe(false);
    expect((await ask({ ...message, retry: true })).value).toBe("mended");
  });

  test("a delayed task starts no sooner", async () => {
    const at = Date.now() + 700;
    const answer = await ask({ task: "now", options: { delay: { $date: new Date(at).toISOString() } } });
    expect(answer.value).toBeGreaterThanOrEqual(at - 5);
  });

  test("a file is answered as its bytes, or as a url if it is large", async () => {
    expect((await ask({ task: "printed", args: ["hi"] })).value).toEqual({ $bytes: "aGk=" });
    const { url, size } = await ask({ task: "joined", args: [200_000] });
    expect([size, Buffer.alloc(size, 7).equals(Buffer.from(await (await fetch(url)).arrayBuffer()))]).toEqual([
      200_000,
      true,
    ]);
  });

  test("large arguments go through S3, and a large value comes as a signed url", async () => {
    expect(await value("length", "x".repeat(300_000))).toBe(300_000);
    const binary = await ask({ task: "bytes", args: [200_000] });
    expect(binary).toMatchObject({ ok: true, contentType: "application/octet-stream", size: 200_000 });
    expect(Buffer.from(await (await fetch(binary.url)).arrayBuffer()).equals(Buffer.alloc(200_000, 7))).toBe(true);
    expect((await fetch(binary.url.split("?")[0])).status).toBe(403);
    const words = await (await fetch((await ask({ task: "words", args: [20_000] })).url)).json();
    expect([words.length, words.at(-1)]).toEqual([20_000, "word 19999"]);
  });

  test("a $file arrives as a path and a size, and a missing one fails by name", async () => {
    const { endpoint, region, credentials, bucket } = cluster.settings.s3;
    const s3 = new S3Client({ endpoint, region, credentials, forcePathStyle: true });
    const Key = `${cluster.name}-own/a file.txt`;
    await s3.send(new PutObjectCommand({ Bucket: bucket, Key, Body: "héllo" }));
    s3.destroy();
    expect(await value("read", { $file: `s3://${bucket}/${Key}` })).toEqual(["héllo", 6]);
    const missing = await ask({ task: "read", args: [{ $file: `s3://${bucket}/${Key}.not` }] });
    expect(missing.error).toEqual({
      code: "OBJECT_LOST",
      message: expect.stringContaining(`s3://${bucket}/${Key}.not cannot be read`),
    });
  });

  test("a $file outside the deployment's prefixes is refused, such as one of heddle's own blobs", async () => {
    const $file = `s3://${cluster.settings.s3.bucket}/${(await cluster.blobs())[0]}`;
    expect((await ask({ task: "read", args: [{ $file }] })).error).toEqual({
      code: "REJECTED",
      message: expect.stringMatching(/^args: deployment "demo" does not allow the \$file .*--allow-file/),
    });
  });

  test("a result that JSON cannot say is answered as an error, and a ref inside one by its id", async () => {
    expect((await ask({ task: "cyclic" })).error.message).toMatch(/contains itself/);
    expect((await ask({ task: "doubled", args: [40] })).error.message).toMatch(/too large as JSON/);
    expect(await value("nested")).toEqual({ inner: { $ref: expect.any(String) } });
  });

  test("names that objects have by themselves are only names in options", async () => {
    const options = { resources: JSON.parse('{"constructor":0,"toJSON":0,"__proto__":0}') };
    expect((await ask({ task: "add", args: [1, 2], options })).value).toBe(3);
  });

  test("a keyed child belongs to its own message", async () => {
    expect([await value("withKeyedChild", 1), await value("withKeyedChild", 10)]).toEqual([2, 11]);
  });

  test("__proto__ stays data", async () => {
    const data = JSON.parse('{"__proto__":{"polluted":{"$object":"forty"}}}');
    const tasks = JSON.parse('{"__proto__":{"task":"echo"}}');
    Object.getOwnPropertyDescriptor(tasks, "__proto__").value.args = [data];
    const { value } = await ask({ key: `__proto__${broker}`, tasks });
    expect(JSON.stringify(value)).toBe('[{"__proto__":{"polluted":40}}]');
  });

  const loop = { a: { task: "echo", args: [{ $task: "b" }] }, b: { task: "echo", args: [{ $task: "a" }] } };
  test.each([
    [{ deployment: "nope", task: "add" }, /^deployment: there is no deployment "nope"/],
    [{ task: "nope" }, /^task: deployment "demo" has no task "nope". It has echo, add/],
    [
      { tasks: { a: { task: "add", args: [1, { $object: "nope" }] } } },
      /^tasks\.a\.args\[1\]\.\$object: no object is kept as "nope"/,
    ],
    [{ task: "add", colour: 1 }, /^colour: unknown field/],
    [{ task: "add", version: "abcdef" }, /^version: "abcdef" does not name one version/],
    [{ tasks: loop }, /^tasks\.a: the graph has a cycle \(a needs b needs a\)/],
    [{ task: "add", args: ["x".repeat(1_100_000)] }, /size limit is 1 MiB.*HEDDLE_MAX_MESSAGE_SIZE/],
  ])("a bad message is refused with its cause, and the next one runs: %#", async (message, cause) => {
    const answer = await ask(message);
    expect(answer).toMatchObject({ ok: false, error: { code: "REJECTED", message: expect.stringMatching(cause) } });
    const letters = new DeadLetters(cluster.redis, undefined, cluster.name);
    const letter = await until(async () => (await letters.page("-", 100)).find(({ key }) => key === answer.key));
    expect(letter).toMatchObject({ broker, reason: answer.error.message });
    expect(await value("add", 1, 1)).toBe(2);
  });

  test("a message of many times the limit, or with a huge key, gets a short answer", async () => {
    const huge = "k".repeat(10_000_000);
    expect((await ask({ task: "echo", args: [{ key: "inner" }, huge] })).error.message).toMatch(/size limit is 1 MiB/);
    await producers[broker].send({ deployment, task: "echo", key: huge });
    const answer = await until(() => producers[broker].answers.find(({ key }) => key.startsWith("kkkk")));
    expect([answer.ok, JSON.stringify(answer).length < 1000]).toEqual([false, true]);
  });

  test("so are text that is not JSON and 10,000 levels of nesting", async () => {
    const producer = producers[broker];
    const key = randomUUID();
    await producer.send(`not JSON, through ${broker}`);
    await producer.send(
      `{"deployment":"demo","key":"${key}","replyTo":"${producer.replyTo}","task":"echo","args":${"[".repeat(10_000)}${"]".repeat(10_000)}}`,
    );
    expect((await until(() => producer.answers.find((answer) => answer.key === key))).error.message).toMatch(
      /nested more than 100 levels/,
    );
    const letter = await until(async () =>
      (await listed(cluster, "dead-letters")).find(({ message }) => message === `not JSON, through ${broker}`),
    );
    expect(letter).toMatchObject({ broker, reason: expect.stringMatching(/^The message is not JSON/) });
  });

  test("a dead letter is sent again, and answered where it asked to be", async () => {
    const producer = producers[broker];
    const { key } = await ask({ deployment: `late-${broker}`, task: "length", args: ["y".repeat(5000)] });
    await deploy(cluster, `late-${broker}`);
    const { id } = (await listed(cluster, "dead-letters")).find((letter) => letter.key === key);
    expect(await succeed(cluster, "resend", id)).toBe("Sent 1 message again.\n");
    expect(await until(() => producer.answers.find((answer) => answer.key === key && answer.ok))).toMatchObject({
      value: 5000,
    });
    expect((await listed(cluster, "dead-letters")).map((letter) => letter.id)).not.toContain(id);
  });
});

test("without a key, RabbitMQ's message id is the key; without either, equal messages each run", async () => {
  const { amqp } = producers;
  const file = join(cluster.dir, "keyless");
  const before = amqp.answers.length;
  for (const [line, messageId] of [["id", "m-1"], ["id", "m-1"], ["none"], ["none"]]) {
    await amqp.send(`\uFEFF${JSON.stringify({ deployment, task: "record", args: [file, line] })}\r\n`, {
      messageId,
      correlationId: line,
    });
  }
  await until(() => amqp.answers.length === before + 4);
  expect(linesOf(file).sort()).toEqual(["id", "none", "none"]);
  expect(amqp.answers.slice(before).filter(({ key }) => key === "m-1")).toHaveLength(2);
  expect(amqp.correlationIds.slice(before).sort()).toEqual(["id", "id", "none", "none"]);
});

test("a BullMQ job returns a receipt with the key", async () => {
  const { bullmq } = producers;
  const receipt = async (message, jobId) => {
    await bullmq.send(message, { jobId });
    return until(async () => (await bullmq.queue.getJob(jobId)).returnvalue);
  };
  expect(await receipt({ deployment, task: "add", args: [2, 2] }, "job-1")).toEqual({ key: "job-1", accepted: true });
  expect(await receipt({ deployment }, "job-2")).toMatchObject({
    accepted: false,
    error: { message: expect.stringMatching(/^task: it is missing/) },
  });
  expect(JSON.parse(await succeed(cluster, "result", "job-1", "--wait"))).toEqual({
    key: "job-1",
    ok: true,
    value: 4,
  });
});

test.each([
  { release: "5.1", key: "tick::::200", stem: "9d5de1818823502684a5c1912f91e31c" },
  { release: "5.81", key: "7f959412d1e971bea909a394ee45ecf7", stem: "7f959412d1e971bea909a394ee45ecf7" },
])("every tick of a repeatable job of BullMQ $release runs", async ({ key, stem }) => {
  const [{ queue, replyTo, answers }, { redis }] = [producers.bullmq, cluster];
  const due = Date.now();
  const id = `repeat:${stem}:${due}`;
  // What that release stores for add("tick", message, { repeat: { every: 200, limit: 3 } }).
  await redis.zadd(queue.toKey("repeat"), due, key);
  if (key === stem) await redis.hset(queue.toKey(`repeat:${key}`), { name: "tick", every: 200 });
  const opts = { prevMillis: due, timestamp: due, jobId: id, repeat: { count: 1, every: 200, limit: 3 }, attempts: 0 };
  const data = JSON.stringify({ deployment, task: "echo", args: [key], replyTo });
  await redis.hset(queue.toKey(id), { name: "tick", data, opts: JSON.stringify(opts), timestamp: due, rjk: key });
  await redis.multi().lpush(queue.toKey("wait"), id).zadd(queue.toKey("marker"), 0, "0").exec();
  const ticks = () => new Set(answers.filter(({ value }) => value?.[0] === key).map((answer) => answer.key));
  await until(() => ticks().size === 3);
});

test("an empty job id, or a correlation id that is not text, harms no other message", async () => {
  const { amqp, bullmq } = producers;
  await bullmq.send({ deployment, task: "echo", args: ["empty id"] }, { jobId: "" });
  expect((await until(() => bullmq.answers.find(({ value }) => value?.[0] === "empty id"))).key).toMatch(/^\d+-\d+$/);

  const properties = { replyTo: amqp.replyTo, correlationId: Buffer.alloc(100, 0xff).toString() };
  const { message, original } = fromAmqp({ content: Buffer.from("{}"), properties }, 1000);
  expect([message.message, original.replyTo.correlationId]).toEqual([
    expect.stringContaining("correlationId is not UTF-8"),
    null,
  ]);
});

test("a flood of dead letters keeps to the cap, and their blobs go with them", async () => {
  const blobs = await S3Blobs.open(cluster.settings.s3);
  const name = `${cluster.name}:flood`;
  const letters = new DeadLetters(cluster.redis, blobs, name, 5);
  const original = { broker: "amqp", body: Buffer.alloc(3000), messageId: null, replyTo: null };
  await Promise.all(Array.from({ length: 40 }, () => letters.add(original, null, "why")));
  const stored = [];
  for await (const page of blobs.list(`${name}/`)) stored.push(...page);
  blobs.close();
  expect([await cluster.redis.xlen(`${name}:dead-letters`), stored.length]).toEqual([5, 5]);
});

test("no deployment can open the cluster's own blobs", async () => {
  const opening = deploy(cluster, "open", undefined, "--allow-file", `s3://${cluster.settings.s3.bucket}`);
  await expect(opening).rejects.toThrow(/would open the cluster's own values/);
});
