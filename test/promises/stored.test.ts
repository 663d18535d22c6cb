// Clusters as earlier releases left them. An image is never made again: a new format gets a new one, and a migration.
import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { connect, disconnect, get, getActor, getSweep, kv, lookup, unschedule } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { FORMAT_VERSION } from "../../src/state/stored.js";
import { S3Blobs } from "../../src/store/s3.js";
import { call, serve } from "../http/support.js";
import { TestCluster } from "../support/cluster.js";
import { succeed } from "../support/commands.js";
import { until } from "../support/waiting.js";
import { restoreImage } from "./stored/image.js";
import { Counter } from "./stored/tasks.js";

async function open(format) {
  const image = JSON.parse(gunzipSync(readFileSync(new URL(`stored/format-${format}.json.gz`, import.meta.url))));
  const cluster = new TestCluster({ HEDDLE_CLUSTER: image.cluster });
  onTestFinished(() => disconnect().then(() => cluster.stop()));
  const blobs = await S3Blobs.open(cluster.settings.s3);
  await restoreImage(image, cluster.redis, blobs).finally(() => blobs.close());
  return { cluster, token: image.token };
}

test.each(Array.from({ length: FORMAT_VERSION }, (_, index) => index + 1))(
  "a cluster of format %i opens whole, and its work runs to the end",
  async (format) => {
    const { cluster, token } = await open(format);
    expect(await cluster.check()).toEqual([]);
    const url = await serve(cluster);
    await cluster.addNode({ cpus: 2, flags: ["--resource", "later=2"] });
    await connect({ ...cluster.options, user: "ann", queue: "root.team" });
    const valueOf = async (name, options = {}) => get(await lookup(name, options));

    expect(await valueOf("small")).toEqual({ at: new Date(0), sizes: new Map([["a", 1n]]), bytes: Buffer.from("hi") });
    expect(await valueOf("large")).toEqual(new Uint8Array(110_000).fill(7));
    expect(await kv.get("setting")).toEqual([1, "two"]);
    expect([await valueOf("finished"), await valueOf("waiting")]).toEqual([8, 2]);
    expect(await valueOf("unfinished")).toEqual([110_000, "naïve words"]);
    expect(await valueOf("graph", { deployment: "sums" })).toBe(20);
    expect(JSON.parse(await succeed(cluster, "submit", "sums", "double", "21", "--wait")).value).toBe(42);
    expect(await get((await getActor(Counter, "hits")).add.remote(2))).toBe(42);

    await (await getSweep("visit")).wait();
    expect(await kv.get("host/db")).toBe(true);
    for (let tick = 0; tick < 2; tick++) await until(() => kv.delete("ticked"));
    await unschedule("ticks");

    const { queues } = (await call(url, "GET /api/status", { token })).json;
    expect(queues.find(({ path }) => path === "root.team")).toMatchObject({ guaranteed: { cpu: 1 }, max: { cpu: 3 } });
    expect(await cluster.check()).toEqual([]);
  },
);
