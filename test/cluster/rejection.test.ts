import { serialize } from "node:v8";
import { connect, disconnect, get, RejectedError } from "heddle";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { BATCH_QUEUE, openQueue } from "../../src/broker/bullmq.js";
import { RemoteLink } from "../../src/cluster/remote.js";
import { pack } from "../../src/protocol/wire/wire.js";
import { PartitionKeys } from "../../src/store/keys.js";
import { join } from "../../src/link/link.js";
import { TestCluster } from "../support/cluster.js";
import { until } from "../support/waiting.js";
import { where } from "./fixtures/tasks.js";
import { unshipped } from "./fixtures/unshipped.js";

let cluster;

beforeAll(async () => {
  cluster = await TestCluster.start();
  await connect({ ...cluster.options, code: new URL("fixtures/tasks.ts", import.meta.url) });
});
afterAll(() => disconnect().finally(() => cluster?.stop()));

const untilLogged = (pattern, count) => until(() => cluster.schedulers[0].stderr.match(pattern)?.length === count);

async function expectUnharmed() {
  expect(await get(where.remote())).toBe("node-1");
  expect(await cluster.check()).toEqual([]);
}

test("a malformed BullMQ job is rejected alone", async () => {
  const queue = openQueue(cluster.redis, cluster.name, BATCH_QUEUE);
  const parcel = (bytes) => ({ partition: "default", bytes: bytes.toString("base64") });
  const jobs = [
    {},
    "text",
    { partition: "{", bytes: "" },
    parcel(Buffer.from("junk")),
    parcel(pack({ kind: "batch" })),
  ];
  for (const data of jobs) await queue.add("parcel", data);
  await untilLogged(/A job of queue .* was rejected/g, jobs.length);
  await queue.close();
  await expectUnharmed();
});

test("a malformed inbox entry is rejected alone", async () => {
  const { inbox } = new PartitionKeys(cluster.name, "default");
  const entries = [
    ["e", "junk"],
    ["e", ""],
    ["other", "field"],
    ["e", pack(null)],
    ["e", pack({ kind: "beat" })],
  ];
  for (const entry of entries) await cluster.redis.xadd(inbox, "*", ...entry);
  await untilLogged(/of the inbox was rejected/g, entries.length);
  await expectUnharmed();
});

test("a malformed message fails what it would have made, and the rest of its batch counts", async () => {
  const link = await RemoteLink.open(cluster.settings, "default", "bullmq");
  const deliveries = new Map();
  const onFrame = ({ replies = [] }) => replies.forEach(({ id, delivery }) => deliveries.set(id, delivery));
  const profile = { role: "driver", name: "raw", tags: [], priority: 0 };
  const { address, channel, welcome } = await join(link, profile, onFrame, () => {});
  onTestFinished(() => channel.close().finally(() => link.close()));

  const [bad, good] = [`${welcome.sender}.1`, `${welcome.sender}.2`];
  const messages = [
    { type: "nonsense" },
    { type: "submit", spec: { name: 5 }, calls: [{ id: bad }] },
    { type: "put", id: good, value: { kind: "inline", bytes: serialize(1), refs: [] } },
    { type: "watch", ids: [bad, good], values: true },
  ];
  await channel.send({ kind: "batch", sender: welcome.sender, address, confirmed: 0, seq: 1, messages });
  await until(() => deliveries.has(bad) && deliveries.has(good));
  expect(deliveries.get(bad).error).toMatchObject({ code: "REJECTED", message: expect.stringContaining("malformed") });
  expect(deliveries.get(good).kind).toBe("inline");
  await expectUnharmed();
});

test("an unknown task name is rejected alone", async () => {
  const [before, unknown, after] = [where.remote(), unshipped.remote(), where.remote()];
  await expect(get(unknown)).rejects.toThrow(RejectedError);
  await expect(get(unknown)).rejects.toThrow(/"unshipped" is unknown/);
  expect(await get([before, after])).toEqual(["node-1", "node-1"]);
});
