import { randomBytes } from "node:crypto";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inject } from "vitest";
import { Amqp } from "../../src/broker/amqp.js";
import { checkCluster } from "../../src/cluster/admin/check.js";
import { clusterStatus } from "../../src/cluster/admin/status.js";
import { createRedis } from "../../src/store/redis.js";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { allShards } from "../../src/store/shards.js";
import { SILENT } from "../../src/support/log.js";
import { readSettings } from "../../src/config/settings.js";
import { heddle } from "./processes.js";
import { until } from "./waiting.js";

/** Real replicas and nodes on the real services, under a cluster name of their own. */
export class TestCluster {
  readonly name;
  readonly schedulers = [];
  readonly nodes = [];
  readonly env;
  readonly settings;
  private readonly children = [];
  #dir;
  #redis;
  #stopped;

  /** `env` adds settings, or replaces the shared services with private ones. RabbitMQ is used only with `amqp`. */
  constructor(env = {}, amqp = false) {
    this.name = env.HEDDLE_CLUSTER ?? `test-${randomBytes(5).toString("hex")}`;
    // Many tests end by expecting an empty bucket.
    const own = { HEDDLE_CLUSTER: this.name, HEDDLE_CODE_KEEP: "0s", HEDDLE_RUN_BUDGET: "0" };
    this.env = { ...inject("services"), ...(!amqp && { HEDDLE_AMQP_URL: "" }), ...own, ...env };
    this.settings = readSettings(this.env);
  }

  static start({ env = {}, amqp = false, ...processes } = {}) {
    return new TestCluster(env, amqp).start(processes);
  }

  /** `nodes` has each node's flags, as `{ name, cpus, flags }`. */
  async start({ schedulers = 1, nodes = [{}], schedulerFlags = [] } = {}) {
    try {
      await Promise.all(Array.from({ length: schedulers }, () => this.addScheduler({ flags: schedulerFlags })));
      await Promise.all(nodes.map((node) => this.addNode(node)));
      return this;
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  /** Made at first use, like `redis`: a file whose tests are all filtered out never stops its cluster. */
  get dir() {
    return (this.#dir ??= mkdtempSync(join(tmpdir(), "heddle-test-")));
  }

  get redis() {
    return (this.#redis ??= createRedis(this.settings.redisUrl, "patient"));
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

  /** Kills the holder with SIGKILL and ends its lease, which spares the test a wait for that. */
  async killLeader(partition = "default") {
    await (await this.holder(partition)).kill();
    await this.redis.del(`${this.name}:{${partition}}:lock`);
  }

  async keys() {
    const shards = await allShards(this.redis);
    return (await Promise.all(shards.map((shard) => shard.keys(`${this.name}:*`)))).flat();
  }

  /** The keys of all its blobs in the bucket, without the markers. */
  async blobs() {
    const store = await S3Blobs.open(this.settings.s3);
    const keys = [];
    for await (const page of store.list(`${this.name}/`)) keys.push(...page.map(({ key }) => key));
    store.close();
    return keys.filter((key) => !key.includes("/.generations/"));
  }

  stop() {
    return (this.#stopped ??= this.remove());
  }

  private async remove() {
    await Promise.all(this.children.map((child) => child.kill()));
    if (this.env.HEDDLE_REDIS_URL === inject("services").HEDDLE_REDIS_URL) {
      await Promise.all((await this.keys()).map((key) => this.redis.unlink(key)));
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
