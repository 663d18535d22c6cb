import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { get, group, put } from "heddle";
import { expect, test } from "vitest";
import { which } from "../../src/cluster/services/which.js";
import { FAMILIES } from "../../src/http/metrics/families.js";
import { describeBytes, echo, gated } from "../failures/support/tasks.js";
import { urlOf } from "../http/support.js";
import { succeed } from "../support/commands.js";
import { unpackDebian } from "../support/debian.js";
import { temporaryFolder } from "../support/files.js";
import { heddle, ROOT, start } from "../support/processes.js";
import { range } from "../support/range.js";
import { drive, journal, startCluster } from "../support/scene.js";
import { eventually } from "../support/waiting.js";

const MONITORING = join(ROOT, "infra/monitoring");
const TENANTS = `
partitions:
  - name: default
    placementrules: [{ name: user, create: true, parent: { name: fixed, value: people } }]
    queues:
      - name: root
        submitacl: "*"
        queues: [{ name: people, parent: true, resources: { guaranteed: { vcore: 1 }, max: { vcore: 40 } } }]
`;

async function promtool(args, input) {
  const program = which("promtool", process.env.PATH) ?? `${unpackDebian(["prometheus"])}/usr/bin/promtool`;
  const { code, stdout, stderr } = await start(program, args, { cwd: MONITORING, input }).ended;
  expect(code, stdout + stderr).toBe(0);
}

const scrape = async (daemon) => (await fetch(`${await urlOf(daemon)}/metrics`)).text();
const namesIn = (path) => readFileSync(path, "utf8").match(/\bheddle_[a-z0-9_]+/g);

/** The values by series, without the prefix and the default partition. */
function valuesOf(text) {
  const samples = [...text.matchAll(/^heddle_(.*) (\S+)$/gm)];
  return Object.fromEntries(
    samples.map(([, series, value]) => [series.replace(/partition="default",?/, "").replace("{}", ""), +value]),
  );
}

test("promtool accepts the rules, and each alert fires when it should", async () => {
  await promtool(["check", "rules", "alerts.yml"]);
  await promtool(["test", "rules", "alerts.test.yml"]);
});

test("the holder alone gives a partition's metrics, and they follow a takeover", async () => {
  const cluster = await startCluster({ schedulers: 2, schedulerFlags: ["--http", "0"], nodes: [{ name: "alpha" }] });
  await succeed(cluster, "config", "apply", cluster.write("tenants.yaml", TENANTS));
  await drive(cluster, { name: "secret-job", user: "secret-user" });
  const large = put(new Uint8Array(300_000));
  for (let round = 0; round < 2; round++) await get(describeBytes.remote(large));
  await get(range(200).map((each) => echo.remote(each)));
  const holder = await cluster.holder();
  const other = cluster.schedulers.find((each) => each !== holder);
  await eventually(async () => valuesOf(await scrape(holder))).toMatchObject({ nodes_idle: 1 });
  // A node that stalls hands queued tasks back, and each then waits again.
  const waits = valuesOf(await scrape(holder)).task_wait_seconds_count;
  expect(waits).toBeGreaterThanOrEqual(202);
  const gate = journal(cluster);
  gated.remote(gate.path);
  await gate.started();
  await group([{ memory: "1MiB" }], { name: "kept", detached: true });
  for (const each of range(3)) echo.options({ cpu: 2, resources: { gpu: 1 } }).remote(each);

  await eventually(async () => valuesOf(await scrape(holder))).toMatchObject({
    'tasks{state="ready"}': 3,
    'tasks{state="running"}': 1,
    'tasks_ended_total{outcome="finished"}': 202,
    'task_run_seconds_bucket{le="+Inf"}': 202,
    task_wait_seconds_count: waits + 1,
    locality_hits_total: 1,
    locality_misses_total: 1,
    'transfers_total{source="s3"}': 1,
    'transfers_total{source="peer"}': 0,
    'nodes{state="alive"}': 1,
    nodes_idle: 0,
    takeovers_total: 0,
    'tenant_used{queue="root.people",resource="cpu"}': 1,
    'tenant_guaranteed{queue="root.people",resource="cpu"}': 1,
    'tenant_max{queue="root.people",resource="cpu"}': 40,
    'demand_unmet{resource="gpu"}': 3,
    'demand_unmet_shapes{shape="cpu=2,gpu=1"}': 3,
    'demand_wanted{resource="cpu"}': 7,
    'node_allocated{node="alpha",resource="cpu"}': 1,
    'placement_groups{state="placed"}': 1,
  });
  const text = await scrape(holder);
  for (const series of [
    'node_measured{node="alpha",resource="memory"}',
    'handler_seconds_total{handler="dispatch"}',
    "scheduling_seconds_sum",
    "event_loop_lag_seconds_count",
  ])
    expect(valuesOf(text)[series], series).toBeGreaterThan(0);
  await promtool(["check", "metrics"], text);
  expect(text).not.toContain("secret");
  const scraped = new Set(text.match(/^heddle_\w+/gm));
  for (const file of ["alerts.yml", "grafana-dashboard.json"])
    expect(namesIn(join(MONITORING, file)).filter((name) => !scraped.has(name))).toEqual([]);
  const families = text.match(/(?<=^# TYPE )\w+/gm).sort();
  expect(families).toEqual(Object.keys(FAMILIES).sort());
  expect([...new Set(namesIn(join(ROOT, "docs/reference/metrics.md")))].sort()).toEqual(families);

  expect((await scrape(other)).match(/^.*partition=.*/gm)).toEqual([
    'heddle_partition_has_holder{partition="default"} 1',
  ]);
  await holder.kill("SIGTERM");
  await eventually(async () => valuesOf(await scrape(other))).toMatchObject({
    takeovers_total: 1,
    'tasks_ended_total{outcome="finished"}': 202,
  });
});

test("the dashboard's queries are valid", async () => {
  const { panels } = JSON.parse(readFileSync(join(MONITORING, "grafana-dashboard.json"), "utf8"));
  const rules = panels
    .flatMap(({ targets = [] }) => targets)
    .map(({ expr }, index) => ({ record: `query:${index}`, expr: expr.replaceAll("$__rate_interval", "1m") }));
  const file = join(temporaryFolder(), "queries.json");
  writeFileSync(file, JSON.stringify({ groups: [{ name: "dashboard", rules }] }));
  await promtool(["check", "rules", file]);
});

test("an embedded cluster has metrics and a dump too", async ({ onTestFinished }) => {
  const gate = journal(await startCluster({ schedulers: 0, nodes: [] }));
  const driver = heddle(["run", "--dashboard", "test/failures/support/program.ts", "hold", gate.path]);
  onTestFinished(() => driver.kill("SIGINT"));
  await gate.started();
  const response = await fetch(`${await urlOf(driver)}/metrics`);
  expect(response.headers.get("content-type")).toMatch(/^text\/plain; version=0\.0\.4/);
  expect(valuesOf(await response.text())).toMatchObject({ 'tasks{state="running"}': 1, partition_has_holder: 1 });
  expect(await (await fetch(`${await urlOf(driver)}/api/dump`)).json()).toMatchObject([
    { dump: { partitions: [{ rows: { tasks: 1 } }] } },
  ]);
});
