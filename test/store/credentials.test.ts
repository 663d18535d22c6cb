// Temporary credentials from MinIO's own STS, with the policy that the docs give.
import { createHash } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { CreateMultipartUploadCommand, ListMultipartUploadsCommand, S3Client } from "@aws-sdk/client-s3";
import { expect, onTestFinished, test } from "vitest";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { describeBytes } from "../../src/support/blobs.js";
import { readSettings } from "../../src/config/settings.js";
import { call, serve } from "../http/support.js";
import { deploy } from "../producers/support.js";
import { succeed } from "../support/commands.js";
import { ROOT } from "../support/processes.js";
import { startCluster } from "../support/scene.js";
import { eventually } from "../support/waiting.js";

process.env.AWS_EC2_METADATA_DISABLED = "true";

function clientOf({ settings }) {
  const { endpoint, region, credentials } = settings.s3;
  const client = new S3Client({ endpoint, region, credentials, forcePathStyle: true });
  onTestFinished(() => client.destroy());
  return client;
}

function leastPolicy({ name, settings }) {
  const [, policy] = /```json\n([^`]*"Statement"[^`]*)```/.exec(
    readFileSync(`${ROOT}docs/production/services.md`, "utf8"),
  );
  return policy.replaceAll("BUCKET", settings.s3.bucket).replaceAll("CLUSTER", name);
}

async function assumeRole(cluster, seconds) {
  const { endpoint } = cluster.settings.s3;
  const query = { Action: "AssumeRole", Version: "2011-06-15", DurationSeconds: seconds, Policy: leastPolicy(cluster) };
  const body = `${new URLSearchParams(query)}`;
  const headers = {
    host: new URL(endpoint).host,
    "content-type": "application/x-www-form-urlencoded",
    "x-amz-content-sha256": createHash("sha256").update(body).digest("hex"),
  };
  const signer = await clientOf(cluster).config.signer();
  const request = await signer.sign({ method: "POST", path: "/", headers, body }, { signingService: "sts" });
  const text = await (await fetch(endpoint, request)).text();
  expect(text).toContain("<SessionToken>");
  const field = (name) => [name, new RegExp(`<${name}>(.*?)<`).exec(text)[1]];
  return Object.fromEntries(["AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration"].map(field));
}

function endOf(url) {
  const query = new URL(url).searchParams;
  const start = query.get("X-Amz-Date").replace(/(....)(..)(..T..)(..)(..)/, "$1-$2-$3:$4:$5");
  return new Date(Date.parse(start) + 1000 * Number(query.get("X-Amz-Expires")));
}

test("a url ends with the role's credentials and says so, and its key then gives a new one", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  // The SDK asks for new credentials once less than five minutes are left.
  const first = { ...(await assumeRole(cluster, 900)), Expiration: new Date(Date.now() + 240_000).toISOString() };
  const role = cluster.write("role.json", JSON.stringify({ Version: 1, ...first }));
  const env = {
    AWS_ACCESS_KEY_ID: "",
    AWS_SECRET_ACCESS_KEY: "",
    AWS_PROFILE: "role",
    AWS_CONFIG_FILE: cluster.write("config", `[profile role]\ncredential_process = cat ${role}`),
    AWS_SHARED_CREDENTIALS_FILE: cluster.write("credentials", ""),
    AWS_EC2_METADATA_DISABLED: "true",
  };
  const api = await serve(cluster, { env });
  await cluster.addNode({ env });
  await deploy(cluster, "app");
  const expectToEndWith = async ({ url, expires }, { Expiration }) => {
    expect(endOf(url).getTime()).toBe(Math.floor(Date.parse(Expiration) / 1000) * 1000);
    expect(expires).toBe(endOf(url).toISOString());
    expect((await (await fetch(url)).arrayBuffer()).byteLength).toBe(200_000);
  };
  const submit = async () =>
    JSON.parse(await succeed(cluster, "submit", "app", "bytes", "200000", "--key", "k", "--wait"));
  await expectToEndWith(await submit(), first);

  const second = await assumeRole(cluster, 3600);
  writeFileSync(role, JSON.stringify({ Version: 1, ...second }));
  await eventually(async () => Date.parse((await submit()).expires)).toBe(Date.parse(second.Expiration));
  await expectToEndWith(await submit(), second);
  const overHttp = async () => (await call(api, "GET /api/results/app/k")).json;
  await eventually(async () => Date.parse((await overHttp()).expires)).toBe(Date.parse(second.Expiration));
  await expectToEndWith(await overHttp(), second);
});

test("the policy in the docs allows all that heddle does with its blobs, and nothing outside them", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const role = await assumeRole(cluster, 900);
  const { s3 } = readSettings({
    ...cluster.env,
    AWS_ACCESS_KEY_ID: role.AccessKeyId,
    AWS_SECRET_ACCESS_KEY: role.SecretAccessKey,
    AWS_SESSION_TOKEN: role.SessionToken,
    AWS_CREDENTIAL_EXPIRATION: role.Expiration,
  });
  const store = await S3Blobs.open(s3);
  onTestFinished(() => store.close());
  const bytes = Buffer.from("some bytes");
  const [blob, outside] = [`${cluster.name}/blob`, "outside"].map((key) => describeBytes(key, bytes));
  await expect(store.put(outside, bytes)).rejects.toThrow("s3:PutObject");
  await store.put(blob, bytes);
  expect(Buffer.from(await store.get(blob))).toEqual(bytes);
  expect((await store.signedUrl(blob, "text/plain", 86_400_000)).expires).toEqual(new Date(role.Expiration));

  const [root, Bucket, Key] = [clientOf(cluster), s3.bucket, `${cluster.name}/unfinished`];
  await root.send(new CreateMultipartUploadCommand({ Bucket, Key }));
  const keys = [];
  for await (const page of store.list(`${cluster.name}/`)) keys.push(...page.map(({ key }) => key));
  expect(keys).toEqual([Key, blob.key]);
  await store.delete(keys);
  await expect(store.get(blob)).rejects.toThrow("is not in bucket");
  expect((await root.send(new ListMultipartUploadsCommand({ Bucket, Prefix: Key }))).Uploads ?? []).toEqual([]);
});
