import type { Resources, TargetingOptions, TaskOptions } from "../../protocol/options.js";
import type { Duration } from "../../protocol/units.js";
import type { StreamOptions, StreamTask, Task } from "../tasks/task-types.js";
import type { Handle } from "../objects/handles.js";
import type { AnyGenerator, Arguments, Resolved, Returns } from "../types.js";

/** The options of `actor`, and of `options` on its class. */
export interface ActorOptions extends Omit<Resources, "cpu">, Pick<TaskOptions, "labels" | "priority" | "group"> {
  /** CPUs that it holds for as long as it lives. Default 0. */
  cpu?: number;
  /** By which `getActor` finds it, within the tenant queue. */
  name?: string;
  /** It lives until it is killed, whatever becomes of its handles and of this job. It needs a name. */
  detached?: boolean;
  /** How often it is started again after its process or its node has died. Default 0. */
  restarts?: number;
  /** How many calls may run at once. They still start in order. Default 1. */
  concurrency?: number;
  /** If the class has `snapshot()` and `restore()`: after how many calls its state is stored. Default 1. */
  snapshotEvery?: number;
}

/** A pool replaces its dead members without end. */
export interface PoolOptions extends Omit<ActorOptions, "restarts"> {
  /** The number of its members. */
  size: number;
}

/** The options of a call of an actor's method. */
export interface MethodOptions extends TargetingOptions {
  /** Counts from the call's start. The call then fails and its signal is aborted, but the actor lives on. */
  timeout?: Duration;
}

/** A method of an actor or a pool. It takes `Params`, gives `R`, and has `N` returns. */
export interface Method<Params extends unknown[], R, N extends number = 1> extends Pick<
  Task<Params, R, N>,
  "remote" | "map"
> {
  /** The same method with other options. */
  options<const M extends number = N>(options: MethodOptions & { returns?: M & Returns<R, M> }): Method<Params, R, M>;
}

/** A method that is a generator. */
export interface StreamMethod<Params extends unknown[], Item> extends Pick<StreamTask<Params, Item>, "remote"> {
  /** The same method with other options. */
  options(options: MethodOptions & StreamOptions): StreamMethod<Params, Item>;
}

type MethodOf<Fn> = Fn extends (...args: infer Params) => infer R
  ? 0 extends 1 & R
    ? Method<Params, R>
    : [R] extends [never]
      ? Method<Params, never>
      : [R] extends [AnyGenerator<infer Item>]
        ? StreamMethod<Params, Item>
        : Method<Params, Resolved<Awaited<R>>>
  : never;

type MethodName<Instance, Key extends keyof Instance> = Instance[Key] extends (...args: never[]) => unknown
  ? Exclude<Key & string, "init" | "snapshot" | "restore">
  : never;

/** A counted handle on an actor or a pool. It can be passed to tasks and stored in objects. */
export type ActorHandle<Instance> = Handle & {
  readonly [Key in keyof Instance as MethodName<Instance, Key>]: MethodOf<Instance[Key]>;
};

/** A class whose instances each live in a process of their own. */
export interface ActorClass<Params extends unknown[], Instance> {
  /** As given to `actor`. */
  readonly name: string;
  /** Starts an actor and gives its handle at once. If it cannot be started, its calls fail and say why. */
  create(...args: Arguments<Params>): ActorHandle<Instance>;
  /** The live actor that has the option `name`, or else a new one. */
  getOrCreate(...args: Arguments<Params>): ActorHandle<Instance>;
  /** Starts several actors behind one handle. Each call goes to the least busy. */
  pool(options: PoolOptions, ...args: Arguments<Params>): ActorHandle<Instance>;
  /** The same class with other options. */
  options(options: ActorOptions): ActorClass<Params, Instance>;
}
