import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { connect, disconnect, get, wait } from "heddle";
import { expect, onTestFinished, test } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { succeed } from "../support/commands.js";
import { scratchFile } from "../support/files.js";
import { HEDDLE, isAlive } from "../support/processes.js";
import { until } from "../support/waiting.js";
import { unsaved, where } from "./tasks.js";

/** The autoscaler's nodes outlive it, so each notes its pid for the clean-up. */
async function setUp(options = {}) {
  const cluster = await TestCluster.start({ nodes: [], ...options });
  const pids = join(cluster.dir, "pids");
  const note = `if (process.argv[2] === "node") require("fs").appendFileSync(${JSON.stringify(pids)}, process.pid + "\\n");`;
  const env = { NODE_OPTIONS: `--require ${cluster.write("note.cjs", note)}` };
  const started = () => (existsSync(pids) ? readFileSync(pids, "utf8").trim().split("\n").map(Number) : []);
  const scalers = [];
  onTestFinished(async () => {
    await disconnect();
    await Promise.all(scalers.map((each) => each.kill()));
    for (const pid of started().filter(isAlive)) process.kill(pid, "SIGKILL");
    await cluster.stop();
  });
  const autoscale = (...args) =>
    scalers[
      scalers.push(cluster.heddle(["autoscale", "--every", "100ms", "--dir", cluster.dir, ...args], { env })) - 1
    ];
  const names = async () => (await cluster.status()).nodes.map(({ name }) => name).sort();
  return { cluster, autoscale, started, names };
}

const typeOf = (name) => name.split("-")[0];

test("from no nodes, a burst starts the right types within their bounds, and idleness returns to none", async () => {
  const { cluster, autoscale, started, names } = await setUp();
  const file = cluster.write(
    "nodes.yaml",
    `
idle: 500ms
max: 3
types:
  gpu: { cpus: 1, resources: { gpu: 1 }, max: 2 }
  plain: { cpus: 1, max: 2 }`,
  );
  const gate = scratchFile();
  await connect(cluster.options);
  const refs = [
    where.options({ resources: { gpu: 1 } }).remote(gate.path),
    ...Array.from({ length: 20 }, () => where.remote(gate.path)),
  ];
  const large = unsaved.remote(1 << 20);
  where.options({ cpu: 64 }).remote(gate.path);
  await until(async () => (await cluster.status()).tasks.ready === 23);
  const scaler = autoscale(file);
  await until(async () => (await cluster.status()).tasks.running === 3);
  expect((await names()).map(typeOf)).toEqual(["gpu", "plain", "plain"]);

  gate.open();
  const results = await get(refs);
  expect(typeOf(results[0].node)).toBe("gpu");
  expect(results.map(({ attempt }) => attempt)).toEqual(Array(21).fill(1));
  await wait([large]);
  await until(() => scaler.stderr.match(/has stopped/g)?.length === 3);
  expect([await names(), started().length, started().filter(isAlive)]).toEqual([[], 3, []]);
  expect((await get(large)).equals(Buffer.alloc(1 << 20, 7))).toBe(true);
  expect(scaler.stderr.match(/No node type fits cpu=64/g)).toHaveLength(1);
  expect(await cluster.redis.hlen(`${cluster.name}:{default}:nodeSettings`)).toBe(0);
});

test("a minimum starts a node by command; a standby takes it over, stops it, and leaves others' nodes", async () => {
  const { cluster, autoscale, started, names } = await setUp({ nodes: [{ name: "theirs" }] });
  const calls = scratchFile();
  const start = `echo "start {name} $HEDDLE_NODE_TYPE" >> "$0"; "$@" &`;
  const file = cluster.write(
    "nodes.yaml",
    JSON.stringify({
      idle: "200ms",
      start: ["sh", "-c", start, calls.path, process.execPath, HEDDLE, "node", "--dir", cluster.dir, "{flags}"],
      stop: ["sh", "-c", `echo "stop $HEDDLE_NODE_NAME" >> "$0"`, calls.path],
      types: { rented: { cpus: 1, max: 5, labels: { note: "$(a); b" } } },
    }),
  );
  const first = autoscale(file);
  await Promise.all([succeed(cluster, "minimum", "2"), first.printed("Scaling partition")]);
  const second = autoscale(file);
  await Promise.all([first.printed("has joined"), second.printed("stands by")]);
  const [name] = await names();
  expect((await cluster.status()).nodes.find((node) => node.name === name).labels.note).toBe("$(a); b");
  expect(await succeed(cluster, "demand")).toMatch(/Wanted: cpu=2\n[^]*\n2 +cpu=1 [^]*rented-\w+ +rented +alive/);

  await first.kill();
  // Only the label is left to know the node by.
  await cluster.redis.del(`${cluster.name}:{default.autoscaler}:nodes`);
  await second.printed("counts as one of type rented");
  await succeed(cluster, "minimum", "0");
  await second.printed("has stopped");
  expect(calls.lines()).toEqual([`start ${name} rented`, `stop ${name}`]);
  expect((await cluster.status()).nodes).toMatchObject([{ name: "theirs", state: "alive" }]);
  expect(started()).toHaveLength(1);
});

test("a start that fails or hangs is cleaned up and backed off from", async () => {
  const { cluster, autoscale } = await setUp();
  const stops = scratchFile();
  const file = cluster.write(
    "nodes.yaml",
    `
stop: [sh, -c, 'echo {type} >> "$0"', "${stops.path}"]
types:
  broken: { cpus: 1, min: 1, max: 1, start: [sh, -c, "echo no quota; exit 3"] }
  hung: { cpus: 1, min: 1, max: 1, startTimeout: 500ms, start: [sh, -c, "echo pid $$; exec sleep 20"] }`,
  );
  const scaler = autoscale(file);
  const [, pid] = await scaler.printed(/did not join in 500 ms.*pid (\d+)/);
  await scaler.printed(/broken is started for 4 s.*exited with code 3.*no quota/);
  await until(() => stops.lines().includes("hung") && stops.lines().includes("broken"));
  expect(isAlive(Number(pid))).toBe(false);
  const starts = scaler.stderr.split("\n").filter((line) => line.includes("Starting node broken"));
  expect(JSON.parse(starts[1]).time - JSON.parse(starts[0]).time).toBeGreaterThanOrEqual(2000);
});

test("with flags alone it keeps --min nodes, which outlive it, and --down waits for their tasks", async () => {
  const { cluster, autoscale, started, names } = await setUp({ env: { HEDDLE_DRAIN_TIMEOUT: "1ms" } });
  const gate = scratchFile();
  const scaler = autoscale("--min", "1", "--max", "1", "--cpus", "2");
  await connect(cluster.options);
  const ref = where.options({ cpu: 2 }).remote(gate.path);
  await until(async () => (await cluster.status()).tasks.running === 1);
  expect((await scaler.kill("SIGTERM")).stderr).toContain("It leaves 1 node running");
  const down = autoscale("--down");
  await until(async () => (await cluster.status()).nodes[0].state === "drained");
  await succeed(cluster, "demand");
  gate.open();
  expect((await get(ref)).attempt).toBe(1);
  expect((await down.ended).code).toBe(0);
  expect(await names()).toEqual([]);
  await until(() => !started().some(isAlive));
});
