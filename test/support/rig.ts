// A cluster on a Redis and an S3 of its own, for programs that run outside the test runner and break things.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { type LocalService, startLocalService } from "../../src/cluster/services/local.js";
import { createRedis } from "../../src/store/redis.js";
import { readSettings } from "../../src/config/settings.js";

type Env = Record<string, string>;

const HEDDLE = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const BARE_ENV = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(HEDDLE|AWS)_/.test(name)));

/** Waits until `condition` gives something truthy, and gives that. */
export async function until<T>(what: string, condition: () => T, timeout = 120_000): Promise<NonNullable<Awaited<T>>> {
  for (const deadline = Date.now() + timeout; Date.now() < deadline; await sleep(50)) {
    const value = await condition();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

/** A `heddle` command, whose output is kept. */
export class Command {
  readonly stdout: string[] = [];
  readonly stderr: string[] = [];
  /** Gives its exit code, or the signal that ended it. */
  readonly ended: Promise<number | string>;
  hasEnded = false;
  private readonly child;

  constructor(args: string[], env: Env) {
    this.child = spawn(process.execPath, [HEDDLE, ...args], { env: { ...BARE_ENV, ...env }, stdio: "pipe" });
    for (const stream of ["stdout", "stderr"] as const)
      createInterface(this.child[stream]).on("line", (line) => this[stream].push(line));
    this.ended = once(this.child, "close").then(
      ([code, signal]) => ((this.hasEnded = true), (code ?? signal) as number | string),
    );
  }

  get pid(): number | undefined {
    return this.child.pid;
  }

  signal(name: NodeJS.Signals): void {
    this.child.kill(name);
  }

  kill(name: NodeJS.Signals = "SIGKILL"): Promise<number | string> {
    this.signal(name);
    return this.ended;
  }
}

export class Rig {
  readonly dir = mkdtempSync(join(tmpdir(), "heddle-rig-"));
  readonly commands: Command[] = [];
  readonly env: Env;
  readonly settings;
  readonly client;

  private constructor(
    readonly redis: LocalService,
    readonly s3: LocalService,
  ) {
    this.env = { ...redis.env, ...s3.env };
    this.settings = readSettings(this.env);
    this.client = createRedis(this.settings.redisUrl, "patient");
  }

  static async start(redisConfig: Env = {}): Promise<Rig> {
    const redis = await startLocalService("redis", { redisConfig });
    try {
      return new Rig(redis, await startLocalService("s3"));
    } catch (error) {
      await redis.stop();
      throw error;
    }
  }

  heddle(args: string[], env: Env = {}): Command {
    const command = new Command(args, { ...this.env, ...env });
    this.commands.push(command);
    return command;
  }

  /** Starts a replica or a node, and waits until it is ready. */
  async daemon(args: string[]): Promise<Command> {
    const readyFile = join(this.dir, `ready-${this.commands.length}`);
    const command = this.heddle([...args, "--ready-file", readyFile]);
    await until(`heddle ${args[0]}`, () => existsSync(readyFile) || command.hasEnded);
    if (command.hasEnded) throw new Error(`heddle ${args[0]} did not start: ${command.stderr.join("\n")}`);
    return command;
  }

  /** The replica that has the lock, if any does. */
  async holder(): Promise<Command | undefined> {
    const token = await this.client.get(`${this.settings.cluster}:{default}:lock`);
    return this.commands.find(({ pid, hasEnded }) => !hasEnded && token?.includes(`-${pid}-`));
  }

  /** How often the lock has been taken. */
  async tenures(): Promise<number> {
    return Number(await this.client.hget(`${this.settings.cluster}:{default}:meta`, "fence"));
  }

  async stop(): Promise<void> {
    await Promise.all(this.commands.map((command) => command.kill()));
    this.client.disconnect();
    await Promise.all([this.redis.stop(), this.s3.stop()]);
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
  }
}
