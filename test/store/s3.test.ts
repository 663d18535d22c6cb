// What S3 and its likes really do: MinIO, behind a proxy that answers as they would.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { get, put, release } from "heddle";
import { afterEach, beforeEach, expect, inject, onTestFinished, test, vi } from "vitest";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { describeBytes, patiently } from "../../src/support/blobs.js";
import { readSettings } from "../../src/config/settings.js";
import { serve } from "../http/support.js";
import { folderWith, randomFile } from "../support/files.js";
import { drive, expectEmpty, startCluster } from "../support/scene.js";
import { until } from "../support/waiting.js";
import { frontOf } from "./front.js";

const services = { ...inject("services"), AWS_EC2_METADATA_DISABLED: "true" };
const bytes = Buffer.from("some bytes");
const newBlob = (prefix = randomUUID()) => describeBytes(`${prefix}/${randomUUID()}`, bytes);

beforeEach(() => void vi.stubEnv("AWS_EC2_METADATA_DISABLED", "true"));
afterEach(() => void vi.unstubAllEnvs());

async function open(intercept, env = {}) {
  const HEDDLE_S3_ENDPOINT = await frontOf(services.HEDDLE_S3_ENDPOINT, intercept);
  const store = await S3Blobs.open(readSettings({ ...services, HEDDLE_S3_ENDPOINT, ...env }).s3);
  onTestFinished(() => store.close());
  return store;
}

/** Answers the first `times` requests of that method. */
function failing(method, answer, times = Infinity) {
  return (request) => request.method === method && times-- > 0 && answer;
}

test.each([
  [501, "NotImplemented"],
  [400, "InvalidArgument"],
  [400, "MissingContentMD5"],
])("blobs are deleted where DeleteObjects gives %i %s", async (status, code) => {
  const refusals = vi.fn(failing("POST", [status, code]));
  const store = await open(refusals);
  const prefix = randomUUID();
  const blobs = [1, 2, 3, 4].map(() => newBlob(prefix));
  await Promise.all(blobs.map((blob) => store.put(blob, bytes)));
  await store.delete([blobs[0].key, blobs[1].key, `${prefix}/absent`]);
  await store.delete([blobs[2].key]);
  expect((await store.list(prefix).next()).value.map(({ key }) => key)).toEqual([blobs[3].key]);
  expect(refusals.mock.calls.filter(([{ method }]) => method === "POST")).toHaveLength(1);
});

test("a clean-up that fails is logged and counted, and done once S3 allows it", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  let isDenied = true;
  const HEDDLE_S3_ENDPOINT = await frontOf(
    services.HEDDLE_S3_ENDPOINT,
    ({ method }) => isDenied && ["POST", "DELETE"].includes(method) && [403, "AccessDenied"],
  );
  const url = await serve(cluster, { env: { HEDDLE_S3_ENDPOINT, AWS_EC2_METADATA_DISABLED: "true" } });
  await drive(cluster);
  const ref = put(new Uint8Array(300_000));
  await get(ref);
  release(ref);
  await until(async () =>
    /^heddle_cleanup_failures_total\S* [1-9]/m.test(await (await fetch(`${url}/metrics`)).text()),
  );
  await until(() =>
    /Clean-up waits \(blobs to delete: 1\).*AccessDenied.*s3:DeleteObject/.test(cluster.schedulers[0].stderr),
  );
  isDenied = false;
  await expectEmpty(cluster);
});

test("a start waits for a server that says 503", async () => {
  const store = await open(failing("HEAD", [503, "SlowDown"], 2));
  const blob = newBlob();
  await store.put(blob, bytes);
  expect(Buffer.from(await store.get(blob))).toEqual(bytes);
});

test.each([
  [400, "RequestTimeout"],
  [400, "ExpiredToken"],
  [409, "OperationAborted"],
  [500, "InternalError"],
  [503, "SlowDown"],
])("%i %s passes, for a blob and for a user's object", async (status, code) => {
  let tries = 0;
  const store = await open(({ method }) => method === "PUT" && tries++ % 2 === 0 && [status, code]);
  const [blob, { path }] = [newBlob(), randomFile(10)];
  await patiently(() => store.put(blob, bytes));
  await patiently(() => store.external.upload(`s3://${services.HEDDLE_S3_BUCKET}/${blob.key}`, path));
  expect(tries).toBe(4);
});

const MOVED = [301, "PermanentRedirect", { "x-amz-bucket-region": "eu-west-3" }];

test.each([
  ["PUT", MOVED, "REJECTED", /the bucket is in eu-west-3, so set AWS_REGION/],
  ["PUT", [403, "AccessDenied"], "REJECTED", /AccessDenied.*s3:PutObject/],
  ["PUT", [404, "NoSuchBucket"], "REJECTED", /NoSuchBucket.*the bucket exists/],
  ["GET", [403, "AccessDenied"], "OBJECT_LOST", /it was deleted, or .* s3:GetObject.*s3:ListBucket/],
])("%s answered with %j fails at once, with the remedy", async (method, answer, code, remedy) => {
  const store = await open(failing(method, answer));
  const transfer = method === "PUT" ? store.put(newBlob(), bytes) : store.get(newBlob());
  await expect(transfer).rejects.toMatchObject({ code, message: expect.stringMatching(remedy) });
});

test("a start in the wrong region names the right one", async () => {
  await expect(open(failing("HEAD", MOVED))).rejects.toThrow("the bucket is in eu-west-3, so set AWS_REGION");
});

test("the server refuses an upload that was damaged on its way, and it is sent again", async () => {
  let tries = 0;
  const store = await open(({ method, body }) => void (method === "PUT" && tries++ % 2 === 0 && (body[0] ^= 1)));
  const { path, bytes: large } = randomFile(3_000_000);
  const [blob, largeBlob] = [newBlob(), describeBytes(randomUUID(), large)];
  await patiently(() => store.put(blob, bytes));
  await patiently(() => store.put(largeBlob, large));
  expect([bytes.equals(await store.get(blob)), large.equals(await store.get(largeBlob))]).toEqual([true, true]);
  await patiently(() => store.external.upload(`s3://${services.HEDDLE_S3_BUCKET}/${blob.key}`, path));
  expect(tries).toBe(6);
});

test("a server that refuses a CRC-32 is sent an MD5 from then on", async () => {
  const checksums = [];
  const store = await open(({ method, headers }) => {
    if (method === "PUT") checksums.push(headers["content-md5"] ? "md5" : "crc32");
    return headers["x-amz-checksum-crc32"] && [501, "NotImplemented"];
  });
  const large = Buffer.alloc(2 ** 20);
  for (const key of [randomUUID(), randomUUID()]) await store.put(describeBytes(key, large), large);
  expect(checksums).toEqual(["crc32", "md5", "md5"]);
});

test.each([
  [{}, "[profile own]\nregion = eu-west-3", "eu-west-3"],
  [{}, "[profile own]", "us-east-1"],
  [{ AWS_REGION: "eu-west-1" }, "[profile own]\nregion = eu-west-3", "eu-west-1"],
])("with %j and the profile %j, the region is %s", async (env, config, region) => {
  const folder = folderWith({ config, credentials: "" });
  vi.stubEnv("AWS_REGION", undefined);
  vi.stubEnv("AWS_PROFILE", "own");
  vi.stubEnv("AWS_CONFIG_FILE", join(folder, "config"));
  vi.stubEnv("AWS_SHARED_CREDENTIALS_FILE", join(folder, "credentials"));
  const seen = vi.fn();
  await open(seen, { AWS_REGION: "", ...env });
  expect(seen.mock.calls[0][0].headers.authorization).toContain(`/${region}/s3/`);
});
