// Where the code that calls the SDK is running: in a driver, in a task, or at the top level of a shipped module.
import { AsyncLocalStorage } from "node:async_hooks";
import { UsageError } from "../protocol/errors.js";
import type { Trace } from "../protocol/trace.js";
import { callingLine } from "./modules.js";
import type { Scope } from "./objects/scope.js";
import type { Millis, ObjectId } from "../protocol/ids.js";
import type { Call, JobProfile } from "../protocol/messages.js";
import type { TaskSpec } from "../protocol/options.js";
import type { NameProgress } from "../protocol/views.js";
import type { Runtime } from "./runtime.js";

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
  /** Aborts when the attempt ends, however it does: work that it has started should stop then. */
  readonly signal: AbortSignal;
  /** An empty folder of the attempt's own, removed when it ends. */
  readonly dir: string;
  /** Reports a fraction from 0 to 1, which `inspect` shows. */
  progress(fraction: number): void;
  /** Passes a value of up to 64 KiB to all who `follow` this call, now or later. */
  emit(value: unknown): void;
  /** The texts that have travelled with its call. */
  readonly meta: Readonly<Record<string, string>>;
}

export interface RunningTask {
  readonly context: TaskContext;
  readonly scope: Scope;
  readonly trace: Trace | undefined;
  /** As in `CallTerms`. */
  readonly meta: string | undefined;
  /** What to do once its function has ended. */
  readonly cleanups: (() => unknown)[];
}

export const runningTask = new AsyncLocalStorage<RunningTask>();

/** What the SDK's calls do differently in a workflow's own code, outside its steps. */
export interface Journaling {
  /** The outputs of the next call of this task, if the journal has it. If not, `record` must be given the call. */
  recall(task: string): { ids: ObjectId[] } | { record(spec: TaskSpec, call: Call): void };
  get(scope: Scope, ids: ObjectId[], timeout: Millis | undefined): Promise<unknown[]>;
  /** The places of those that are ready. */
  wait(scope: Scope, ids: ObjectId[], count: number, timeout: Millis | undefined): Promise<number[]>;
}

export const runningWorkflow = new AsyncLocalStorage<Journaling | undefined>();

/** These are recorded, or give the same when they are made again. */
const REPLAYABLE = new Set(["remote()", "get()", "wait()", "put()", "all()", "cancel()", "local()"]);

/** An executor's tasks follow each other, and share connections whose callbacks come in another's context. */
export interface TaskFinder {
  /** The task that code in this context works for. If that is in doubt and `call` names an SDK call, it throws. */
  find(store: RunningTask | undefined, call: string | undefined): RunningTask | undefined;
  /** Runs `fn` for the current task, but what it opens belongs to none. */
  share<T>(fn: () => T | Promise<T>): Promise<T>;
}

/** What `heddle run` adds to its program's job. */
export interface RunObserver {
  readonly terms: Pick<JobProfile, "refreshesCache" | "showsProgress">;
  progress(progress: NameProgress[]): void;
  /** The cluster can still be asked. */
  ended(driver: Pick<Runtime, "job" | "events">): Promise<void>;
}

export const thisProcess: {
  isExecutor: boolean;
  driverScope: Scope | undefined;
  tasks: TaskFinder | undefined;
  observer?: RunObserver;
  isDebugged?: boolean;
} = {
  isExecutor: false,
  driverScope: undefined,
  tasks: undefined,
};

export function currentTask(call?: string): RunningTask | undefined {
  const store = runningTask.getStore();
  return thisProcess.tasks ? thisProcess.tasks.find(store, call) : store;
}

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

export function scopeIfAny(call?: string): Scope | undefined {
  return currentTask(call)?.scope ?? thisProcess.driverScope;
}

export function currentScope(call: string): Scope {
  if (runningWorkflow.getStore() && !REPLAYABLE.has(call))
    throw new UsageError(`${call} would be repeated each time that its workflow is replayed: call it inside a step().`);
  const scope = scopeIfAny(call);
  if (!scope) throw misplaced(call);
  scope.assertOpen();
  return scope;
}

/** The running task's context. It throws outside a task. */
export function context(): TaskContext {
  const task = currentTask("context()");
  if (!task) throw new UsageError("context() works only inside a task. To test one in this process, use its local().");
  return task.context;
}

export function checkFraction(fraction: number): number {
  if (typeof fraction === "number" && fraction >= 0 && fraction <= 1) return fraction;
  throw new UsageError(`progress() takes a fraction from 0 to 1, not ${String(fraction)}.`);
}
