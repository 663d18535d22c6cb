import { types } from "node:util";
import { expect, optionOf } from "../../protocol/checks.js";
import { RejectedError } from "../../protocol/errors.js";
import { checkTaskKeys, LARGEST_BATCH } from "../../protocol/options.js";
import type { NOT_FOR_BATCHES, TaskOptions } from "../../protocol/options.js";
import { type Duration, parseCount, parseDuration, show } from "../../protocol/units.js";
import type { Resolved } from "../types.js";
import type { InputOption } from "./input.js";
import { declareTask } from "./task.js";
import type { Task } from "./task-types.js";

/** The options of `batch`. Those of a task, such as `cpu`, `target` and `timeout`, count once for each batch. */
export interface BatchOptions extends Omit<TaskOptions, (typeof NOT_FOR_BATCHES)[number]>, InputOption {
  /** The most calls in one batch. Default 100. */
  size?: number;
  /** How long a call waits for others. Default 20 ms. */
  wait?: Duration;
}

/**
 * Declares a task whose calls each have one item, and whose function gets many at once. It returns a result for each
 * item, in their order, or an `Error` for one that fails. Call it at the top level of a module.
 */
export function batch<Item, R>(
  name: string,
  fn: (items: Item[]) => readonly R[] | Promise<readonly R[]>,
  given: BatchOptions = {},
): Task<[item: Item], Resolved<Exclude<R, Error>>> {
  const isPlain = typeof fn === "function" && !types.isGeneratorFunction(fn);
  expect(fn, isPlain, `The second argument of batch(${show(name)}, …)`, "a function that is no generator");
  checkTaskKeys(name, given, ["size", "wait", "input"]);
  const { size = 100, wait = 20, ...options } = given;
  const of = optionOf(name);
  expect(size, parseCount(size, of("size"), 1) <= LARGEST_BATCH, of("size"), `at most ${LARGEST_BATCH}`);

  async function forAll(items: unknown[]): Promise<readonly unknown[]> {
    const { length } = items;
    const results = await fn(items as Item[]);
    if (Array.isArray(results) && results.length === length) return results;
    const got = Array.isArray(results) ? `an array of ${results.length}` : show(results).slice(0, 80);
    throw new RejectedError(`Batch ${show(name)} must return one result for each of its ${length} items, not ${got}.`);
  }

  async function forOne(item: unknown): Promise<unknown> {
    const [result] = await forAll([item]);
    if (result instanceof Error) throw result;
    return result;
  }

  const batching = { size, wait: parseDuration(wait, of("wait")) };
  return declareTask(name, { fn: forOne, forAll, options: { ...options, batch: batching } }) as never;
}
