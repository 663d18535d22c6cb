import { all, connect, disconnect, get, put, status, wait } from "heddle";
import { afterEach, expect, onTestFinished, test } from "vitest";
import { PartitionKeys } from "../../src/store/keys.js";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { TestCluster } from "../support/cluster.js";
import { sharedCluster } from "../support/scene.js";
import { until } from "../support/waiting.js";
import { make, where } from "./fixtures/tasks.js";

const LARGE = 200_000;
const cluster = sharedCluster();
afterEach(() => disconnect());

async function untilEmpty() {
  await until(async () => (await cluster.status()).jobs.length === 0 && (await cluster.blobs()).length === 0);
  expect((await cluster.status()).objects).toEqual({ count: 0, bytes: 0 });
}

test("a job leaves no object and no blob behind", async () => {
  await connect(cluster.options);
  const refs = [make.remote(LARGE), put(Buffer.alloc(LARGE)), put({ inner: make.options({ key: "k" }).remote(LARGE) })];
  await get([where.remote(all(refs), Buffer.alloc(LARGE)), ...refs]);
  expect((await cluster.blobs()).length).toBeGreaterThanOrEqual(3);
  expect(await cluster.check()).toEqual([]);
  await disconnect();
  await untilEmpty();
  expect(await cluster.heddle(["check"]).ended).toMatchObject({ code: 0, stdout: expect.stringContaining("hold") });
});

test("20 more jobs do not grow Redis", async () => {
  async function runJobs(count) {
    for (let job = 0; job < count; job++) {
      await connect(cluster.options);
      // Each job that runs a task costs a process, so only some do.
      await get(job % 10 === 0 ? make.remote(LARGE) : put(job));
      await disconnect();
    }
    await untilEmpty();
  }
  await runJobs(1);
  const before = (await cluster.keys()).length;
  await runJobs(20);
  // BullMQ's own keys come and go.
  await until(async () => (await cluster.keys()).length <= before + 3);
  expect(await cluster.check()).toEqual([]);
});

test("two clusters share the services and nothing else", async () => {
  const other = await TestCluster.start({ nodes: [{ name: "theirs" }] });
  onTestFinished(() => other.stop());
  await connect(other.options);
  const ref = make.remote(LARGE);
  expect(await get(Array.from({ length: 10 }, () => where.remote(ref)))).toEqual(Array(10).fill("theirs"));
  expect((await status()).nodes).toMatchObject([{ name: "theirs" }]);
  expect(await cluster.status()).toMatchObject({ nodes: [{ name: "node-1" }], jobs: [], objects: { count: 0 } });
  expect([await cluster.blobs(), await cluster.check()]).toEqual([[], []]);
  expect(await get(ref)).toHaveLength(LARGE);
  await disconnect();
});

test("check names a blob that has been deleted, and get fails by name", async () => {
  await connect(cluster.options);
  const ref = put(Buffer.alloc(LARGE));
  await wait([ref]);
  const [key] = (await cluster.blobs()).filter((each) => !each.includes("code-"));
  const store = await S3Blobs.open(cluster.settings.s3);
  await store.delete([key]).finally(() => store.close());

  const { code, stdout } = await cluster.heddle(["check"]).ended;
  expect(code).toBe(1);
  expect(stdout).toContain(`Blob ${key} of object ${ref.id} is not in S3`);
  await expect(get(ref)).rejects.toMatchObject({ name: "ObjectLostError" });
  await expect(get(where.remote(ref))).rejects.toMatchObject({ name: "ObjectLostError" });
});

test("check names a row that is damaged, and one that is missing", async () => {
  await connect(cluster.options);
  const inner = put("inner");
  const outer = put({ inner });
  await wait([outer]);
  const table = new PartitionKeys(cluster.name, "default").table("objects");
  const row = await cluster.redis.hgetBuffer(table, inner.id);

  await cluster.redis.hset(table, inner.id, row.subarray(0, 3));
  expect((await cluster.check()).join()).toContain(`Row ${inner.id} of table "objects" is damaged`);
  await cluster.redis.hdel(table, inner.id);
  expect((await cluster.check()).join()).toContain(inner.id);
  await cluster.redis.hset(table, inner.id, row);
  expect(await cluster.check()).toEqual([]);
  expect(await get((await get(outer)).inner)).toBe(await get(inner));
});
