// A whole cluster on this machine: the services, then replicas and nodes as child processes.
import { existsSync, mkdirSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { ConnectionError, UsageError } from "../protocol/errors.js";
import { counted } from "../protocol/format.js";
import { Cgroup } from "../support/cgroup.js";
import { packageFile } from "../support/package.js";
import type { Environment } from "../config/settings.js";
import { claimFolder } from "./services/folder.js";
import { type ServicesOptions, startServices } from "./services/index.js";
import { freePort } from "./services/ports.js";
import { logTail, Supervised } from "./services/supervised.js";
import { startTogether } from "./services/together.js";
import type { Services } from "./services/types.js";

/** This installation's command. */
export const HEDDLE_MAIN = fileURLToPath(packageFile("dist/cli/main.js"));

const READY_TIMEOUT_MS = 60_000;
const DRAIN_GRACE_MS = 35_000; // A node drains for up to 30 s.
const STOP_GRACE_MS = 5_000;
// Two signals that are pending at once arrive as one.
const SECOND_SIGNAL_DELAY_MS = 100;

export interface StackOptions extends ServicesOptions {
  nodes: number;
  schedulers: number;
  /** Per node. Default: this machine's CPUs, shared among the nodes. */
  cpus?: number;
  algorithm?: string;
  /** The path of a tenant file. */
  config?: string;
  /** The port on which the first replica serves HTTP; 0 for any that is free. */
  http?: number;
}

export interface Stack {
  /** The settings by which a program reaches this cluster. */
  env: Record<string, string>;
  pids: { schedulers: number[]; nodes: number[] };
  /** Nodes finish their running tasks first, unless `hurry` aborts. */
  stop(hurry?: AbortSignal): Promise<void>;
}

export async function startStack(options: StackOptions): Promise<Stack> {
  if (options.nodes > 0 && options.schedulers < 1) {
    throw new UsageError("Nodes cannot join without a scheduler: pass --schedulers 1 or more, or --nodes 0.");
  }
  const folder = claimFolder(options.dir, "up");
  const schedulers: Member[] = [];
  const nodes: Member[] = [];
  let services: Services | undefined;

  let stopped: Promise<void> | undefined;
  const stop = (hurry?: AbortSignal): Promise<void> =>
    (stopped ??= (async () => {
      // A node leaves through a replica, so nodes go first, and cannot drain once all replicas are dead.
      const canDrain = schedulers.some((scheduler) => scheduler.process.running);
      await drain(nodes, canDrain ? hurry : AbortSignal.abort());
      await Promise.all(schedulers.map((scheduler) => scheduler.stop(STOP_GRACE_MS)));
      await services?.stop();
      await folder.release();
    })());

  try {
    services = await startServices(options);
    const inherited = options.env ?? process.env;
    const env = { ...services.env, ...(inherited.HEDDLE_CLUSTER && { HEDDLE_CLUSTER: inherited.HEDDLE_CLUSTER }) };
    const logs = join(folder.path, "logs");
    mkdirSync(logs, { recursive: true });

    const startAll = (members: Member[], role: string, count: number, flags: Flags): Promise<void> => {
      for (let number = 1; number <= count; number++) {
        const name = `${role}-${number}`;
        members.push(new Member(name, [role, ...flags(name)], { ...inherited, ...env }, logs));
      }
      return startTogether(
        members.map((member) => (signal) => member.ready(signal)),
        options.signal,
      );
    };
    const algorithm = options.algorithm ? ["--algorithm", options.algorithm] : [];
    const config = options.config === undefined ? [] : ["--config", resolve(options.config)];
    const cpus = options.cpus ?? Math.max(1, Math.floor(new Cgroup().cpus / options.nodes));
    const nodeFlags: Flags = (name) => ["--name", name, "--cpus", `${cpus}`, "--dir", join(folder.path, name)];
    const port = options.schedulers > 0 && options.http !== undefined && (options.http || (await freePort()));
    const http: Flags = (name) => (port && name === "scheduler-1" ? ["--http", `${port}`] : []);
    await startAll(schedulers, "scheduler", options.schedulers, (name) => [...algorithm, ...config, ...http(name)]);
    await startAll(nodes, "node", options.nodes, nodeFlags);

    options.onProgress?.(
      `${counted(schedulers.length, "scheduler")} and ${counted(nodes.length, "node")} ready; logs in ${logs}`,
    );
    if (port) options.onProgress?.(`Dashboard: http://127.0.0.1:${port}`);
    return { env, pids: { schedulers: pidsOf(schedulers), nodes: pidsOf(nodes) }, stop };
  } catch (error) {
    await stop(AbortSignal.abort());
    throw error;
  }
}

type Flags = (name: string) => string[];

const pidsOf = (members: Member[]): number[] => members.map((member) => member.process.pid);

/** A replica or a node. */
class Member {
  readonly process: Supervised;
  readonly #name: string;
  readonly #readyFile: string;
  #stopping = false;

  constructor(name: string, args: string[], env: Environment, logs: string) {
    this.#name = name;
    this.#readyFile = join(logs, `${name}.ready`);
    rmSync(this.#readyFile, { force: true });
    const files = ["--ready-file", this.#readyFile, "--log-file", join(logs, `${name}.log`)];
    const command = { file: process.execPath, args: [HEDDLE_MAIN, ...args, ...files], env };
    this.process = new Supervised(command, join(logs, `${name}.out`));
  }

  async ready(signal: AbortSignal): Promise<void> {
    const failure = await this.process.whyNotReady(() => existsSync(this.#readyFile), READY_TIMEOUT_MS, signal);
    if (failure) {
      const said = this.process.output().trim();
      // One line is the process's own account of what is wrong and what to do.
      const reason = said && !said.includes("\n") ? said.replace(/^heddle: /, "") : `it ${failure}.${logTail(said)}`;
      throw new ConnectionError(`${this.#name} did not start: ${reason}`);
    }
    void this.process.ended.then((how) => {
      if (!this.#stopping) console.error(`${this.#name} ${how}.${logTail(this.process.output())}`);
    });
  }

  stop(graceMs: number): Promise<void> {
    this.#stopping = true;
    return this.process.stop(graceMs);
  }
}

async function drain(nodes: Member[], hurry?: AbortSignal): Promise<void> {
  let timer: NodeJS.Timeout | undefined;
  // A node takes a second SIGTERM as the order to abandon its tasks.
  const insist = (): void => {
    timer = setTimeout(() => nodes.forEach((node) => void node.stop(STOP_GRACE_MS)), SECOND_SIGNAL_DELAY_MS);
  };
  if (hurry?.aborted) insist();
  else hurry?.addEventListener("abort", insist, { once: true });
  await Promise.all(nodes.map((node) => node.stop(DRAIN_GRACE_MS)));
  hurry?.removeEventListener("abort", insist);
  clearTimeout(timer);
}
