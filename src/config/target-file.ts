// Reads a list of targets from a file or from a command's output. Errors give the line; the caller says of what.
import { UsageError } from "../protocol/errors.js";
import { parsePattern } from "../protocol/paths.js";
import { MAX_LISTED, parseTargetOptions, type TargetList, type TargetSettings } from "../protocol/targets.js";
import { MIB, numberIn } from "../protocol/units.js";
import { pack } from "../protocol/wire/wire.js";
import type { Bounds } from "./yaml/bounds.js";
import { readDocument, type Value } from "./yaml/document.js";
import { type Located, quote, Reporter } from "./yaml/reporter.js";
import { readYamlText } from "./yaml/text.js";
import { entriesOf, fieldsOf, flagOf, isBlank, itemsOf, refuseType, textOf } from "./yaml/values.js";

export const MAX_TARGET_LIST_BYTES = 32 * MIB;

const SHORTEN = "Give shared options to a pattern, or split the list between sources.";
const BOUNDS: Bounds = {
  bytes: MAX_TARGET_LIST_BYTES,
  // A target with a limit, a tag and a replica's name takes about 40.
  lexemes: 5_000_000,
  values: 3_000_000,
  ifTooLarge: SHORTEN,
  ifTooMany: SHORTEN,
};
const NO_LIST = 'there is no list. Write paths under "targets:", or "targets: []" to remove them all.';
const YAML_START = /^(\{|---|["']?targets["']?\s*:)/;
/** Such a line is more likely a message, a table's row or a piece of another format than a path. */
const NOT_A_PATH = /[\s,]|^["'[<]|:$/;

/** Gives a line to the error of a check that the SDK shares. */
function on<Parsed>(located: Located, at: Reporter, parse: () => Parsed): Parsed {
  try {
    return parse();
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return at.refuse(
      located,
      error.message.replace(/^./, (first) => first.toLowerCase()),
    );
  }
}

/** An option as a program would give it. The reader leaves all scalars as text, since a tag may be `007` or `no`. */
function optionOf(name: string, value: Value, at: Reporter): unknown {
  switch (name) {
    case "limits":
    case "defaults":
    case "rate": {
      if (isBlank(value)) return name === "rate" ? null : undefined;
      const entries = [...entriesOf(value, name, at)];
      return Object.fromEntries(entries.map(([key, each]) => [key, numberIn(textOf(each, quote(key), at))]));
    }
    case "tags":
      return isBlank(value) ? undefined : itemsOf(value, name, at).map((tag) => textOf(tag, "a tag", at));
    case "enabled":
      return flagOf(value, name, at);
    case "replicaOf":
    case "killOrphansAfter":
      return textOf(value, name, at) || null;
    default:
      return null;
  }
}

function readSettings(path: string, value: Value, at: Reporter): TargetSettings {
  const given = [...entriesOf(value, `the options of ${quote(path)}`, at)];
  const options = given.map(([name, each]) => [name, optionOf(name, each, at), each] as const);
  try {
    return parseTargetOptions(path, Object.fromEntries(options.map(([name, option]) => [name, option])));
  } catch (error) {
    // Once more, one by one, to find the line.
    for (const [name, option, each] of options) on(each, at, () => parseTargetOptions(path, { [name]: option }));
    throw error;
  }
}

function readList(entries: Map<string, Value>, at: Reporter): TargetList {
  const list: TargetList = [];
  for (const [path, value] of entries) {
    if (list.length === MAX_LISTED)
      at.refuse(value, `a list may have ${MAX_LISTED} entries. Split it between sources.`);
    list.push([on(value, at, () => parsePattern(path, "The path")), readSettings(path, value, at)]);
  }
  // It travels in one message, and aliases can make that much larger than the file.
  if (pack(list).length <= MAX_TARGET_LIST_BYTES) return list;
  throw new UsageError(`Written out, the list is larger than ${MAX_TARGET_LIST_BYTES / MIB} MiB. ${SHORTEN}`);
}

function withoutOptions(path: string, { line }: Located): [string, Value] {
  return [path, { kind: "empty", line }];
}

function readYaml(text: string, at: Reporter): TargetList {
  const { targets } = fieldsOf(readDocument(text, BOUNDS, at), "the file", ["targets"], at);
  // What is skipped, or has yet to be written, would be removed from the cluster.
  const [skipped] = at.warnings();
  if (skipped) throw new UsageError(skipped);
  if (isBlank(targets)) at.refuse(targets, NO_LIST);
  if (targets.kind === "map") return readList(targets.entries, at);
  const paths = itemsOf(targets, "targets", at).map((item) =>
    item.kind === "text"
      ? withoutOptions(item.text, item)
      : refuseType(item, "an item of targets", 'a path, or give options as `path: { … }` without "- "', at),
  );
  if (paths.length === 0 && targets.kind === "list" && targets.items.length > 0) at.refuse(targets, NO_LIST);
  return readList(new Map(paths), at);
}

export function parseTargetFile(bytes: Uint8Array): TargetList {
  return readYaml(readYamlText(bytes, BOUNDS), new Reporter());
}

/** The same as a file, or else one path on each line. */
export function parseTargetOutput(bytes: Uint8Array): TargetList {
  const text = readYamlText(bytes, BOUNDS);
  const at: Reporter = new Reporter();
  const paths = new Map<string, Value>();
  for (const [index, written] of text.split("\n").entries()) {
    const [path, line] = [written.trim(), index + 1];
    if (path === "" || path.startsWith("#")) continue;
    if (paths.size === 0 && YAML_START.test(path)) return readYaml(text, at);
    if (NOT_A_PATH.test(path) || YAML_START.test(path))
      at.refuse({ line }, `${quote(path)} is not a plain path. Print one on each line, or YAML under "targets:".`);
    if (paths.set(...withoutOptions(path, { line })).size > MAX_LISTED) break;
  }
  if (paths.size === 0) throw new UsageError('It is empty. Print "targets: []" to remove all targets.');
  return readList(paths, at);
}
