// Calls of the tasks that every executor has, and the checks of their arguments.
import { fileURLToPath } from "node:url";
import { type BuiltIn, builtInName } from "../../protocol/built-in.js";
import type { CacheTerms } from "../../protocol/cache.js";
import { expect, midSentence, optionOf, parseText } from "../../protocol/checks.js";
import { UsageError } from "../../protocol/errors.js";
import { parseInnerPath } from "../../protocol/values/files.js";
import { bytesOf } from "../../protocol/values/json.js";
import { checkTaskKeys, parseTaskOptions } from "../../protocol/options.js";
import { parseCallOptions } from "../../protocol/call-terms.js";
import type { TaskOptions } from "../../protocol/options.js";
import { show } from "../../protocol/units.js";
import { startCall } from "../tasks/calls.js";
import { parsePlace } from "../groups.js";
import { Ref } from "../objects/ref.js";
import type { TaskConfig } from "../runtime.js";
import type { Scope } from "../objects/scope.js";
import { sourceIfReceived } from "./placing.js";
import { storeFile } from "./storing.js";

const MOST_CONFIGS = 1000;
/** Calls with the same options share a config, and so a message. */
const configs = new Map<string, TaskConfig>();

/** Calls one of the tasks that every executor has, and gives a ref for each of its results. */
export function callBuiltIn(
  scope: Scope,
  name: string,
  args: unknown[],
  options: TaskOptions,
  { returns = 1, ...program }: { returns?: number } & Pick<CacheTerms, "files" | "path"> = {},
): Ref[] {
  checkTaskKeys(name, options);
  const place = parsePlace(options.group, optionOf(name)("group"));
  const spec = { ...parseTaskOptions(name, { ...options, returns }), ...place };
  if (spec.cache) spec.cache = { ...spec.cache, ...program };
  const text = JSON.stringify(spec);
  if (configs.size >= MOST_CONFIGS) configs.clear();
  const config = configs.get(text) ?? { module: undefined, spec };
  configs.set(text, config);
  return [startCall(scope, scope.runtime.bind(config), args, parseCallOptions(name, options))].flat() as Ref[];
}

/** For all but `program`. They wait for disks and networks, and so ask for no CPU. */
export function callFileTask<T>(scope: Scope, task: BuiltIn, args: unknown[], options: TaskOptions): Ref<T> {
  // The cache would know it by its address alone. An unchanged object is not read again anyway.
  if (task === "download")
    expect(
      options.cache,
      !options.cache,
      `The option "cache" of an s3:// source`,
      "unset: give it to the tasks that read it",
    );
  return callBuiltIn(scope, builtInName(task), args, { cpu: 0, ...options })[0] as Ref<T>;
}

/** A path on this machine, or an `s3://` address. */
export function parseLocation(path: unknown, call: string): string {
  const text = path instanceof URL ? (path.protocol === "file:" ? fileURLToPath(path) : path.href) : path;
  return parseText(text, `The path given to ${call}`, 4096);
}

/** Checks what stands for a file in a call. One that was received is stored again. */
export function parseInput(scope: Scope, input: unknown, what: string): unknown {
  const source = sourceIfReceived(scope.runtime, input);
  if (source) return storeFile(scope, source);
  const isValid = typeof input === "string" || bytesOf(input) !== undefined || scope.readRef(input) !== undefined;
  return expect(input, isValid, what, "a ref, text or bytes");
}

/** Inputs by their paths in a folder. None may lie inside another. */
export function parseInputs(scope: Scope, inputs: unknown, what: string): [paths: string[], values: unknown[]] {
  const isRecord =
    typeof inputs === "object" && inputs !== null && !(Symbol.iterator in inputs) && !(inputs instanceof Ref);
  const given = Object.entries(expect<object>(inputs, isRecord, what, "an object of refs by path"));
  const lower = midSentence(what);
  const paths = given.map(([path]) => parseInnerPath(path, `A path in ${lower}`));
  const taken = new Set<string>();
  for (const path of paths.toSorted((a, b) => a.length - b.length)) {
    const steps = path.split("/");
    const clash = steps.map((_, last) => steps.slice(0, last + 1).join("/")).find((above) => taken.has(above));
    if (clash)
      throw new UsageError(`In ${lower}, ${show(path)} clashes with ${show(clash)}: give each a place of its own.`);
    taken.add(path);
  }
  return [paths, given.map(([path, input]) => parseInput(scope, input, `${show(path)} in ${lower}`))];
}
