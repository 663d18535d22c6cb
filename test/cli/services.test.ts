import { readdirSync } from "node:fs";
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { isAlive } from "../support/processes.js";
import { IMPORTS, project, run } from "../support/project.js";
import { until } from "../support/waiting.js";

describe("a program on the services", () => {
  let cluster;
  beforeAll(async () => {
    cluster = await TestCluster.start({ nodes: [{ name: "worker", flags: ["--label", "zone=eu"] }] });
  });
  afterAll(() => cluster?.stop());

  test("shows in status, prints its tasks' output, and is cancelled by Ctrl-C", async () => {
    const source = `const spin = task("spin", () => { console.log("pid", process.pid, "."); for (;;); });
      main(() => get([spin.remote(), spin.remote(), put("kept")]), { name: "spinner", tags: { team: "ml" } });`;
    const child = run(source, {}, cluster.env);
    const [, pid] = await child.printed(/^\[spin@worker\] pid (\d+) \./);

    expect(JSON.parse((await cluster.heddle(["status", "--json"]).ended).stdout)).toMatchObject({
      nodes: [{ name: "worker", state: "alive" }],
      jobs: [{ name: "spinner", tags: { team: "ml" } }],
      tasks: { waiting: 0, ready: 1, running: 1 },
      objects: { count: expect.any(Number), bytes: expect.any(Number) },
      transfers: { count: 0, bytes: 0 },
    });
    const { stdout } = await cluster.heddle(["status"]).ended;
    expect(stdout).toMatch(/worker .*alive .*cpu 1\/1.*zone=eu[^]*spinner[^]*1 ready, 1 running/);

    expect(await child.kill("SIGINT")).toMatchObject({ code: 130, stderr: "" });
    await until(async () => !isAlive(Number(pid)) && (await cluster.status()).jobs.length === 0);
    expect(await cluster.status()).toMatchObject({ tasks: { ready: 0, running: 0 }, objects: { count: 0 } });
  });

  test("exits with 1 if a failure went unobserved", async () => {
    const source = `const fail = task("fail", () => Promise.reject(new Error("unseen"))); main(() => void fail.remote());`;
    expect(await run(source, {}, cluster.env).ended).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("unseen"),
    });
  });
});

test("heddle up runs a command on a cluster, exits as it did, and leaves nothing running", async () => {
  const cluster = new TestCluster();
  onTestFinished(() => cluster.stop());
  const folder = project({
    "main.ts": `${IMPORTS} import { execSync } from "node:child_process";
      const pids = task("pids", () => [process.pid, process.ppid]);
      main(async () => {
        const { nodes, partitions } = JSON.parse(execSync("heddle status --json").toString());
        console.log(JSON.stringify({ nodes, holder: partitions[0].holder, pids: await get(pids.remote()) }));
        process.exitCode = 7;
      });`,
  });
  const args = ["up", "--nodes", "2", "--schedulers", "2", "--", "heddle", "run", "main.ts"];
  const { code, stdout } = await folder.heddle(args, { ...inject("services"), HEDDLE_CLUSTER: cluster.name }).ended;
  expect(code).toBe(7);
  const { nodes, holder, pids } = JSON.parse(stdout);
  expect(nodes.map(({ name }) => name).sort()).toEqual(["node-1", "node-2"]);
  await until(() => ![...pids, Number(/-(\d+)-\w+$/.exec(holder)[1])].some(isAlive));
  expect(await cluster.status()).toMatchObject({ partitions: [{ holder: null }], nodes: [] });
  expect(readdirSync(folder.temp).filter((name) => name.startsWith("heddle"))).toEqual([]);
});
