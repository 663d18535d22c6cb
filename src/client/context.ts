// Where the code that calls the SDK is running: in a driver, in a task, or at the top level of a shipped module.
import { AsyncLocalStorage } from "node:async_hooks";
import { UsageError } from "../protocol/errors.js";
import type { Trace } from "../protocol/trace.js";
import { callingLine } from "./modules.js";
import type { Scope } from "./scope.js";

/** What a running task knows about itself. */
export interface TaskContext {
  /** The same in each attempt. */
  readonly taskId: string;
  /** Counts from 1. */
  readonly attempt: number;
  /** The job that it belongs to. */
  readonly jobId: string;
  /** The name of the node that runs this attempt. */
  readonly nodeName: string;
  /** The path of the target that it is charged to, which among replicas says which. With several, the first. */
  readonly target: string | undefined;
  /** The same for each of its targets, in the order in which they were named. */
  readonly targets: readonly string[];
  /** Its W3C trace context: of its own span if it has one, and else as its caller gave it. */
  readonly traceparent: string | undefined;
  /** It goes with `traceparent`. */
  readonly tracestate: string | undefined;
  /** Aborts when the attempt is cancelled or times out. */
  readonly signal: AbortSignal;
  /** An empty folder of the attempt's own, removed when it ends. */
  readonly dir: string;
  /** Reports a fraction from 0 to 1, which `inspect` shows. */
  progress(fraction: number): void;
}

export interface RunningTask {
  readonly context: TaskContext;
  /** Undefined under `t.local`, which uses the driver's. */
  readonly scope: Scope | undefined;
  readonly trace: Trace | undefined;
  /** What to do once its function has ended. */
  readonly cleanups: (() => unknown)[];
}

export const runningTask = new AsyncLocalStorage<RunningTask>();

export const thisProcess: { isExecutor: boolean; driverScope: Scope | undefined } = {
  isExecutor: false,
  driverScope: undefined,
};

/** The error for a call that only a driver or a task may make. */
export function misplaced(call: string): UsageError {
  if (!thisProcess.isExecutor) {
    return new UsageError(
      `${call} needs a connection: call it inside main(async () => { … }), or after "await connect()".`,
    );
  }
  return new UsageError(
    `${call} was called outside a task at ${callingLine()}. That module declares tasks, so each executor runs its top level: ` +
      "move the call into main(async () => { … }).",
  );
}

export function scopeIfAny(): Scope | undefined {
  return runningTask.getStore()?.scope ?? thisProcess.driverScope;
}

export function currentScope(call: string): Scope {
  const scope = scopeIfAny();
  if (!scope) throw misplaced(call);
  scope.assertOpen();
  return scope;
}

/** The running task's context. It throws outside a task. */
export function context(): TaskContext {
  const task = runningTask.getStore();
  if (!task) throw new UsageError("context() works only inside a task. To test one in this process, use its local().");
  return task.context;
}

export function checkFraction(fraction: number): number {
  if (typeof fraction === "number" && fraction >= 0 && fraction <= 1) return fraction;
  throw new UsageError(`progress() takes a fraction from 0 to 1, not ${String(fraction)}.`);
}
