// Moves a test cluster's time from one thing that is due to the next, and lets each take its course.
import { setImmediate } from "node:timers/promises";
import type { Millis } from "../../protocol/ids.js";
import { pause } from "../../support/time.js";
import type { InProcessExecutors } from "../../workers/executor/in-process.js";
import { type EmbeddedCluster, realTime } from "../embedded/cluster.js";

/** More turns of the event loop than a message takes from a task to the core. */
const QUIET_TURNS = 5;

export class TestClock {
  private skipped: Millis = 0;

  readonly now = (): Millis => realTime() + this.skipped;

  async advance(millis: Millis, cluster: EmbeddedCluster, executors: InProcessExecutors): Promise<void> {
    await untilIdle(cluster, executors);
    for (const end = this.now() + millis; ;) {
      const next = Math.min(end, nextDue(cluster));
      this.skipped += Math.max(0, next - this.now());
      await cluster.wake();
      await untilIdle(cluster, executors);
      if (next >= end) return;
    }
  }
}

function nextDue({ tables }: EmbeddedCluster): Millis {
  return Math.min(tables.timers.peek()?.at ?? Infinity, ...tables.features.clocks.map((dueAt) => dueAt(tables)));
}

/** A task that waits for a file or a large value may be waiting only for its bytes to be copied. */
function isDiskBusy(): boolean {
  return process.getActiveResourcesInfo().some((kind) => kind.startsWith("FSReq") || kind.endsWith("CloseReq"));
}

/** Until each attempt has ended or waits for something of heddle's. */
async function untilIdle(cluster: EmbeddedCluster, executors: InProcessExecutors): Promise<void> {
  const isAtRest = (): boolean =>
    executors.inFlight === 0 &&
    !isDiskBusy() &&
    [...cluster.tables.attempts.values()].every(({ id }) => {
      const { isWaiting, isBorn, life, hasBegun } = executors.find(id) ?? {};
      return isWaiting || isBorn || (life && !hasBegun);
    });
  for (let quiet = 0; quiet < QUIET_TURNS;) {
    const { steps } = cluster;
    await (isAtRest() ? setImmediate() : pause(1));
    quiet = steps === cluster.steps && isAtRest() ? quiet + 1 : 0;
  }
}
