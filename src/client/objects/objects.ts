// The SDK's functions on refs.
import { checkKeys, expect, parseFlag } from "../../protocol/checks.js";
import type { HeddleError } from "../../protocol/errors.js";
import type { Inspection as Inspected } from "../../protocol/frames.js";
import type { Status } from "../../protocol/status.js";
import { reviveError } from "../../protocol/values/thrown.js";
import { type Duration, parseCount } from "../../protocol/units.js";
import { currentScope, runningWorkflow } from "../context.js";
import { deadline, parseWait, WORK_GOES_ON } from "../deadline.js";
import { fetchValues, untilReady } from "./reading.js";
import { Ref } from "./ref.js";
import { Stream } from "../streams.js";
import { type Handle, refIn } from "./handles.js";
import type { Cloned, Values } from "../types.js";
import { inChunks } from "./watches.js";
import { encode, enforce, store } from "./writing.js";

/** The options of `get`, and of other waits that throw when they are cut short. */
export interface GetOptions {
  /** Throws `TimeoutError` after this long. The task goes on. */
  timeout?: Duration;
  /** Throws its reason when it aborts. The task goes on. */
  signal?: AbortSignal;
}

/** The options of `wait`. */
export interface WaitOptions {
  /** How many must be ready. Default 1. */
  count?: number;
  /** Returns after this long with those that are ready. */
  timeout?: Duration;
}

/** What `inspect` gives. */
export interface Inspection {
  /** It is `waiting` or `ready` until it runs, and ends as `done` or `failed`. */
  state: Inspected["state"];
  /** The attempt that is running, or the last one. 0 before the first. */
  attempt: number;
  /** What the running attempt last reported; 1 when it is done. */
  progress: number | undefined;
  /** What `get` would throw, once it has failed. */
  error: HeddleError | undefined;
}

/** A ref to a snapshot of `value`. */
export function put<T>(value: T): Ref<Cloned<T>> {
  const scope = currentScope("put()");
  const encoded = encode(scope, value, () => "The value given to put()");
  const id = store(scope, encoded);
  scope.refHashes?.noteValue(id, encoded);
  return scope.adopt(id, "made");
}

/** A ref to the array of the refs' values. Nothing is copied: whoever reads it fetches the members. */
export function all<R extends readonly Ref[] | []>(refs: R): Ref<Values<R>>;
/** The same for any iterable of refs. */
export function all<T>(refs: Iterable<Ref<T>>): Ref<T[]>;
export function all(refs: Iterable<Ref>): Ref {
  const scope = currentScope("all()");
  const members = scope.idsOf(refs, "all()");
  enforce(scope, "arguments", members.length, () => "all()");
  const id = scope.runtime.mint();
  scope.runtime.send({ type: "all", id, members });
  scope.refHashes?.noteList(id, members);
  return scope.adopt(id, "made");
}

/** The value of a ref. It throws the error of a task that has failed. */
export function get<T>(ref: Ref<T>, options?: GetOptions): Promise<T>;
/** The values of several refs, in their order. It throws the error of the first that fails. */
export function get<R extends readonly Ref[] | []>(refs: R, options?: GetOptions): Promise<Values<R>>;
export async function get(refs: Ref | readonly Ref[], options: GetOptions = {}): Promise<unknown> {
  const given = (Array.isArray(refs) ? refs : [refs]) as Ref[];
  const own = currentScope("get()");
  const scope = own.scopeOf(given[0]);
  checkKeys(options, ["timeout", "signal"], "get()");
  if (given.some((ref) => own.scopeOf(ref) !== scope)) return Promise.all(given.map((ref) => get(ref, options)));
  const ids = scope.idsOf(given, "get()");
  const workflow = runningWorkflow.getStore();
  if (workflow) {
    expect(options.signal, !options.signal, `In a workflow, the option "signal" of get()`, "unset");
    const values = await workflow.get(scope, ids, parseWait(options.timeout, "get()"));
    return Array.isArray(refs) ? values : values[0];
  }
  const [signal, done] = deadline(options, "get()", WORK_GOES_ON);
  try {
    const values = await scope.runtime.waiting(fetchValues(scope, ids, signal));
    return Array.isArray(refs) ? values : values[0];
  } finally {
    done?.();
  }
}

/** Waits until `count` of the refs have a value or an error, and fetches none. `ready` has at most `count`, in order. */
export async function wait<R extends Ref>(
  refs: readonly R[],
  options: WaitOptions = {},
): Promise<{ ready: R[]; pending: R[] }> {
  const scope = currentScope("wait()");
  checkKeys(options, ["count", "timeout"], "wait()");
  const ids = scope.idsOf(refs, "wait()");
  const given = [...refs];
  const what = `The option "count" of wait()`;
  const count = parseCount(options.count ?? Math.min(1, ids.length), what);
  expect(count, count <= ids.length, what, `at most the number of refs, ${ids.length}`);
  const millis = parseWait(options.timeout, "wait()");
  const workflow = runningWorkflow.getStore();
  const recorded = workflow && new Set(await workflow.wait(scope, ids, count, millis));
  if (!workflow) await scope.runtime.waiting(untilReady(scope, ids, count, millis));
  const result: { ready: R[]; pending: R[] } = { ready: [], pending: [] };
  ids.forEach((id, index) =>
    result[result.ready.length < count && (recorded?.has(index) ?? scope.isSettled(id)) ? "ready" : "pending"].push(
      given[index] as R,
    ),
  );
  return result;
}

/** Where the work behind a ref stands now. */
export async function inspect(ref: Ref): Promise<Inspection> {
  const scope = currentScope("inspect()").scopeOf(ref);
  const [{ state, attempt, progress, error }] = (await scope.inspect(scope.idsOf([ref], "inspect()"))) as [Inspected];
  return { state, attempt, progress: progress ?? undefined, error: error ? reviveError(error) : undefined };
}

/** Lets go of refs and handles now instead of at garbage collection. It does not cancel their tasks. */
export function release(...refs: (Ref | Handle | readonly (Ref | Handle)[])[]): void {
  for (const ref of refs.flat())
    expect<Disposable>(ref, Ref.stateOf(refIn(ref)) !== undefined, "What release() is given", "a ref")[
      Symbol.dispose
    ]();
}

/**
 * Cancels a ref's task and its descendants, whose refs then fail with `CancelledError`. A running task has its signal
 * aborted and is killed after a grace time, or at once with `force`. A finished task keeps its result. An
 * actor is never killed for a call.
 */
export function cancel(ref: Ref | Stream<unknown> | readonly Ref[], options: { force?: boolean } = {}): void {
  const own = currentScope("cancel()");
  checkKeys(options, ["force"], "cancel()");
  const force = parseFlag(options.force ?? false, `The option "force" of cancel()`);
  const refs: unknown[] = Array.isArray(ref) ? ref : [ref instanceof Stream ? refIn(ref) : ref];
  for (const scope of new Set(refs.map((each) => own.scopeOf(each)))) {
    const ids = scope.idsOf(
      refs.filter((each) => own.scopeOf(each) === scope),
      "cancel()",
    );
    inChunks(ids, (chunk) => scope.runtime.send({ type: "cancel", ids: chunk, force }));
  }
}

/** What `heddle status --json` prints. */
export async function status(): Promise<Status> {
  const scope = currentScope("status()");
  await scope.inspect([]);
  return scope.runtime.status();
}
