// Tells the core of attempts that do nothing but wait for other work, so that it can find a deadlock.
import type { Millis } from "../../protocol/ids.js";
import { WAITS_INTERVAL } from "../../protocol/messages.js";
import type { Attempt } from "./attempt.js";
import { canBeWoken, outsideTasks } from "./isolation/activity.js";
import type { NodeChannel } from "./channel.js";

/** A call that waits for more is not looked into. */
const MOST_AWAITED = 1000;
/** In a process with a connection or a timer, an attempt that does nothing may also be waiting for that. */
const LONGEST_ANSWER: Millis = 60_000;

/** `active` gives the attempts that are running, or an actor's life while it is being made. */
export function reportWaits(channel: NodeChannel, active: () => Attempt[], lifeOf: () => Attempt | undefined): void {
  let before = new Map<Attempt, { steps: number; since: Millis }>();

  function findQuiet(attempts: Attempt[]): Attempt[] {
    const [earlier, now] = [before, performance.now()];
    const patience = canBeWoken() ? LONGEST_ANSWER : WAITS_INTERVAL / 2;
    before = new Map();
    return attempts.filter((attempt) => {
      const { activity } = attempt;
      const last = earlier.get(attempt);
      const since = last?.steps === activity.steps ? last.since : now;
      before.set(attempt, { steps: activity.steps, since });
      return now - since >= patience && activity.requests + activity.children.size === 0 && !activity.hasTimer(false);
    });
  }

  function look(): void {
    const [attempts, life] = [active(), lifeOf()];
    const quiet = findQuiet(attempts.some(({ isWaiting }) => isWaiting) ? attempts : []);
    const stuck = quiet.filter(({ isWaiting, awaited }) => isWaiting && awaited.size <= MOST_AWAITED);
    if (stuck.length === 0) return;
    if (!life) return channel.report({ type: "quiet", attempts: stuck.map(({ id }) => id) });
    // A call that waits for nothing of heddle's may share the promise of one that does.
    const isFull = !life.isBorn || quiet.length >= (life.spec.concurrency ?? 1);
    const calls = stuck.map(({ id, awaited }) => ({ id, awaited: [...awaited] }));
    life.report({ type: "waits", attempt: life.id, calls, isFull });
  }

  outsideTasks(() => setInterval(look, WAITS_INTERVAL).unref());
}
