import { createHash } from "node:crypto";
import { types } from "node:util";
import { builtInOf } from "../protocol/built-in.js";
import { expect, parseText } from "../protocol/checks.js";
import { keyPrefix } from "../protocol/ids.js";
import type { ObjectId } from "../protocol/ids.js";
import type { Delay } from "../protocol/messages.js";
import { CALL_OPTIONS, checkTaskKeys, optionOf, parseDelay, parseTaskOptions } from "../protocol/options.js";
import type { AnyTaskOptions, TaskOptions } from "../protocol/options.js";
import { show } from "../protocol/units.js";
import type { Constructor } from "./actors.js";
import { mapCalls, startCall } from "./calls.js";
import { currentScope } from "./context.js";
import type { TaskContext } from "./context.js";
import { scheduleCall, submitCall } from "./durable.js";
import type { Callable, ScheduleOptions, SubmitOptions } from "./durable.js";
import { parsePlace } from "./groups.js";
import { runLocally } from "./local.js";
import type { TaskFunction } from "./local.js";
import type { MapOptions } from "./map.js";
import { Declarations } from "./modules.js";
import type { Ref } from "./ref.js";
import type { Runtime, TaskConfig } from "./runtime.js";
import type { StreamOptions, StreamTask, Task } from "./task-types.js";
import type { AnyGenerator, Arguments, Resolved, Returns } from "./types.js";

type Tuple = readonly unknown[] | [];
/** A function of an executor in another language. */
export interface ForeignFunction {
  type: string;
  name: string;
}

interface DeclaredTask {
  fn: TaskFunction;
  options: AnyTaskOptions;
  /** What an executor calls in place of `fn`. */
  foreign?: ForeignFunction;
}

/** Actors' classes are here too, since an actor's life is a task. */
export const declaredTasks = new Declarations<DeclaredTask | { Class: Constructor }>("task");

function parseSpec(name: string, fn: TaskFunction, options: AnyTaskOptions): TaskConfig["spec"] {
  const spec = parseTaskOptions(name, options, { isStream: types.isGeneratorFunction(fn) });
  return { ...spec, ...parsePlace(options.group, optionOf(name)("group")) };
}

export function keyedId({ job, keyScope = "" }: Runtime, key: string): ObjectId {
  // As UTF-16, in which no two strings look alike.
  const hash = createHash("sha256").update(`${keyScope} ${key}`, "utf16le").digest("base64url");
  return (keyPrefix(job) + hash.slice(0, 22)) as ObjectId;
}

class TaskHandle {
  readonly name: string;
  readonly #fn: TaskFunction;
  readonly #options: AnyTaskOptions;
  readonly #config: TaskConfig;
  readonly #key: string | undefined;
  readonly #delay: Delay | undefined;

  constructor(fn: TaskFunction, options: AnyTaskOptions, config: TaskConfig) {
    this.name = config.spec.name;
    this.#fn = fn;
    this.#options = options;
    this.#config = config;
    const { key, delay } = options;
    if (config.spec.window)
      expect(key, key === undefined, optionOf(this.name)("key"), "unset, since a stream is read once");
    this.#key = key === undefined ? undefined : parseText(key, optionOf(this.name)("key"), 4096);
    this.#delay = delay === undefined ? undefined : parseDelay(delay, optionOf(this.name)("delay"));
  }

  static callableOf(task: unknown, what = "What is scheduled"): Callable {
    const handle = expect<TaskHandle>(task, task instanceof TaskHandle, what, "a task");
    return { config: handle.#config, key: handle.#key, delay: handle.#delay };
  }

  async submit(args: unknown[] = [], options: SubmitOptions = {}): Promise<Ref> {
    return submitCall(TaskHandle.callableOf(this), args, options);
  }

  remote(...args: unknown[]): ReturnType<typeof startCall> {
    const scope = currentScope("remote()");
    const { runtime } = scope;
    const spec = runtime.bind(this.#config);
    return startCall(
      scope,
      spec,
      this.#key === undefined ? runtime.mint() : keyedId(runtime, this.#key),
      args,
      this.#delay,
    );
  }

  options(changes: AnyTaskOptions): TaskHandle {
    checkTaskKeys(this.name, changes);
    const options = { ...this.#options, ...changes };
    const sharesSpec = Object.keys(changes).every((option) => CALL_OPTIONS.includes(option));
    const config = sharesSpec ? this.#config : { ...this.#config, spec: parseSpec(this.name, this.#fn, options) };
    return new TaskHandle(this.#fn, options, config);
  }

  map(items: Iterable<unknown> | AsyncIterable<unknown>, options: MapOptions = {}): AsyncGenerator<unknown, void> {
    expect(
      this.#options.key,
      this.#key === undefined,
      optionOf(this.name)("key"),
      "unset for map(), or all items would be one call",
    );
    return mapCalls(this.#config.spec, (item) => this.remote(item), items, options);
  }

  async local(args: unknown[] = [], context: Partial<TaskContext> = {}): Promise<unknown> {
    return runLocally(
      this.#fn,
      this.#config,
      expect(args, Array.isArray(args), "The arguments of local()", "an array"),
      context,
    );
  }
}

export const callableOf = TaskHandle.callableOf;

type PlainTask<Fn extends TaskFunction> = Task<Parameters<Fn>, Resolved<Awaited<ReturnType<Fn>>>>;
type TaskOf<Fn extends TaskFunction> = 0 extends 1 & ReturnType<Fn>
  ? PlainTask<Fn>
  : [ReturnType<Fn>] extends [never]
    ? PlainTask<Fn>
    : [ReturnType<Fn>] extends [AnyGenerator<infer Item>]
      ? StreamTask<Parameters<Fn>, Item>
      : PlainTask<Fn>;

// The order matters: a function's result is inferred once, and only the first form makes a tuple of an array literal.
/** Declares a task whose function returns a tuple, and whose calls give a ref for each member. */
export function task<Fn extends (...args: never[]) => Tuple | Promise<Tuple>, const N extends number>(
  name: string,
  fn: Fn,
  options: TaskOptions & { returns: N & Returns<Awaited<ReturnType<Fn>>, N> },
): Task<Parameters<Fn>, Awaited<ReturnType<Fn>>, N>;
/** Declares a task. Call it at the top level of a module: that module is shipped to the executors. A generator gives a stream. */
export function task<Fn extends TaskFunction>(
  name: string,
  fn: Fn,
  options?: TaskOptions & { returns?: 1 } & StreamOptions,
): TaskOf<Fn>;
export function task(name: string, fn: TaskFunction, options: AnyTaskOptions = {}): unknown {
  expect(fn, typeof fn === "function", `The second argument of task(${show(name)}, …)`, "a function");
  checkTaskKeys(name, options);
  return declareTask(name, { fn, options: { ...options } });
}

/** Gives the task's handle. The caller has checked the names of its options. */
export function declareTask(name: string, declared: DeclaredTask): unknown {
  const { fn, options } = declared;
  expect(
    name,
    typeof name !== "string" || builtInOf(name) === undefined,
    "A task's name",
    `one that does not start with "heddle:"`,
  );
  const spec = parseSpec(name, fn, options);
  return new TaskHandle(fn, options, { spec, module: declaredTasks.add(name, declared) });
}

/**
 * Calls a task at each tick of a cron expression, whether or not this program still runs. It replaces the tenant
 * queue's schedule of that name, and gives the next tick.
 */
export async function schedule<Params extends unknown[], R, N extends number>(
  name: string,
  options: ScheduleOptions,
  task: Task<Params, R, N>,
  args: NoInfer<Arguments<Params>>,
): Promise<Date> {
  return scheduleCall(name, options, callableOf(task), args ?? []);
}
