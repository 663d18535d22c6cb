// Work and values that outlive the program that made them.
import { checkKeys, expect, parseFlag, parseText } from "../protocol/checks.js";
import { nextTick } from "../protocol/cron.js";
import { DEFAULT_TTL, LONGEST_KEY, OVERLAPS, parseKey } from "../protocol/durable.js";
import type { Timetable } from "../protocol/durable.js";
import { UsageError } from "../protocol/errors.js";
import type { ObjectId } from "../protocol/ids.js";
import { INLINE_LIMIT } from "../protocol/limits.js";
import type { Call, Delay, TaskSpec } from "../protocol/messages.js";
import type { Request } from "../protocol/requests.js";
import { parseDuration, show } from "../protocol/units.js";
import type { Duration } from "../protocol/units.js";
import { parseName } from "../support/settings.js";
import { currentScope } from "./context.js";
import { untilReady } from "./objects.js";
import type { Ref } from "./ref.js";
import type { TaskConfig } from "./runtime.js";
import type { Scope } from "./scope.js";
import { secure } from "./securing.js";
import { traced } from "./tracing.js";
import { encodeArguments, store } from "./writing.js";

/** The options of a task's `submit`. */
export interface SubmitOptions {
  /** The same key gives the same ref from any process of the tenant queue, and runs once. Default: the ref's id. */
  key?: string;
  /** How long the key and the result last after the task has ended. Default: a day. */
  ttl?: Duration;
  /** Runs it again if the key has failed. Default false. */
  retry?: boolean;
}

/** The options of `schedule`. */
export interface ScheduleOptions {
  /** Five fields, or six with the seconds first. */
  cron: string;
  /** An IANA time zone. Default `"UTC"`. */
  tz?: string;
  /** `"skip"` leaves out a tick while the last run has not ended. Default `"allow"`. */
  overlap?: Timetable["overlap"];
  /** How long each run can be looked up after its end, as `<name>@<the tick's ISO time>`. Default: a day. */
  ttl?: Duration;
}

/** What a task's handle knows about a call. */
export interface Callable {
  config: TaskConfig;
  key: string | undefined;
  delay: Delay | undefined;
}

/** Asks once `needs` have settled: they are this job's, and would be cancelled with it. */
async function askWith(scope: Scope, needs: ObjectId[], request: Request): ReturnType<Scope["ask"]> {
  scope.keep(needs);
  try {
    if (needs.length > 0) await scope.runtime.waiting(untilReady(scope, needs, needs.length));
    return await scope.ask(request);
  } finally {
    scope.letGo(needs);
  }
}

export function askToCall(
  scope: Scope,
  { config, delay }: Callable,
  args: unknown,
  request: (spec: TaskSpec, call: Call) => Request,
): ReturnType<Scope["ask"]> {
  const { name } = config.spec;
  if (config.spec.window)
    throw new UsageError(`Task ${show(name)} is a stream, which needs a reader: call its remote().`);
  const spec = scope.runtime.bind(config);
  const list = expect<unknown[]>(args, Array.isArray(args), `The arguments for task ${show(name)}`, "an array");
  const { bytes, refs, inputs } = encodeArguments(scope, name, list);
  using large = bytes.length > INLINE_LIMIT ? scope.adopt(store(scope, { bytes, refs }), "made") : null;
  const parts = large
    ? { args: null, inputs: [...inputs, large.id as ObjectId], refs: [] }
    : { args: bytes, inputs, refs };
  return askWith(
    scope,
    [...parts.inputs, ...refs],
    request(spec, { id: scope.runtime.mint(), ...parts, ...(delay && { delay }) }),
  );
}

export async function submitCall(callable: Callable, args: unknown, options: SubmitOptions): Promise<Ref> {
  const scope = currentScope("submit()");
  checkKeys(options, ["key", "ttl", "retry"], "submit()");
  const of = (option: string): string => `The option "${option}" of submit()`;
  const given = options.key ?? callable.key;
  const key = given === undefined ? null : parseKey(given, of("key"));
  const ttl = parseDuration(options.ttl ?? DEFAULT_TTL, of("ttl"));
  const retry = parseFlag(options.retry ?? false, of("retry"));
  const id = await askToCall(scope, callable, args, (spec, call) => ({
    op: "submit",
    spec,
    call: traced(call),
    key,
    ttl,
    retry,
  }));
  return scope.adopt(id as ObjectId, "found");
}

export async function scheduleCall(
  name: string,
  options: ScheduleOptions,
  callable: Callable,
  args: unknown,
): Promise<Date> {
  const scope = currentScope("schedule()");
  checkKeys(options, ["cron", "tz", "overlap", "ttl"], "schedule()");
  const of = (option: string): string => `The option "${option}" of schedule()`;
  const { cron, tz = "UTC", overlap = "allow", ttl = DEFAULT_TTL } = options;
  const timetable: Timetable = {
    cron: parseText(cron, of("cron")).trim(),
    tz: parseText(tz, of("tz")),
    overlap: expect(overlap, OVERLAPS.includes(overlap), of("overlap"), `"allow" or "skip"`),
    ttl: parseDuration(ttl, of("ttl")),
  };
  nextTick(timetable, Date.now());
  parseKey(name, "The name of a schedule");
  expect(callable.key ?? callable.delay, !callable.key && !callable.delay, "A scheduled task's key and delay", "unset");
  return new Date(
    (await askToCall(scope, callable, args, (spec, call) => ({
      op: "schedule",
      name,
      timetable,
      spec,
      call,
    }))) as number,
  );
}

/** Ends a schedule. Runs that have begun go on. False if there is none of that name. */
export async function unschedule(name: string): Promise<boolean> {
  return (
    (await currentScope("unschedule()").ask({ op: "unschedule", name: parseKey(name, "The name of a schedule") })) ===
    true
  );
}

/**
 * The ref of a submitted key, finished or not, or else of a kept name; undefined if there is neither. With
 * `deployment` it finds the key of a producer's message.
 */
export async function lookup<T = unknown>(
  key: string,
  options: { deployment?: string } = {},
): Promise<Ref<T> | undefined> {
  const scope = currentScope("lookup()");
  checkKeys(options, ["deployment"], "lookup()");
  const deployment =
    options.deployment === undefined ? null : parseName(options.deployment, `The option "deployment" of lookup()`);
  const id = await scope.ask({
    op: "lookup",
    key: parseText(key, "The key given to lookup()", LONGEST_KEY + 64),
    deployment,
  });
  return id === null ? undefined : scope.adopt(id as ObjectId, "found");
}

/** Keeps an object under a name in the tenant queue, until `drop`. It waits for the value, and throws if that fails. */
export async function keep(ref: Ref, name: string): Promise<void> {
  const scope = currentScope("keep()");
  const ids = scope.idsOf([ref], "keep()");
  const request = { op: "keep", name: parseKey(name, "The name given to keep()"), id: ids[0] as ObjectId } as const;
  scope.keep(ids);
  await scope.runtime
    .waiting(untilReady(scope, ids, 1).then(() => secure(scope, request.id, true)))
    .then(() => scope.ask(request))
    .finally(() => scope.letGo(ids));
}

/** Gives up a kept name. Its object goes once nothing else holds it. False if the name is unknown. */
export async function drop(name: string): Promise<boolean> {
  return (await currentScope("drop()").ask({ op: "drop", name: parseKey(name, "The name given to drop()") })) === true;
}
