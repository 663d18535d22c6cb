import { types } from "node:util";
import { builtInOf } from "../../protocol/built-in.js";
import { expect, optionOf } from "../../protocol/checks.js";
import { checkTaskKeys, parseTaskOptions } from "../../protocol/options.js";
import { CALL_OPTIONS, type CallOptions, parseCallOptions } from "../../protocol/call-terms.js";
import type { AnyTaskOptions, TaskOptions } from "../../protocol/options.js";
import { show } from "../../protocol/units.js";
import { mapCalls, startCall } from "./calls.js";
import { currentScope } from "../context.js";
import { type Callable, scheduleCall, type ScheduleOptions, submitCall, type SubmitOptions } from "../submissions.js";
import { parsePlace } from "../groups.js";
import { type DeclaredTask, declaredTasks, type TaskFunction } from "./declared.js";
import { type InputOption, parseInput } from "./input.js";
import { type LocalContext, runLocally } from "./local.js";
import type { MapOptions } from "./map.js";
import type { Ref } from "../objects/ref.js";
import type { TaskConfig } from "../runtime.js";
import type { StreamOptions, StreamTask, Task } from "./task-types.js";
import type { AnyGenerator, Arguments, Resolved, Returns } from "../types.js";

type Tuple = readonly unknown[] | [];

function parseSpec(name: string, fn: TaskFunction, options: AnyTaskOptions): TaskConfig["spec"] {
  const spec = parseTaskOptions(name, options, { isStream: types.isGeneratorFunction(fn) });
  return { ...spec, ...parsePlace(options.group, optionOf(name)("group")) };
}

class TaskHandle {
  readonly name: string;
  readonly #declared: DeclaredTask;
  readonly #options: AnyTaskOptions;
  readonly #config: TaskConfig;
  readonly #call: CallOptions;

  constructor(declared: DeclaredTask, options: AnyTaskOptions, config: TaskConfig) {
    this.name = config.spec.name;
    this.#declared = declared;
    this.#options = options;
    this.#config = config;
    if (config.spec.window)
      for (const name of ["key", "debounce"] as const)
        expect(
          options[name],
          options[name] === undefined,
          optionOf(this.name)(name),
          "unset, since a stream is read once",
        );
    this.#call = parseCallOptions(this.name, options);
  }

  static callableOf(task: unknown, what = "What is scheduled"): Callable {
    const handle = expect<TaskHandle>(task, task instanceof TaskHandle, what, "a task");
    return { config: handle.#config, ...handle.#call };
  }

  async submit(args: unknown[] = [], options: SubmitOptions = {}): Promise<Ref> {
    return submitCall(TaskHandle.callableOf(this), args, options);
  }

  remote(...args: unknown[]): ReturnType<typeof startCall> {
    const scope = currentScope("remote()");
    return startCall(scope, scope.runtime.bind(this.#config), args, this.#call);
  }

  options(changes: AnyTaskOptions): TaskHandle {
    checkTaskKeys(this.name, changes);
    const options = { ...this.#options, ...changes };
    const sharesSpec = Object.keys(changes).every((option) => CALL_OPTIONS.includes(option));
    const { fn } = this.#declared;
    const config = sharesSpec ? this.#config : { ...this.#config, spec: parseSpec(this.name, fn, options) };
    return new TaskHandle(this.#declared, options, config);
  }

  map(items: Iterable<unknown> | AsyncIterable<unknown>, options: MapOptions = {}): AsyncGenerator<unknown, void> {
    const { key } = this.#call;
    expect(key, key === undefined, optionOf(this.name)("key"), "unset for map(), or all items would be one call");
    return mapCalls(this.#config.spec, (item) => this.remote(item), items, options);
  }

  async local(args: unknown[] = [], given: LocalContext = {}): Promise<unknown> {
    expect(args, Array.isArray(args), "The arguments of local()", "an array");
    return runLocally(this.#declared, this.#config.spec, args, given, this.#call.terms?.meta);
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
  options: TaskOptions & InputOption & { returns: N & Returns<Awaited<ReturnType<Fn>>, N> },
): Task<Parameters<Fn>, Awaited<ReturnType<Fn>>, N>;
/** Declares a task. Call it at the top level of a module: that module is shipped to the executors. A generator gives a stream. */
export function task<Fn extends TaskFunction>(
  name: string,
  fn: Fn,
  options?: TaskOptions & InputOption & { returns?: 1 } & StreamOptions,
): TaskOf<Fn>;
export function task(name: string, fn: TaskFunction, options: AnyTaskOptions & InputOption = {}): unknown {
  expect(fn, typeof fn === "function", `The second argument of task(${show(name)}, …)`, "a function");
  checkTaskKeys(name, options, ["input"]);
  return declareTask(name, { fn, options });
}

/** Gives the task's handle. The caller has checked the names of its options. */
export function declareTask(name: string, given: DeclaredTask & { options: InputOption }): unknown {
  const { input, ...options } = given.options;
  const declared = { ...given, options, input: parseInput(name, input) };
  expect(
    name,
    typeof name !== "string" || builtInOf(name) === undefined,
    "A task's name",
    `one that does not start with "heddle:"`,
  );
  const spec = parseSpec(name, declared.fn, options);
  return new TaskHandle(declared, options, { spec, module: declaredTasks.add(name, declared) });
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
