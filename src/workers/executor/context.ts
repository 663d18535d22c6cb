// What `context()` gives a running attempt.
import { checkFraction, type TaskContext } from "../../client/context.js";
import { encodeEmitted } from "../../client/tasks/emit.js";
import { unpackMeta } from "../../protocol/call-terms.js";
import type { Assignment } from "../../protocol/frames.js";
import type { JobId, Millis } from "../../protocol/ids.js";
import { type Trace, traceHeaders } from "../../protocol/trace.js";
import type { Report } from "../protocol.js";

const PROGRESS_INTERVAL: Millis = 100;

/** The part of an attempt that its context shows. */
interface Attempt {
  readonly assignment: Assignment;
  readonly job: JobId;
  readonly nodeName: string;
  readonly trace: Trace | undefined;
  readonly signal: AbortSignal;
  report(report: Report): void;
}

/** At once if it has been a while, since a loop that never yields runs no timer. */
function progressOf(attempt: Attempt): TaskContext["progress"] {
  let sentAt: Millis = -Infinity;
  let latest = 0;
  let timer: NodeJS.Timeout | undefined;
  const send = (): void => {
    clearTimeout(timer);
    timer = undefined;
    sentAt = performance.now();
    attempt.report({ type: "progress", attempt: attempt.assignment.attempt, fraction: latest });
  };
  return (fraction) => {
    latest = checkFraction(fraction);
    if (performance.now() - sentAt >= PROGRESS_INTERVAL) send();
    else timer ??= setTimeout(send, PROGRESS_INTERVAL).unref();
  };
}

export function makeContext(attempt: Attempt, makeFolder: () => string): TaskContext {
  const { assignment } = attempt;
  let dir: string | undefined;
  return {
    taskId: assignment.task,
    attempt: assignment.number,
    jobId: attempt.job,
    nodeName: attempt.nodeName,
    target: assignment.charged?.targets[0],
    targets: assignment.charged?.targets ?? [],
    ...traceHeaders(attempt.trace),
    get signal() {
      return attempt.signal;
    },
    progress: progressOf(attempt),
    emit(value) {
      const { attempt: by } = assignment;
      attempt.report({ type: "say", attempt: by, messages: [{ type: "emit", by, bytes: encodeEmitted(value) }] });
    },
    meta: unpackMeta(assignment.meta),
    get dir() {
      return (dir ??= makeFolder());
    },
  };
}
