// A failed attempt is not reported while something of it still runs, since its retry would run beside that.
import { setImmediate, setTimeout } from "node:timers/promises";
import type { Millis } from "../../../protocol/ids.js";
import type { AttemptFailure } from "../../../protocol/messages.js";
import type { Attempt } from "../attempt.js";
import { type Activity, canBeWoken } from "./activity.js";
import { hasOrphans } from "./children.js";

/** What is still there at first is mostly streams and sockets that are closing. */
const FIRST_LOOKS: Millis[] = [1, 2, 4, 8];
const LOOK_AGAIN: Millis = 25;
/** What has not run for this long is not winding up, so the grace time would be wasted on it. */
const PATIENCE: Millis = 250;
/** How long a SIGTERM to the whole process tree may take to reach the node, which then does not charge the failure. */
const SIGNAL_SPREAD: Millis = 250;

function hasLeftovers(activity: Activity): boolean {
  const isAwaiting = activity.promises > 0 && (activity.others > 0 || canBeWoken());
  return isAwaiting || activity.lingersElsewhere || activity.isBusy || hasOrphans(activity);
}

/** Resolves once nothing of it runs. If that does not come, the node kills this process, and reports `failure` then. */
export async function outlastLeftovers(attempt: Attempt, failure: AttemptFailure): Promise<void> {
  // Rejections run their course.
  await setImmediate();
  const activity = attempt.madeActivity;
  if (!attempt.isStopped && (activity?.wasSignalled || attempt.executor.wasSignalled)) await setTimeout(SIGNAL_SPREAD);
  if (!activity || !hasLeftovers(activity)) return;
  attempt.report({ type: "lingering", attempt: attempt.id, failure, isStuck: activity.lingersElsewhere });
  // An actor's state would go with the process, so its call has all of its grace time.
  const patience = attempt.life || activity.children.size > 0 ? Infinity : PATIENCE;
  for (let look = 0, still = 0; hasLeftovers(activity); look++) {
    const { steps } = activity;
    const wait = FIRST_LOOKS[look] ?? LOOK_AGAIN;
    await setTimeout(wait, undefined, { ref: false });
    still = steps === activity.steps ? still + wait : 0;
    if (still >= patience && still < patience + wait)
      attempt.report({ type: "lingering", attempt: attempt.id, failure, isStuck: true });
  }
}
