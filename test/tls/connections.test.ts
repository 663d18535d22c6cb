import { readFileSync, writeFileSync } from "node:fs";
import { get } from "node:https";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { crc32 } from "node:zlib";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { Amqp } from "../../src/broker/amqp.js";
import { connectRedis } from "../../src/store/redis.js";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { SILENT } from "../../src/support/log.js";
import { readSettings } from "../../src/config/settings.js";
import { expectRefusal } from "../support/project.js";
import { ownService, startCluster } from "../support/scene.js";

const services = inject("services");
const { client, stranger } = inject("certificates");

const OPEN = {
  HEDDLE_REDIS_URL: async ({ redisUrl }) => (await connectRedis(redisUrl, "strict")).disconnect(),
  HEDDLE_AMQP_URL: async ({ amqpUrl }) => (await Amqp.open(amqpUrl, SILENT)).close(),
  HEDDLE_S3_ENDPOINT: async ({ s3 }) => (await S3Blobs.open(s3)).close(),
};

async function refusal(setting, env) {
  const { message } = await OPEN[setting](readSettings({ ...services, ...env })).then(
    () => expect.unreachable("It connected."),
    (error) => error,
  );
  expect(message).not.toContain("\n");
  expect(message).not.toContain(new URL(services[setting]).password || services.AWS_SECRET_ACCESS_KEY);
  return message;
}

describe.each(Object.keys(OPEN))("%s", (setting) => {
  test.each([
    ["no authority", ""],
    ["another authority", stranger.certFile],
  ])("is refused under %s", async (_, HEDDLE_CA_FILE) => {
    expect(await refusal(setting, { HEDDLE_CA_FILE })).toMatch(/^Cannot reach .*certificate.*: set HEDDLE_CA_FILE/);
  });

  test("is refused under a name that its certificate lacks", async () => {
    const message = await refusal(setting, { [setting]: services[setting].replace("127.0.0.1", "localhost") });
    expect(message).toMatch(new RegExp(`localhost.*use a name that its certificate has in ${setting}`));
  });

  test("names a file that is missing", async () => {
    expect(await refusal(setting, { HEDDLE_CA_FILE: "absent.pem" })).toMatch(/HEDDLE_CA_FILE .*absent\.pem \(ENOENT/);
  });
});

describe.each(["HEDDLE_REDIS_URL", "HEDDLE_AMQP_URL"])("%s", (setting) => {
  test.each([
    ["no client certificate", { certFile: "", keyFile: "" }],
    ["a stranger's certificate", stranger],
  ])("says what to set when the server refuses %s", async (_, { certFile, keyFile }) => {
    const message = await refusal(setting, { HEDDLE_CERT_FILE: certFile, HEDDLE_KEY_FILE: keyFile });
    expect(message).toMatch(/set HEDDLE_CERT_FILE and HEDDLE_KEY_FILE/);
  });

  test("may name an authority of its own, which wins", async () => {
    const url = `${services[setting]}?cacertfile=${client.caFile}`;
    await OPEN[setting](readSettings({ ...services, [setting]: url, HEDDLE_CA_FILE: stranger.certFile }));
  });
});

test.each([
  [{ HEDDLE_CA_FILE: client.keyFile }, /HEDDLE_CA_FILE must be a PEM file with a certificate/],
  [{ HEDDLE_KEY_FILE: client.certFile }, /HEDDLE_KEY_FILE must be a PEM file with a private key/],
  [{ HEDDLE_KEY_FILE: stranger.keyFile }, /mismatch.*set HEDDLE_KEY_FILE to the key of/],
  [{ HEDDLE_KEY_FILE: "" }, /needs both HEDDLE_CERT_FILE and HEDDLE_KEY_FILE/],
])("unfit files are refused by name: %#", async (env, message) => {
  expect(await refusal("HEDDLE_REDIS_URL", env)).toMatch(message);
});

test("a server without TLS is not spoken to in the clear", async () => {
  const { env } = await ownService("s3");
  const HEDDLE_S3_ENDPOINT = env.HEDDLE_S3_ENDPOINT.replace("http:", "https:");
  expect(await refusal("HEDDLE_S3_ENDPOINT", { HEDDLE_S3_ENDPOINT })).toMatch(/does not speak TLS/);
});

test("a Redis that speaks only TLS is not taken for one that is down", async () => {
  const HEDDLE_REDIS_URL = services.HEDDLE_REDIS_URL.replace("rediss:", "redis:");
  expect(await refusal("HEDDLE_REDIS_URL", { HEDDLE_REDIS_URL })).toMatch(/begins with rediss for TLS/);
});

test("each command refuses a damaged or a missing authority in one line", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const damaged = join(cluster.dir, "damaged.pem");
  writeFileSync(damaged, readFileSync(client.caFile, "utf8").replace(/\n.{20}/, "\n"));
  await Promise.all([
    expectRefusal(cluster.heddle(["scheduler"], { env: { HEDDLE_CA_FILE: damaged } }), /damaged\.pem.*must be a PEM/),
    expectRefusal(cluster.heddle(["node"], { env: { HEDDLE_CA_FILE: "" } }), /set HEDDLE_CA_FILE/),
  ]);
});

test("a signed URL is read over TLS", async () => {
  const store = await S3Blobs.open(readSettings(services).s3);
  onTestFinished(() => store.close());
  const bytes = Buffer.from("a result");
  const blob = { key: "signed", size: bytes.length, crc32: crc32(bytes) };
  await store.put(blob, bytes);
  const { url } = await store.signedUrl(blob, "text/plain", 60_000);
  const ca = readFileSync(client.caFile);
  expect(await buffer(await new Promise((resolve, reject) => get(url, { ca }, resolve).on("error", reject)))).toEqual(
    bytes,
  );
});
