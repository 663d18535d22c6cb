// What heddle itself prints in a user's program.
import { inspect } from "node:util";
import { HeddleError, TaskError } from "../protocol/errors.js";

/** Heddle's own errors are a sentence. The stack is shown only where it leads to the user's code. */
export function printError(error: unknown): void {
  if (!(error instanceof HeddleError)) return console.error(error);
  console.error(`heddle: ${error.message}`);
  let cause: unknown = error;
  while (cause instanceof TaskError && "cause" in cause) cause = cause.cause;
  if (!(cause instanceof Error) || cause instanceof HeddleError) return;
  // A program's error has no frames, so the sentence has said it all.
  if ("cause" in cause || !error.message.includes(cause.stack ?? "")) console.error(inspect(cause));
}

const ignore = (): void => {};

/** A reader that has gone, as in `heddle run … | head`, must not end the program. */
export function print(stream: NodeJS.WriteStream, text: string): void {
  stream.write(`${text}\n`, (error) => error && stream.off("error", ignore).once("error", ignore));
}

export function notify(text: string): void {
  print(process.stderr, `heddle: ${text}`);
}
