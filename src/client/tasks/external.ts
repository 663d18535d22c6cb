import { optionOf, parseText } from "../../protocol/checks.js";
import { UsageError } from "../../protocol/errors.js";
import { checkTaskKeys, type TaskOptions } from "../../protocol/options.js";
import { parseExecutorType } from "../../protocol/resources.js";
import { show } from "../../protocol/units.js";
import { declareTask } from "./task.js";
import type { Task } from "./task-types.js";
import type { Returns } from "../types.js";

/** The options of `external`. */
export interface ExternalOptions extends TaskOptions {
  /** The type of executor that has its code, as in `heddle node --executor NAME=COMMAND`. */
  executor: string;
  /** What that executor calls it. Default: the task's name. */
  function?: string;
}

/**
 * Declares a task whose code is in an executor of another language. Call it at the top level of a module. It runs only
 * on nodes that have that type of executor. With `returns`, give that number as `N` too.
 */
export function external<Params extends unknown[] = unknown[], R = unknown, N extends number = 1>(
  name: string,
  given: ExternalOptions & (N extends 1 ? { returns?: 1 } : { returns: N & Returns<R, N> }),
): Task<Params, R, N> {
  checkTaskKeys(name, given, ["executor", "function"]);
  const of = optionOf(name);
  const { function: there, ...options }: ExternalOptions = given;
  const type = parseExecutorType(options.executor, of("executor"));
  const foreign = { type, name: there === undefined ? name : parseText(there, of("function"), 200) };
  const fn = (): never => {
    throw new UsageError(
      `local() cannot run ${show(name)}, whose code is in the executor ${type}: test it there, or use remote().`,
    );
  };
  return declareTask(name, { fn, options, foreign }) as Task<Params, R, N>;
}
