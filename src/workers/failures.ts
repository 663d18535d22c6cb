// The failures that a node or an executor reports in place of an error of the task's own.
import { type ErrorRecord, HeddleError, messageOf, ObjectLostError } from "../protocol/errors.js";
import type { AttemptFailure, FailureKind } from "../protocol/messages.js";
import type { TaskSpec } from "../protocol/options.js";
import { clip, formatDuration, show } from "../protocol/units.js";

/** An attempt that cannot start for this is not charged a retry. */
export class Remade extends ObjectLostError {}

/** For what went wrong around the user's function. Only the machine's own troubles are worth another attempt. */
export function failureAround(error: unknown): AttemptFailure {
  const isFinal = error instanceof HeddleError && error.code !== "CRASHED" && error.code !== "CONNECTION";
  return {
    kind: error instanceof Remade ? "stopped" : isFinal ? "fatal" : "crash",
    error: { code: isFinal ? error.code : "CRASHED", message: clip(messageOf(error)) },
    names: [],
  };
}

/** Thrown where a task's function is called, for a failure that is not that function's own error. */
export class AttemptFault extends Error {
  constructor(readonly failure: AttemptFailure) {
    super(failure.error.message);
  }
}

export function crashed(kind: FailureKind, message: string): AttemptFailure {
  return { kind, error: { code: "CRASHED", message }, names: [] };
}

/** `how` completes "its process …". */
export function crashOf({ name }: TaskSpec, nodeName: string, how: string): ErrorRecord {
  return { code: "CRASHED", message: `Task ${show(name)} crashed on node ${show(nodeName)}: its process ${how}` };
}

export function timedOut({ name, timeout, method }: TaskSpec): AttemptFailure {
  const message = `${method ? "Call" : "Task"} ${show(name)} timed out after ${formatDuration(timeout ?? 0)}. Raise its timeout, or give it less to do.`;
  return { kind: "error", error: { code: "TIMEOUT", message }, names: ["TimeoutError", "TIMEOUT"] };
}

export function stopped(message: string): AttemptFailure {
  return { kind: "stopped", error: { code: "CANCELLED", message }, names: [] };
}

export function shuttingDown(): AttemptFailure {
  return stopped("The node is shutting down.");
}
