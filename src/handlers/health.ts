// Finds senders that have gone silent, and orders that have not arrived.
import type { Millis } from "../protocol/ids.js";
import { formatDuration } from "../protocol/units.js";
import type { Node, Sender } from "../state/records.js";
import { dropLapsed } from "../state/reservations.js";
import type { Tables } from "../state/tables.js";
import { timeOutGangs } from "./gangs.js";
import { recordUse } from "./history.js";
import type { Outbox } from "./outbox.js";
import { preempt } from "./preemption.js";
import { expel } from "./senders.js";
import { warnOfPausedMethods } from "./streams.js";
import { askToCollect } from "./tethers.js";
import { dropBookmarks } from "./views/lists.js";

const RESENT_AT_ONCE = 64;
/** A node that beats but confirms no order gets this many times as long as a silent one. */
const DEAF_FACTOR = 3;

export function healthInterval({ policy }: Tables): Millis {
  return policy.heartbeat / 3;
}

/** The inbox has been read up to `time`. After a gap nobody could be heard, so silence starts afresh. */
export function listenUpTo(tables: Tables, time: Millis): void {
  if (time - tables.heardUpTo > 2 * tables.policy.heartbeat) tables.listeningSince = time;
  tables.heardUpTo = Math.max(tables.heardUpTo, time);
}

function resendOrders(tables: Tables, node: Node, { address, heardAt }: Sender, out: Outbox): void {
  const { now } = tables;
  const stalled = now - Math.max(node.stalledSince, tables.listeningSince, tables.resumedAt);
  const due = now - Math.max(node.stalledSince, node.relayedAt) >= Math.max(healthInterval(tables), stalled / 4);
  // Copies for a node that may be dead would only pile up in its queue.
  if (!due || heardAt < node.relayedAt) return;
  node.relayedAt = now;
  for (const { frame } of node.outbox.toArray().slice(0, RESENT_AT_ONCE)) out.effects.orders.push({ address, frame });
}

/** What depends on how long things have lasted, and not on any message. */
function tend(tables: Tables, out: Outbox): void {
  recordUse(tables);
  for (const node of tables.nodes.values())
    node.idleSince = node.attempts.size + node.bundles.size > 0 ? null : (node.idleSince ?? tables.now);
  dropBookmarks(tables);
  askToCollect(tables, out);
  warnOfPausedMethods(tables, out);
  dropLapsed(tables);
  timeOutGangs(tables, out);
  preempt(tables, out);
  tables.hasNewRoom = true;
}

export function checkHealth(tables: Tables, out: Outbox): void {
  if (tables.now - tables.healthCheckedAt < healthInterval(tables)) return;
  tables.healthCheckedAt = tables.now;
  tend(tables, out);
  const since = (time: Millis): Millis => tables.heardUpTo - Math.max(time, tables.listeningSince);
  const kill = (sender: Sender, fate: string): void => {
    const message = `The cluster has given this process up: it ${fate}. Its work was cancelled; connect again.`;
    expel(tables, sender, fate, { code: "CONNECTION", message }, out);
  };
  for (const sender of tables.senders.values()) {
    const patience = sender.heartbeat * tables.policy.missedHeartbeats;
    const node = tables.nodes.get(sender.id);
    if (since(sender.heardAt) > patience) {
      kill(sender, `sent no heartbeat for ${formatDuration(patience)}`);
    } else if (node && !node.outbox.isEmpty()) {
      const deaf = since(Math.max(node.stalledSince, tables.resumedAt)) > DEAF_FACTOR * patience;
      if (deaf) kill(sender, `took no orders for ${formatDuration(DEAF_FACTOR * patience)}`);
      else resendOrders(tables, node, sender, out);
    }
  }
}
