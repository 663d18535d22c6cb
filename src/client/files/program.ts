import { basename } from "node:path";
import { builtInName, type ProgramCall } from "../../protocol/built-in.js";
import { checkKeys, entriesOf, expect, midSentence } from "../../protocol/checks.js";
import { type LocalFile, parseInnerPath } from "../../protocol/values/files.js";
import type { TaskOptions } from "../../protocol/options.js";
import { show } from "../../protocol/units.js";
import { currentScope } from "../context.js";
import type { Ref } from "../objects/ref.js";
import { callBuiltIn, parseInput, parseInputs } from "./built-in.js";
import type { FileInput } from "./files.js";

/** What `program` runs. */
export interface Program<Output extends string> {
  /** The program and its arguments. No shell sees them. A program with a slash is looked for in its folder. */
  argv: readonly string[];
  /** What its folder holds, by path. Each is its own copy. */
  inputs?: Record<string, FileInput>;
  /** The paths that it makes. One that ends with a slash is a folder, which exists when it starts. */
  outputs?: readonly Output[];
  /** What it reads on its standard input. Default: nothing. */
  stdin?: FileInput;
  /** Added to the environment of its node. */
  env?: Record<string, string>;
}

/** The refs that `program` gives. */
export interface ProgramRun<Output extends string> {
  /** All that it wrote to its standard output. */
  stdout: Ref<Buffer>;
  /** All that it wrote to its standard error. */
  stderr: Ref<Buffer>;
  /** By the paths that were given as `outputs`. */
  outputs: Record<Output, Ref<LocalFile>>;
}

function isPlainText(text: unknown): text is string {
  return typeof text === "string" && !text.includes("\0");
}

function parseEnv(env: unknown, what: string): ProgramCall["env"] {
  return entriesOf(env, what).map(([name, value]) => [
    expect(name, /^[^=\0]+$/.test(name), `A name in ${midSentence(what)}`, `text with no "="`),
    expect(value, isPlainText(value), `${what}: ${show(name)}`, "text"),
  ]);
}

/** Runs a program on a node, in a folder of its own, and gives refs at once. An exit code other than 0 fails them all. */
export function program<const Output extends string = never>(
  given: Program<Output>,
  options: TaskOptions = {},
): ProgramRun<Output> {
  const scope = currentScope("program()");
  checkKeys(given, ["argv", "inputs", "outputs", "stdin", "env"], "program()");
  const of = (option: string): string => `The option "${option}" of program()`;
  const { argv, inputs = {}, outputs = [], stdin, env = {} } = given;
  expect(
    argv,
    Array.isArray(argv) && !!argv[0] && argv.every(isPlainText),
    of("argv"),
    `an array of text, such as ["sort", "in.txt"]`,
  );
  expect(outputs, Array.isArray(outputs), of("outputs"), "an array of paths");
  const made = outputs.map(
    (path) => parseInnerPath(path, `A path in the option "outputs" of program()`) + (path.endsWith("/") ? "/" : ""),
  );
  const variables = parseEnv(env, of("env"));
  const [paths, values] = parseInputs(scope, inputs, of("inputs"));
  const call: ProgramCall = { argv: [...argv], env: variables, inputs: paths, outputs: made };
  const args = [call, stdin === undefined ? null : parseInput(scope, stdin, of("stdin")), ...values];
  const name = builtInName("program", basename(argv[0] as string));
  // A command with a slash, but none at its start, is among the inputs.
  const files = argv.filter((word, index) => word.startsWith("/") || (index === 0 && !word.includes("/")));
  const [stdout, stderr, ...refs] = callBuiltIn(scope, name, args, options, {
    returns: 2 + made.length,
    files,
    path: env.PATH,
  });
  return {
    stdout,
    stderr,
    outputs: Object.fromEntries(outputs.map((path, index) => [path, refs[index]])),
  } as ProgramRun<Output>;
}
