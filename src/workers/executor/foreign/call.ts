// Runs a task whose code is in an executor of another language.
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { runningTask } from "../../../client/context.js";
import { directory, file } from "../../../client/files/files.js";
import type { ForeignFunction } from "../../../client/task.js";
import { RejectedError } from "../../../protocol/errors.js";
import { show } from "../../../protocol/units.js";
import { AttemptFault, failureAround } from "../../failures.js";
import type { Attempt } from "../attempt.js";
import type { Workspace } from "../workspace.js";
import { Bridge } from "./bridge.js";
import { decodeResult } from "./values.js";

/** By type. They last as long as this executor. */
const bridges = new Map<string, Bridge>();

function bridgeTo(workspace: Workspace, type: string): Bridge {
  const known = bridges.get(type);
  if (known?.isUsable) return known;
  const { executorTypes, nodeName } = workspace.setup;
  if (!Object.hasOwn(executorTypes, type))
    throw new RejectedError(
      `Node ${show(nodeName)} has no executor type ${type}: start it with --executor ${type}=COMMAND.`,
    );
  // It outlives the attempt that happens to start it.
  const bridge = runningTask.exit(() => new Bridge(workspace, type, executorTypes[type] as string));
  bridges.set(type, bridge);
  return bridge;
}

/** A file that is handed back must be the very object that was received, or it would be taken for its path. */
function asReceived(value: unknown, args: unknown[]): unknown {
  const isFileLike = typeof value === "object" && value !== null && "path" in value && "size" in value;
  return (isFileLike && args.find((arg) => isDeepStrictEqual(arg, value))) || value;
}

/** Throws the function's own error, or an `AttemptFault`. */
export async function callForeign(
  workspace: Workspace,
  attempt: Attempt,
  { type, name }: ForeignFunction,
  args: unknown[],
): Promise<unknown> {
  let answer: ReturnType<Bridge["call"]>;
  try {
    attempt.signal.throwIfAborted();
    answer = bridgeTo(workspace, type).call(attempt, name, args);
  } catch (error) {
    throw new AttemptFault(failureAround(error));
  }
  const outcome = await answer;
  if (outcome.type === "error") throw outcome.error;
  const { dir } = attempt.context;
  const result = decodeResult(outcome.value, outcome.bytes, {
    $file: (path) => file(resolve(dir, path)),
    $directory: (path) => directory(resolve(dir, path)),
  });
  const isSplit = attempt.spec.returns > 1 && Array.isArray(result);
  return isSplit ? result.map((each) => asReceived(each, args)) : asReceived(result, args);
}
