// Which attempt a call to the SDK is for, when it comes from a connection or a queue that tasks share.
import { runningTask, type RunningTask, type TaskFinder } from "../../../client/context.js";
import { UsageError } from "../../../protocol/errors.js";
import { Attempt } from "../attempt.js";
import type { NodeChannel } from "../channel.js";
import { isConnectionCallback, isSharedCallback } from "./activity.js";

/** The context of a variable's `init` and `reset`. What those open serves every task, and is no attempt's leftover. */
class SharedWork {
  constructor(public task: RunningTask | undefined) {}
}

function ambiguity(call: string, tasks: number): UsageError {
  return new UsageError(
    `${call} was called from a callback of something that tasks share, while ${tasks} tasks run in this executor. ` +
      "Wrap the callback in AsyncResource.bind() of node:async_hooks where the task hands it over, or await a promise instead.",
  );
}

export class Callers implements TaskFinder {
  private hasShared = false;

  constructor(
    private readonly running: ReadonlyMap<unknown, Attempt>,
    private readonly channel: NodeChannel,
  ) {}

  /** Those whose functions are running. An actor's life has none once it is born. */
  get active(): Attempt[] {
    return [...this.running.values()].filter(({ hasBegun, isOver, isBorn }) => hasBegun && !isOver && !isBorn);
  }

  find(store: RunningTask | undefined, call: string | undefined): RunningTask | undefined {
    if (store instanceof SharedWork && store.task) return store.task;
    const opener = store instanceof Attempt ? store : undefined;
    if (opener && call && !opener.ended) this.checkOwn(opener, call);
    if (opener ? !opener.ended : store && !(store instanceof SharedWork)) return store;
    // What an actor's call leaves running is the actor's.
    const otherwise = opener?.life ?? opener;
    if (opener && !isSharedCallback()) return otherwise;
    const { active } = this;
    if (active.length > 1 && call && !opener?.life) throw ambiguity(call, active.length);
    if (active.length !== 1) return otherwise;
    // Beside a task that waits in `get`, the next such callback would be ambiguous.
    if (!this.hasShared) this.channel.report({ type: "unshareable" });
    this.hasShared = true;
    return active[0];
  }

  /** While a task waits in `get`, others may run in its executor, and use the connections that it has opened. */
  private checkOwn({ isWaiting, life, spec }: Attempt, call: string): void {
    if (!isWaiting || life || spec.life || spec.concurrency || !isConnectionCallback()) return;
    const { length } = this.active;
    if (length > 1) throw ambiguity(call, length);
  }

  async share<T>(fn: () => T | Promise<T>): Promise<T> {
    const work = new SharedWork(this.find(runningTask.getStore(), undefined));
    try {
      return await runningTask.run(work as unknown as RunningTask, fn);
    } finally {
      work.task = undefined;
    }
  }
}

/** The attempt whose code is running, if the context alone says so. */
export function attemptInContext(): Attempt | undefined {
  const store = runningTask.getStore();
  const task = store instanceof SharedWork ? store.task : store;
  if (task instanceof Attempt) return task;
  // Under `local`, a task has the scope of the one that called it.
  const runtime = task?.scope?.runtime;
  return runtime instanceof Attempt ? runtime : undefined;
}
