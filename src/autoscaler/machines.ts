// Runs the commands that start and stop nodes.
import { type ChildProcess, spawn } from "node:child_process";
import { closeSync, mkdirSync, mkdtempSync, openSync, rmdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { logTail } from "../cluster/services/supervised.js";
import { HEDDLE_MAIN } from "../cluster/stack.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { formatDuration } from "../protocol/units.js";
import { readEnd } from "../support/files.js";
import { within } from "../support/time.js";
import { fillArgv } from "./argv.js";
import type { Argv, NodeType } from "./node-types.js";

const KILL_GRACE: Millis = 5000;
const STOP_TIMEOUT: Millis = 300_000;
const TAIL_BYTES = 4096;

/** A command in a process group of its own, with its output in a file, so that it outlives the autoscaler. */
class Detached {
  /** Null for exit code 0, and else what went wrong. */
  readonly ended: Promise<string | null>;
  failure: string | undefined;
  private child: ChildProcess | undefined;

  constructor(
    argv: string[],
    env: NodeJS.ProcessEnv,
    private readonly logFile: string,
  ) {
    this.ended = this.spawn(argv, env)
      .catch((error: unknown) => `could not be run (${messageOf(error)})`)
      .then((how) => how && (this.failure = `${how}.${this.tail()}`));
  }

  async kill(): Promise<void> {
    for (const signal of ["SIGTERM", "SIGKILL"]) {
      const { pid, exitCode, signalCode } = this.child ?? {};
      if (!pid || exitCode !== null || signalCode !== null) return;
      try {
        process.kill(-pid, signal);
      } catch {
        // It has just ended, or has become another user's.
      }
      await within(KILL_GRACE, this.ended);
    }
  }

  tail(): string {
    return logTail(readEnd(this.logFile, TAIL_BYTES).toString());
  }

  private spawn([file = "", ...args]: string[], env: NodeJS.ProcessEnv): Promise<string | null> {
    return new Promise((resolve, reject) => {
      const log = openSync(this.logFile, "w", 0o600);
      try {
        this.child = spawn(file, args, { env, detached: true, stdio: ["ignore", log, log] });
      } finally {
        closeSync(log);
      }
      this.child.on("error", reject).on("exit", (code, signal) => {
        resolve(signal ? `was killed by ${signal}` : code === 0 ? null : `exited with code ${code}`);
      });
    });
  }
}

export class Machines {
  readonly folder: string;
  private readonly starts = new Map<string, Detached>();

  /** `dir` takes the commands' output, and the caches of local nodes. */
  constructor(
    private readonly partition: string,
    private readonly dir: string | undefined,
  ) {
    try {
      if (dir) mkdirSync(dir, { recursive: true });
      this.folder = dir || mkdtempSync(join(tmpdir(), "heddle-autoscale-"));
    } catch (error) {
      throw new UsageError(`The autoscaler has no folder (${messageOf(error)}): give it another with --dir.`);
    }
  }

  start(name: string, type: NodeType): void {
    const local = [process.execPath, HEDDLE_MAIN, "node", ...(this.dir ? ["--dir", this.dir] : [])];
    const flags = ["--name", name, "--partition", this.partition, ...type.flags];
    this.starts.set(
      name,
      this.run("start", type.start ?? ["{flags}"], name, type.name, flags, type.start ? [] : local),
    );
  }

  /** How its start command has failed, if it has. One that stays in the foreground fails when its node does. */
  failureOf(name: string): string | undefined {
    return this.starts.get(name)?.failure;
  }

  outputOf(name: string): string {
    return this.starts.get(name)?.tail() ?? "";
  }

  /** Gives how the stop command failed, or null. */
  async stop(name: string, type: string, argv: Argv | undefined): Promise<string | null> {
    // First, or a slow start could make the machine after it has been stopped.
    await this.starts.get(name)?.kill();
    if (!argv) return null;
    const run = this.run("stop", argv, name, type, []);
    const failure = await within(STOP_TIMEOUT, run.ended);
    await run.kill();
    return failure === undefined ? `did not end in ${formatDuration(STOP_TIMEOUT)}.` : failure;
  }

  forget(name: string): void {
    this.starts.delete(name);
    for (const step of ["start", "stop"]) rmSync(this.logFile(name, step), { force: true });
  }

  close(): void {
    try {
      if (!this.dir) rmdirSync(this.folder);
    } catch {
      // Nodes that go on still write there.
    }
  }

  private logFile(name: string, step: string): string {
    return join(this.folder, `${name}.${step}.log`);
  }

  private run(step: string, argv: Argv, name: string, type: string, flags: string[], before: string[] = []): Detached {
    const { partition } = this;
    const env = {
      ...process.env,
      HEDDLE_NODE_NAME: name,
      HEDDLE_NODE_TYPE: type,
      HEDDLE_NODE_PARTITION: partition,
      HEDDLE_NODE_FLAGS: JSON.stringify(flags),
    };
    return new Detached(
      [...before, ...fillArgv(argv, { name, type, partition }, flags)],
      env,
      this.logFile(name, step),
    );
  }
}
