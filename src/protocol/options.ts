// A task's options. Each is one entry of `OPTIONS`, from which all else follows: its type in `TaskOptions`, its check,
// its field in `TaskSpec`, that field's schema on the wire, and its form in a producer's message.
import type { ZodType } from "zod";
import type { CacheTerms } from "./cache.js";
import { type DebounceOptions, LONGEST_TERM } from "./call-terms.js";
import { checkKeys, expect, MAX_PAIRS, midSentence, optionOf, parseFlag, parsePriority, parseText } from "./checks.js";
import { A_DATE, parseDate } from "./dates.js";
import { UsageError } from "./errors.js";
import type { Millis, ObjectId } from "./ids.js";
import {
  type Amounts,
  byName,
  EXECUTOR_LABEL,
  type Labels,
  parseDemand,
  parseExecutorType,
  parseLabels,
} from "./resources.js";
import { parseTargeting, type Targeting } from "./targets.js";
import { type Duration, parseCount, parseDuration, show, type Size } from "./units.js";
import type * as Primitives from "./wire/primitives.js";

const DEFAULT_AHEAD = 256;
export const MAX_AHEAD = 10_000;

declare const given: unique symbol;
declare const place: unique symbol;

/** A placement group, or one of its bundles. */
export interface GroupPlace {
  readonly [place]: true;
}

/** It is handed zod, which drivers and executors would take too long to load. */
type Schema<Value = unknown> = (primitives: typeof Primitives) => ZodType<Value>;

interface Option<Given> {
  readonly [given]?: Given;
  /** @internal Its form in a producer's message. Without one, producers cannot set it. */
  json?: Schema;
}

interface Field<Given, Value> extends Option<Given> {
  /** Checks it, and gives its value in the spec. `what` names it in an error. */
  parse(given: Given | undefined, what: string): Value;
  /** @internal What a replica takes for that value. */
  wire: Schema<NoInfer<Value>>;
}

/**
 * An option with a field of its name in `TaskSpec`, which reaches the core and the executor. A new one gives undefined
 * for its default, since the specs that are stored do not have it.
 */
const field = <Given, Value>(entry: Field<Given, Value>): Field<Given, Value> => entry;

/** An option that is read together with others, by `parseTaskOptions` or `parseCallOptions`. */
const option = <Given>(entry: Option<Given> = {}): Option<Given> => entry;

const OPTIONS = {
  /** CPUs that it needs; fractions are allowed. Default 1. */
  cpu: option<number>({ json: ({ z }) => z.number().min(0) }),
  /** Memory that is set aside for it. Default 0. */
  memory: option<Size>({ json: ({ numberOrText }) => numberOrText('expected bytes or a size such as "512Mi"') }),
  /** Custom resources that it needs, such as `{ gpu: 1 }`. */
  resources: option<Record<string, number>>({ json: ({ z }) => z.record(z.string(), z.number().min(0)) }),
  /** Labels that its node must have. */
  labels: field<Record<string, string>, Labels>({
    parse: (labels = {}, what) => parseLabels(labels, what),
    wire: ({ labels }) => labels,
    json: ({ z }) => z.record(z.string(), z.string()),
  }),
  returns: field<number, number>({
    parse: (count = 1, what) => parseCount(count, what, 1),
    wire: ({ z }) => z.int().min(1),
  }),
  /** Further attempts after a crash, a lost node, or an error that `retryOn` names. Default 3. */
  retries: field<number, number>({
    parse: (count = 3, what) => (count === Infinity ? Number.MAX_SAFE_INTEGER : parseCount(count, what)),
    wire: ({ count }) => count,
    json: ({ count }) => count,
  }),
  /** `true` for every error, or names and codes, which are matched along the cause chain. Default none. */
  retryOn: field<boolean | readonly (string | number)[], boolean | string[]>({
    parse: parseRetryOn,
    wire: ({ z, name }) => z.union([z.boolean(), z.array(name).max(256)]),
    json: ({ z }) =>
      z.union(
        [z.boolean(), z.array(z.union([z.string().min(1).max(200), z.number()]))],
        "expected true, or a list of names and codes",
      ),
  }),
  /** The first wait before a retry, or the first and the longest. It doubles, with jitter. Default 100 ms to 30 s. */
  backoff: field<Duration | { initial?: Duration; max?: Duration }, { initial: Millis; max: Millis }>({
    parse(backoff = {}, what) {
      const given = typeof backoff === "object" ? backoff : { initial: backoff };
      checkKeys(given, ["initial", "max"], midSentence(what));
      const max = given.max === undefined ? undefined : parseDuration(given.max, what);
      const initial = parseDuration(given.initial ?? Math.min(100, max ?? Infinity), what);
      if (max !== undefined && max < initial) throw new UsageError(`${what} must not have a max below its initial.`);
      return { initial, max: max ?? Math.max(initial, 30_000) };
    },
    wire: ({ z, millis }) => z.object({ initial: millis, max: millis }),
    json: ({ z, duration }) =>
      z.union(
        [duration, z.strictObject({ initial: duration, max: duration }).partial()],
        "expected a duration, or initial and max",
      ),
  }),
  /** For one attempt. */
  timeout: field<Duration, Millis | null>({
    parse(timeout, what) {
      const limit = timeout === undefined ? null : parseDuration(timeout, what);
      return expect(limit, limit !== 0, what, "above 0");
    },
    wire: ({ millis }) => millis.nullable(),
    json: ({ duration }) => duration,
  }),
  /** Higher goes first within a job. Default 0. */
  priority: field<number, number>({
    parse: (priority = 0, what) => parsePriority(priority, what),
    wire: ({ z }) => z.number(),
    json: ({ z }) => z.number(),
  }),
  /** It will not change its arguments, so large ones may be shared between calls. Default false. */
  readonly: field<boolean, boolean>({
    parse: (flag = false, what) => parseFlag(flag, what),
    wire: ({ z }) => z.boolean(),
  }),
  /** With false, a large output stays on its node instead of going to S3, and is made again if that dies. Default true. */
  durable: field<boolean, false | undefined>({
    parse: (flag, what) => (parseFlag(flag ?? true, what) ? undefined : false),
    wire: ({ z }) => z.literal(false).optional(),
    json: ({ z }) => z.boolean(),
  }),
  /** With false, no record or page shows its input or its result, and an operator cannot run it again. Default true. */
  record: field<boolean, false | undefined>({
    parse: (flag, what) => (parseFlag(flag ?? true, what) ? undefined : false),
    wire: ({ z }) => z.literal(false).optional(),
  }),
  /** How many calls of this I/O-bound task may share one executor and its resources. Default 1. */
  concurrency: field<number, number | undefined>({
    parse(given, what) {
      const count = parseCount(given ?? 1, what, 1);
      return count > 1 ? count : undefined;
    },
    wire: ({ z }) => z.int().min(2).optional(),
    json: ({ z }) => z.int().min(1),
  }),
  /** A call with the same code and inputs as an earlier one gets that one's result. Default false. */
  cache: field<boolean | { ttl?: Duration; version?: string | number }, CacheTerms | undefined>({
    parse(given = false, what) {
      if (typeof given === "boolean") return given ? { ttl: null, version: null } : undefined;
      checkKeys(given, ["ttl", "version"], midSentence(what));
      const { ttl, version } = given;
      return {
        ttl: ttl === undefined ? null : parseDuration(ttl, `${what}: its ttl`),
        version:
          version === undefined
            ? null
            : parseText(typeof version === "number" ? `${version}` : version, `${what}: its version`),
      };
    },
    wire: ({ z, name, millis }) =>
      z
        .object({
          ttl: millis.nullable(),
          version: name.nullable(),
          files: z.array(z.string()).optional(),
          path: z.string().optional(),
        })
        .optional(),
    json: ({ z }) => z.boolean(),
  }),
  /** The placement group, or the bundle of it, whose resources it uses. */
  group: option<GroupPlace>(),
  /** The most items that it makes ahead of its reader before it pauses; 2 or more. Default 256. */
  ahead: option<number>(),
  /** The target that it works on, or several. It is charged to each and to their ancestors, and waits for room. */
  target: option<string | readonly string[]>({
    json: ({ z }) => z.union([z.string(), z.array(z.string())], "expected a target's path, or a list of them"),
  }),
  /** What it is charged there, beside `concurrency: 1`. */
  uses: option<Record<string, Size>>({ json: ({ z, numberOrText }) => z.record(z.string(), numberOrText()) }),
  /** How long it may go on once its target is disabled or removed. Default: the target's setting. */
  killOrphansAfter: option<Duration>({ json: ({ duration }) => duration }),
  /** The same key in the same job gives the same refs and runs once. */
  key: option<string>(),
  /** How long a `key` and its result last after the call has ended. Default: a day. */
  ttl: option<Duration>(),
  /** It starts no sooner than this long after its submission, or than this time. */
  delay: option<Duration | Date>({
    json: ({ z, duration }) =>
      z.union(
        [duration, z.strictObject({ $date: z.string().refine(parseDate, `expected ${A_DATE}`) })],
        "expected a duration or a $date",
      ),
  }),
  /** Calls with the same value run one at a time, in the order in which they came, retries included. */
  serial: option<string>({ json: ({ z }) => z.string().min(1).max(LONGEST_TERM) }),
  /** Of calls that follow each other closely, only the last runs, and all get its result. */
  debounce: option<DebounceOptions>({
    json: ({ z, duration }) =>
      z.strictObject({ key: z.string().min(1).max(LONGEST_TERM), wait: duration, max: duration.optional() }),
  }),
  /** Texts that travel with the call and with those that it makes, such as a request's id. */
  meta: option<Record<string, string>>({ json: ({ z }) => z.record(z.string(), z.string()) }),
};

type Entries = typeof OPTIONS;

/** Every option, as a user gives it. */
export type GivenOptions = { [Name in keyof Entries]?: Entries[Name] extends Option<infer Given> ? Given : never };

/** What a task, an actor or a group's bundle needs of a node. */
export type Resources = Pick<GivenOptions, "cpu" | "memory" | "resources">;

/** The options of a task, or of an actor's method, that bind it to targets. */
export type TargetingOptions = Pick<GivenOptions, "target" | "uses" | "killOrphansAfter">;
export const TARGETING_OPTIONS = ["target", "uses", "killOrphansAfter"];

/** The options of `task`, and of `options` on a task. */
export interface TaskOptions extends Resources, Omit<GivenOptions, "returns" | "ahead"> {}

/** Only `external`, `workflow` and `batch` set these others, so no call can change them. */
export type AnyTaskOptions = GivenOptions & { executor?: string; isWorkflow?: true; batch?: Batching };

export const LARGEST_BATCH = 10_000;

/** A batch starts once it has `size` calls, or once its first has waited for `wait`. */
export interface Batching {
  size: number;
  wait: Millis;
}

/** Each call of a batch has one result, which depends on the others of its batch. */
export const NOT_FOR_BATCHES = ["returns", "durable", "cache"] as const;

/** Each would apply to one attempt, and a workflow has as many as it has waits. Its steps take the first two. */
export const NOT_FOR_WORKFLOWS = ["timeout", "retryOn", "returns", "durable", "cache"] as const;

type Values = {
  [Name in keyof Entries]: Entries[Name] extends { parse(...args: never[]): infer Value } ? Value : never;
};
type AlwaysSet = {
  [Name in keyof Values]: [Values[Name]] extends [never] ? never : undefined extends Values[Name] ? never : Name;
}[keyof Values];
type MaybeSet = { [Name in keyof Values]: undefined extends Values[Name] ? Name : never }[keyof Values];

/** All that the calls of one task with the same options have in common: each `field` of `OPTIONS`, and these. */
export interface TaskSpec extends Pick<Values, AlwaysSet>, Partial<Pick<Values, MaybeSet>> {
  name: string;
  /** The hash of the code that declares it. */
  code: string;
  demand: Amounts;
  /** Makes it a stream, which pauses at this many items that its reader has not fetched. */
  window?: number | undefined;
  /** The placement group that it runs in. A `bundle` of null is any. */
  group?: { id: ObjectId; bundle: number | null } | undefined;
  /** Makes it an actor's life: it runs the constructor, and then serves calls. `snapshotEvery` is 0 for never. */
  life?: { snapshotEvery: number } | undefined;
  /** Makes it a call of an actor, which has the code. */
  method?: { actor: ObjectId; name: string } | undefined;
  targeting?: Targeting | undefined;
  /** Makes it a task with a journal. */
  isWorkflow?: true | undefined;
  batch?: Batching | undefined;
}

const NAMES = Object.keys(OPTIONS);
const ENTRIES = Object.entries<Partial<Field<unknown, unknown>>>(OPTIONS);
const FIELDS = ENTRIES.filter((entry): entry is [string, Field<unknown, unknown>] => "parse" in entry[1]);

/** The order in which format 1 stores a spec. Any other `field` follows by itself. */
const FIRST_KEYS = [
  ...["name", "code", "demand", "labels", "returns", "retries", "retryOn", "backoff", "timeout", "priority"],
  ...["readonly", "concurrency", "window", "group", "life", "method", "targeting"],
];
const SPEC_KEYS = [...new Set([...FIRST_KEYS, ...FIELDS.map(([name]) => name), "isWorkflow", "batch"])];

/** With every field in one order, so that equal specs have equal JSON, and V8 sees one shape in the loops that read them. */
export function uniformSpec(spec: TaskSpec): TaskSpec {
  return Object.fromEntries(SPEC_KEYS.map((key) => [key, spec[key as keyof TaskSpec]])) as unknown as TaskSpec;
}

/** @internal By name, the options' schemas in a spec on the `wire`, or in a producer's `json`. */
export function optionSchemas(form: "wire" | "json", primitives: typeof Primitives): Record<string, ZodType> {
  return Object.fromEntries(ENTRIES.flatMap(([name, entry]) => (entry[form] ? [[name, entry[form](primitives)]] : [])));
}

/** It leaves out `group`, which only the SDK can read. */
export function parseTaskOptions(
  name: string,
  options: AnyTaskOptions,
  { isStream = false, of = optionOf(name) } = {},
): Omit<TaskSpec, "code"> {
  const { ahead, executor, target, uses, killOrphansAfter } = options;
  expect(ahead, isStream || ahead === undefined, of("ahead"), "unset, since it is not a generator");
  const spec = { name, demand: parseDemand(options, of) } as Omit<TaskSpec, "code">;
  for (const [key, { parse }] of FIELDS) {
    const value = parse(options[key as keyof GivenOptions], of(key));
    if (value !== undefined) Reflect.set(spec, key, value);
  }
  if (executor !== undefined)
    spec.labels = byName(new Map([...spec.labels, [EXECUTOR_LABEL + parseExecutorType(executor, of("executor")), ""]]));
  if (options.isWorkflow) {
    for (const key of NOT_FOR_WORKFLOWS)
      expect(options[key], options[key] === undefined, of(key), "unset for a workflow");
    spec.isWorkflow = true;
  }
  if (options.batch) {
    for (const key of NOT_FOR_BATCHES) expect(options[key], options[key] === undefined, of(key), "unset for a batch");
    spec.batch = options.batch;
  }
  if (spec.cache) checkCacheable(spec, options, isStream, of);
  if (isStream) spec.window = parseWindow(options, of);
  if (target !== undefined || uses !== undefined || killOrphansAfter !== undefined)
    spec.targeting = parseTargeting(options, of);
  return spec;
}

function checkCacheable(
  { cache, durable }: Omit<TaskSpec, "code">,
  options: AnyTaskOptions,
  isStream: boolean,
  of: (option: string) => string,
): void {
  expect(options.cache, !isStream, of("cache"), "unset for a generator");
  expect(durable, durable !== false, of("durable"), "unset with a cache, which outlasts any node");
  const isKnown = options.executor === undefined || cache?.version !== null;
  expect(
    options.cache,
    isKnown,
    of("cache"),
    "{ version }, which you raise at each change, since heddle cannot see its code",
  );
}

export function checkTaskKeys(name: string, options: unknown, more?: string[]): void {
  checkKeys(options, more ? [...more, ...NAMES] : NAMES, `task ${show(name)}`);
}

function parseRetryOn(value: unknown = false, what: string): boolean | string[] {
  if (typeof value === "boolean") return value;
  const isName = (name: unknown): boolean =>
    typeof name === "number" || (typeof name === "string" && /^.{1,200}$/.test(name));
  const isList = Array.isArray(value) && value.length <= MAX_PAIRS && value.every(isName);
  return expect<unknown[]>(value, isList, what, "true, or a list of error names and codes").map(String);
}

/** Half of what a stream may be ahead is with its reader, and half waits in the tables. */
function parseWindow({ ahead = DEFAULT_AHEAD, returns = 1 }: AnyTaskOptions, of: (option: string) => string): number {
  expect(returns, returns === 1, of("returns"), "1 for a generator, whose items are its results");
  const count = parseCount(ahead, of("ahead"), 2);
  return Math.floor(expect<number>(count, count <= MAX_AHEAD, of("ahead"), `at most ${MAX_AHEAD}`) / 2);
}
