// Runs one attempt: arguments in, the user's function, results or an error out.
import { runningTask } from "../../client/context.js";
import { declaredTasks } from "../../client/task.js";
import { builtInOf } from "../../protocol/built-in.js";
import type { BuiltIn } from "../../protocol/built-in.js";
import { RejectedError } from "../../protocol/errors.js";
import { LONGEST_FILE_HEAD } from "../../protocol/files.js";
import type { AttemptId } from "../../protocol/ids.js";
import type { MessageOf, TaskSpec } from "../../protocol/messages.js";
import { subjectOf } from "../../protocol/options.js";
import { namesAlong, recordThrown } from "../../protocol/thrown.js";
import { show } from "../../protocol/units.js";
import { AttemptFault, failureAround } from "../failures.js";
import type { Report } from "../protocol.js";
import { readArguments } from "./arguments.js";
import type { Attempt } from "./attempt.js";
import { runBuiltIn } from "./built-in/index.js";
import { ProgramError } from "./built-in/program.js";
import { callForeign } from "./foreign/call.js";
import { writeOutputs } from "./outputs.js";
import { inSpan } from "./spans.js";
import { emitItems } from "./streams.js";
import type { Workspace } from "./workspace.js";

export type Ending = Extract<Report, { type: "finished" | "failed" }>;

const BELOW_THE_TASK = /\n\s+at [^\n]*(node:async_hooks|node:internal\/async_local_storage)[^]*$/;

/** Drops the executor's frames. Its code is all in the built file that has this module. */
function trimStack(thrown: unknown): void {
  if (!(thrown instanceof Error) || typeof thrown.stack !== "string") return;
  const lines = thrown.stack.replace(BELOW_THE_TASK, "").split("\n");
  const isOwn = (line: string): boolean => /^\s+at /.test(line) && line.includes(import.meta.url);
  Reflect.set(thrown, "stack", lines.filter((line) => !isOwn(line)).join("\n"));
}

/** The report of an attempt whose own code threw. `what` starts the error's message. */
export function reportThrown({ id }: Attempt, what: string, thrown: unknown): MessageOf<"failed"> {
  trimStack(thrown);
  const error = recordThrown(what, thrown);
  return { type: "failed", attempt: id, failure: { kind: "error", error, names: namesAlong(thrown) } };
}

/** Calls user code in the attempt's context. A promise that it gives also rejects with what goes uncaught meanwhile. */
export function enter(attempt: Attempt, fn: () => unknown): unknown {
  const result = runningTask.run(attempt, fn);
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
  workspace: Workspace,
  attempt: Attempt,
  inlineLimit: number,
  call: () => unknown,
  isForeign = false,
): Ending | Promise<Ending> {
  const { id, spec } = attempt;
  const started = performance.now();
  const fail = (thrown: unknown): Ending =>
    thrown instanceof AttemptFault
      ? { type: "failed", attempt: id, failure: thrown.failure }
      : reportThrown(attempt, `${spec.method ? "Call" : "Task"} ${show(spec.name)} failed`, thrown);
  const finish = (value: unknown): Ending => {
    const outputs = attempt.isStopped ? [] : writeOutputs(workspace, attempt, value, inlineLimit);
    return { type: "finished", attempt: id, millis: performance.now() - started, outputs };
  };
  let result: unknown;
  try {
    if (!isForeign) attempt.reportStart("starting");
    result = enter(attempt, spec.window ? () => emitItems(attempt, call() as AsyncIterable<unknown>) : call);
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
async function performBuiltIn(
  workspace: Workspace,
  attempt: Attempt,
  task: BuiltIn,
  inlineLimit: number,
): Promise<Ending> {
  const { id, spec } = attempt;
  const started = performance.now();
  try {
    const result = await runBuiltIn(workspace, attempt, task);
    // An answer's address needs a blob.
    const limit = task === "export" ? LONGEST_FILE_HEAD : inlineLimit;
    const outputs = attempt.isStopped ? [] : writeOutputs(workspace, attempt, result, limit);
    return { type: "finished", attempt: id, millis: performance.now() - started, outputs };
  } catch (thrown) {
    if (thrown instanceof ProgramError) return reportThrown(attempt, `Task ${show(spec.name)} failed`, thrown);
    throw thrown;
  }
}

function perform(workspace: Workspace, attempt: Attempt, inlineLimit: number): Ending | Promise<Ending> {
  const { spec } = attempt;
  const declared = declaredTasks.get(spec.name);
  const builtIn = declared ? undefined : builtInOf(spec.name);
  if (builtIn) return performBuiltIn(workspace, attempt, builtIn, inlineLimit);
  if (!declared || !("fn" in declared)) throw unknownToCode("Task", spec.name);
  const { fn, foreign } = declared;
  return andThen(readArguments(workspace, attempt), (args) => {
    const all = spec.targeting?.sweep ? [attempt.assignment.charged?.targets[0], ...args] : args;
    const call = (): unknown => (foreign ? callForeign(workspace, attempt, foreign, all) : fn(...(all as never[])));
    return invoke(workspace, attempt, inlineLimit, call, Boolean(foreign));
  });
}

/** The report of an attempt whose code threw on import, if it did. */
export function importFailure({ code, line }: Workspace, spec: TaskSpec, attempt: AttemptId): Ending | undefined {
  const failure = code.failureOf(spec.name);
  if (!failure) return undefined;
  // The cause may pass, so a later task gets a new try.
  line.report({ type: "tainted" });
  const what = `${subjectOf(spec)} cannot run, because its code threw on import`;
  const error = recordThrown(what, failure.thrown);
  return { type: "failed", attempt, failure: { kind: "error", error, names: namesAlong(failure.thrown) } };
}

/** Before its report, so that a crash in here is not blamed on the next task. */
export async function cleanUp(attempt: Attempt): Promise<void> {
  for (const cleanup of attempt.cleanups) await runningTask.run(attempt, async () => cleanup()).catch(console.warn);
}

export async function runAttempt(workspace: Workspace, attempt: Attempt, inlineLimit: number): Promise<Ending> {
  const report = await guarded(attempt, () => perform(workspace, attempt, inlineLimit));
  attempt.keepRefs();
  if (attempt.cleanups.length > 0) await cleanUp(attempt);
  attempt.end(report);
  return report;
}
