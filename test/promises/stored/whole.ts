import { writeFileSync } from "node:fs";
import { connect, get, getActor, getSweep, kv, lookup, unschedule } from "heddle";
import { expect } from "vitest";
import { call, serve } from "../../http/support.js";
import { succeed } from "../../support/commands.js";
import { scratchFile } from "../../support/files.js";
import { until } from "../../support/waiting.js";
import { Counter, double } from "./tasks.js";

/** Starts a replica and a node on what `fillCluster` has stored, and runs its work to the end. It stays connected. */
export async function expectWhole(cluster, token) {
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
  expect((await double.submit([4], { key: "finished" })).id).toBe((await lookup("finished")).id);
  const tasks = { a: { task: "double-later", args: [5] }, b: { task: "double", args: [{ $task: "a" }] } };
  const again = scratchFile().path + ".json";
  writeFileSync(again, JSON.stringify({ deployment: "sums", key: "graph", tasks, result: "b" }));
  expect(JSON.parse(await succeed(cluster, "submit", again, "--wait"))).toEqual({
    key: "graph",
    ok: true,
    value: 20,
  });
  expect(JSON.parse(await succeed(cluster, "submit", "sums", "double", "21", "--wait")).value).toBe(42);
  expect(await get((await getActor(Counter, "hits")).add.remote(2))).toBe(42);

  await (await getSweep("visit")).wait();
  expect(await kv.get("host/db")).toBe(true);
  for (let tick = 0; tick < 2; tick++) await until(() => kv.delete("ticked"));
  await unschedule("ticks");

  const { queues } = (await call(url, "GET /api/status", { token })).json;
  expect(queues.find(({ path }) => path === "root.team")).toMatchObject({ guaranteed: { cpu: 1 }, max: { cpu: 3 } });
  expect(await cluster.check()).toEqual([]);
}
