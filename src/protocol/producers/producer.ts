// Reads a producer's message: from bytes to tasks in order, or to one sentence about what is wrong and where.
import { serialize } from "node:v8";
import { z } from "zod";
import type { Arguments, Place } from "../arguments.js";
import { A_DATE, parseDate } from "../dates.js";
import { DEFAULT_TTL, LONGEST_KEY, stepOptions, type Step, type Submission } from "../submissions.js";
import { HeddleError, messageOf, RejectedError } from "../errors.js";
import { hashData } from "../values/hash.js";
import { tagIn } from "../values/json.js";
import { findChangedNumber, parseFloatForm } from "../values/numbers.js";
import { parseTaskOptions } from "../options.js";
import { CALL_OPTIONS, parseCallOptions } from "../call-terms.js";
import {
  graphMessage,
  MAX_GRAPH_TASKS,
  replyQueue,
  sendMessage,
  singleMessage,
  step as stepSchema,
} from "./producer-schema.js";
import { writeSmall } from "../values/small-values.js";
import { decodeText } from "../text.js";
import { clip, formatSize, parseDuration, show } from "../units.js";
import { INLINE_LIMIT } from "../limits.js";

const MAX_DEPTH = 100;
/** Each `$task`, `$object` and `$file` is stored with the keys that lead to it. All those together are held to this. */
const PATH_BUDGET = 4_000_000;
const BASE64 = /^[A-Za-z0-9+/_-]*={0,2}$/;

const SINGLE = z.compile(singleMessage);

type Path = (string | number)[];
type RawStep = z.infer<typeof stepSchema>;

/** A valid message, before it has a key for certain and its large arguments are uploaded. */
export interface ParsedMessage extends Pick<
  Submission,
  "deployment" | "version" | "ttl" | "isBrief" | "retry" | "result" | "send"
> {
  steps: (Step & { args: Uint8Array })[];
  hash: string;
  /** What it asks for, as the JSON that its fingerprint is made of. */
  identity: string;
}

function at(path: Path): string {
  return clip(z.core.toDotPath(path), 300) || "The message";
}

function invalid(path: Path, problem: string): RejectedError {
  return new RejectedError(`${at(path)}: ${clip(problem, 500).replace(/\.$/, "")}.`);
}

export function checkSize(bytes: number, limit: number): void {
  if (bytes <= limit) return;
  throw new RejectedError(
    `The message has ${formatSize(bytes)}, and the size limit is ${formatSize(limit)}. ` +
      "Pass large data as a $file or an $object, or raise HEDDLE_MAX_MESSAGE_SIZE where the scheduler runs.",
  );
}

export function messageText(bytes: Uint8Array): string {
  try {
    return decodeText(bytes);
  } catch {
    throw new RejectedError("The message is not JSON: it is neither UTF-8 nor UTF-16 with a BOM. Send it as UTF-8.");
  }
}

/** For a text that `parseJson` has read. It is a step of its own, since a refusal needs the message's address. */
export function checkNumbers(text: string, base: Path = []): void {
  const changed = findChangedNumber(text);
  if (changed) throw invalid([...base, ...changed.path], changed.problem);
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new RejectedError(`The message is not JSON: ${clip(messageOf(error), 200)}.`);
  }
}

export function parseExactly(text: string, base?: Path): unknown {
  const json = parseJson(text);
  checkNumbers(text, base);
  return json;
}

/** What can be read of any message, valid or not, so that even a refusal finds its way back. */
export function addressOf(json: unknown): { key?: string; replyTo?: string; deployment?: string } {
  const { key, replyTo, deployment } = Object(json) as Record<string, unknown>;
  const text = (value: unknown): string | undefined =>
    typeof value === "string" && value ? clip(value, LONGEST_KEY) : undefined;
  return {
    key: text(key),
    replyTo: replyTo === undefined ? undefined : replyQueue.safeParse(replyTo).data,
    deployment: text(deployment),
  };
}

/** Level by level, since recursion is what it guards. */
function checkDepth(json: unknown): void {
  let level = [Object(json) as object];
  for (let depth = 0; level.length > 0; depth++) {
    if (depth > MAX_DEPTH) throw invalid([], `it is nested more than ${MAX_DEPTH} levels deep. Flatten it`);
    const next: object[] = [];
    for (const parent of level)
      for (const value of Object.values(parent)) if (typeof value === "object" && value) next.push(value as object);
    level = next;
  }
}

function validate<Output>(schema: z.ZodType<Output>, json: unknown, base: Path): Output {
  const { error } = schema.safeParse(json);
  const [issue] = error?.issues ?? [];
  // The message itself, since the validator's copy would lose a key named `__proto__`.
  if (!issue) return json as Output;
  const path = [...base, ...(issue.path as Path)];
  if (issue.code === "unrecognized_keys")
    throw invalid([...path, issue.keys[0] as string], "unknown field. Remove it, or correct its name");
  const text = issue.message
    .replace(/^Invalid input: /, "")
    .replace(/^(expected .*), received undefined$/, "it is missing; $1");
  throw invalid(path, text.charAt(0).toLowerCase() + text.slice(1));
}

function canonical(json: unknown): string {
  if (typeof json !== "object" || json === null) return JSON.stringify(json);
  if (Array.isArray(json)) return `[${json.map(canonical).join()}]`;
  const keys = Object.keys(json).sort();
  return `{${keys.map((key) => `${JSON.stringify(key)}:${canonical(Reflect.get(json, key))}`).join()}}`;
}

type Need = { label: string; path: Path } | { name: string; path: string };

interface ReadArguments {
  args: Uint8Array;
  needs: Need[];
  urls: string[];
  /** What is hashed: the values, and by place what each `$task`, `$object` and `$file` names. */
  meaning: [values: unknown[], named: Record<string, string[]>];
}

function readArguments(json: unknown[], base: Path, budget: { left: number }): ReadArguments {
  const named: Record<string, string[]> = {};
  const needs: Need[] = [];
  const places: Place[] = [];
  const files: [Place, string][] = [];

  function readTagged(tag: string, content: unknown, path: Path, place: Path): unknown {
    const wrong = (wanted: string): RejectedError =>
      invalid([...path, tag], `expected ${wanted}, not ${clip(show(content), 60)}`);
    if (tag === "$literal") {
      if (typeof content !== "object" || content === null) throw wrong("an object");
      return readInside(content, [...path, tag], place);
    }
    if (typeof content !== "string") throw wrong("text");
    if (tag === "$bytes") {
      const packed = content.replace(/\s/g, "");
      if (!BASE64.test(packed) || packed.replace(/=+$/, "").length % 4 === 1) throw wrong("base64");
      return Buffer.from(packed, "base64");
    }
    if (tag === "$date") {
      const date = parseDate(content);
      if (!date) throw wrong(A_DATE);
      return date;
    }
    if (tag === "$float") {
      const number = parseFloatForm(content);
      if (number === undefined) throw wrong(`"NaN", "Infinity", "-Infinity" or a number that is in a double's range`);
      return number;
    }
    if (tag === "$bigint") {
      if (!/^-?\d{1,10000}$/.test(content)) throw wrong("a whole number in decimal digits");
      return BigInt(content);
    }
    if (tag === "$ref")
      throw invalid([...path, tag], `a ref cannot be sent back. For data with this key, wrap it in "$literal"`);
    if (tag === "$file" && !/^s3:\/\/[^/]+\/.*[^/]$/s.test(content))
      throw wrong(`an address such as "s3://bucket/key"`);
    if (path.reduce<number>((_, key) => (budget.left -= 8 + String(key).length), 0) < 0) {
      throw invalid(
        base,
        "it has too many $task, $object and $file values for the length of their paths. Split the message",
      );
    }
    named[JSON.stringify(place)] = [tag, content];
    if (tag === "$file") return (files.push([place, content]), null);
    needs.push(
      tag === "$task" ? { label: content, path: [...path, tag] } : { name: content, path: at([...path, tag]) },
    );
    return (places.push(place), null);
  }

  function readInside(json: object, path: Path, place: Path): unknown {
    const child = (value: unknown, key: string | number): unknown =>
      typeof value === "object" && value !== null ? read(value, [...path, key], [...place, key]) : value;
    if (Array.isArray(json)) return json.map(child);
    return Object.fromEntries(Object.entries(json).map(([key, value]) => [key, child(value, key)]));
  }

  function read(json: object, path: Path, place: Path): unknown {
    const tag = Array.isArray(json) ? undefined : tagIn(json);
    if (!tag) return readInside(json, path, place);
    if (Object.keys(json).length === 1) return readTagged(tag, Reflect.get(json, tag), path, place);
    throw invalid(path, `${tag} must be its object's only key. For data with this key, wrap it in "$literal"`);
  }

  const values = readInside(json, base, []) as unknown[];
  const parts: Arguments = [values, places, files];
  return {
    args: writeSmall(parts) ?? serialize(parts),
    needs,
    urls: files.map(([, url]) => url),
    meaning: [values, named],
  };
}

function readOptions({ task, options }: RawStep, base: Path): string | null {
  if (!options) return null;
  const text = JSON.stringify(options);
  for (const [name, value] of Object.entries(stepOptions(text))) {
    try {
      if (CALL_OPTIONS.includes(name)) parseCallOptions(task, { [name]: value });
      else parseTaskOptions(task, { [name]: value });
    } catch (error) {
      throw error instanceof HeddleError
        ? invalid([...base, "options", name], error.message.replace(/^The option .* of task ".*" must/, "it must"))
        : error;
    }
  }
  return text;
}

interface Labelled extends ReadArguments {
  label: string;
  base: Path;
  raw: RawStep;
}

function noSuchLabel(path: Path, label: string): RejectedError {
  return invalid(path, `the message has no task labelled ${clip(show(label), 200)}`);
}

/** Each task after those that it needs. */
function sort(tasks: Map<string, Labelled>): Labelled[] {
  const missing = new Map<Labelled, number>();
  const readers = new Map<string, Labelled[]>([...tasks.keys()].map((label) => [label, []]));
  for (const task of tasks.values()) {
    const needs = task.needs.filter((need) => "label" in need);
    missing.set(task, needs.length);
    for (const { label, path } of needs) {
      if (!readers.get(label)?.push(task)) throw noSuchLabel(path, label);
    }
  }
  const sorted = [...tasks.values()].filter((task) => missing.get(task) === 0);
  for (const { label } of sorted) {
    for (const reader of readers.get(label) ?? [])
      if (missing.set(reader, (missing.get(reader) ?? 0) - 1).get(reader) === 0) sorted.push(reader);
  }
  if (sorted.length === tasks.size) return sorted;

  const isStuck = (task: Labelled | undefined): task is Labelled => task !== undefined && missing.get(task) !== 0;
  const trail = new Set<Labelled>();
  let task = [...tasks.values()].find(isStuck) as Labelled;
  while (!trail.has(task)) {
    trail.add(task);
    task = task.needs.map((need) => ("label" in need ? tasks.get(need.label) : undefined)).find(isStuck) as Labelled;
  }
  const cycle = [...[...trail].slice([...trail].indexOf(task)), task].map(({ label }) => label);
  throw invalid(
    task.base,
    `the graph has a cycle (${clip(cycle.join(" needs "), 300)}). Remove one of those $task values`,
  );
}

function resultOf(sorted: Labelled[], label: string | undefined): number {
  const needed = new Set(sorted.flatMap(({ needs }) => needs.map((need) => ("label" in need ? need.label : null))));
  const candidates = sorted.filter((task) => (label === undefined ? !needed.has(task.label) : task.label === label));
  if (candidates.length === 1) return sorted.indexOf(candidates[0] as Labelled);
  if (label !== undefined) throw noSuchLabel(["result"], label);
  throw invalid(["result"], "it is missing; give the label of the task whose result is the answer");
}

type Work = Pick<ParsedMessage, "steps" | "result" | "hash" | "identity">;

function readGraph(message: z.infer<typeof graphMessage>): Work {
  const raws = Object.entries(message.tasks);
  if (raws.length === 0 || raws.length > MAX_GRAPH_TASKS)
    throw invalid(["tasks"], `a graph has 1 to ${MAX_GRAPH_TASKS} tasks, not ${raws.length}`);
  const tasks = new Map<string, Labelled>();
  const budget = { left: PATH_BUDGET };
  for (const [label, raw] of raws) {
    const base = ["tasks", label];
    if (label === "__proto__") validate(stepSchema, raw, base);
    tasks.set(label, { label, base, raw, ...readArguments(raw.args ?? [], [...base, "args"], budget) });
  }
  const sorted = sort(tasks);
  const result = resultOf(sorted, message.result);
  const indexes = new Map(sorted.map(({ label }, index) => [label, index]));
  return {
    result,
    steps: sorted.map(({ base, raw, args, needs, urls }) => ({
      path: `${at(base)}.`,
      task: raw.task,
      options: readOptions(raw, base),
      args,
      inputs: needs.map((need) => ("label" in need ? { step: indexes.get(need.label) as number } : need)),
      ...(urls.length > 0 && { files: urls }),
    })),
    hash: hashData([
      sorted[result]?.label,
      Object.fromEntries(sorted.map(({ label, raw, meaning }) => [label, [raw.task, meaning]])),
    ]),
    identity: canonical([
      sorted[result]?.label,
      Object.fromEntries(raws.map(([label, { task, args = [] }]) => [label, [task, args]])),
    ]),
  };
}

function readSingle(message: RawStep): Work {
  const { task, args: json = [] } = message;
  const { args, needs, urls, meaning } = readArguments(json, ["args"], { left: PATH_BUDGET });
  const inputs = needs.map((need) => {
    if ("label" in need) throw noSuchLabel(need.path, need.label);
    return need;
  });
  return {
    result: 0,
    steps: [
      { path: "", task, options: readOptions(message, []), args, inputs, ...(urls.length > 0 && { files: urls }) },
    ],
    // Those of a graph whose only task has an empty label.
    hash: hashData(["", { "": [task, meaning] }]),
    identity: `["",{"":[${JSON.stringify(task)},${canonical(json)}]}]`,
  };
}

function readTtl(ttl: number | string = DEFAULT_TTL): number {
  try {
    return parseDuration(ttl, "it");
  } catch (error) {
    throw invalid(["ttl"], messageOf(error));
  }
}

function readSend(json: unknown): ParsedMessage {
  const { deployment, send: task, value = null, id = null } = validate(sendMessage, json, []);
  const work = readSingle({ task, args: [value] });
  const [{ args, inputs, files }] = work.steps as [Work["steps"][number]];
  if (inputs.length > 0 || files || args.length > INLINE_LIMIT)
    throw invalid(["value"], `expected up to ${formatSize(INLINE_LIMIT)}, with no $object or $file`);
  return { deployment, version: null, ttl: DEFAULT_TTL, isBrief: false, retry: false, send: { id }, ...work };
}

/** Throws `RejectedError`, which starts with the path of the field that is wrong. */
export function parseMessage(json: unknown): ParsedMessage {
  checkDepth(json);
  if (typeof json === "object" && json !== null && "send" in json) return readSend(json);
  const isGraph = typeof json === "object" && json !== null && "tasks" in json;
  const message = isGraph ? validate(graphMessage, json, []) : validate(SINGLE, json, []);
  const { steps, result, hash, identity } = "tasks" in message ? readGraph(message) : readSingle(message);
  const { deployment, version = null, retry = false } = message;
  const isBrief = message.key === undefined && message.ttl === undefined;
  return { deployment, version, ttl: readTtl(message.ttl), isBrief, retry, result, steps, hash, identity };
}
