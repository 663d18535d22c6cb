import { types } from "node:util";
import { expect } from "../../protocol/checks.js";
import { checkTaskKeys, type NOT_FOR_WORKFLOWS, type TaskOptions } from "../../protocol/options.js";
import { show } from "../../protocol/units.js";
import type { TaskContext } from "../context.js";
import type { TaskFunction } from "../tasks/declared.js";
import type { InputOption } from "../tasks/input.js";
import { declareTask } from "../tasks/task.js";
import type { Task } from "../tasks/task-types.js";
import type { Arguments, Cloned, Resolved } from "../types.js";

/** A run mostly waits, so many share an executor, and they ask for no CPU. */
const DEFAULTS = { cpu: 0, concurrency: 200 };

/** The options of `workflow`. Its `retries` are for crashes in a row, with no step recorded between them. */
export type WorkflowOptions = Omit<TaskOptions, (typeof NOT_FOR_WORKFLOWS)[number]> & InputOption;

/** A task with a journal. It takes `Params` and gives `R`. */
export interface Workflow<Params extends unknown[], R> extends Task<Params, R> {
  /**
   * Runs it in this process, for unit tests, and replays it as it goes. Sleeps take no time. `messages` has, by name, the
   * values that `receive` gives in turn.
   */
  local(
    args: Arguments<Params>,
    context?: Partial<TaskContext> & { messages?: Record<string, unknown[]> },
  ): Promise<Cloned<R>>;
}

/**
 * Declares a workflow. Call it at the top level of a module. After a crash or a long wait its function runs again from
 * the top, and its steps, calls and waits give what they gave before.
 */
export function workflow<Fn extends TaskFunction>(
  name: string,
  fn: Fn,
  options: WorkflowOptions = {},
): Workflow<Parameters<Fn>, Resolved<Awaited<ReturnType<Fn>>>> {
  const isPlain = typeof fn === "function" && !types.isGeneratorFunction(fn);
  expect(fn, isPlain, `The second argument of workflow(${show(name)}, …)`, "a function that is no generator");
  checkTaskKeys(name, options, ["input"]);
  return declareTask(name, { fn, options: { ...DEFAULTS, ...options, isWorkflow: true } }) as never;
}
