// One run of the command that lists targets.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { afterOurDeath } from "../../support/watchdog.js";
import { codeOf } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { MAX_TARGET_LIST_BYTES } from "../../config/target-file.js";
import { formatDuration, formatSize } from "../../protocol/units.js";
import { deferred, pause, tryWithin } from "../../support/time.js";

const STDERR_TAIL = 1000;
/** From SIGTERM to SIGKILL. */
const GRACE: Millis = 2000;
/** What it has left in the background, such as a shared SSH connection, may keep its stderr open for ever. */
const STDERR_TIMEOUT: Millis = 200;

interface CommandRun {
  stdout: Buffer;
  /** The end of it. */
  stderr: string;
  /** Completes "The command …". Null if it has succeeded. */
  failure: string | null;
}

function signalGroup(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-pid, signal);
  } catch {
    // All of it has ended.
  }
}

export async function runTargetCommand(
  [file = "", ...args]: string[],
  timeout: Millis,
  stop: AbortSignal,
): Promise<CommandRun> {
  // In a process group of its own, so that a script's children end with it.
  const child = spawn(file, args, { detached: true, stdio: ["ignore", "pipe", "pipe"] });
  const { pid } = child;
  if (pid === undefined) {
    const [error] = (await once(child, "error")) as [Error];
    const failure = `cannot be run (${String(codeOf(error))}): check its name; it runs without a shell`;
    return { stdout: Buffer.alloc(0), stderr: "", failure };
  }
  const callOff = afterOurDeath('kill -s KILL -- "-$1"', `${pid}`);
  const chunks: Buffer[] = [];
  const outcome = deferred<string | null>();
  let size = 0;
  let stderr = "";
  child.stdout.on("data", (chunk: Buffer) => {
    if ((size += chunk.length) <= MAX_TARGET_LIST_BYTES) chunks.push(chunk);
    else outcome.resolve(`printed more than ${formatSize(MAX_TARGET_LIST_BYTES)}: split the list between sources`);
  });
  child.stderr.setEncoding("utf8").on("data", (text: string) => (stderr = (stderr + text).slice(-STDERR_TAIL)));
  const [exited, closed] = [once(child, "exit"), once(child, "close")];
  Promise.all([exited, once(child.stdout, "end")]).then(([[code, signal]]) => {
    outcome.resolve(code === 0 ? null : signal ? `was ended by ${signal}` : `exited with code ${code}`);
  }, outcome.reject);
  const over = new AbortController();
  const interrupt = (): void => outcome.resolve("was stopped");
  stop.addEventListener("abort", interrupt);
  void pause(timeout, over.signal).then(() =>
    outcome.resolve(`took longer than ${formatDuration(timeout)}: raise --timeout, or make it faster`),
  );
  try {
    const failure = await outcome.promise;
    if (failure) signalGroup(pid, "SIGTERM");
    await tryWithin(failure ? GRACE : STDERR_TIMEOUT, closed);
    if (failure) signalGroup(pid, "SIGKILL");
    return { stdout: Buffer.concat(chunks), stderr, failure };
  } finally {
    over.abort();
    stop.removeEventListener("abort", interrupt);
    child.stdout.destroy();
    child.stderr.destroy();
    callOff();
  }
}
