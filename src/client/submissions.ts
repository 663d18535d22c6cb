// Work and values that outlive the program that made them.
import { checkKeys, expect, parseFlag, parseText } from "../protocol/checks.js";
import { nextTick } from "../protocol/cron.js";
import { DEFAULT_TTL, LONGEST_STORED_KEY, OVERLAPS, parseKey, type Timetable } from "../protocol/submissions.js";
import { UsageError } from "../protocol/errors.js";
import type { ObjectId } from "../protocol/ids.js";
import { callKey } from "../protocol/keys.js";
import { INLINE_LIMIT } from "../protocol/limits.js";
import type { Call } from "../protocol/messages.js";
import type { TaskSpec } from "../protocol/options.js";
import type { CallOptions } from "../protocol/call-terms.js";
import type { Request } from "../protocol/requests.js";
import { type Duration, parseDuration, show } from "../protocol/units.js";
import { parseName } from "../config/settings.js";
import { currentScope } from "./context.js";
import { deadline } from "./deadline.js";
import { aroundCall } from "./middleware.js";
import { untilReady } from "./objects/reading.js";
import type { Ref } from "./objects/ref.js";
import type { TaskConfig } from "./runtime.js";
import type { Scope } from "./objects/scope.js";
import { secure } from "./objects/securing.js";
import { unlessSilent } from "./driver/silence.js";
import { traced } from "./tracing.js";
import { encodeArguments, store } from "./objects/writing.js";

/** The options of a task's `submit`. */
export interface SubmitOptions {
  /** Names this call in the tenant queue: it runs once, and another call under the key is refused. Default: the ref's id. */
  key?: string;
  /** How long the key and the result last after the task has ended. Default: a day. */
  ttl?: Duration;
  /** Runs it again if the key has failed, and keeps its finished keyed children. Default false. */
  retry?: boolean;
  /** How long to wait for the call to be stored. Default: until the cluster has answered nothing for 30 s. */
  timeout?: Duration;
  /** Ends that wait. The call may be stored all the same. */
  signal?: AbortSignal;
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
export interface Callable extends CallOptions {
  config: TaskConfig;
}

/** Waits until `needs` have settled, and until all bytes behind them are stored, which takes this process. */
async function untilStored(scope: Scope, needs: ObjectId[]): Promise<void> {
  await untilReady(scope, needs, needs.length);
  if (needs.length === 1) return secure(scope, needs[0] as ObjectId, true);
  // One object that has them all makes it one question.
  using all = scope.adopt(store(scope, { bytes: new Uint8Array(0), refs: needs }), "made");
  await secure(scope, all.id as ObjectId, true);
}

async function askWith(scope: Scope, needs: ObjectId[], request: Request): ReturnType<Scope["ask"]> {
  scope.keep(needs);
  try {
    if (needs.length > 0) await scope.runtime.waiting(untilStored(scope, needs));
    return await scope.ask(request);
  } finally {
    scope.letGo(needs);
  }
}

export function askToCall(
  scope: Scope,
  { config, key, delay, terms }: Callable,
  args: unknown,
  request: (spec: TaskSpec, call: Call) => Request,
): ReturnType<Scope["ask"]> {
  const { name } = config.spec;
  if (config.spec.window)
    throw new UsageError(`Task ${show(name)} is a stream, which needs a reader: call its remote().`);
  const spec = scope.runtime.bind(config);
  const list = expect<unknown[]>(args, Array.isArray(args), `The arguments for task ${show(name)}`, "an array");
  const encoded = encodeArguments(scope, name, list);
  const { bytes, refs, inputs } = encoded;
  const keyed = key === undefined ? {} : { key: callKey(key, encoded) };
  using large = bytes.length > INLINE_LIMIT ? scope.adopt(store(scope, { bytes, refs }), "made") : null;
  const parts = large
    ? { args: null, inputs: [...inputs, large.id as ObjectId], refs: [] }
    : { args: bytes, inputs, refs };
  return askWith(
    scope,
    [...parts.inputs, ...refs],
    request(spec, { id: scope.runtime.mint(), ...parts, ...keyed, ...(delay && { delay }), ...(terms && { terms }) }),
  );
}

export async function submitCall(callable: Callable, args: unknown, options: SubmitOptions): Promise<Ref> {
  const scope = currentScope("submit()");
  checkKeys(options, ["key", "ttl", "retry", "timeout", "signal"], "submit()");
  const of = (option: string): string => `The option "${option}" of submit()`;
  const given = options.key ?? callable.key;
  const key = given === undefined ? null : parseKey(given, of("key"));
  const ttl = parseDuration(options.ttl ?? callable.ttl ?? DEFAULT_TTL, of("ttl"));
  const retry = parseFlag(options.retry ?? false, of("retry"));
  const call = "submit()";
  const consequence =
    "It is unknown whether the call was stored. " +
    (key === null ? `With a "key", submitting it again would be safe.` : "Its key makes it safe to submit it again.");
  const [signal, endDeadline] = deadline(options, call, consequence);
  try {
    signal?.throwIfAborted();
    const request = (spec: TaskSpec, made: Call): Request => ({
      op: "submit",
      spec,
      call: traced(made),
      key,
      ttl,
      retry,
    });
    const asked = aroundCall(callable.config.spec.name, args as unknown[], callable.terms, (terms) =>
      askToCall(scope, { ...callable, key: given, terms }, args, request),
    );
    // Adopted even if nobody waits any more, so that it is released.
    const stored = asked.then((id) => scope.adopt(id as ObjectId, "found"));
    return await unlessSilent(scope, stored, { call, consequence, signal });
  } finally {
    endDeadline?.();
  }
}

/** For a call that the core is to make again and again. */
export function checkRepeatable({ key, delay, terms }: Callable, how: "scheduled" | "swept"): void {
  expect(key ?? delay, !key && !delay, `A ${how} task's key and delay`, "unset");
  expect(terms, !terms, `A ${how} task's serial, debounce and meta`, "unset");
}

/** For what is safe to repeat. */
const REPEATABLE = "Its outcome is unknown, and it is safe to call it again.";

function answerTo(scope: Scope, call: string, asked: ReturnType<Scope["ask"]>): ReturnType<Scope["ask"]> {
  return unlessSilent(scope, asked, { call, consequence: REPEATABLE });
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
  checkRepeatable(callable, "scheduled");
  const asked = askToCall(scope, callable, args, (spec, call) => ({ op: "schedule", name, timetable, spec, call }));
  return new Date((await answerTo(scope, "schedule()", asked)) as number);
}

/** Ends a schedule. Runs that have begun go on. False if there is none of that name. */
export async function unschedule(name: string): Promise<boolean> {
  const scope = currentScope("unschedule()");
  const asked = scope.ask({ op: "unschedule", name: parseKey(name, "The name of a schedule") });
  return (await answerTo(scope, "unschedule()", asked)) === true;
}

/** Does `work` in the partition that has the key, unless that or the caller's own falls silent. */
export function atKey<T>(
  scope: Scope,
  { key, deployment }: { key: string; deployment: string | null },
  waiting: { call: string; consequence: string },
  work: (scope: Scope) => Promise<T>,
): Promise<T> {
  const found = deployment === null ? undefined : scope.runtime.scopeOfKey?.(deployment, key);
  const there = (at: Scope): Promise<T> => (at === scope ? work(at) : unlessSilent(at, work(at), waiting));
  return unlessSilent(scope, found ? found.then(there) : work(scope), waiting);
}

/**
 * The ref of a submitted key, finished or not, or else of a kept name; undefined if there is neither. With
 * `deployment` it finds the key of a producer's message.
 */
export async function lookup<T = unknown>(
  key: string,
  options: { deployment?: string } = {},
): Promise<Ref<T> | undefined> {
  const own = currentScope("lookup()");
  checkKeys(options, ["deployment"], "lookup()");
  const deployment =
    options.deployment === undefined ? null : parseName(options.deployment, `The option "deployment" of lookup()`);
  parseText(key, "The key given to lookup()", LONGEST_STORED_KEY);
  const find = async (scope: Scope): Promise<Ref<T> | undefined> => {
    const id = await scope.ask({ op: "lookup", key, deployment });
    return id === null ? undefined : scope.adopt(id as ObjectId, "found");
  };
  return atKey(own, { key, deployment }, { call: "lookup()", consequence: REPEATABLE }, find);
}

/**
 * Keeps an object under a name in the tenant queue, until `drop`. It waits for the value, and throws if that fails.
 * Unfinished tasks that the value refers to go on after the caller has ended.
 */
export async function keep(ref: Ref, name: string): Promise<void> {
  const scope = currentScope("keep()");
  const ids = scope.idsOf([ref], "keep()");
  const asked = askWith(scope, ids, {
    op: "keep",
    name: parseKey(name, "The name given to keep()"),
    id: ids[0] as ObjectId,
  });
  await answerTo(scope, "keep()", asked);
}

/** Gives up a kept name. Its object goes once nothing else holds it. False if the name is unknown. */
export async function drop(name: string): Promise<boolean> {
  const scope = currentScope("drop()");
  const asked = scope.ask({ op: "drop", name: parseKey(name, "The name given to drop()") });
  return (await answerTo(scope, "drop()", asked)) === true;
}
