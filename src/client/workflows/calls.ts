// How a workflow's own code calls tasks and waits for them.
import { TimeoutError, UsageError } from "../../protocol/errors.js";
import type { Content } from "../../protocol/frames.js";
import { type Millis, type ObjectId, outputIds } from "../../protocol/ids.js";
import { formatDuration } from "../../protocol/units.js";
import { type Journaling, runningWorkflow } from "../context.js";
import { WORK_GOES_ON } from "../deadline.js";
import { collect, fetchValues, materialize } from "../objects/reading.js";
import type { Scope } from "../objects/scope.js";
import type { Listener } from "../objects/watches.js";
import type { Run } from "./run.js";

class JournaledCalls implements Journaling {
  constructor(readonly run: Run) {}

  recall(task: string): ReturnType<Journaling["recall"]> {
    const { run } = this;
    const name = run.nameFor(`call ${task}`);
    const ids = run.journal.takeCall(name);
    if (ids?.length) return { ids };
    if (!ids) run.checkNewCall(name);
    return {
      record(spec, call) {
        const entry = { name, kind: "call" as const, bytes: null, refs: outputIds(call.id, spec.returns) };
        run.host.say({ type: "record", entry, submit: { spec, calls: [call] } });
      },
    };
  }

  /** The journal has only that they were there, since they never change. */
  async get(scope: Scope, ids: ObjectId[], timeout: Millis | undefined): Promise<unknown[]> {
    const { run } = this;
    const name = run.nameFor("get");
    scope.keep(ids);
    try {
      const until = timeout === undefined ? undefined : await timeAfter(run, name, timeout);
      let contents: Content[] | undefined;
      return (await run.ask(name, {
        until,
        objects: () => (ids.length > 1 ? [listOf(scope, ids)] : ids),
        start(end) {
          const giveUp = new AbortController();
          collect(scope, ids, giveUp.signal).then(
            (found) => ((contents = found), end({ value: undefined })),
            (thrown: unknown) => end({ thrown, about: ids }),
          );
          const message = `get() timed out after ${formatDuration(timeout ?? 0)}. ${WORK_GOES_ON}`;
          const stopTimer = whenLate(run, scope, until, () => end({ thrown: new TimeoutError(message) }));
          return () => (stopTimer(), giveUp.abort());
        },
        read: () => (contents ? materialize(scope, contents, { origin: "found" }) : fetchValues(scope, ids)),
      })) as unknown[];
    } finally {
      scope.letGo(ids);
    }
  }

  async wait(scope: Scope, ids: ObjectId[], count: number, timeout: Millis | undefined): Promise<number[]> {
    const { run } = this;
    const name = run.nameFor("wait");
    const until = timeout === undefined ? undefined : await timeAfter(run, name, timeout);
    const ready = new Set<number>();
    return (await run.ask(name, {
      until,
      objects: () => ids.filter((_, index) => !ready.has(index)),
      start(end) {
        const finish = (): void => end({ value: [...ready] });
        const listener: Listener = { wantsValue: false, hear: (index) => ready.add(index).size >= count && finish() };
        scope.watches.listen(ids, listener);
        const stopTimer = whenLate(run, scope, until, finish);
        if (count === 0) finish();
        return () => (stopTimer(), scope.watches.forget(ids, listener, false));
      },
    })) as number[];
  }
}

function listOf({ runtime }: Scope, members: ObjectId[]): ObjectId {
  const id = runtime.mint();
  runtime.send({ type: "all", id, members });
  return id;
}

/** A run may wake long after its time, and what is there by then still counts. */
function whenLate({ host }: Run, scope: Scope, until: Millis | undefined, callback: () => void): () => void {
  if (until === undefined) return () => {};
  return host.at(until, () => void scope.inspect([]).then(() => setImmediate(callback), callback));
}

/** The time at which a wait ends is recorded first, or each replay would start it afresh. */
export function timeAfter(run: Run, name: string, wait: Millis | Date): Promise<Millis> {
  const start = (): Millis => (wait instanceof Date ? wait.getTime() : run.host.now() + wait);
  return run.ask(name, { start: (end) => end({ value: start() }) }) as Promise<Millis>;
}

/** Calls the function as a workflow's own code. */
export function runAsWorkflow(run: Run, fn: () => unknown): Promise<unknown> {
  return runningWorkflow.run(new JournaledCalls(run), async () => fn());
}

export function runIfAny(): Run | undefined {
  const calls = runningWorkflow.getStore();
  return calls instanceof JournaledCalls ? calls.run : undefined;
}

export function currentRun(call: string): Run {
  const run = runIfAny();
  if (run) return run;
  throw new UsageError(`${call} works only in the function of a workflow(), and not inside one of its steps.`);
}
