// Runs one attempt: arguments in, the user's function, results or an error out.
import { runningTask } from "../../client/context.js";
import { aroundRun } from "../../client/middleware.js";
import { declaredTasks } from "../../client/tasks/declared.js";
import { checkInput } from "../../client/tasks/input.js";
import { builtInOf, type BuiltIn } from "../../protocol/built-in.js";
import { RejectedError } from "../../protocol/errors.js";
import { LONGEST_FILE_HEAD } from "../../protocol/values/files.js";
import type { AttemptId } from "../../protocol/ids.js";
import type { TaskSpec } from "../../protocol/options.js";
import { subjectOf } from "../../protocol/spec-traits.js";
import { namesAlong } from "../../protocol/values/thrown.js";
import { show } from "../../protocol/units.js";
import { AttemptFault, failureAround } from "../failures.js";
import type { Ending } from "../protocol.js";
import { readArguments } from "./arguments.js";
import type { Attempt } from "./attempt.js";
import { runBatch } from "./batch.js";
import { runBuiltIn } from "./built-in/index.js";
import { ProgramError } from "./built-in/program.js";
import { callForeign, keepIn } from "./foreign/call.js";
import { noteLiveRun } from "./isolation/activity.js";
import { releaseGroups } from "./isolation/children.js";
import { outlastLeftovers } from "./isolation/leftovers.js";
import { writeOutputs } from "./outputs.js";
import { inSpan } from "./spans.js";
import { emitItems } from "./streams.js";
import { recordFailure, reportThrown } from "./thrown.js";
import type { ExecutorState } from "./state.js";
import { runWorkflow, SUSPENDED } from "./workflow.js";

/** Calls user code in the attempt's context. A promise that it gives also rejects with what goes uncaught meanwhile. */
export function enter(attempt: Attempt, fn: () => unknown): unknown {
  const { stalls } = attempt.executor;
  attempt.hasBegun = true;
  noteLiveRun();
  const result = runningTask.run(attempt, stalls ? () => (stalls.begin(), fn()) : fn);
  if (typeof (result as Partial<PromiseLike<unknown>> | null)?.then !== "function") return result;
  return new Promise((resolve, reject) => {
    attempt.interrupt = reject;
    (result as PromiseLike<unknown>).then(resolve, reject);
  }).finally(() => (attempt.interrupt = undefined));
}

/** Goes on at once unless `value` is a promise. Promises are costly in a process that tracks async contexts. */
export function andThen<Value, Result>(
  value: Value | Promise<Value>,
  next: (value: Value) => Result | Promise<Result>,
): Result | Promise<Result> {
  return value instanceof Promise ? value.then(next) : next(value);
}

/** The attempt's ending, also if something around the user's function throws. */
export function guarded(attempt: Attempt, run: () => Ending | Promise<Ending>): Ending | Promise<Ending> {
  const fail = (error: unknown): Ending => ({ type: "failed", attempt: attempt.id, failure: failureAround(error) });
  try {
    const ending = inSpan(attempt, run);
    return ending instanceof Promise ? ending.catch(fail) : ending;
  } catch (error) {
    return fail(error);
  }
}

/** Calls the function of a task or of an actor's call, and writes its outputs. A foreign one's bridge tells of its start. */
export function invoke(
  attempt: Attempt,
  inlineLimit: number,
  call: () => unknown,
  isForeign = false,
  started = performance.now(),
): Ending | Promise<Ending> {
  const { id, spec } = attempt;
  const fail = (thrown: unknown): Ending =>
    thrown instanceof AttemptFault
      ? { type: "failed", attempt: id, failure: thrown.failure }
      : reportThrown(attempt, `${spec.method ? `Call ${show(spec.name)}` : subjectOf(spec)} failed`, thrown);
  const finish = (value: unknown): Ending => {
    const outputs = attempt.isStopped || value === SUSPENDED ? [] : writeOutputs(attempt, value, inlineLimit);
    return { type: "finished", attempt: id, millis: performance.now() - started, waited: attempt.waited, outputs };
  };
  let result: unknown;
  try {
    if (!isForeign) attempt.reportStart("starting");
    const whole = spec.window ? () => emitItems(attempt, call() as AsyncIterable<unknown>) : call;
    result = enter(attempt, () => aroundRun(spec.name, attempt, whole));
    if (!isForeign) attempt.reportStart("started");
  } catch (thrown) {
    return fail(thrown);
  }
  return result instanceof Promise ? result.then(finish, fail) : finish(result);
}

export function unknownToCode(kind: "Task" | "Actor", name: string): RejectedError {
  return new RejectedError(
    `${kind} ${show(name)} is unknown to the shipped code: declare it at the top level of a module.`,
  );
}

/** Only a program's own failure is a task's error. Anything else is told as it is, or tried again. */
async function performBuiltIn(attempt: Attempt, task: BuiltIn, inlineLimit: number): Promise<Ending> {
  const { id, spec } = attempt;
  const started = performance.now();
  try {
    const result = await runBuiltIn(attempt, task);
    // An answer's address needs a blob.
    const limit = task === "export" ? LONGEST_FILE_HEAD : inlineLimit;
    const outputs = attempt.isStopped ? [] : writeOutputs(attempt, result, limit);
    return { type: "finished", attempt: id, millis: performance.now() - started, outputs };
  } catch (thrown) {
    if (thrown instanceof ProgramError) return reportThrown(attempt, `Task ${show(spec.name)} failed`, thrown);
    throw thrown;
  }
}

function perform(attempt: Attempt, inlineLimit: number): Ending | Promise<Ending> {
  const { spec } = attempt;
  const declared = declaredTasks.get(spec.name);
  const builtIn = declared ? undefined : builtInOf(spec.name);
  if (builtIn) return performBuiltIn(attempt, builtIn, inlineLimit);
  if (!declared || !("fn" in declared)) throw unknownToCode("Task", spec.name);
  const { fn, foreign, input } = declared;
  // Reading its inputs is a part of its time, or a task with many would be taken for short.
  const started = performance.now();
  const run = (call: () => unknown): Ending | Promise<Ending> =>
    invoke(attempt, inlineLimit, call, Boolean(foreign), started);
  const runWith = (args: unknown[]): Ending | Promise<Ending> => {
    const call = (): unknown => (foreign ? callForeign(attempt, foreign, args) : fn(...(args as never[])));
    return run(spec.isWorkflow ? () => runWorkflow(attempt, call) : call);
  };
  return andThen(readArguments(attempt, undefined, foreign && keepIn(attempt, foreign)), (args) => {
    const all = spec.targeting?.sweep ? [attempt.assignment.charged?.targets[0], ...args] : args;
    if (attempt.assignment.batch) return run(() => runBatch(attempt, declared, all));
    return input ? checkInput(spec.name, input, all).then(runWith) : runWith(all);
  });
}

/** The report of an attempt whose code threw on import, if it did. */
export function importFailure(executor: ExecutorState, spec: TaskSpec, attempt: AttemptId): Ending | undefined {
  const { code, channel } = executor;
  const failure = code.failureOf(spec.name);
  if (!failure) return undefined;
  // The cause may pass, so a later task gets a new try.
  channel.report({ type: "tainted" });
  const what = `${subjectOf(spec)} cannot run, because its code threw on import`;
  const error = recordFailure(executor, what, failure.thrown);
  return { type: "failed", attempt, failure: { kind: "error", error, names: namesAlong(failure.thrown) } };
}

/** Before its report, so that a crash in here is not blamed on the next task. */
export async function cleanUp(attempt: Attempt): Promise<void> {
  for (const cleanup of attempt.cleanups) await runningTask.run(attempt, async () => cleanup()).catch(console.warn);
}

/** Call when its function has ended. Gives a promise if it must not be reported yet. */
export function close(attempt: Attempt, ending: Ending): Promise<void> | undefined {
  const { executor, madeActivity: activity, life, assignment, isStopped } = attempt;
  attempt.close();
  // What an actor's call leaves running is the actor's, unless the call's room on a target is about to be given away.
  if (life && !assignment.charged) return undefined;
  if (ending.type === "failed" || isStopped) {
    attempt.endWaits();
    return outlastLeftovers(attempt, ending.type === "failed" ? ending.failure : failureAround(attempt.signal.reason));
  }
  if (activity && !life) {
    releaseGroups(activity, executor.channel);
    if (!executor.hasLeftovers && activity.isBusy) executor.noteLeftovers();
  }
  return undefined;
}

export async function runAttempt(attempt: Attempt, inlineLimit: number): Promise<Ending> {
  const report = await guarded(attempt, () => perform(attempt, inlineLimit));
  const lingering = close(attempt, report);
  if (lingering) await lingering;
  if (attempt.cleanups.length > 0) await cleanUp(attempt);
  attempt.end(report);
  return report;
}
