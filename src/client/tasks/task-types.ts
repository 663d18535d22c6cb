import type { GivenOptions, TaskOptions } from "../../protocol/options.js";
import type { TaskContext } from "../context.js";
import type { SubmitOptions } from "../submissions.js";
import type { MapOptions } from "./map.js";
import type { Ref } from "../objects/ref.js";
import type { Stream } from "../streams.js";
import type { Argument, Arguments, Cloned, Refs, Resolved, Returns, Values } from "../types.js";

type Outcome<R, N extends number> = Cloned<N extends 1 ? R : Values<R>>;
type Items<Params extends unknown[]> = [Params[0]] extends Params | [undefined]
  ? Iterable<Argument<Params[0]>> | AsyncIterable<Argument<Params[0]>>
  : never;

type Chunked<Params extends unknown[]> = Params[0] extends readonly (infer Item)[] ? Items<[Item]> : never;

/** A function that can run anywhere in the cluster. It takes `Params`, gives `R`, and has `N` returns. */
export interface Task<Params extends unknown[], R, N extends number = 1> {
  /** As it was declared. */
  readonly name: string;
  /** Submits a call and gives its ref at once. The task receives a ref argument as its value. */
  remote(...args: Arguments<Params>): Refs<R, N>;
  /** Submits a call that outlives this program, and gives its ref once it is stored. Ref arguments are awaited first. */
  submit(args: Arguments<Params>, options?: SubmitOptions): Promise<Ref<Outcome<R, N>>>;
  /** The same task with other options. */
  options<const M extends number = N>(options: TaskOptions & { returns?: M & Returns<R, M> }): Task<Params, R, M>;
  /** Calls it with each item, in bounded memory. Leaving the loop cancels the rest. */
  map(
    items: Chunked<Params>,
    options: MapOptions & { chunk: number; refs: true },
  ): AsyncGenerator<Ref<Outcome<R, N>>, void>;
  map(
    items: Chunked<Params>,
    options: MapOptions & { chunk: number; refs?: false },
  ): AsyncGenerator<Outcome<R, N>, void>;
  map(items: Items<Params>, options: MapOptions & { refs: true }): AsyncGenerator<Ref<Outcome<R, N>>, void>;
  map(items: Items<Params>, options?: MapOptions & { refs?: false }): AsyncGenerator<Outcome<R, N>, void>;
  /** Runs it in this process, for unit tests. Values are still serialized. */
  local(args: Arguments<Params>, context?: Partial<TaskContext>): Promise<Outcome<R, N>>;
}

/** The options of a task or a method that is a generator. */
export type StreamOptions = Pick<GivenOptions, "ahead">;

/** A task whose function is a generator. */
export interface StreamTask<Params extends unknown[], Item> {
  /** As it was declared. */
  readonly name: string;
  /** Submits a call and gives its stream at once. */
  remote(...args: Arguments<Params>): Stream<Cloned<Resolved<Item>>>;
  /** The same task with other options. */
  options(options: Omit<TaskOptions, "key" | "ttl" | "debounce"> & StreamOptions): StreamTask<Params, Item>;
  /** Runs it in this process, for unit tests, and gives all its items. */
  local(args: Arguments<Params>, context?: Partial<TaskContext>): Promise<Cloned<Resolved<Item>>[]>;
}
