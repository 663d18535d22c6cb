import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { folderWith } from "../support/files.js";

/** Settings with which npm uses no network, and no cache but the test's. */
export const offlineNpm = () => ({ npm_config_offline: "true", npm_config_cache: folderWith({}) });

/** The spec of a package that is a folder on this machine. */
export function localPackage(name, manifest, files = {}) {
  const json = JSON.stringify({ name, version: "1.0.0", ...manifest });
  return `${name}@file:${folderWith({ "package.json": json, ...files })}`;
}

/** The folders that environments have on the nodes that were started in `dir`. */
export function environmentFolders(dir) {
  const paths = readdirSync(dir, { recursive: true });
  return paths.flatMap((path) => /environments\/(packages)-[^/]+$/.exec(path)?.[1] ?? []);
}

const READERS = {
  string: (redis, key) => redis.getBuffer(key),
  hash: (redis, key) => redis.callBuffer("HGETALL", key),
  list: (redis, key) => redis.lrangeBuffer(key, 0, -1),
  set: (redis, key) => redis.smembersBuffer(key),
  zset: (redis, key) => redis.zrangeBuffer(key, 0, -1),
  stream: (redis, key) => redis.xrangeBuffer(key, "-", "+"),
  none: () => [],
};

function textOf(value) {
  if (Buffer.isBuffer(value)) return value.toString("latin1");
  return typeof value === "object"
    ? Object.entries(value ?? {})
        .flat()
        .map(textOf)
        .join("\n")
    : `${value}`;
}

/** All that a cluster has stored or logged, by place. Zero bytes are left out, so that V8's two-byte text shows. */
export async function everythingIn(cluster) {
  const places = {};
  for (const key of await cluster.keys())
    places[`redis ${key}`] = textOf(await READERS[await cluster.redis.type(key)](cluster.redis, key));
  const store = await S3Blobs.open(cluster.settings.s3);
  for (const key of await cluster.blobs()) {
    const response = await fetch((await store.signedUrl({ key }, "application/octet-stream", 60_000)).url);
    places[`blob ${key}`] = textOf(Buffer.from(await response.arrayBuffer()));
  }
  store.close();
  for (const { pid, stdout, stderr } of [...cluster.schedulers, ...cluster.nodes])
    places[`log ${pid}`] = stdout + stderr;
  for (const name of readdirSync(cluster.dir, { recursive: true }).filter((name) => /\.log(\.\d+)?$/.test(name)))
    places[`log ${name}`] = readFileSync(join(cluster.dir, name), "latin1");
  return Object.entries(places).map(([place, text]) => [place, text.replaceAll("\0", "")]);
}
