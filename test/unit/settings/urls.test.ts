import { resolve } from "node:path";
import { expect, test } from "vitest";
import { parseClusterUrl, parseSentinelUrl } from "../../../src/config/redis-url.js";
import { publicAddress, readSettings } from "../../../src/config/settings.js";
import { tlsFilesOf } from "../../../src/config/tls-files.js";

const S3 = { HEDDLE_S3_ENDPOINT: "https://s3", AWS_ACCESS_KEY_ID: "id", AWS_SECRET_ACCESS_KEY: "key" };

test("a Sentinel URL has hosts, a name, a database and a login, which the Sentinels share", () => {
  const login = { username: "me", password: "a@b:c" };
  expect(parseSentinelUrl("rediss+sentinel://me:a%40b:c@one:5000,two,[::1]:5001/main/3")).toEqual({
    address: "rediss+sentinel://one:5000,two,[::1]:5001/main",
    hosts: [
      { host: "one", port: 5000 },
      { host: "two", port: 26379 },
      { host: "::1", port: 5001 },
    ],
    name: "main",
    db: 3,
    login,
    sentinelLogin: login,
  });
});

test.each([
  ["sentinelPassword=other", { password: "other" }],
  ["sentinelUsername=you&sentinelPassword=other", { username: "you", password: "other" }],
  ["sentinelPassword=", {}],
])("the Sentinels' own login: %s", (query, login) => {
  const url = `redis+sentinel://me:secret@one/main?${query}`;
  expect(parseSentinelUrl(url).sentinelLogin).toEqual(login);
  expect(publicAddress(url)).toBe("redis+sentinel://one/main");
});

test.each([
  ["redis+sentinel://:secret@one,two", /master's name/],
  ["redis+sentinel://:secret/x@one/main", /escape special characters/],
  ["redis+sentinel://:secret%@one/main", /%25/],
  ["redis+sentinel://:secret@one,,two/main", /host:port/],
  ["redis+sentinel://:secret@one:70000/main", /host:port/],
  ["redis+sentinel://one/main?password=secret", /takes only sentinelUsername/],
  ["redis+sentinel://:secret@one/main?sentinelUsername=you", /give a sentinelPassword/],
  ["redis+cluster://:secret@one,two/3", /has one database/],
  ["redis+cluster://:secret@one,,two", /each node as host:port/],
  ["redis+cluster://one?sentinelPassword=secret", /takes only cacertfile/],
  ["redis://:secret@one?cacertfile=ca.pem", /would not use TLS/],
])("%s is refused without its password", (HEDDLE_REDIS_URL, message) => {
  const read = () => readSettings({ ...S3, HEDDLE_REDIS_URL });
  expect(read).toThrow(message);
  expect(read).not.toThrow(/secret/);
});

test("TLS files go to each service that uses TLS, and an option wins over its setting", () => {
  const env = { ...S3, HEDDLE_REDIS_URL: "redis://one", HEDDLE_AMQP_URL: "amqps://two/%2f?heartbeat=5" };
  const { redisUrl, amqpUrl, s3 } = readSettings({ ...env, HEDDLE_CA_FILE: "other.pem" }, { caFile: "a & b.pem" });
  const files = { caFile: resolve("a & b.pem") };
  expect([redisUrl, tlsFilesOf(amqpUrl), s3.tls]).toEqual(["redis://one", files, files]);
  expect(amqpUrl).toContain("amqps://two/%2f?heartbeat=5&");
});

test("a Redis Cluster's URL has hosts and a login", () => {
  expect(parseClusterUrl("rediss+cluster://me:a%40b@one:7000,two/?cacertfile=ca.pem")).toEqual({
    address: "rediss+cluster://one:7000,two",
    hosts: [
      { host: "one", port: 7000 },
      { host: "two", port: 6379 },
    ],
    login: { username: "me", password: "a@b" },
  });
});
