// Finds senders that have gone silent, and nodes that take no orders.
import type { ErrorRecord } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { formatDuration } from "../protocol/units.js";
import type { Node, Sender } from "../state/records.js";
import { dropLapsed } from "../state/reservations.js";
import type { Tables } from "../state/tables.js";
import { dropUnusedCode } from "./code.js";
import { askToCollect } from "./handles.js";
import { reviewDriverless } from "./jobs.js";
import { expireKeys } from "./key-expiry.js";
import { expel } from "./senders.js";
import type { StepOutput } from "./step-output.js";
import { dropVoidTimers } from "./dispatch.js";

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

function givenUp(fate: string): ErrorRecord {
  return { code: "CONNECTION", message: `The cluster has given this process up: it ${fate}. Its work was cancelled.` };
}

export function giveUpAll(tables: Tables, out: StepOutput): void {
  const fate = "ended with its process";
  for (const sender of [...tables.senders.values()]) expel(tables, sender, fate, givenUp(fate), out);
}

/** Its lease goes on while it beats, so one whose attempts hold a target is told first, and has a timeout to stop in. */
function dismissDeaf(tables: Tables, node: Node, sender: Sender, deafFor: Millis, out: StepOutput): void {
  const fate = `took no orders for ${formatDuration(DEAF_FACTOR * sender.timeout)}`;
  const isLimited = [...node.attempts].some((attempt) => tables.hooks.isLimited(tables, attempt));
  if (!isLimited || deafFor > (DEAF_FACTOR + 1) * sender.timeout) expel(tables, sender, fate, givenUp(fate), out);
  else out.post(sender.address, { type: "gone", error: givenUp(fate) }, true);
}

/** What depends on how long things have lasted, and not on any message. */
function tick(tables: Tables, out: StepOutput): void {
  for (const node of tables.nodes.values())
    node.idleSince = node.attempts.size + node.bundles.size > 0 ? null : (node.idleSince ?? tables.now);

  dropUnusedCode(tables, out);
  expireKeys(tables, out);
  reviewDriverless(tables, out);
  askToCollect(tables, out);
  dropLapsed(tables);
  dropVoidTimers(tables);
  // A running job may have begun to wait for one of them.
  if (tables.waitingJobs.size > 0) tables.mayAdmit = true;
  tables.hooks.tick(tables, out);
  tables.hasNewRoom = true;
}

export function checkHealth(tables: Tables, out: StepOutput): void {
  if (tables.now - tables.healthCheckedAt < healthInterval(tables)) return;
  tables.healthCheckedAt = tables.now;
  tick(tables, out);
  const since = (time: Millis): Millis => tables.heardUpTo - Math.max(time, tables.listeningSince);
  for (const sender of tables.senders.values()) {
    const { timeout } = sender;
    const node = tables.nodes.get(sender.id);
    if (since(sender.heardAt) > timeout) {
      const fate = `sent no heartbeat for ${formatDuration(timeout)}`;
      expel(tables, sender, fate, givenUp(fate), out);
    } else if (node && sender.confirmed < sender.sent) {
      const deafFor = since(Math.max(sender.stalledSince, tables.resumedAt));
      if (deafFor > DEAF_FACTOR * timeout) dismissDeaf(tables, node, sender, deafFor, out);
    }
  }
}
