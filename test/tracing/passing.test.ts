// The driver has OpenTelemetry, and its executors do not.
import { NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { connect, disconnect, get } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { unpackRow } from "../../src/protocol/wire/wire.js";
import { call, serve } from "../http/support.js";
import { AmqpProducer, BullProducer, deploy } from "../producers/support.js";
import { TestCluster } from "../support/cluster.js";
import { scratchFile } from "../support/files.js";
import { inEachMode } from "../support/modes.js";
import { ROOT, start } from "../support/processes.js";
import { until } from "../support/waiting.js";
import { environment, flaky, leaf, parent, Relay } from "./fixtures/tasks.js";
import { GIVEN, inTrace } from "./support.js";

new NodeTracerProvider().register();
const NONE = [null, null];

inEachMode(() => {
  test("the active span passes unchanged to a task, its children and its programs, and to no other call", async () => {
    const refs = [leaf.remote(), inTrace(() => parent.remote()), parent.remote()];
    expect(await get(refs)).toEqual([NONE, [GIVEN, GIVEN], [NONE, NONE]]);
    expect(await get(inTrace(() => leaf.remote(Buffer.alloc(1 << 20))))).toEqual(GIVEN);
    expect(`${await get(inTrace(() => environment.remote()))}`).toBe(`${GIVEN.join(" ")}\n`);
    expect(await inTrace(() => leaf.local([]))).toEqual(GIVEN);
  });

  test("each call of an actor has its own caller's", async () => {
    const relay = inTrace(() => Relay.create());
    expect(await get([inTrace(() => relay.pass.remote()), relay.pass.remote()])).toEqual([GIVEN, NONE]);
  });

  test("submit() passes it", async () => {
    expect(await get(await inTrace(() => leaf.submit([], { ttl: 1 })))).toEqual(GIVEN);
  });
});

test("it survives a takeover and a retry, and only a traced task's row has it", async () => {
  const cluster = await TestCluster.start({ schedulers: 2 });
  onTestFinished(() => disconnect().then(() => cluster.stop()));
  const gate = scratchFile();
  await connect(cluster.options);
  const refs = [inTrace(() => flaky.remote(gate.path)), flaky.remote(gate.path)];
  const row = (ref) => until(() => cluster.redis.hgetBuffer(`${cluster.name}:{default}:tasks`, ref.id));
  const [traced, plain] = (await Promise.all(refs.map(row))).map(unpackRow);
  expect(traced.length).toBe(plain.length + 1);
  await (await cluster.holder()).kill("SIGTERM");
  gate.open();
  expect(await get(refs)).toEqual([GIVEN, NONE]);
});

test("a producer passes it in the message or in headers, also through a holding queue", async () => {
  const cluster = await TestCluster.start({ amqp: true, env: { HEDDLE_DEPLOYMENT_CREDIT: "1" } });
  const [amqp, bullmq] = [new AmqpProducer(cluster), new BullProducer(cluster)];
  onTestFinished(() => Promise.all([amqp.close(), bullmq.close()]).then(() => cluster.stop()));
  await deploy(cluster, "traced", `${ROOT}test/tracing/fixtures/tasks.ts`);
  const [traceparent, tracestate] = GIVEN;
  const other = traceparent.replace("4bf9", "aaaa");
  const message = { deployment: "traced", task: "parent" };
  const valueOf = async (more) => (await bullmq.ask({ ...message, ...more })).value;
  expect(await valueOf({ key: "a", traceparent, tracestate })).toEqual([GIVEN, GIVEN]);
  expect(await valueOf({ key: "a", traceparent: other })).toEqual([GIVEN, GIVEN]);
  expect(await valueOf({ traceparent: 7, tracestate })).toEqual([NONE, NONE]);
  const headers = { traceparent, tracestate };
  const posted = await call(await serve(cluster), "POST /api/submit?wait=30s", { body: message, headers });
  expect(posted.json.value).toEqual([GIVEN, GIVEN]);

  const gate = scratchFile();
  await bullmq.send({ ...message, task: "flaky", args: [gate.path] });
  await until(() => cluster.redis.hlen(`${cluster.name}:{default}:throttles`).then((count) => count > 0));
  await amqp.send({ ...message, key: "header", task: "leaf", traceparent: "bad" }, { headers });
  await amqp.send({ ...message, key: "both", task: "leaf", traceparent: other }, { headers });
  await until(() => cluster.redis.exists(`${cluster.name}:holding`));
  gate.open();
  await until(() => amqp.answers.length === 2);
  expect(Object.fromEntries(amqp.answers.map(({ key, value }) => [key, value]))).toEqual({
    header: GIVEN,
    both: [other, null],
  });
});

test("importing heddle does not load OpenTelemetry", async () => {
  const script = `await import("heddle"); const { createRequire } = await import("node:module");
    console.log(Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes("opentelemetry")));`;
  expect((await start(process.execPath, ["--input-type=module", "-e", script]).ended).stdout).toBe("false\n");
});
