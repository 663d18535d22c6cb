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
import type { Output } from "../../protocol/messages.js";
import { MIB, show } from "../../protocol/units.js";
import { namesAlong, recordThrown } from "../../protocol/thrown.js";
import { failureAround } from "../failures.js";
import type { FileValue, Report } from "../protocol.js";
import type { Attempt } from "./attempt.js";
import { exportValue } from "./export.js";
import type { Workspace } from "./workspace.js";

/** Beyond this much in one report, even small results go to the blob store. */
const INLINE_BUDGET = 4 * MIB;

async function withFiles(attempt: Attempt, values: unknown[], files: NonNullable<Arguments[2]>): Promise<unknown[]> {
  for (const [place, url] of files) setAt(values, place, await attempt.download(url));
  return values;
}

function readArguments(workspace: Workspace, attempt: Attempt): unknown[] | Promise<unknown[]> {
  const { args, inputs, refs } = attempt.assignment;
  const contents: Content[] = args ? [...inputs, { kind: "inline", bytes: args, refs }] : inputs;
  const share = attempt.spec.readonly && args ? workspace.shared.share : undefined;
  const values = materialize(attempt.scope, contents, { origin: "argument", share });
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

async function perform(workspace: Workspace, attempt: Attempt, inlineLimit: number): Promise<Report> {
  const { id, spec } = attempt;
  const started = performance.now();
  if (spec.name === EXPORT_TASK) {
    const [value] = await materialize(attempt.scope, attempt.assignment.inputs, { origin: "argument" });
    const outputs = exportValue(workspace, value);
    return { type: "finished", attempt: id, millis: performance.now() - started, outputs };
  }
  const fn = declaredTasks.get(spec.name)?.fn;
  if (!fn) {
    throw new RejectedError(
      `Task ${show(spec.name)} is unknown to the shipped code: declare it at the top level of a module.`,
    );
  }
  const read = readArguments(workspace, attempt);
  const args = Array.isArray(read) ? read : await read;
  let result: unknown;
  try {
    result = runningTask.run(attempt, () => fn(...(args as never[])));
    if (typeof (result as Partial<PromiseLike<unknown>> | null)?.then === "function") {
      result = await new Promise((resolve, reject) => {
        attempt.interrupt = reject;
        (result as PromiseLike<unknown>).then(resolve, reject);
      });
    }
  } catch (thrown) {
    trimStack(thrown);
    const error = recordThrown(`Task ${show(spec.name)} failed`, thrown);
    return { type: "failed", attempt: id, failure: { kind: "error", error, names: namesAlong(thrown) } };
  } finally {
    attempt.interrupt = undefined;
  }
  const outputs = attempt.isStopped ? [] : writeOutputs(workspace, attempt, result, inlineLimit);
  return { type: "finished", attempt: id, millis: performance.now() - started, outputs };
}

export async function runAttempt(workspace: Workspace, attempt: Attempt, inlineLimit: number): Promise<void> {
  let report: Report;
  try {
    report = await perform(workspace, attempt, inlineLimit);
  } catch (error) {
    report = { type: "failed", attempt: attempt.id, failure: failureAround(error) };
  }
  attempt.keepRefs();
  // Before the report, so that a crash in here is not blamed on the next task.
  for (const cleanup of attempt.cleanups) await runningTask.run(attempt, async () => cleanup()).catch(console.warn);
  attempt.end(report);
}
