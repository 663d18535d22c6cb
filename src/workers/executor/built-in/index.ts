import type { BuiltIn } from "../../../protocol/built-in.js";
import { RejectedError } from "../../../protocol/errors.js";
import { show } from "../../../protocol/units.js";
import { readArguments } from "../arguments.js";
import type { Attempt } from "../attempt.js";
import { digestInputs } from "./digest.js";
import { exportValue } from "./export.js";
import { concatenate, listEntries, makeFolder, pickPath } from "./files.js";
import { runProgram } from "./program.js";
import { downloadAddress, listAddress, uploadAddress } from "./s3.js";
import { splitFile } from "./split.js";

/** Their files are unplaced, so that each is written once, where it is needed. */
const TASKS: Record<Exclude<BuiltIn, "export" | "digest">, (attempt: Attempt, ...args: never[]) => Promise<unknown>> = {
  program: runProgram,
  concat: concatenate,
  folder: makeFolder,
  pick: pickPath,
  entries: listEntries,
  split: splitFile,
  list: listAddress,
  download: downloadAddress,
  upload: uploadAddress,
};

export async function runBuiltIn(attempt: Attempt, task: BuiltIn): Promise<unknown> {
  if (task === "export") return exportValue(attempt);
  if (task === "digest") return digestInputs(attempt);
  if (!Object.hasOwn(TASKS, task))
    throw new RejectedError(`Node ${show(attempt.nodeName)} has no built-in task ${show(task)}: upgrade its heddle.`);
  return TASKS[task](attempt, ...((await readArguments(attempt, "unplaced")) as never[]));
}
