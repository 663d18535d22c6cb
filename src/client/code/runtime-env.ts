// The option `runtimeEnv`: its type and its checks.
import { join } from "node:path";
import { entriesOf, expect, MAX_PAIRS, parseEach } from "../../protocol/checks.js";
import { UsageError } from "../../protocol/errors.js";
import { isS3, parseS3 } from "../../protocol/values/files.js";
import { byName } from "../../protocol/resources.js";
import { formatSize, KIB, show } from "../../protocol/units.js";

/** Text, or a secret: the variable of this name on the node, which is never stored. */
export type EnvValue = string | { fromNode: string };

/** What a job's executors have besides its code. */
export interface RuntimeEnv {
  /** Added to the environment of the node. */
  env?: Record<string, EnvValue>;
  /** What npm installs on each node: specs such as `"sharp@0.34"`, or versions by name. */
  packages?: readonly string[] | Record<string, string>;
  /**
   * Files and folders of the workspace, by their paths from the working directory, which executors find at the same paths
   * from theirs. An `s3://` address is a tar archive that is unpacked there. `!PATH` keeps a path from being shipped.
   */
  files?: readonly string[];
}

/** Each part is sorted, so that the order in which it was written does not change a hash. */
export interface ParsedEnv {
  env: Record<string, EnvValue>;
  packages: Record<string, string>;
  files: string[];
}

/** Well below what the system lets a process start with. */
const LARGEST_ENV = 64 * KIB;
const VARIABLE = /^[A-Za-z_]\w*$/;
const PACKAGE = /^(@[a-z\d][\w.-]*\/)?[a-z\d][\w.-]*$/i;
const RELATIVE_PATH = /^(file:(?!\/)|\.|~\/)/;

function sorted<Value>(pairs: [string, Value][]): Record<string, Value> {
  return Object.fromEntries(byName(pairs));
}

function parseVariable(name: unknown, what: string): string {
  const isValid = typeof name === "string" && VARIABLE.test(name);
  return expect(name, isValid, what, `letters, digits and "_", with no digit first`);
}

function parseValue(value: unknown, what: string): EnvValue {
  if (typeof value === "string" && !value.includes("\0")) return value;
  const isSecret = typeof value === "object" && value !== null && Object.keys(value).join() === "fromNode";
  const { fromNode } = expect<{ fromNode: unknown }>(value, isSecret, what, "text or { fromNode: NAME }");
  return { fromNode: parseVariable(fromNode, `${what}: the node's name for it`) };
}

function parseEnv(given: unknown, what: string): ParsedEnv["env"] {
  const env = sorted(
    entriesOf(given, what).map(([name, value]) => [
      parseVariable(name, `${what}: a name`),
      parseValue(value, `${what}: ${show(name)}`),
    ]),
  );
  if (Buffer.byteLength(JSON.stringify(env)) <= LARGEST_ENV) return env;
  throw new UsageError(`${what} is larger than ${formatSize(LARGEST_ENV)}: put long text in "files".`);
}

function parseList(given: unknown, what: string, items: string): unknown[] {
  return expect(
    given,
    Array.isArray(given) && given.length <= MAX_PAIRS,
    what,
    `a list of up to ${MAX_PAIRS} ${items}`,
  );
}

function splitSpec(spec: unknown): [name: unknown, version: string] {
  const at = typeof spec === "string" ? spec.indexOf("@", 1) : -1;
  return at < 0 ? [spec, "latest"] : [(spec as string).slice(0, at), (spec as string).slice(at + 1)];
}

function parsePackages(given: unknown, what: string): ParsedEnv["packages"] {
  const pairs = Array.isArray(given) ? parseList(given, what, "specs").map(splitSpec) : entriesOf(given, what);
  const packages = new Map<string, string>();
  for (const [first, second] of pairs) {
    const isName = typeof first === "string" && PACKAGE.test(first);
    const name = expect<string>(first, isName, `${what}: a package`, "NAME, NAME@VERSION or NAME@ADDRESS");
    const isVersion = typeof second === "string" && /^[^-\p{Cc}]\P{Cc}{0,2047}$/u.test(second);
    const version = expect<string>(second, isVersion, `${what}: the version of ${show(name)}`, "one that npm takes");
    if (name === "heddle") throw new UsageError(`${what} lists "heddle", which each node has: leave it out.`);
    if (packages.has(name)) throw new UsageError(`${what} lists ${show(name)} twice: keep one.`);
    if (RELATIVE_PATH.test(version))
      throw new UsageError(`${what} has the relative path ${show(version)}: give the full path that it has on nodes.`);
    packages.set(name, version);
  }
  return sorted([...packages]);
}

function parseFile(given: unknown, what: string): string {
  const isPath = typeof given === "string" && /^!?[^/!\0][^\0]{0,4095}$/.test(given);
  const path = expect<string>(given, isPath, what, `one from the working directory, with no leading "/"`);
  if (isS3(path)) return (parseS3(path, what), path);
  return path.replace(/[^!].*/s, (rest) => join(rest, "."));
}

function parseFiles(given: unknown, what: string): string[] {
  return [...new Set(parseList(given, what, "paths").map((path) => parseFile(path, `${what}: a path`)))].sort();
}

export function parseRuntimeEnv(given: unknown): ParsedEnv {
  const parsers = { env: parseEnv, packages: parsePackages, files: parseFiles };
  return { env: {}, packages: {}, files: [], ...parseEach<Partial<ParsedEnv>>(given as object, parsers, "runtimeEnv") };
}
