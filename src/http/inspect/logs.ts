// What tasks have printed, from the history.
import { ConnectionError, UsageError } from "../../protocol/errors.js";
import { counted } from "../../protocol/format.js";
import { type Millis, partitionOf } from "../../protocol/ids.js";
import { show } from "../../protocol/units.js";
import type { Recorded } from "../../protocol/views.js";
import { pause } from "../../support/time.js";
import { explainId, viewJob } from "./by-id.js";
import type { EventFilter } from "./history.js";
import type { Inspector } from "./inspector.js";

const POLL: Millis = 250;
const POLLS_PER_CHECK = 4;

/** The last `most` lines up to the event numbered `last`, oldest first. */
export async function lastLogs(
  inspector: Inspector,
  partition: string,
  filter: EventFilter,
  last: number,
  most: number,
): Promise<Recorded<"logs">[]> {
  const events: Recorded<"logs">[] = [];
  let left = most;
  for await (const event of inspector.history.before(partition, "logs", filter, null, last + 1)) {
    const lines = event.text.split("\n").slice(-left);
    events.push({ ...event, text: lines.join("\n") });
    if ((left -= lines.length) === 0) break;
  }
  return events.reverse();
}

/** Throws for an id that the cluster does not know. A node is never over, since it may come back. */
export async function isOver(inspector: Inspector, { job, id }: EventFilter): Promise<boolean> {
  if (id !== undefined) return (await explainId(inspector, id, null)).task === null;
  return job !== undefined && (await viewJob(inspector, job, null)).state === "ended";
}

export async function partitionsWithLogs(inspector: Inspector, filter: EventFilter): Promise<string[]> {
  const id = filter.id ?? filter.job;
  if (id !== undefined) return [partitionOf(id)];
  const named = (await inspector.status(null)).nodes.filter(({ name }) => name === filter.node);
  if (named.length === 0) throw new UsageError(`No node is named ${show(filter.node)}: see "heddle status".`);
  return [...new Set(named.map(({ partition }) => partition))];
}

/** Gives each event after `cursor` until its job or task has ended, and as text any warning. It outlasts outages. */
export async function* followLogs(
  inspector: Inspector,
  partition: string,
  filter: EventFilter,
  cursor: number,
  stop: AbortSignal,
): AsyncGenerator<Recorded<"logs"> | string> {
  for (let poll = 0, isAway = false; !stop.aborted; poll++) {
    try {
      // Asked before the reading, so that its last lines are read too.
      const wasOver = poll % POLLS_PER_CHECK === 0 && (await isOver(inspector, filter));
      for (let before = -1; before !== cursor && !stop.aborted;) {
        const next = await inspector.history.after(partition, "logs", filter, null, (before = cursor));
        if (next.missed > 0) yield `${counted(next.missed, "event")} of this or other jobs left the history unread.`;
        yield* next.events;
        cursor = next.cursor;
      }
      if (wasOver) return;
      if (poll % POLLS_PER_CHECK === 0) isAway = false;
    } catch (error) {
      if (!(error instanceof ConnectionError)) throw error;
      if (!isAway) yield `${error.message} Still following.`;
      isAway = true;
    }
    await pause(POLL, stop);
  }
}
