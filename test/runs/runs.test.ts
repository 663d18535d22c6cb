import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { BullProducer, deploy } from "../producers/support.js";
import { json, outputOf, refusal, succeed } from "../support/commands.js";
import { ROOT } from "../support/processes.js";
import { project } from "../support/project.js";
import { range } from "../support/range.js";
import { sharedCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";

const SECRET = "correct-horse-battery";
const cluster = sharedCluster({
  env: { HEDDLE_RUN_BUDGET: "1Gi", SHOP_KEY: SECRET },
  nodes: [{ name: "alpha", cpus: 2 }],
});
let producer;

beforeAll(async () => {
  await deploy(cluster, "shop", `${ROOT}test/runs/shop.ts`, "--env-from-node", "SHOP_KEY");
  producer = new BullProducer(cluster);
});
afterAll(() => producer.close());

const ask = (key, task, ...args) => producer.ask({ key, deployment: "shop", task, args });

test("an order that did not go out is found in S3, explained, and run again", async () => {
  const gate = join(cluster.dir, "gate");
  // Large enough for a segment of their own.
  const notes = "x".repeat(90_000);
  await Promise.all(range(50).map((id) => ask(`order-47${id + 10}`, "ship", { id, gate, token: "abc", notes })));
  await until(() => cluster.redis.exists(`${cluster.name}:{default}:segments`));

  expect(await succeed(cluster, "runs", "--key", "order-4711", "--since", "1h")).toMatch(
    /\norder-4711 +ship +failed +shop .*refused.* 1\n$/,
  );
  expect(await json(cluster, "runs", "--by-cause")).toMatchObject([
    { count: 50, cause: expect.stringMatching(/parcel \*$/) },
  ]);
  const explained = await succeed(cluster, "explain", "order-4711");
  expect(explained).toMatch(
    /shop\.ts:\d+.*Caused by: Error: HTTP 503.*"token": \[secret\].*\n {2}label +finished +alpha/s,
  );
  expect(await succeed(cluster, "logs", "order-4711")).toBe("printing 1\n");

  writeFileSync(gate, "");
  expect(await succeed(cluster, "retry", "order-4711")).toBe('"order-4711" runs again.\n');
  expect(await json(cluster, "result", "order-4711", "--wait")).toMatchObject({ value: "L-1" });
  expect(await succeed(cluster, "retry", "--all", "--error", "refused")).toContain(
    "Started 49 runs, and left 1 alone.",
  );
  await eventually(() => json(cluster, "runs", "--state", "finished")).toHaveLength(50);
  expect(await refusal(cluster, "explain", "order-9")).toContain('No run has the key or id "order-9"');
  expect(await cluster.check()).toEqual([]);
  expect(await succeed(cluster, "check", "--last")).toMatch(/^At .*All invariants hold/);
});

test("a result with a secret of its node reaches its producer, and no record", async () => {
  expect((await ask("secret", "reveal")).value.note).toContain(SECRET);
  expect((await json(cluster, "explain", "secret")).record.result).toBe("<not recorded>");
});

test("a run is cancelled by its key, and a paused deployment's message waits", async () => {
  const lingering = ask("slow", "linger");
  await eventually(() => json(cluster, "runs", "--key", "slow")).toMatchObject([{ state: "running" }]);
  await succeed(cluster, "pause", "shop");
  const waiting = ask("later", "label", 1);
  await succeed(cluster, "cancel", "slow");
  expect((await lingering).error.code).toBe("CANCELLED");
  expect(await json(cluster, "runs", "--key", "later")).toEqual([]);
  await succeed(cluster, "resume", "shop");
  expect((await waiting).value).toBe("L-1");
});

test("all nodes are restarted in turn, and one that stays busy is named and opened again", async () => {
  void ask("busy", "linger");
  await eventually(() => json(cluster, "runs", "--key", "busy")).toMatchObject([{ state: "running" }]);
  const { code, stdout } = await cluster.heddle(["restart", "--all", "--timeout", "300ms"]).ended;
  expect([code, stdout]).toEqual([
    1,
    expect.stringContaining('Node "alpha": not restarted, since it still has 1 attempt'),
  ]);
  const restarting = succeed(cluster, "restart", "--all");
  await eventually(() => cluster.status()).toMatchObject({ nodes: [{ state: "drained" }] });
  await succeed(cluster, "cancel", "busy");
  expect(await restarting).toBe('Node "alpha": restarted.\nDone with 1 of 1 node.\n');
  expect((await cluster.status()).nodes).toMatchObject([{ state: "alive" }]);
});

test("a node's logs outlast it", async () => {
  await ask("last", "label", "last words");
  await eventually(() => succeed(cluster, "logs", "alpha")).toContain("printing last words");
  await cluster.nodes[0].kill();
  await cluster.addNode({ name: "alpha" });
  expect(await succeed(cluster, "logs", "alpha")).toMatch(/exited <==\n[^=]*printing last words/);
});

test("an embedded cluster's run is found after its program, and goes on in the next", async () => {
  const folder = project({
    "app.mjs": `
      import { existsSync } from "node:fs";
      import { get, lookup, main, task } from "heddle";
      const send = task("send", (gate) => existsSync(gate) || Promise.reject(new Error("closed")));
      main(async () => console.log(await get((await lookup("k")) ?? (await send.submit([process.cwd() + "/gate"], { key: "k" }))).catch(() => "failed")));`,
  }).link();
  const env = { HEDDLE_PERSIST: "" };
  const command = (...args) => outputOf(folder.heddle(args, env));
  expect(await outputOf(folder.node(["app.mjs"], env))).toBe("failed\n");
  expect(await command("runs")).toMatch(/\nk +send +failed .*closed/);
  writeFileSync(join(folder.cwd, "gate"), "");
  await command("retry", "k");
  expect(await outputOf(folder.node(["app.mjs"], env))).toBe("true\n");
});
