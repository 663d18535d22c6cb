import { execFile, spawn } from "node:child_process";
import { appendFileSync, existsSync, openSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { context, external, task } from "heddle";

export const echo = task("echo", (value) => value);
export const make = task("make", (size, fill) => new Uint8Array(size).fill(fill));
export const describeBytes = task("describeBytes", (bytes) => [bytes.length, bytes.at(-1)]);

const descriptors = {};

/** Leaves a line in `file` each time it runs. The file stays open, since only quick tasks are queued deeply. */
export const noted = task("noted", (file, number) => {
  appendFileSync(
    (descriptors[file] ??= openSync(file, "a")),
    `${JSON.stringify({ number, node: context().nodeName })}\n`,
  );
  return number;
});

/** Runs until its gate is opened. With `withChild` it starts a process that would never end. */
export const gated = task("gated", async (gate, value, withChild) => {
  const { attempt, nodeName: node } = context();
  const child = withChild ? spawn("sleep", ["600"], { stdio: "ignore" }).pid : undefined;
  appendFileSync(gate, `${JSON.stringify({ pid: process.pid, child, attempt, node })}\n`);
  while (!existsSync(`${gate}.open`)) await sleep(20);
  return { value, attempt, node };
});

/** Leaves the waiting at its gate to a process, which starts no other once it has noted its run. */
export const gatedChild = task("gatedChild", async (gate) => {
  const script = 'mkfifo "$0.$$"; echo {} >> "$0"; test -e "$0.open" || read _ < "$0.$$"';
  await promisify(execFile)("sh", ["-c", script, gate]);
  return context().nodeName;
});

export const gatedPython = external("gatedPython", { executor: "python", function: "gated" });

/** Crashes after its first item, once the gate is open. */
export const repeating = task("repeating", async function* (gate, repeats) {
  const { attempt } = context();
  yield repeats || attempt === 1 ? "first" : "another";
  while (!existsSync(`${gate}.open`)) await sleep(20);
  if (attempt === 1) process.exit(1);
  yield "second";
});
