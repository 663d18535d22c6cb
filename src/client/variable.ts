import { expect } from "../protocol/checks.js";
import { messageOf } from "../protocol/errors.js";
import { show } from "../protocol/units.js";
import { currentTask, type RunningTask, thisProcess } from "./context.js";
import { Declarations } from "./modules.js";

/** A value that each process makes once and its tasks reuse. */
export interface Variable<T> {
  /** As given to `variable`. */
  readonly name: string;
  /** Makes the value on first use. If that fails, the next call tries again. */
  get(): Promise<T>;
}

async function shared<T>(make: () => T | Promise<T>): Promise<T> {
  return thisProcess.tasks ? thisProcess.tasks.share(make) : make();
}

const declared = new Declarations<null>("variable");

/**
 * Declares a value that is made once per executor, such as a connection or a model. `reset` runs after each task that
 * has used it, once no other is using it; what it returns, if anything, is the value from then on.
 */
export function variable<T>(
  name: string,
  init: () => T | Promise<T>,
  reset?: (value: T) => T | void | Promise<T | void>,
): Variable<T> {
  expect(init, typeof init === "function", `The init of variable ${show(name)}`, "a function");
  expect(
    reset,
    reset === undefined || typeof reset === "function",
    `The reset of variable ${show(name)}`,
    "a function",
  );
  declared.add(name, null);
  const users = new Set<RunningTask>();
  let current: Promise<T> | undefined;

  function remember(value: Promise<T>): Promise<T> {
    value.catch(() => current === value && (current = undefined));
    return (current = value);
  }

  async function resetOrMake(value: T): Promise<T> {
    try {
      return (await reset?.(value)) ?? value;
    } catch (error) {
      console.warn(`Variable ${show(name)} could not be reset, and is made anew: ${messageOf(error)}`);
      return init();
    }
  }

  async function leave(task: RunningTask): Promise<void> {
    users.delete(task);
    // A failure here is the next user's to meet.
    if (users.size === 0 && current)
      await remember(current.then((value) => shared(() => resetOrMake(value)))).catch(() => {});
  }

  return {
    name,
    get() {
      const task = currentTask();
      if (reset && task && !users.has(task)) {
        users.add(task);
        task.cleanups.push(() => leave(task));
      }
      return current ?? remember(shared(init));
    },
  };
}
