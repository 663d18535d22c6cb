import { readFileSync } from "node:fs";
import { join } from "node:path";
import { get } from "heddle";
import { beforeAll, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { parseDuration } from "../../src/protocol/units.js";
import { echo } from "../failures/support/tasks.js";
import { call, serve } from "../http/support.js";
import { provide } from "../support/conda.js";
import { heddle, ROOT, start } from "../support/processes.js";
import { drive, ownService, startCluster } from "../support/scene.js";

const INFRA = join(ROOT, "infra");
const PASSWORDS = { REDIS_PASSWORD: "one", RABBITMQ_PASSWORD: "two", S3_PASSWORD: "three" };
let compose, services, objects;

async function outputOf(child) {
  const { code, stdout, stderr } = await child.ended;
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return stdout;
}

beforeAll(async () => {
  const [dockerCompose, kustomize] = [await provide("docker-compose"), await provide("kustomize")];
  // Reading the file needs no engine, and this one does not exist.
  const DOCKER_HOST = `unix://${join(INFRA, "no-engine.sock")}`;
  const args = ["--file", "compose.yaml", "--env-file", "/dev/null", "config", "--format", "json"];
  compose = (env) => start(dockerCompose, args, { cwd: INFRA, env: { DOCKER_HOST, DOCKER_CONTEXT: "", ...env } });
  ({ services } = JSON.parse(await outputOf(compose(PASSWORDS))));
  const built = await outputOf(start(kustomize, ["build", "kubernetes/keda"], { cwd: INFRA }));
  objects = parseAllDocuments(built).map((document) => document.toJS());
}, 300_000);

const find = (kind, name) => objects.find((each) => each.kind === kind && each.metadata.name === name).spec;
const podOf = (name) => find("Deployment", name).template.spec;

test("Compose has no default password, and publishes ports only on loopback", async () => {
  expect((await compose({ ...PASSWORDS, S3_PASSWORD: "" }).ended).stderr).toMatch(/S3_PASSWORD.*set it in infra/);
  const hosts = Object.values(services).flatMap(({ ports = [] }) => ports.map(({ host_ip }) => host_ip));
  expect(new Set(hosts)).toEqual(new Set(["127.0.0.1"]));
  expect(services.scheduler.command).toContain("--http-behind-proxy");
});

test("every heddle command line has only flags that its command takes", async () => {
  const lines = [
    ...Object.values(services).flatMap(({ image, command }) => (image === "heddle" ? [command] : [])),
    ...["heddle-scheduler", "heddle-node"].map((name) => podOf(name).containers[0].args),
  ];
  expect(lines).toHaveLength(5);
  const helps = {};
  for (const [command, ...args] of lines) {
    const known = (helps[command] ??= await outputOf(heddle([command, "--help"]))).match(/(?<=^ {2})--[\w-]+/gm);
    expect(known).toEqual(expect.arrayContaining(args.flatMap((arg) => /^--[\w-]+/.exec(arg) ?? [])));
  }
});

test("a replica starts with its pod's arguments and settings, and serves HTTPS to the probes and to Prometheus", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const [{ args, env, startupProbe, livenessProbe, readinessProbe, volumeMounts }] =
    podOf("heddle-scheduler").containers;
  const { mountPath } = volumeMounts.find(({ name }) => name === "https");
  const request =
    "req -x509 -newkey rsa:2048 -nodes -subj /CN=heddle -addext subjectAltName=IP:127.0.0.1 -out tls.crt -keyout tls.key";
  expect(await start("openssl", request.split(" "), { cwd: cluster.dir }).ended).toMatchObject({ code: 0 });
  const url = await serve(cluster, {
    flags: [...args.slice(1), "--http=0", "--http-host=127.0.0.1"],
    env: Object.fromEntries(env.map(({ name, value }) => [name, value.replace(mountPath, cluster.dir)])),
  });
  for (const { httpGet } of [startupProbe, livenessProbe, readinessProbe]) {
    const base = url.replace(/^\w+/, httpGet.scheme.toLowerCase());
    expect((await call(base, `GET ${httpGet.path}`, { ca: readFileSync(join(cluster.dir, "tls.crt")) })).status).toBe(
      200,
    );
  }
  expect(find("PodMonitor", "heddle").podMetricsEndpoints).toMatchObject([{ scheme: "https" }]);
});

test("a node's pod outlasts its drain, and the scaler divides by its CPUs", () => {
  const { terminationGracePeriodSeconds, containers } = podOf("heddle-node");
  const [{ env, resources }] = containers;
  const drain = parseDuration(env.find(({ name }) => name === "HEDDLE_DRAIN_TIMEOUT").value, "The drain");
  expect(terminationGracePeriodSeconds * 1000).toBeGreaterThan(drain);
  expect(find("ScaledObject", "heddle-node").triggers[0].metadata.threshold).toBe(resources.requests.cpu);
});

test("a node starts with its pod's arguments, and offers the pod's requests", async () => {
  const cluster = await startCluster({ nodes: [] });
  const values = { POD_CPUS: "4", POD_MEMORY: `${2 ** 33}`, POD_IP: "127.0.0.1" };
  const [{ args, env }] = podOf("heddle-node").containers;
  const flags = args.slice(1).map((arg) => arg.replace(/\$\((\w+)\)/, (_, name) => values[name]));
  await cluster.addNode({
    flags: [...flags, "--listen=127.0.0.1", `--dir=${cluster.dir}`],
    env: Object.fromEntries(env.flatMap(({ name, value }) => (value ? [[name, value]] : []))),
  });
  expect((await cluster.status()).nodes).toMatchObject([
    { resources: { cpu: { total: 4 }, memory: { total: 2 ** 33 } } },
  ]);
});

test("a cluster runs on the production settings of Redis", async () => {
  // The include comes after the test server's own defaults, which are made unsafe so that the file must win.
  const unsafe = { appendonly: "no", "maxmemory-policy": "allkeys-lru" };
  const redis = await ownService("redis", { ...unsafe, include: JSON.stringify(join(INFRA, "redis.conf")) });
  const cluster = await startCluster({ env: redis.env });
  await drive(cluster);
  expect(await get(echo.remote("works"))).toBe("works");
});

test("the image has all that the package ships", () => {
  const { files } = JSON.parse(readFileSync(join(ROOT, "package.json"), "utf8"));
  const copied = readFileSync(join(INFRA, "Dockerfile"), "utf8").match(/(?<=--from=build \/opt\/heddle\/)\S+/g);
  expect(copied).toEqual(expect.arrayContaining(files.map((file) => file.split("/")[0])));
});
