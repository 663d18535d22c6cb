import { randomBytes } from "node:crypto";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inject } from "vitest";
import { Amqp } from "../../src/broker/amqp.js";
import { checkCluster } from "../../src/replica/check.js";
import { clusterStatus } from "../../src/replica/status.js";
import { createRedis } from "../../src/store/redis.js";
import { S3Blobs } from "../../src/store/s3.js";
import { SILENT } from "../../src/support/log.js";
import { readSettings } from "../../src/support/settings.js";
import { heddle } from "./processes.js";
import { until } from "./waiting.js";

/** Real replicas and nodes on the real services, under a cluster name of their own. */
export class TestCluster {
  readonly name;
  readonly dir = mkdtempSync(join(tmpdir(), "heddle-test-"));
  readonly schedulers = [];
  readonly nodes = [];
  readonly env;
  readonly settings;
  readonly redis;
  private readonly children = [];

  /** `env` adds settings, or replaces the shared services with private ones. RabbitMQ is used only with `amqp`. */
  constructor(env = {}, amqp = false) {
    this.name = env.HEDDLE_CLUSTER ?? `test-${randomBytes(5).toString("hex")}`;
    this.env = { ...inject("services"), ...(!amqp && { HEDDLE_AMQP_URL: "" }), HEDDLE_CLUSTER: this.name, ...env };
    this.settings = readSettings(this.env);
    this.redis = createRedis(this.settings.redisUrl, "patient");
  }

  /** `nodes` has each node's flags, as `{ name, cpus, flags }`. */
  static async start({ schedulers = 1, nodes = [{}], env = {}, schedulerFlags = [], amqp = false } = {}) {
    const cluster = new TestCluster(env, amqp);
    try {
      await Promise.all(Array.from({ length: schedulers }, () => cluster.addScheduler({ flags: schedulerFlags })));
      await Promise.all(nodes.map((node) => cluster.addNode(node)));
      return cluster;
    } catch (error) {
      await cluster.stop();
      throw error;
    }
  }

  /** Options for `connect`, so that the test's own process is a driver. */
  get options() {
    const { cluster, s3 } = this.settings;
    const urls = { redisUrl: this.env.HEDDLE_REDIS_URL, amqpUrl: this.env.HEDDLE_AMQP_URL || undefined };
    return { ...urls, cluster, s3Endpoint: s3.endpoint, s3Bucket: s3.bucket, s3Credentials: s3.credentials, ...s3.tls };
  }

  /** Starts a `heddle` command with this cluster's settings. It is killed with the cluster. */
  heddle(args, { env = {}, ...options } = {}) {
    const child = heddle(args, { ...options, env: { ...this.env, ...env } });
    this.children.push(child);
    return child;
  }

  addScheduler({ flags = [], env = {} } = {}) {
    return this.addDaemon(this.schedulers, ["scheduler", ...flags], env);
  }

  addNode({ name = `node-${this.nodes.length + 1}`, cpus = 1, flags = [], env = {} } = {}) {
    return this.addDaemon(this.nodes, ["node", "--name", name, "--cpus", `${cpus}`, "--dir", this.dir, ...flags], env);
  }

  /** Writes a file in its folder, and gives the path. */
  write(name, content) {
    writeFileSync(join(this.dir, name), content);
    return join(this.dir, name);
  }

  status() {
    return clusterStatus(this.settings);
  }

  /** The breaches that `heddle check` names. */
  async check() {
    return (await checkCluster(this.settings)).breaches;
  }

  /** The scheduler process that holds a partition's lock, once one does. */
  holder(partition = "default") {
    return until(async () => {
      const token = await this.redis.get(`${this.name}:{${partition}}:lock`);
      return this.schedulers.find(({ pid, hasEnded }) => !hasEnded && token?.includes(`-${pid}-`));
    });
  }

  keys() {
    return this.redis.keys(`${this.name}:*`);
  }

  /** The keys of all its blobs in the bucket. */
  async blobs() {
    const store = await S3Blobs.open(this.settings.s3);
    const keys = [];
    for await (const page of store.list(`${this.name}/`)) keys.push(...page.map(({ key }) => key));
    store.close();
    return keys;
  }

  async stop() {
    await Promise.all(this.children.map((child) => child.kill()));
    if (this.env.HEDDLE_REDIS_URL === inject("services").HEDDLE_REDIS_URL) {
      const keys = await this.keys();
      if (keys.length > 0) await this.redis.unlink(keys);
    }
    if (this.env.HEDDLE_AMQP_URL === inject("services").HEDDLE_AMQP_URL) await this.deleteQueues();
    this.redis.disconnect();
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }

  private async deleteQueues() {
    const amqp = new Amqp(this.settings.amqpUrl, SILENT);
    const channel = await amqp.channel();
    for (const name of ["submit", "batches"]) await channel.deleteQueue(`${this.name}.${name}`);
    await amqp.close();
  }

  private async addDaemon(list, args, env) {
    const readyFile = join(this.dir, `ready-${this.children.length}`);
    const daemon = this.heddle([...args, "--ready-file", readyFile], { env });
    list.push(daemon);
    await until(() => existsSync(readyFile) || daemon.hasEnded);
    if (!existsSync(readyFile) && (await daemon.ended).code !== 0)
      throw new Error(`${args[0]} did not start: ${daemon.stderr}`);
    return daemon;
  }
}
