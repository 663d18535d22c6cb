// The built-in task that runs an external program. Its output goes straight to files, so none of it is in memory.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, fstatSync, mkdirSync, openSync, readSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { placeAt } from "../../../client/files/placing.js";
import type { ProgramCall } from "../../../protocol/built-in.js";
import { codeOf } from "../../../protocol/errors.js";
import { parseInnerPath } from "../../../protocol/values/files.js";
import { traceHeaders } from "../../../protocol/trace.js";
import { show } from "../../../protocol/units.js";
import type { Attempt } from "../attempt.js";
import { MadeFile } from "../outputs.js";
import { hashProgram } from "./digest.js";
import { asPlainFile, describeContents, made, placeInputs, resolveInside } from "./files.js";
import { maskSecretsIn } from "./masking.js";
import { whyUnstarted } from "./unstarted.js";

const TAIL_BYTES = 2000;

/** The cause of a program's `TaskError`. `code` is its exit code, the signal that ended it, or the system's error. */
export class ProgramError extends Error {
  constructor(
    message: string,
    readonly code: number | string,
    /** The end of what it wrote there. */
    readonly stderr = "",
  ) {
    super(stderr ? `${message}, after writing:\n${stderr}` : `${message}.`);
    this.stack = `ProgramError: ${this.message}`;
  }

  override get name(): string {
    return "ProgramError";
  }
}

function tailOf(fd: number): string {
  const from = Math.max(0, fstatSync(fd).size - TAIL_BYTES);
  const tail = Buffer.alloc(TAIL_BYTES);
  const text = tail.toString("utf8", 0, readSync(fd, tail, 0, TAIL_BYTES, from)).trimEnd();
  return from > 0 ? `…${text.replace(/^\uFFFD+/, "")}` : text;
}

/** It stays in the executor's process group, so that it ends with it at the latest. */
async function execute(
  attempt: Attempt,
  { argv, env }: ProgramCall,
  cwd: string,
  stdio: [number | "ignore", number, number],
): Promise<void> {
  const [command = "", ...args] = argv;
  const { signal } = attempt;
  const { traceparent, tracestate } = traceHeaders(attempt.trace);
  const inherited = { ...process.env, ...(traceparent && { TRACEPARENT: traceparent, TRACESTATE: tracestate }) };
  const variables: NodeJS.ProcessEnv = { ...inherited, PWD: cwd, ...Object.fromEntries(env) };
  let stop: (() => void) | undefined;
  signal.throwIfAborted();
  const [code, killer] = await (async () => {
    const child = spawn(command, args, { cwd, stdio, env: variables });
    signal.addEventListener("abort", (stop = () => child.kill()));
    attempt.reportStart("starting");
    return (await once(child, "exit")) as [number | null, string | null];
  })()
    .catch((error: unknown) => {
      const cause = String(codeOf(error));
      if (["EAGAIN", "EMFILE", "ENOMEM"].includes(cause)) throw error;
      const problem = whyUnstarted(command, cause, { cwd, path: variables.PATH, node: attempt.context.nodeName });
      throw new ProgramError(`The program ${show(command)} ${problem}`, cause);
    })
    .finally(() => stop && signal.removeEventListener("abort", stop));
  if (code === 0) return;
  const how = killer ? `was ended by ${killer}` : `exited with code ${code}`;
  throw new ProgramError(`${show(command)} ${how}`, killer ?? (code as number), tailOf(stdio[2]));
}

function collectOutputs(attempt: Attempt, { argv, outputs }: ProgramCall, root: string): MadeFile[] {
  const found = outputs.map((path): [real: string, path: string] => {
    const real = resolveInside(root, path);
    const isFolder = real !== undefined && statSync(real).isDirectory();
    if (real && isFolder === path.endsWith("/")) return [real, path];
    const problem = !real
      ? `Its folder has ${describeContents(root)}`
      : isFolder
        ? "That is a folder, so end its path with a slash"
        : "That is a file, so take the slash off its path";
    throw new ProgramError(`${show(argv[0])} did not make the output ${show(path)}. ${problem}`, "ENOENT");
  });
  const isAlone = (real: string): boolean => found.filter(([other]) => other === real).length === 1;
  return found.map(([real, path]) => made(attempt, real, path, isAlone(real)));
}

export async function runProgram(
  attempt: Attempt,
  call: ProgramCall,
  stdin: unknown,
  ...inputs: unknown[]
): Promise<MadeFile[]> {
  const { assignment, spec } = attempt;
  if (spec.cache && assignment.files && assignment.files !== hashProgram(spec.cache))
    attempt.send({ type: "otherFiles" });
  const scratch = attempt.scratch();
  const root = join(scratch, "work");
  mkdirSync(root);
  await placeInputs(attempt, root, call.inputs, inputs);
  if (stdin !== null) await placeAt(attempt, asPlainFile(stdin, "The stdin of program()"), join(scratch, "stdin"), {});
  attempt.doneReading();
  for (const path of call.outputs) {
    const output = join(root, parseInnerPath(path, "An output's path"));
    if (path.includes("/")) mkdirSync(path.endsWith("/") ? output : dirname(output), { recursive: true });
  }
  const open = (name: string, flags: string): number => openSync(join(scratch, name), flags);
  const stdio: Parameters<typeof execute>[3] = [
    stdin === null ? "ignore" : open("stdin", "r"),
    open("stdout", "a"),
    open("stderr", "a+"),
  ];
  try {
    await execute(attempt, call, root, stdio);
  } finally {
    for (const fd of stdio) if (fd !== "ignore") closeSync(fd);
  }
  for (const name of ["stdout", "stderr"]) maskSecretsIn(join(scratch, name));
  const printed = (name: string): MadeFile =>
    new MadeFile({ path: join(scratch, name), file: { form: "bytes", name, isExecutable: false }, isSpare: true });
  return [printed("stdout"), printed("stderr"), ...collectOutputs(attempt, call, root)];
}
