import { HeddleError, messageOf } from "../protocol/errors.js";
import type { AttemptFailure } from "../protocol/messages.js";
import { clip } from "../protocol/thrown.js";

/** For what went wrong around the user's function. Only the machine's own troubles are worth another attempt. */
export function failureAround(error: unknown): AttemptFailure {
  const isFinal = error instanceof HeddleError && error.code !== "CRASHED" && error.code !== "CONNECTION";
  return {
    kind: isFinal ? "fatal" : "crash",
    error: { code: isFinal ? error.code : "CRASHED", message: clip(messageOf(error)) },
    names: [],
  };
}
