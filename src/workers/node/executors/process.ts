import { type ChildProcess, spawn } from "node:child_process";
import type { Duplex } from "node:stream";
import { fileURLToPath } from "node:url";
import { messageOf } from "../../../protocol/errors.js";
import { MIB } from "../../../protocol/units.js";
import { packageFile } from "../../../support/package.js";
import type { Environment } from "../../../config/settings.js";
import { framer, unframer } from "../../framing.js";
import { LineBuffer, type Stream } from "../../output.js";
import { COMMAND_FD, type Command, LIFELINE_FD, REPORT_FD, type Report } from "../../protocol.js";

const ENTRY = fileURLToPath(packageFile("dist/executor.js"));
const TAIL_LENGTH = 8192;
/** How long the pipes of a dead executor may stay open, as when it has left a daemon behind. */
const PIPE_GRACE = 500;

/** Out of memory, Linux then kills an executor or one of its children, and not the node. */
const KILL_FIRST = "{ echo 1000 >/proc/self/oom_score_adj; } 2>/dev/null";

// The shell leaves a watchdog in the process group and becomes the executor. The watchdog reads a pipe that closes
// only when the node dies, and then kills the group, however busy the user's code is.
const LAUNCHER = `(trap "" TERM; read _ <&${LIFELINE_FD}; kill -9 0) >/dev/null 2>&1 ${COMMAND_FD}>&- ${REPORT_FD}>&- & ${KILL_FIRST}; exec "$@" ${LIFELINE_FD}<&-`;

interface ProcessEvents {
  report(report: Report): void;
  /** What its child processes and native code write, and Node's own last words. */
  output(stream: Stream, text: string): void;
  /** After its last report. `how` completes "its process …". */
  exit(how: string): void;
}

function killGroup(leader: number): void {
  try {
    process.kill(-leader, "SIGKILL");
  } catch {
    // It is gone already.
  }
}

/** What a node has of an executor. Under a test or a debugger, that is no process of its own. */
export interface ExecutorProcess {
  events: ProcessEvents;
  readonly pid: number;
  readonly exited: Promise<void>;
  readonly hasExited: boolean;
  /** Aborts when it has exited. */
  readonly signal: AbortSignal;
  /** Whether SIGTERM has reached it. */
  wasSignalled: boolean;
  /** The process groups that its tasks have detached, and that die with it. */
  groups: number[];
  send(command: Command): void;
  /** What is sent from now on waits for `releaseCommands`. */
  holdCommands(): void;
  releaseCommands(): void;
  /** Kills it with all that it has started. `fault` is reported instead of the signal. */
  kill(fault?: string): void;
}

/** An executor's operating system process, which leads a process group of its own. */
export class SpawnedExecutor implements ExecutorProcess {
  events: ProcessEvents = { report() {}, output() {}, exit() {} };
  readonly exited: Promise<void>;
  hasExited = false;
  wasSignalled = false;
  groups: number[] = [];
  private readonly life = new AbortController();
  readonly signal: AbortSignal = this.life.signal;
  private readonly child: ChildProcess;
  private readonly frame = framer<Command>();
  private readonly lines: LineBuffer[] = [];
  private tail = "";
  private fault: string | undefined;
  private isGroupKilled = false;
  private isGarbled = false;

  constructor(env: Environment, cwd?: string, heap = 0) {
    const flags = ["--enable-source-maps", ...(heap > 0 ? [`--max-old-space-size=${Math.ceil(heap / MIB)}`] : [])];
    const args = ["-c", LAUNCHER, "heddle-executor", process.execPath, ...flags, ENTRY];
    const child = spawn("/bin/sh", args, {
      env,
      cwd,
      detached: true,
      stdio: ["ignore", "pipe", "pipe", "pipe", "pipe", "pipe"],
    });
    this.child = child;
    // There are no pipes if the machine is out of descriptors.
    for (const pipe of child.stdio ?? []) pipe?.on("error", () => {});
    this.listen();
    this.exited = new Promise((resolve) => {
      const end = (how: string): void => {
        if (this.hasExited) return;
        this.hasExited = true;
        this.life.abort();
        // Not before its last report, which may have named one.
        this.groups.forEach(killGroup);
        for (const pipe of child.stdio ?? []) pipe?.destroy();
        for (const lines of this.lines) lines.flush();
        this.events.exit(this.fault ?? how);
        resolve();
      };
      child.on("error", (error) => end(`could not be started (${messageOf(error)})`));
      child.on("exit", (code, signal) => {
        this.wasSignalled ||= signal === "SIGTERM";
        this.kill();
        const finish = (): void => (clearTimeout(timer), end(this.describeExit(code, signal)));
        const timer = setTimeout(() => setImmediate(finish), PIPE_GRACE);
        child.on("close", finish);
      });
    });
  }

  get pid(): number {
    return this.child.pid ?? 0;
  }

  send(command: Command): void {
    this.pipe(COMMAND_FD)?.write(this.frame(command));
  }

  holdCommands(): void {
    this.pipe(COMMAND_FD)?.cork();
  }

  releaseCommands(): void {
    this.pipe(COMMAND_FD)?.uncork();
  }

  kill(fault?: string): void {
    this.fault ??= fault;
    // Once the group is empty, its number may become another's.
    if (this.isGroupKilled || this.child.pid === undefined) return;
    this.isGroupKilled = true;
    killGroup(this.child.pid);
  }

  private pipe(fd: number): Duplex | undefined {
    return (this.child.stdio as unknown[] | undefined)?.[fd] as Duplex | undefined;
  }

  private listen(): void {
    const read = unframer<Report>((report) => this.events.report(report));
    this.pipe(REPORT_FD)?.on("data", (chunk: Buffer) => {
      try {
        if (!this.isGarbled) read(chunk);
      } catch (error) {
        this.isGarbled = true;
        this.kill(`wrote nonsense to its node (${messageOf(error)})`);
      }
    });
    this.pipe(COMMAND_FD)?.resume();
    this.pipe(LIFELINE_FD)?.resume();
    for (const stream of ["stdout", "stderr"] as const) {
      const lines = new LineBuffer((text) => {
        if (stream === "stderr") this.tail = `${this.tail}${text}\n`.slice(-TAIL_LENGTH);
        this.events.output(stream, text);
      });
      this.lines.push(lines);
      this.child[stream]?.on("data", (chunk: Buffer) => lines.write(chunk)).on("end", () => lines.flush());
    }
  }

  private describeExit(code: number | null, signal: string | null): string {
    if (/heap out of memory|allocation fail/i.test(this.tail)) return "ran out of memory";
    if (signal === "SIGKILL") return "was killed (SIGKILL), perhaps for lack of memory";
    return signal ? `was ended by ${signal}` : `exited with code ${code}`;
  }
}

/** Executors that boot before there is work, so that the first tasks need not wait for theirs. */
export function startSpares(env: Environment, count: number): ExecutorProcess[] {
  return Array.from({ length: count }, () => new SpawnedExecutor(env));
}
