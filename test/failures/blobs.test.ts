import { cancel, CancelledError, disconnect, get, inspect, ObjectLostError, put } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { generationOf, uploaderOf, uploadFolder } from "../../src/protocol/ids.js";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { describeBytes as blobOf } from "../../src/support/blobs.js";
import { drive, expectEmpty, IMPATIENT, proxyTo, startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";
import { describeBytes, echo, make } from "./support/tasks.js";

const values = async (cluster) => (await cluster.blobs()).filter((key) => !key.includes("/code-"));

async function openStore(cluster) {
  const store = await S3Blobs.open(cluster.settings.s3);
  onTestFinished(() => store.close());
  return store;
}

test("cancelling a task whose whole upload is on its way leaves no blob", async () => {
  const cluster = await startCluster({ nodes: [] });
  const proxy = await proxyTo(cluster.settings.s3.endpoint);
  await cluster.addNode({ env: { HEDDLE_S3_ENDPOINT: proxy.url } });
  await drive(cluster);
  await get(echo.remote("the code is here"));
  const deliver = proxy.hold();
  const ref = make.remote(300_000, 1);
  await until(() => proxy.heldBytes > 300_000);
  cancel(ref);
  await expect(get(ref)).rejects.toThrow(CancelledError);
  // Orders are applied in order, so these show that the node has acted on the cancel, and the holder on its answer.
  for (const round of [1, 2, 3]) await get(echo.remote(round));
  await until(async () => !(await cluster.redis.exists(`${cluster.name}:{default}:trash`)));
  await deliver();

  await eventually(() => values(cluster)).toEqual([]);
  await expectEmpty(cluster);
});

test("an upload that is aborted halfway ends without S3's answer, and leaves no blob", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const proxy = await proxyTo(cluster.settings.s3.endpoint);
  const store = await openStore({ settings: { s3: { ...cluster.settings.s3, endpoint: proxy.url } } });
  const [bytes, stop] = [new Uint8Array(64 * 2 ** 20), new AbortController()];
  const deliver = proxy.hold(2 ** 20);
  const upload = store.put(blobOf(`${cluster.name}/half`, bytes), bytes, stop.signal);
  await until(() => proxy.heldBytes >= 2 ** 20);
  stop.abort();

  await expect(upload).rejects.toThrow();
  await deliver();
  expect(await cluster.blobs()).toEqual([]);
});

test("a driver that disconnects during an upload leaves no blob", async () => {
  const cluster = await startCluster({ nodes: [] });
  const proxy = await proxyTo(cluster.settings.s3.endpoint);
  await drive(cluster, { s3Endpoint: proxy.url });
  const deliver = proxy.hold(2 ** 20);
  await inspect(put(new Uint8Array(64 * 2 ** 20)));
  await until(() => proxy.heldBytes >= 2 ** 20);
  await disconnect();
  await deliver();
  await expectEmpty(cluster);
});

test("the sweep removes what dead senders left, and nothing that is named or whose sender lives", async () => {
  const cluster = await startCluster({ env: IMPATIENT });
  await drive(cluster);
  const kept = make.remote(300_000, 1);
  await get(kept);
  const [named] = await values(cluster);
  const [{ id: job }] = (await cluster.status()).jobs;
  const keyOf = (uploader) => named.replace(/[^/]+\/[^/]+$/, `${uploadFolder(uploader, generationOf(named))}stray`);
  const [ofNode, ofDriver, ofUnknown] = [uploaderOf(named), job, "default.gone"].map(keyOf);
  const foreign = `${cluster.name}/another-redis/default/default.gone/1`;
  const store = await openStore(cluster);
  const bytes = new Uint8Array(1);
  for (const key of [ofNode, ofDriver, ofUnknown, foreign]) await store.put(blobOf(key, bytes), bytes);
  const left = async () => new Set(await values(cluster));

  await cluster.nodes[0].kill();
  await eventually(left).toEqual(new Set([named, ofDriver, ofUnknown, foreign]));
  await cluster.schedulers[0].kill("SIGTERM");
  await cluster.addScheduler();
  await eventually(left).toEqual(new Set([named, ofDriver, foreign]));
  expect(await get(kept)).toHaveLength(300_000);
  await store.delete([foreign]);
  await expectEmpty(cluster);
});

test("a blob that is missing or damaged fails its readers by name", async () => {
  const cluster = await startCluster();
  await drive(cluster);
  const ref = put(new Uint8Array(300_000));
  await get(ref);
  const [[key], store] = [await values(cluster), await openStore(cluster)];
  const expectLost = async (pattern) => {
    for (const reader of [ref, describeBytes.remote(ref)]) {
      await expect(get(reader)).rejects.toThrow(ObjectLostError);
      await expect(get(reader)).rejects.toThrow(pattern);
    }
  };
  const other = new Uint8Array(400_000).fill(1);
  await store.put(blobOf(key, other), other);
  await expectLost(/is damaged/);
  await store.delete([key]);
  await expectLost(/is not in bucket/);
});
