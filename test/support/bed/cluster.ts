import { existsSync } from "node:fs";
import { join } from "node:path";
import { Redis } from "ioredis";
import { HEDDLE } from "../processes.js";
import { until } from "../waiting.js";
import { Network } from "./network.js";
import { BedService } from "./service.js";

/** Services and `heddle` commands on the hosts of a network. Each service has a host, and so has the operator. */
export class BedCluster {
  readonly services = {};
  readonly commands = [];
  readonly env = {};
  /** Through a Unix socket, since this process is on none of the hosts. */
  redis;

  private constructor(readonly network) {}

  static async start({ hosts, services = ["redis", "s3"], family = "ipv4" }) {
    const cluster = new BedCluster(await Network.make([...services, "operator", ...hosts]));
    try {
      const start = async (name) =>
        (cluster.services[name] = await BedService.start(name, cluster.hosts[name], family));
      for (const { env } of await Promise.all(services.map(start))) Object.assign(cluster.env, env);
      const path = join(cluster.hosts.redis.dir, "redis.sock");
      const { password } = new URL(cluster.env.HEDDLE_REDIS_URL);
      cluster.redis = new Redis({ path, password, maxRetriesPerRequest: null }).on("error", () => {});
      return cluster;
    } catch (error) {
      await cluster.stop();
      throw error;
    }
  }

  get hosts() {
    return this.network.hosts;
  }

  /** Starts Node.js on a host, with the cluster's settings. */
  node(host, args, env = {}) {
    const command = this.hosts[host].start(process.execPath, args, { env: { ...this.env, ...env } });
    this.commands.push(Object.assign(command, { host }));
    return command;
  }

  heddle(host, args, env = {}) {
    return this.node(host, [HEDDLE, ...args], env);
  }

  /** Starts a replica or a node, and waits until it is ready. */
  async daemon(host, args, env = {}) {
    const readyFile = join(this.hosts[host].dir, `ready-${this.commands.length}`);
    const daemon = this.heddle(host, [...args, "--ready-file", readyFile], env);
    await until(() => existsSync(readyFile) || daemon.hasEnded);
    if (daemon.hasEnded) throw new Error(`heddle ${args[0]} did not start: ${daemon.stderr}`);
    return daemon;
  }

  /** Runs a command on the operator's host, and gives what it printed. */
  async operate(...args) {
    const { code, stdout, stderr } = await this.heddle("operator", args).ended;
    if (code !== 0) throw new Error(`heddle ${args[0]} ended with ${code}: ${stdout}${stderr}`);
    return stdout;
  }

  async status() {
    return JSON.parse(await this.operate("status", "--json"));
  }

  /** The replica that has the lock, if any does. */
  async holder() {
    const token = await this.redis.get("heddle:{default}:lock");
    return this.commands.find(({ pid, hasEnded }) => !hasEnded && token?.includes(`-${pid}-`));
  }

  /** What all its commands have printed. */
  get output() {
    return this.commands.map(({ host, pid, stdout, stderr }) => `== ${pid} on ${host}\n${stdout}${stderr}`).join("");
  }

  async stop() {
    this.redis?.disconnect();
    await Promise.all(this.commands.map((command) => command.kill()));
    await this.network.remove();
  }
}
