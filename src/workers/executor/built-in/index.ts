import type { BuiltIn } from "../../../protocol/built-in.js";
import { RejectedError } from "../../../protocol/errors.js";
import { show } from "../../../protocol/units.js";
import { readArguments } from "../arguments.js";
import type { Attempt } from "../attempt.js";
import { Workspace } from "../workspace.js";
import { exportValue } from "./export.js";
import { concatenate, listEntries, makeFolder, pickPath } from "./files.js";
import { runProgram } from "./program.js";
import { downloadAddress, uploadAddress } from "./s3.js";

/** Their files are unplaced, so that each is written once, where it is needed. */
const TASKS: Record<Exclude<BuiltIn, "export">, (attempt: Attempt, ...args: never[]) => Promise<unknown>> = {
  program: runProgram,
  concat: concatenate,
  folder: makeFolder,
  pick: pickPath,
  entries: listEntries,
  download: downloadAddress,
  upload: uploadAddress,
};

export async function runBuiltIn(workspace: Workspace, attempt: Attempt, task: BuiltIn): Promise<unknown> {
  if (task === "export") return exportValue(attempt);
  if (!Object.hasOwn(TASKS, task))
    throw new RejectedError(
      `Node ${show(workspace.setup.nodeName)} has no built-in task ${show(task)}: upgrade its heddle.`,
    );
  return TASKS[task](attempt, ...((await readArguments(workspace, attempt, "unplaced")) as never[]));
}
