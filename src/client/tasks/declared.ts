import type { AnyTaskOptions } from "../../protocol/options.js";
import { Declarations } from "../modules.js";
import type { Constructor } from "../types.js";
import type { StandardSchema } from "./input.js";

export type TaskFunction = (...args: never[]) => unknown;

/** A function of an executor in another language. */
export interface ForeignFunction {
  type: string;
  name: string;
}

export interface DeclaredTask {
  fn: TaskFunction;
  options: AnyTaskOptions;
  input?: StandardSchema[] | undefined;
  /** For a batch, whose `fn` takes one item. */
  forAll?: (items: unknown[]) => Promise<readonly unknown[]>;
  /** What an executor calls in place of `fn`. */
  foreign?: ForeignFunction;
}

/** Actors' classes are here too, since an actor's life is a task. */
export const declaredTasks = new Declarations<DeclaredTask | { Class: Constructor }>("task");
