import { type ChildProcess, spawn } from "node:child_process";
import type { Socket } from "node:net";
import { constants } from "node:os";
import { delimiter } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf } from "../../../protocol/errors.js";
import type { Millis } from "../../../protocol/ids.js";
import { packageFile } from "../../../support/package.js";
import type { Stream } from "../../output.js";
import { frameReader } from "./frames.js";
import { type ForeignMessage, readMessage } from "./messages.js";
import { type Listener, listenOnce } from "./socket.js";

const PYTHON_FOLDER = fileURLToPath(packageFile("python"));
const TAIL_LENGTH = 2000;
/** How long its exit and the end of its pipes and of its socket may lie apart. */
const GRACE: Millis = 500;

interface ForeignEvents {
  /** What it throws ends the process, as garbage does. */
  message(message: ForeignMessage): void;
  output(stream: Stream, text: string): void;
  /** `how` completes "its process …", and ends with the tail of its output. */
  ended(how: string): void;
}

/** The shell stands between, and tells of its command's signal by a code above 128. */
function describeExit(code: number | null, signal: string | null): string {
  const name = signal ?? Object.entries(constants.signals).find(([, number]) => 128 + number === code)?.[0];
  if (!name) return `exited with code ${code}`;
  return `was ended by ${name}${name === "SIGKILL" ? ", perhaps for lack of memory" : ""}`;
}

/** A foreign executor's process and its socket. It stays in this executor's process group, and so ends with it. */
export class ForeignProcess {
  /** It is dead or about to be, and its last words may still be on their way. */
  isEnding = false;
  private readonly listener: Listener;
  private readonly child: ChildProcess;
  private socket: Socket | undefined;
  private tail = "";
  private fault: string | undefined;
  private timer: NodeJS.Timeout | undefined;
  private hasEnded = false;

  constructor(
    command: string,
    folder: string,
    private readonly events: ForeignEvents,
  ) {
    const cannotStart = (error: Error): void => {
      this.kill(`could not be started (${messageOf(error)})`);
      this.end("");
    };
    this.listener = listenOnce(folder, (socket) => this.attach(socket), cannotStart);
    const env = {
      PYTHONUNBUFFERED: "1",
      ...process.env,
      PYTHONPATH: [process.env.PYTHONPATH, PYTHON_FOLDER].filter(Boolean).join(delimiter),
      HEDDLE_SOCKET: this.listener.path,
    };
    // A SIGTERM to the node's whole process tree is not for the shell.
    const child = (this.child = spawn("/bin/sh", ["-c", `trap : TERM; ${command}`], {
      env,
      stdio: ["ignore", "pipe", "pipe"],
    }));
    for (const stream of ["stdout", "stderr"] as const) {
      child[stream]?.setEncoding("utf8").on("data", (text: string) => {
        this.tail = (this.tail + text).slice(-TAIL_LENGTH);
        events.output(stream, text);
      });
    }
    child.on("error", cannotStart).on("exit", (code, signal) => {
      const end = (): unknown => setImmediate(() => this.end(describeExit(code, signal)));
      this.afterGrace(end);
      child.on("close", end);
    });
  }

  send(pieces: Uint8Array[]): void {
    this.socket?.cork();
    for (const piece of pieces) this.socket?.write(piece);
    this.socket?.uncork();
  }

  /** Kills the shell; its children go with the process group. `fault` is reported instead of the signal. */
  kill(fault: string): void {
    this.fault ??= fault;
    this.isEnding = true;
    this.child.kill("SIGKILL");
  }

  private attach(socket: Socket): void {
    const read = frameReader((frame) => this.fault ?? this.events.message(readMessage(frame)));
    this.socket = socket;
    socket.on("data", (chunk: Buffer) => {
      try {
        if (this.fault === undefined) read(chunk);
      } catch (error) {
        this.kill(`broke the protocol with ${messageOf(error)}`);
      }
    });
    // Its exit, which usually follows, says more than either.
    socket.on("error", () => {});
    socket.on("close", () => this.isEnding || this.afterGrace(() => this.kill("closed its socket")));
  }

  private afterGrace(callback: () => void): void {
    this.isEnding = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(callback, GRACE);
  }

  private end(exit: string): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    clearTimeout(this.timer);
    this.listener.close();
    for (const stream of [this.socket, this.child.stdout, this.child.stderr]) stream?.destroy();
    const tail = this.tail.trimEnd();
    this.events.ended(`${this.fault ?? exit}${tail ? `, after writing:\n${tail}` : "."}`);
  }
}
