// What `context()` gives a running attempt.
import { checkFraction } from "../../client/context.js";
import type { TaskContext } from "../../client/context.js";
import type { Millis } from "../../protocol/ids.js";
import { traceHeaders } from "../../protocol/trace.js";
import { removeTree } from "../../support/files.js";
import type { Attempt } from "./attempt.js";
import type { Workspace } from "./workspace.js";

const PROGRESS_INTERVAL: Millis = 100;

/** At once if it has been a while, since a loop that never yields runs no timer. */
function progressOf(attempt: Attempt): TaskContext["progress"] {
  let sentAt: Millis = -Infinity;
  let latest = 0;
  let timer: NodeJS.Timeout | undefined;
  const send = (): void => {
    clearTimeout(timer);
    timer = undefined;
    sentAt = performance.now();
    attempt.report({ type: "progress", attempt: attempt.id, fraction: latest });
  };
  return (fraction) => {
    latest = checkFraction(fraction);
    if (performance.now() - sentAt >= PROGRESS_INTERVAL) send();
    else timer ??= setTimeout(send, PROGRESS_INTERVAL);
  };
}

export function makeContext(workspace: Workspace, attempt: Attempt): TaskContext {
  const { cleanups, assignment } = attempt;
  let dir: string | undefined;
  return {
    taskId: assignment.task,
    attempt: assignment.number,
    jobId: attempt.job,
    nodeName: workspace.setup.nodeName,
    target: assignment.charged?.targets[0],
    targets: assignment.charged?.targets ?? [],
    ...traceHeaders(attempt.trace),
    signal: attempt.signal,
    progress: progressOf(attempt),
    get dir() {
      if (dir !== undefined) return dir;
      const made = (dir = workspace.makeFolder());
      cleanups.push(() => removeTree(made));
      return made;
    },
  };
}
