// Users' own `s3://` objects, and uploads in parts.
import { readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import {
  CreateMultipartUploadCommand,
  GetObjectCommand,
  HeadObjectCommand,
  ListMultipartUploadsCommand,
  PutObjectCommand,
  S3Client,
} from "@aws-sdk/client-s3";
import {
  connect,
  directory,
  disconnect,
  file,
  files,
  get,
  ObjectLostError,
  program,
  put,
  RejectedError,
  save,
} from "heddle";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { MULTIPART_FROM } from "../../src/store/s3/upload.js";
import { TestCluster } from "../support/cluster.js";
import { succeed } from "../support/commands.js";
import { awkwardFolder, digest, listing, randomFile, temporaryFolder } from "../support/files.js";
import { expectEmpty } from "../support/scene.js";
import { eventually } from "../support/waiting.js";
import { MIB, storedValues } from "./support.js";
import { hash } from "./tasks.js";

let cluster, client, Bucket;
const own = (name) => ({ Bucket, Key: `of-${cluster.name}/${name}` });
const url = (name) => `s3://${Bucket}/${own(name).Key}`;

beforeAll(async () => {
  cluster = await TestCluster.start({ env: { HEDDLE_MAX_VALUE_SIZE: "1.5Mi" } });
  const { endpoint, region, credentials, bucket } = cluster.settings.s3;
  Bucket = bucket;
  client = new S3Client({
    endpoint,
    region,
    credentials,
    forcePathStyle: true,
    responseChecksumValidation: "WHEN_REQUIRED",
  });
});
afterAll(() => (client?.destroy(), cluster?.stop()));
beforeEach(() => connect(cluster.options));
afterEach(() => expectEmpty(cluster));

test("s3:// files and folders are read and written by a node, and never deleted", async () => {
  const { bytes, hash: expected } = randomFile(MIB);
  await client.send(new PutObjectCommand({ ...own("in put é.bin"), Body: bytes }));
  await save(program({ argv: ["cat", "in"], inputs: { in: file(url("in put é.bin")) } }).stdout, url("out.bin"));
  await save(put(""), url("empty"));
  const [root, saved] = [awkwardFolder(), temporaryFolder()];
  await save(directory(join(root, "a b/déjà vu")), url("tree/inner"));
  await save(directory(url("tree")), saved);
  expect(listing(saved)).toEqual({ inner: listing(join(root, "a b/déjà vu")) });
  await expectEmpty(cluster);

  const read = async (name) =>
    digest(await (await client.send(new GetObjectCommand(own(name)))).Body.transformToByteArray());
  expect(await Promise.all(["in put é.bin", "out.bin", "empty"].map(read))).toEqual([expected, expected, digest("")]);
});

test("files() finds objects, and a cached call reads one again only when it has changed", async () => {
  const upload = (name, Body) => client.send(new PutObjectCommand({ ...own(name), Body }));
  const [first, second, third] = [MIB, MIB, MIB].map((size) => randomFile(size));
  await Promise.all([
    upload("logs/b/2 é.csv", second.bytes),
    upload("logs/1.csv", first.bytes),
    upload("logs/notes.txt", ""),
  ]);
  const run = async () => {
    const found = await files(url("logs/**/*.csv"));
    const hashes = await get([...found, file(third.path)].map((ref) => hash.options({ cache: true }).remote(ref)));
    return { paths: found.map(({ path }) => path), hashes, blobs: (await storedValues(cluster)).length };
  };
  const before = await run();
  expect(before).toEqual({
    paths: [url("logs/1.csv"), url("logs/b/2 é.csv")],
    hashes: [first.hash, second.hash, third.hash],
    blobs: 3,
  });
  expect(await run()).toEqual(before);
  await upload("logs/1.csv", third.bytes);
  expect(await run()).toMatchObject({ hashes: [third.hash, second.hash, third.hash], blobs: 4 });
  await succeed(cluster, "cache", "clear");
});

test("an address that cannot be read or written fails by name", async () => {
  await expect(get(file(url("absent")))).rejects.toThrow(
    new ObjectLostError(
      `${url("absent")} cannot be read (NoSuchKey): check the address, and that these S3 credentials reach it.`,
    ),
  );
  await expect(get(directory(url("absent")))).rejects.toThrow(`There is nothing under ${url("absent")}/`);
  await expect(save(put("text"), "s3://no-such-bucket/key")).rejects.toThrow(RejectedError);
});

test("a file above the limit on values goes up in parts", async () => {
  const { path } = randomFile(MIB);
  truncateSync(path, MULTIPART_FROM + 5);
  const ref = file(path);
  expect(await get(hash.remote(ref))).toBe(digest(readFileSync(path)));
  const [Key] = await storedValues(cluster);
  expect((await client.send(new HeadObjectCommand({ Bucket, Key }))).ETag).toMatch(/-3"$/);
  await expect(get(program({ argv: ["head", "-c", "2000000"], stdin: ref }).stdout)).rejects.toThrow(
    "only save() or a program can take",
  );
});

test("the unfinished upload of a sender that is gone is aborted", async () => {
  await get(hash.remote("the code is here"));
  const Key = `${(await cluster.blobs())[0]}-unfinished`;
  await client.send(new CreateMultipartUploadCommand({ Bucket, Key }));
  const uploads = async () =>
    (await client.send(new ListMultipartUploadsCommand({ Bucket, Prefix: Key }))).Uploads ?? [];
  expect(await uploads()).toHaveLength(1);
  await disconnect();
  await eventually(uploads).toEqual([]);
});
