// Several hosts on one machine: network namespaces around a router of their own, which can drop and delay their packets.
// No link leads to the machine's own network, so they reach nothing but each other. Files and processes are shared.
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { start } from "../processes.js";

export const NEEDS_ROOT = process.getuid() === 0 ? undefined : "Only root may make network namespaces.";

/** It acts when its input ends, so the bed goes even if the test is killed. Its arguments are the folder and the namespaces. */
const REMOVER = `read _; dir=$1; shift
for name; do ip netns pids "$name" | xargs -r kill -9; ip netns delete "$name"; done
rm -rf "$dir" || { sleep 1; rm -rf "$dir"; }`;
/** What the slow queue charges for any packet: a little more than the largest. */
const PACKET_BYTES = 1600;

function run(program, args, input = "") {
  try {
    execFileSync(program, args, { input, stdio: "pipe" });
  } catch (error) {
    if (error.code === "ENOENT") throw new Error(`This test needs "${program}": install iproute2.`, { cause: error });
    throw error;
  }
}

const ip = (namespace, commands, ...flags) =>
  run("ip", [...flags, "-n", namespace, "-batch", "-"], commands.join("\n"));

export class Host {
  readonly ipv4;
  readonly ipv6;
  /** The router's end of its link. */
  readonly port;

  constructor(
    readonly namespace,
    readonly dir,
    readonly number,
  ) {
    this.ipv4 = `10.0.${number}.2`;
    this.ipv6 = `fd00:${number}::2`;
    this.port = `port${number}`;
  }

  /** Like `start`, on this host. */
  start(file, args, { env = {}, ...options } = {}) {
    return start("ip", ["netns", "exec", this.namespace, file, ...args], {
      ...options,
      env: { TMPDIR: this.dir, ...env },
    });
  }
}

export class Network {
  readonly dir = mkdtempSync(join(tmpdir(), "heddle-bed-"));
  readonly hosts = {};
  private readonly prefix = `heddle-${randomBytes(4).toString("hex")}`;
  private readonly router = `${this.prefix}-router`;
  private readonly remover;
  private readonly removed;
  private rules = 0;

  private constructor(names) {
    for (const [index, name] of names.entries())
      this.hosts[name] = new Host(`${this.prefix}-${name}`, join(this.dir, name), index + 1);
    const args = ["-c", REMOVER, "remover", this.dir, ...this.namespaces];
    this.remover = spawn("/bin/sh", args, { detached: true, stdio: ["pipe", "ignore", "ignore"] });
    this.removed = once(this.remover, "exit");
  }

  static async make(names) {
    if (NEEDS_ROOT) throw new Error(`${NEEDS_ROOT} Run this as root.`);
    const network = new Network(names);
    try {
      network.build();
      return network;
    } catch (error) {
      await network.remove();
      throw error;
    }
  }

  get namespaces() {
    return [this.router, ...Object.values(this.hosts).map(({ namespace }) => namespace)];
  }

  /** Drops all packets between the host and the others, and tells nobody, until the function that it gives is called. */
  cut(host, others) {
    const priority = 1 + (this.rules++ % 30_000);
    const change = (verb) => {
      for (const family of ["ipv4", "ipv6"]) {
        const rule = (from, to) => `rule ${verb} priority ${priority} from ${from[family]} to ${to[family]} blackhole`;
        const rules = others.flatMap((other) => [rule(host, other), rule(other, host)]);
        ip(this.router, rules, family === "ipv4" ? "-4" : "-6");
      }
    };
    change("add");
    return () => change("delete");
  }

  /**
   * Each packet for the host waits until `millis` after the one before it, until the function that it gives is called.
   * Then those that still wait arrive. It is a token bucket, since not every kernel has netem.
   */
  delay(host, millis) {
    const pace = (bytesPerSecond) => {
      const bucket = `rate ${Math.ceil(bytesPerSecond)}bps burst ${PACKET_BYTES} mpu ${PACKET_BYTES} limit 16mb`;
      run("tc", `-n ${this.router} qdisc replace dev ${host.port} root handle 1: tbf ${bucket}`.split(" "));
    };
    pace((PACKET_BYTES * 1000) / millis);
    return () => pace(1e9);
  }

  /** Kills what runs on its hosts, and removes them with their folders. */
  async remove() {
    this.remover.stdin.end();
    await this.removed;
  }

  private build() {
    for (const namespace of this.namespaces) {
      run("ip", ["netns", "add", namespace]);
      // A new IPv6 address would be of no use for its first seconds.
      const switches = { "ipv6/conf/default/accept_dad": 0 };
      if (namespace === this.router) Object.assign(switches, { "ipv4/ip_forward": 1, "ipv6/conf/all/forwarding": 1 });
      const script = Object.entries(switches).map(([name, value]) => `echo ${value} >/proc/sys/net/${name}`);
      run("ip", ["netns", "exec", namespace, "/bin/sh", "-ec", script.join("\n")]);
    }
    for (const { namespace, dir, number, ipv4, ipv6, port } of Object.values(this.hosts)) {
      const [gateway4, gateway6] = [`10.0.${number}.1`, `fd00:${number}::1`];
      const bringUp = (device, v4, v6) => [
        `address add ${v4}/24 dev ${device}`,
        `address add ${v6}/64 dev ${device}`,
        `link set ${device} up`,
      ];
      mkdirSync(dir);
      ip(this.router, [
        `link add ${port} type veth peer name eth0 netns ${namespace}`,
        ...bringUp(port, gateway4, gateway6),
      ]);
      const routes = [`route add default via ${gateway4}`, `route add default via ${gateway6}`];
      ip(namespace, ["link set lo up", ...bringUp("eth0", ipv4, ipv6), ...routes]);
    }
  }
}
