import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { listTargets, setTargets, sweep, target } from "heddle";
import { expect, test } from "vitest";
import { json, succeed } from "../support/commands.js";
import { isGone } from "../support/processes.js";
import { drive, journal, ownService, startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";
import { endless } from "./endless.js";
import { visit } from "./tasks.js";

const FLEET = `targets:
  "*": { limits: { concurrency: 2, memory: 1Gi } }
  h1/a: { rate: { max: 10, per: 1s }, tags: ["eu\\e[2J"], replicaOf: a }
  h1/b:
  h2/c:
`;

const leaves = async () => (await listTargets("*/*")).map(({ path }) => path);

test("a file is applied whole or not at all, and its targets are listed, disabled and removed", async () => {
  const cluster = await startCluster({ nodes: [] });
  await drive(cluster);
  const file = (text) => cluster.write("targets.yaml", text);
  const apply = (text, ...flags) => succeed(cluster, "targets", "apply", file(text), ...flags);
  expect(await apply(FLEET, "--dry-run")).toMatch(/is valid: 3 targets and 1 pattern/);
  await expect(apply(`${FLEET}  h2/d: { limit: 1 }`)).rejects.toThrow(/targets.yaml: Line 6: unknown option "limit"/);
  expect(await leaves()).toEqual([]);

  expect(await apply(FLEET)).toMatch(/4 added, 0 changed, 0 removed/);
  await apply("targets: [h3/x]", "--source", "other");
  const edited = file(FLEET.replace("h1/b:", "h1/b: { tags: [new] }").replace("  h2/c:\n", ""));
  expect(await json(cluster, "targets", "apply", edited)).toEqual({ added: 0, changed: 1, removed: 1 });
  expect(await leaves()).toEqual(["h1/a", "h1/b", "h3/x"]);

  await succeed(cluster, "targets", "disable", "h1");
  const table = await succeed(cluster, "list", "targets");
  expect(table).toMatch(/^h1 +no +concurrency 0\/2, memory 0 B\/1 GiB$/m);
  expect(table).toMatch(/^h1\/a +no +10 per 1 s +eu\\u001b\[2J +a$/m);
  await Promise.all([succeed(cluster, "targets", "enable", "h1"), succeed(cluster, "targets", "remove", "h1/b")]);
  expect(await json(cluster, "list", "targets", "h1/*")).toMatchObject([{ path: "h1/a", enabled: true }]);

  const mistyped = await cluster.heddle(["targets", "disable", "hh1"]).ended;
  expect(mistyped).toMatchObject({ code: 0, stderr: expect.stringContaining('Only a pattern matches "hh1"') });

  await Promise.all([
    expect(succeed(cluster, "targets", "disable", "h9/x")).rejects.toThrow(/"h9\/x"/),
    expect(succeed(cluster, "targets", "remove", "h9")).rejects.toThrow(/no target "h9"/),
    expect(succeed(cluster, "list", "targets", "--partition", "typo")).rejects.toThrow(/No partition is named "typo"/),
  ]);
  expect((await cluster.status()).partitions).toHaveLength(1);
});

test("sync keeps the last good list through a failing command, and outlasts Redis", async () => {
  const redis = await ownService("redis");
  const cluster = await startCluster({ nodes: [], env: redis.env });
  await drive(cluster);
  const script = join(cluster.dir, "list.sh");
  const prints = (text) => renameSync(cluster.write("next.sh", text), script);
  prints("echo h/a; echo h/b");
  const sync = cluster.heddle(["targets", "sync", "--every", "200ms", "--", "sh", script]);
  await sync.printed(/2 added/);
  for (const [text, warning] of [
    ["echo h/a; echo no route >&2; exit 3", /exited with code 3. The last good list stays.\n.*no route/],
    ["true", /It is empty/],
    ["echo h/a; echo h//b", /Line 2: .*no level may be empty/],
  ]) {
    prints(text);
    await sync.printed(warning);
  }
  expect(await leaves()).toEqual(["h/a", "h/b"]);

  await redis.kill("SIGKILL");
  prints("echo 'targets: { h/a: { tags: [x] }, h/c: }'");
  await sync.printed(/not applied. Cannot reach Redis/);
  await redis.restart();
  await sync.printed(/1 added, 1 changed, 1 removed/);

  prints("sleep 600 & echo $! > $0.pid; wait");
  const pid = await until(() => Number(readFileSync(`${script}.pid`, "utf8")));
  expect((await sync.kill("SIGTERM")).code).toBe(0);
  await eventually(() => isGone(pid)).toBe(true);

  const once = (...args) => succeed(cluster, "targets", "sync", "--once", ...args);
  await Promise.all([
    expect(once("--timeout", "100ms", "--", "sleep", "600")).rejects.toThrow(/took longer than 100 ms/),
    expect(once("--", "echo h/a")).rejects.toThrow(/cannot be run \(ENOENT\)/),
    expect(once("--source", "more", "--", "echo", "h/d")).resolves.toMatch(/1 added/),
  ]);
  expect(await leaves()).toEqual(["h/a", "h/c", "h/d"]);
});

test("a sweep is steered and watched, and its orphans are shown", async () => {
  const cluster = await startCluster();
  await drive(cluster, { queue: "ops" });
  await setTargets(["h/a", "h/b", "h/c", "h/bad"]);
  const steer = (...args) => succeed(cluster, "sweep", ...args, "--queue", "ops");
  const runs = journal(cluster);
  const options = { targets: "h/*", backoff: ["fail"], fraction: 0, paused: true, args: [runs.path] };
  const migrate = await sweep("migrate", visit, options);
  const watcher = cluster.heddle(["list", "sweeps", "--watch"]);
  expect(await steer("change", "migrate", "--fraction", "1", "--priority", "2")).toMatch(
    /fraction is 1, priority is 2/,
  );
  await watcher.printed(/migrate +paused +\[\.{20}\] 0% +0 +0 +0 +0 +4/);
  await steer("resume", "migrate");
  await watcher.printed(/ended +\[#{15}!{5}\] 75% +3 +0 +0 +1 +0[^]*h\/bad +1 +never +.*no such table/);
  expect(await watcher.kill("SIGINT")).toMatchObject({ code: 0, stdout: expect.not.stringContaining("\x1b") });

  expect(await steer("forgive", "migrate", "h/bad")).toMatch(/forgiven on 1 target/);
  await runs.started(5);
  await migrate.wait();
  await Promise.all([
    expect(succeed(cluster, "list", "targets", "h/bad")).resolves.toMatch(/^h\/bad +yes +0 +0 +0 +1 +0$/m),
    expect(succeed(cluster, "sweep", "pause", "migrate")).rejects.toThrow(/"migrate" in queue root.default/),
    expect(steer("change", "migrate", "--fraction", "50%")).rejects.toThrow(/from 0 to 1, not "50%"/),
    expect(succeed(cluster, "sweep", "policy", "long-tail")).resolves.toBe("long-tail\n"),
  ]);
  expect(await succeed(cluster, "sweep", "policy")).toBe("long-tail\n");
  await steer("delete", "migrate");

  const stuck = await sweep("stuck", endless, { targets: "h/a" });
  await eventually(() => stuck.status()).toMatchObject({ running: 1 });
  await target("h/a", { limits: { concurrency: 0 } });
  await steer("pause", "stuck");
  const [orphans, sweeps, status] = await Promise.all([
    json(cluster, "list", "orphans"),
    json(cluster, "list", "sweeps", "--partition", "default"),
    succeed(cluster, "status"),
  ]);
  expect(orphans).toMatchObject([{ targets: ["h/a"], killAt: null }]);
  expect(sweeps).toMatchObject([{ name: "stuck", state: "paused", running: 1 }]);
  expect(status).toMatch(/^stuck +paused[^]*^ORPHAN[^]*^Warning: Target "h\/a"[^]*^Targets +\d/m);
});
