import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Arguments, joinArguments } from "../../protocol/arguments.js";
import type { ObjectId } from "../../protocol/ids.js";
import { recordThrown, reviveError } from "../../protocol/values/thrown.js";
import { readTrace, traceHeaders } from "../../protocol/trace.js";
import { show } from "../../protocol/units.js";
import { decodeValue, type Encoded } from "../../protocol/values/values.js";
import { removeTree } from "../../support/files.js";
import { checkFraction, currentScope, currentTask, runningTask, scopeIfAny } from "../context.js";
import type { RunningTask, TaskContext } from "../context.js";
import { untilReady } from "../objects/objects.js";
import { fetchValues } from "../objects/reading.js";
import { Ref } from "../objects/ref.js";
import type { TaskConfig } from "../runtime.js";
import { reviveHandle } from "../objects/handles.js";
import { currentTrace } from "../tracing.js";
import { encodeArguments, encodeOutput, splitResult, UNCONNECTED } from "../objects/writing.js";

export type TaskFunction = (...args: never[]) => unknown;

function localTask(given: Partial<TaskContext>, named: string[] = []): RunningTask {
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
    ...given,
    get dir() {
      if (dir !== undefined) return dir;
      const made = (dir = mkdtempSync(join(tmpdir(), "heddle-task-")));
      cleanups.push(() => removeTree(made));
      return made;
    },
  };
  return { context, scope: currentTask()?.scope, trace, cleanups };
}

function collecting(generate: TaskFunction): TaskFunction {
  return async (...args) => {
    const items: unknown[] = [];
    for await (const item of generate(...args) as AsyncIterable<unknown>) items.push(item);
    return items;
  };
}

/** Runs a task's function here, with its arguments, result and error serialized as they are on a node. */
export async function runLocally(
  fn: TaskFunction,
  { spec }: TaskConfig,
  args: unknown[],
  given: Partial<TaskContext>,
): Promise<unknown> {
  const writer = scopeIfAny() ?? UNCONNECTED;
  const makeRef = (id: ObjectId): unknown => currentScope("local()").adopt(id, "found");
  const decode = (encoded: Encoded): unknown => decodeValue(encoded, makeRef, { makeHandle: reviveHandle });
  const fetch = async (ids: ObjectId[]): Promise<unknown[]> => {
    const scope = ids.length > 0 && currentScope("local()");
    return scope ? scope.runtime.waiting(fetchValues(scope, ids)) : [];
  };
  const encoded = encodeArguments(writer, spec.name, args);
  const values = joinArguments(decode(encoded) as Arguments, await fetch(encoded.inputs));

  const task = localTask(given, spec.targeting?.names);
  let result: unknown;
  try {
    result = await runningTask.run(task, spec.window ? collecting(fn) : fn, ...(values as never[]));
    // A file in its folder is still being stored.
    const scope = task.cleanups.length > 0 ? scopeIfAny() : undefined;
    const ids = [result].flat().flatMap((each) => Ref.stateOf(each)?.id ?? []);
    if (scope) await scope.runtime.waiting(untilReady(scope, ids, ids.length));
  } catch (thrown) {
    throw reviveError(recordThrown(`Task ${show(spec.name)} failed`, thrown));
  } finally {
    for (const cleanup of task.cleanups) await cleanup();
  }
  const encodeOne = (value: unknown): (ObjectId | Encoded)[] =>
    splitResult(spec.name, spec.returns, value).map((each) => encodeOutput(writer, spec.name, each));
  const outputs = (spec.window ? (result as unknown[]).flatMap(encodeOne) : encodeOne(result)).map(async (output) =>
    typeof output === "string" ? (await fetch([output]))[0] : decode(output),
  );
  return spec.returns > 1 || spec.window ? Promise.all(outputs) : outputs[0];
}
