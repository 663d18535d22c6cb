import { inspect } from "node:util";
import { HeddleError, TaskError } from "../protocol/errors.js";

/** Heddle's own errors are a sentence. The stack is shown only where it leads to the user's code. */
export function printError(error: unknown): void {
  if (!(error instanceof HeddleError)) return console.error(error);
  console.error(`heddle: ${error.message}`);
  let cause: unknown = error;
  while (cause instanceof TaskError && "cause" in cause) cause = cause.cause;
  if (cause instanceof Error && !(cause instanceof HeddleError)) console.error(inspect(cause));
}
