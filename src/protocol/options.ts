// Checks users' options, once, and turns them into what the core is told.
import { checkKeys, entriesOf, expect, MAX_PAIRS, parseFlag, parsePriority, parseText } from "./checks.js";
import { UsageError } from "./errors.js";
import type { Delay, TaskSpec } from "./messages.js";
import { byName, CPU, EXECUTOR_LABEL, MEMORY, parseAmount } from "./resources.js";
import type { Amounts, Labels } from "./resources.js";
import { parseTargeting, TARGETING_OPTIONS } from "./targets.js";
import type { TargetingOptions } from "./targets.js";
import { parseCount, parseDuration, show } from "./units.js";
import type { Duration, Size } from "./units.js";

const DEFAULT_AHEAD = 256;
export const MAX_AHEAD = 10_000;

declare const place: unique symbol;

/** A placement group, or one of its bundles. */
export interface GroupPlace {
  readonly [place]: true;
}

/** What a task, an actor or a group's bundle needs of a node. */
export interface Resources {
  /** CPUs that it needs; fractions are allowed. Default 1. */
  cpu?: number;
  /** Memory that is set aside for it. Default 0. */
  memory?: Size;
  /** Custom resources that it needs, such as `{ gpu: 1 }`. */
  resources?: Record<string, number>;
}

/** The options of `task`, and of `options` on a task. */
export interface TaskOptions extends Resources, TargetingOptions {
  /** Labels that its node must have. */
  labels?: Record<string, string>;
  /** Further attempts after a crash, a lost node, or an error that `retryOn` names. Default 3. */
  retries?: number;
  /** `true` for every error, or names and codes, which are matched along the cause chain. Default none. */
  retryOn?: boolean | readonly (string | number)[];
  /** The first wait before a retry, or the first and the longest. It doubles, with jitter. Default 100 ms to 30 s. */
  backoff?: Duration | { initial?: Duration; max?: Duration };
  /** For one attempt. */
  timeout?: Duration;
  /** Higher goes first within a job. Default 0. */
  priority?: number;
  /** It starts no sooner than this long after its submission, or than this time. */
  delay?: Duration | Date;
  /** The same key in the same job gives the same refs and runs once. */
  key?: string;
  /** It will not change its arguments, so large ones may be shared between calls. Default false. */
  readonly?: boolean;
  /** With false, a large output stays on its node instead of going to S3, and is lost with it. Default true. */
  durable?: boolean;
  /** How many calls of this I/O-bound task may share one executor and its resources. Default 1. */
  concurrency?: number;
  /** The placement group, or the bundle of it, whose resources it uses. */
  group?: GroupPlace;
}

/** Only `external` sets `executor`, so no call can change it. */
export type AnyTaskOptions = TaskOptions & { returns?: number; ahead?: number; executor?: string };

/** These belong to one call, not to the spec that calls share. */
export const CALL_OPTIONS = ["key", "delay"];
const TASK_OPTIONS = [
  ...[
    "cpu",
    "memory",
    "resources",
    "labels",
    "returns",
    "retries",
    "retryOn",
    "backoff",
    "timeout",
    "priority",
    "readonly",
    "durable",
    "concurrency",
    "group",
    "ahead",
  ],
  ...TARGETING_OPTIONS,
  ...CALL_OPTIONS,
];

export function parseLabels(value: unknown, what: string): Labels {
  const parse = ([name, text]: [string, unknown]): [string, string] => [
    parseText(name, `A name in ${what}`),
    expect(
      text,
      typeof text === "string" && text.length <= 1024,
      `${what}: ${show(name)}`,
      "text of up to 1,024 characters",
    ),
  ];
  return byName(entriesOf(value, what).map(parse));
}

export function parseExecutorType(value: unknown, what: string): string {
  const isValid = typeof value === "string" && /^[a-z][a-z0-9_-]{0,63}$/.test(value);
  return expect(value, isValid, what, `a name such as "python", of up to 64 small letters, digits, "-" and "_"`);
}

function parseNodeLabels({ labels = {}, executor }: AnyTaskOptions, of: (option: string) => string): Labels {
  const given = parseLabels(labels, of("labels"));
  if (executor === undefined) return given;
  return byName(new Map([...given, [EXECUTOR_LABEL + parseExecutorType(executor, of("executor")), ""]]));
}

export function parseDemand(
  { cpu = 1, memory = 0, resources = {} }: Resources,
  of: (option: string) => string,
): Amounts {
  const custom = entriesOf(resources, of("resources"));
  const reserved = custom.find(([name]) => name === CPU || name === MEMORY)?.[0];
  if (reserved) throw new UsageError(`${of("resources")} must not name ${reserved}: use the option ${show(reserved)}.`);
  const amounts: [string, number][] = [
    [CPU, parseAmount(CPU, cpu, of("cpu"))],
    [MEMORY, parseAmount(MEMORY, memory, of("memory"))],
    ...custom.map(([name, amount]): [string, number] => [name, parseAmount(name, amount, of(`resources.${name}`))]),
  ];
  return byName(amounts.filter(([, amount]) => amount > 0));
}

function parseBackoff(backoff: TaskOptions["backoff"] = {}, what: string): TaskSpec["backoff"] {
  const given = typeof backoff === "object" ? backoff : { initial: backoff };
  checkKeys(given, ["initial", "max"], what.replace(/^The o/, "the o"));
  const max = given.max === undefined ? undefined : parseDuration(given.max, what);
  const initial = parseDuration(given.initial ?? Math.min(100, max ?? Infinity), what);
  if (max !== undefined && max < initial) throw new UsageError(`${what} must not have a max below its initial.`);
  return { initial, max: max ?? Math.max(initial, 30_000) };
}

function parseRetryOn(value: TaskOptions["retryOn"] = false, what: string): TaskSpec["retryOn"] {
  if (typeof value === "boolean") return value;
  const isName = (name: unknown): boolean =>
    typeof name === "number" || (typeof name === "string" && /^.{1,200}$/.test(name));
  const isList = Array.isArray(value) && value.length <= MAX_PAIRS && value.every(isName);
  return expect<unknown[]>(value, isList, what, "true, or a list of error names and codes").map(String);
}

export function parseDelay(delay: unknown, what: string): Delay | undefined {
  if (!(delay instanceof Date)) return delay === undefined ? undefined : { wait: parseDuration(delay, what) };
  return { until: expect<Date>(delay, !Number.isNaN(+delay), what, "a duration or a valid Date").getTime() };
}

export function optionOf(task: string): (option: string) => string {
  return (option) => `The option ${show(option)} of task ${show(task)}`;
}

export function checkTaskKeys(name: string, options: unknown, more?: string[]): void {
  checkKeys(options, more ? [...more, ...TASK_OPTIONS] : TASK_OPTIONS, `task ${show(name)}`);
}

/** How a message begins that is about a task, or about an actor's life. */
export function subjectOf({ name, life }: TaskSpec): string {
  return `${life ? "Actor" : "Task"} ${show(name)}`;
}

/** Half of what a stream may be ahead is with its reader, and half waits in the tables. */
function parseWindow({ ahead = DEFAULT_AHEAD, returns = 1 }: AnyTaskOptions, of: (option: string) => string): number {
  expect(returns, returns === 1, of("returns"), "1 for a generator, whose items are its results");
  const count = parseCount(ahead, of("ahead"), 2);
  return Math.floor(expect<number>(count, count <= MAX_AHEAD, of("ahead"), `at most ${MAX_AHEAD}`) / 2);
}

/** It leaves out `group`, which only the SDK can read. */
export function parseTaskOptions(
  name: string,
  options: AnyTaskOptions,
  { isStream = false, of = optionOf(name) } = {},
): Omit<TaskSpec, "code"> {
  expect(options.ahead, isStream || options.ahead === undefined, of("ahead"), "unset, since it is not a generator");
  const concurrency = parseCount(options.concurrency ?? 1, of("concurrency"), 1);
  const { returns = 1, retries = 3, timeout, priority = 0, readonly = false } = options;
  const limit = timeout === undefined ? null : parseDuration(timeout, of("timeout"));
  return {
    name,
    demand: parseDemand(options, of),
    labels: parseNodeLabels(options, of),
    returns: parseCount(returns, of("returns"), 1),
    retries: retries === Infinity ? Number.MAX_SAFE_INTEGER : parseCount(retries, of("retries")),
    retryOn: parseRetryOn(options.retryOn, of("retryOn")),
    backoff: parseBackoff(options.backoff, of("backoff")),
    timeout: expect(limit, limit !== 0, of("timeout"), "above 0"),
    priority: parsePriority(priority, of("priority")),
    readonly: parseFlag(readonly, of("readonly")),
    ...(!parseFlag(options.durable ?? true, of("durable")) && { durable: false }),
    ...(concurrency > 1 && { concurrency }),
    ...(isStream && { window: parseWindow(options, of) }),
    ...parseTargeting(options, of),
  };
}
