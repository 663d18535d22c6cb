// Runs one attempt: arguments in, the user's function, results or an error out.
import { runningTask } from "../../client/context.js";
import { materialize } from "../../client/reading.js";
import { declaredTasks } from "../../client/task.js";
import { encodeResult } from "../../client/writing.js";
import { joinArguments, setAt } from "../../protocol/arguments.js";
import type { Arguments } from "../../protocol/arguments.js";
import { EXPORT_TASK } from "../../protocol/durable.js";
import { RejectedError } from "../../protocol/errors.js";
import type { Content } from "../../protocol/frames.js";
import type { AttemptId } from "../../protocol/ids.js";
import type { MessageOf, Output, TaskSpec } from "../../protocol/messages.js";
import { subjectOf } from "../../protocol/options.js";
import { NOT_SMALL, readSmall } from "../../protocol/small-values.js";
import { namesAlong, recordThrown } from "../../protocol/thrown.js";
import { MIB, show } from "../../protocol/units.js";
import { failureAround } from "../failures.js";
import type { FileValue, Report } from "../protocol.js";
import type { Attempt } from "./attempt.js";
import { exportValue } from "./export.js";
import { emitItems } from "./streams.js";
import type { Workspace } from "./workspace.js";

/** Beyond this much in one report, even small results go to the blob store. */
const INLINE_BUDGET = 4 * MIB;

export type Ending = Extract<Report, { type: "finished" | "failed" }>;

async function withFiles(attempt: Attempt, values: unknown[], files: NonNullable<Arguments[2]>): Promise<unknown[]> {
  for (const [place, url] of files) setAt(values, place, await attempt.download(url));
  return values;
}

export function readArguments(workspace: Workspace, attempt: Attempt): unknown[] | Promise<unknown[]> {
  const { args, inputs, refs } = attempt.assignment;
  const small = args && inputs.length === 0 ? (readSmall(args) as Arguments | typeof NOT_SMALL) : NOT_SMALL;
  if (small !== NOT_SMALL && !small[2]?.length) return small[0];
  const contents: Content[] = args ? [...inputs, { kind: "inline", bytes: args, refs }] : inputs;
  const share = attempt.spec.readonly && args ? workspace.shared.share : undefined;
  // An actor may keep what it is given.
  const origin = attempt.life || attempt.spec.life ? "found" : "argument";
  const values = materialize(attempt.scope, contents, { origin, share });
  const join = (all: unknown[]): unknown[] | Promise<unknown[]> => {
    const parts = all.pop() as Arguments;
    const joined = joinArguments(parts, all);
    return parts[2]?.length ? withFiles(attempt, joined, parts[2]) : joined;
  };
  return Array.isArray(values) ? join(values) : values.then(join);
}

function writeOutputs(
  workspace: Workspace,
  attempt: Attempt,
  result: unknown,
  inlineLimit: number,
): (Output | FileValue)[] {
  const { name, returns } = attempt.spec;
  const outputs: (Output | FileValue)[] = [];
  let budget = INLINE_BUDGET;
  try {
    for (const output of encodeResult(attempt.scope, name, returns, result)) {
      if (typeof output === "string") outputs.push({ kind: "alias", target: output });
      else if (output.bytes.length > inlineLimit || (budget -= output.bytes.length) < 0)
        outputs.push(workspace.write(output));
      else outputs.push({ kind: "inline", bytes: output.bytes, refs: output.refs });
    }
    return outputs;
  } catch (error) {
    for (const output of outputs) if (output.kind === "file") workspace.remove(output);
    throw error;
  }
}

/** Drops the frames below the user's function, which are the executor's. */
function trimStack(thrown: unknown): void {
  if (!(thrown instanceof Error) || typeof thrown.stack !== "string") return;
  const own = /\n\s+at [^\n]*(node:async_hooks|node:internal\/async_local_storage|workers\/executor\/)[^]*$/;
  Reflect.set(thrown, "stack", thrown.stack.replace(own, ""));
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
export function guarded({ id }: Attempt, run: () => Ending | Promise<Ending>): Ending | Promise<Ending> {
  const fail = (error: unknown): Ending => ({ type: "failed", attempt: id, failure: failureAround(error) });
  try {
    const ending = run();
    return ending instanceof Promise ? ending.catch(fail) : ending;
  } catch (error) {
    return fail(error);
  }
}

/** Calls the function of a task or of an actor's call, and writes its outputs. */
export function invoke(
  workspace: Workspace,
  attempt: Attempt,
  inlineLimit: number,
  call: () => unknown,
): Ending | Promise<Ending> {
  const { id, spec } = attempt;
  const started = performance.now();
  const fail = (thrown: unknown): Ending =>
    reportThrown(attempt, `${spec.method ? "Call" : "Task"} ${show(spec.name)} failed`, thrown);
  const finish = (value: unknown): Ending => {
    const outputs = attempt.isStopped ? [] : writeOutputs(workspace, attempt, value, inlineLimit);
    return { type: "finished", attempt: id, millis: performance.now() - started, outputs };
  };
  let result: unknown;
  if (attempt.assignment.charged?.isPaced) attempt.report({ type: "started", attempt: id });
  try {
    result = enter(attempt, spec.window ? () => emitItems(attempt, call() as AsyncIterable<unknown>) : call);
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

function perform(workspace: Workspace, attempt: Attempt, inlineLimit: number): Ending | Promise<Ending> {
  const { id, spec } = attempt;
  if (spec.name === EXPORT_TASK) {
    const started = performance.now();
    return andThen(materialize(attempt.scope, attempt.assignment.inputs, { origin: "argument" }), ([value]): Ending => {
      const outputs = exportValue(workspace, value);
      return { type: "finished", attempt: id, millis: performance.now() - started, outputs };
    });
  }
  const declared = declaredTasks.get(spec.name);
  if (!declared || !("fn" in declared)) throw unknownToCode("Task", spec.name);
  const { fn } = declared;
  return andThen(readArguments(workspace, attempt), (args) => {
    const all = spec.targeting?.sweep ? [attempt.assignment.charged?.targets[0], ...args] : args;
    return invoke(workspace, attempt, inlineLimit, () => fn(...(all as never[])));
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

export async function runAttempt(workspace: Workspace, attempt: Attempt, inlineLimit: number): Promise<void> {
  const report = await guarded(attempt, () => perform(workspace, attempt, inlineLimit));
  attempt.keepRefs();
  if (attempt.cleanups.length > 0) await cleanUp(attempt);
  attempt.end(report);
}
