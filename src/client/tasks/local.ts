import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Arguments, joinArguments } from "../../protocol/arguments.js";
import { packMeta, unpackMeta } from "../../protocol/call-terms.js";
import type { Content } from "../../protocol/frames.js";
import type { ObjectId } from "../../protocol/ids.js";
import { recordThrown, reviveError } from "../../protocol/values/thrown.js";
import { readTrace, traceHeaders } from "../../protocol/trace.js";
import { show } from "../../protocol/units.js";
import { decodeValue, type Encoded } from "../../protocol/values/values.js";
import { removeTree } from "../../support/files.js";
import { checkFraction, currentTask, runningTask, runningWorkflow, scopeIfAny } from "../context.js";
import type { RunningTask, TaskContext } from "../context.js";
import { aroundRun } from "../middleware.js";
import { fetchValues, materialize, untilReady } from "../objects/reading.js";
import { Ref } from "../objects/ref.js";
import type { Scope } from "../objects/scope.js";
import type { TaskConfig } from "../runtime.js";
import { reviveHandle } from "../objects/handles.js";
import { currentTrace } from "../tracing.js";
import { encodeArguments, encodeOutput, splitResult } from "../objects/writing.js";
import { replayLocally } from "../workflows/local.js";
import { type DeclaredTask, declaredTasks, type TaskFunction } from "./declared.js";
import { encodeEmitted } from "./emit.js";
import { checkInput } from "./input.js";
import { lacking, LocalFailure, LocalRuntime, type RunCall } from "./local-runtime.js";

type Spec = TaskConfig["spec"];
/** `messages` are for a workflow. */
export type LocalContext = Partial<TaskContext> & { messages?: Record<string, unknown[]> };

function localTask(scope: Scope, given: Partial<TaskContext>, named: string[] = [], meta?: string): RunningTask {
  const cleanups: RunningTask["cleanups"] = [];
  let dir = given.dir;
  const targets = given.targets ?? (given.target === undefined ? named : [given.target]);
  const trace = readTrace(given.traceparent, given.tracestate) ?? currentTrace();
  const context: TaskContext = {
    taskId: "local",
    attempt: 1,
    jobId: "local",
    nodeName: "local",
    target: targets[0],
    targets,
    ...traceHeaders(trace),
    signal: new AbortController().signal,
    progress: (fraction) => void checkFraction(fraction),
    emit: (value) => void encodeEmitted(value),
    meta: unpackMeta(meta ?? currentTask()?.meta),
    ...given,
    get dir() {
      if (dir !== undefined) return dir;
      const made = (dir = mkdtempSync(join(tmpdir(), "heddle-task-")));
      cleanups.push(() => removeTree(made));
      return made;
    },
  };
  return { context, scope, trace, meta: packMeta(context.meta, "The meta given to local()"), cleanups };
}

function collecting(generate: TaskFunction): TaskFunction {
  return async (...args) => {
    const items: unknown[] = [];
    for await (const item of generate(...args) as AsyncIterable<unknown>) items.push(item);
    return items;
  };
}

/** Calls the function as an attempt would, and gives its outputs or its items. It throws `LocalFailure` if that throws. */
async function attempt(
  scope: Scope,
  { fn, input }: DeclaredTask,
  spec: Spec,
  given: unknown[],
  { messages = {}, ...context }: LocalContext,
  meta: string | undefined,
): Promise<(ObjectId | Encoded)[]> {
  const { name, window, isWorkflow, returns } = spec;
  const args = input ? await checkInput(name, input, given) : given;
  const task = localTask(scope, context, spec.targeting?.names, meta);
  const call = (): unknown =>
    isWorkflow ? replayLocally(name, fn, args, messages) : (window ? collecting(fn) : fn)(...(args as never[]));
  let result: unknown;
  try {
    result = await runningWorkflow.run(undefined, () => runningTask.run(task, () => aroundRun(name, task, call)));
    // A file in its folder is still being stored.
    const ids = task.cleanups.length > 0 ? [result].flat().flatMap((each) => Ref.stateOf(each)?.id ?? []) : [];
    if (ids.length > 0) await scope.runtime.waiting(untilReady(scope, ids, ids.length));
  } catch (thrown) {
    throw new LocalFailure(recordThrown(`Task ${show(name)} failed`, thrown));
  } finally {
    for (const cleanup of task.cleanups) await cleanup();
  }
  const values = window ? (result as unknown[]) : splitResult(name, returns, result);
  return values.map((value) => encodeOutput(scope, name, value));
}

const runNested: RunCall = async (scope, spec, { args, refs, terms }, inputs) => {
  const declared = declaredTasks.get(spec.name);
  if (!declared || !("fn" in declared)) lacking("files or programs");
  const contents: Content[] = args ? [...inputs, { kind: "inline", bytes: args, refs }] : inputs;
  const values = await materialize(scope, contents, { origin: "found" });
  return attempt(scope, declared, spec, joinArguments(values.pop() as Arguments, values), {}, terms?.meta);
};

/** Runs a task's function here, with its arguments, result and error serialized as they are on a node. */
export async function runLocally(
  declared: DeclaredTask,
  spec: Spec,
  args: unknown[],
  context: LocalContext,
  meta: string | undefined,
): Promise<unknown> {
  const scope = scopeIfAny() ?? new LocalRuntime(runNested).scope;
  const decode = (encoded: Encoded): unknown =>
    decodeValue(encoded, (id) => scope.adopt(id, "found"), { makeHandle: reviveHandle });
  const fetch = async (ids: ObjectId[]): Promise<unknown[]> =>
    ids.length > 0 ? scope.runtime.waiting(fetchValues(scope, ids)) : [];
  const encoded = encodeArguments(scope, spec.name, args);
  const values = joinArguments(decode(encoded) as Arguments, await fetch(encoded.inputs));
  const made = await attempt(scope, declared, spec, values, context, meta).catch((error: unknown) => {
    throw error instanceof LocalFailure ? reviveError(error.record) : error;
  });
  const outputs = made.map(async (output) =>
    typeof output === "string" ? (await fetch([output]))[0] : decode(output),
  );
  return spec.returns > 1 || spec.window ? Promise.all(outputs) : outputs[0];
}
