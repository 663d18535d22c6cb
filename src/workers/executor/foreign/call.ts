// Runs a task whose code is in an executor of another language.
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { directory, file } from "../../../client/files/files.js";
import type { ForeignFunction } from "../../../client/tasks/declared.js";
import { CrashError, RejectedError } from "../../../protocol/errors.js";
import { show } from "../../../protocol/units.js";
import { AttemptFault, failureAround } from "../../failures.js";
import type { Attempt } from "../attempt.js";
import { outsideTasks } from "../isolation/activity.js";
import type { ExecutorState } from "../state.js";
import { Bridge } from "./bridge.js";
import { decodeResult } from "./values.js";
import type { Share } from "../../../client/objects/reading.js";

/** By type. They last as long as this executor. */
const bridges = new Map<string, Bridge>();
/** Whose process has some of an attempt's arguments already. */
const keepers = new WeakMap<Attempt, Bridge>();

function bridgeTo(executor: ExecutorState, type: string): Bridge {
  const known = bridges.get(type);
  if (known?.isUsable) return known;
  const { executorTypes, nodeName } = executor.setup;
  if (!Object.hasOwn(executorTypes, type))
    throw new RejectedError(
      `Node ${show(nodeName)} has no executor type ${type}: start it with --executor ${type}=COMMAND.`,
    );
  // It outlives the attempt that happens to start it.
  const bridge = outsideTasks(() => new Bridge(executor, type, executorTypes[type] as string));
  bridges.set(type, bridge);
  return bridge;
}

/** How an attempt's large arguments are read if the process that will get them can keep them. */
export function keepIn(attempt: Attempt, { type }: ForeignFunction): Share | undefined {
  const bridge = bridges.get(type);
  const { kept } = bridge?.isUsable ? bridge : {};
  if (!bridge || !kept) return undefined;
  return async ({ blob }, decode) => {
    const value = await kept.use(blob.key, blob.size, decode);
    attempt.cleanups.push(value.release);
    keepers.set(attempt, bridge);
    return value;
  };
}

/** Their objects have been freed. */
export function dropKept(keys: string[]): void {
  for (const { kept } of bridges.values()) kept?.drop(keys);
}

/** A file that is handed back must be the very object that was received, or it would be taken for its path. */
function asReceived(value: unknown, args: unknown[]): unknown {
  const isFileLike = typeof value === "object" && value !== null && "path" in value && "size" in value;
  return (isFileLike && args.find((arg) => isDeepStrictEqual(arg, value))) || value;
}

/** Throws the function's own error, or an `AttemptFault`. */
export async function callForeign(
  attempt: Attempt,
  { type, name }: ForeignFunction,
  args: unknown[],
): Promise<unknown> {
  let answer: ReturnType<Bridge["call"]>;
  try {
    attempt.signal.throwIfAborted();
    if (keepers.get(attempt)?.isUsable === false)
      throw new CrashError(`The executor ${show(type)} ended while it was given the arguments of ${show(name)}.`);
    answer = bridgeTo(attempt.executor, type).call(attempt, name, args);
  } catch (error) {
    throw new AttemptFault(failureAround(error));
  }
  const outcome = await answer;
  if (outcome.type === "error") {
    attempt.activity.lingersElsewhere = outcome.lingers;
    throw outcome.error;
  }
  if (outcome.changed) throw new RejectedError(`In the result, ${outcome.changed.problem}.`);
  const { dir } = attempt.context;
  const result = decodeResult(outcome.value, outcome.bytes, {
    $file: (path) => file(resolve(dir, path)),
    $directory: (path) => directory(resolve(dir, path)),
  });
  const isSplit = attempt.spec.returns > 1 && Array.isArray(result);
  return isSplit ? result.map((each) => asReceived(each, args)) : asReceived(result, args);
}
