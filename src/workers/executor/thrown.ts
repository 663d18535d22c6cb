// From what users' code has thrown to the report of a failure.
import type { ErrorRecord } from "../../protocol/errors.js";
import type { MessageOf } from "../../protocol/messages.js";
import { namesAlong, recordThrown, waitAskedBy } from "../../protocol/values/thrown.js";
import type { Attempt } from "./attempt.js";
import type { ExecutorState } from "./state.js";
import { unshippedNote } from "./unshipped.js";

const BELOW_THE_TASK = /\n\s+at [^\n]*(node:async_hooks|node:internal\/async_local_storage)[^]*$/;

/** Once built, all of heddle's code that runs in an executor is in this folder. */
const OWN_FOLDER = new URL(".", import.meta.url).href;

/** Drops heddle's own frames. */
function trimStack(thrown: unknown): void {
  if (!(thrown instanceof Error) || typeof thrown.stack !== "string") return;
  const lines = thrown.stack.replace(BELOW_THE_TASK, "").split("\n");
  const isOwn = (line: string): boolean => /^\s+at /.test(line) && line.includes(OWN_FOLDER);
  Reflect.set(thrown, "stack", lines.filter((line) => !isOwn(line)).join("\n"));
}

export function recordFailure({ setup }: ExecutorState, what: string, thrown: unknown): ErrorRecord {
  const record = recordThrown(what, thrown);
  return { ...record, message: record.message + unshippedNote(thrown, setup.code.root) };
}

/** The report of an attempt whose own code threw. `what` starts the error's message. */
export function reportThrown({ id, executor }: Attempt, what: string, thrown: unknown): MessageOf<"failed"> {
  trimStack(thrown);
  const error = recordFailure(executor, what, thrown);
  const failure = { kind: "error", error, names: namesAlong(thrown), retryAfter: waitAskedBy(thrown) } as const;
  return { type: "failed", attempt: id, failure };
}
