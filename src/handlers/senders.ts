// Who is in the partition: hellos, the order of batches, rollbacks and deaths.
import { ROLLED_BACK } from "../protocol/errors.js";
import type { ErrorRecord } from "../protocol/errors.js";
import type { Address, SenderId } from "../protocol/ids.js";
import { PROTOCOL_VERSION } from "../protocol/messages.js";
import type { Batch, Beat, Hello } from "../protocol/messages.js";
import { show } from "../protocol/units.js";
import { applySettings } from "../state/ledger.js";
import type { OutboxEntry, Sender } from "../state/records.js";
import { newNode, newSender } from "../state/rows.js";
import type { Tables } from "../state/tables.js";
import { rejection } from "./callers.js";
import { depart } from "./departures.js";
import { recordNode } from "./history.js";
import { endJob } from "./jobs.js";
import { removeNode } from "./nodes.js";
import { outboxId } from "./outbox.js";
import type { Outbox } from "./outbox.js";
import { addJob, placeOrReject } from "./tenants.js";
import { answerHeldBack } from "./watches.js";

export const LEFT: ErrorRecord = { code: "CONNECTION", message: "The node has left." };

function admit(tables: Tables, address: Address, profile: Hello["profile"], out: Outbox): Sender {
  const id = `${tables.setup.partition}.${tables.mint()}` as SenderId;
  const sender = tables.senders.add(
    newSender({ id, address, heartbeat: tables.policy.heartbeat, handled: 0, sent: 0 }),
  );
  tables.addresses.set(address, sender);
  if (profile.role === "driver") addJob(tables, id, profile, "driver");
  else applySettings(tables, tables.nodes.add(newNode(id, profile, tables.nextSerial++)));
  out.event("info", `${profile.role === "driver" ? "Job" : "Node"} ${show(profile.name)} (${id}) has connected.`);
  return sender;
}

export function onHello(tables: Tables, hello: Hello, out: Outbox): void {
  const { address, protocol } = hello;
  if (protocol !== PROTOCOL_VERSION) {
    const error = rejection(
      `This process speaks protocol ${protocol}, and the scheduler protocol ${PROTOCOL_VERSION}. Install the same heddle on both.`,
    );
    return out.post(address, { type: "gone", error }, true);
  }
  const known = tables.addresses.get(address);
  const profile = known || hello.profile.role === "node" ? hello.profile : placeOrReject(tables, hello.profile, out);
  if ("message" in profile) return out.post(address, { type: "gone", error: profile }, true);
  const sender = known ?? admit(tables, address, profile, out);
  const { id, heartbeat } = sender;
  sender.heardAt = tables.heardUpTo;
  const blobPrefix = `${tables.setup.blobPrefix}${id}/`;
  out.post(address, { type: "welcome", sender: id, heartbeat, limits: tables.policy.limits, blobPrefix }, false);
}

/** Ends a sender's life. `fate` completes a sentence about it, such as "missed its heartbeats". */
export function expel(tables: Tables, sender: Sender, fate: string, error: ErrorRecord, out: Outbox): void {
  depart(tables, sender, error, true, out);
  const node = tables.nodes.get(sender.id);
  const job = tables.jobs.get(sender.id);
  const who = node ? `Node ${show(node.profile.name)}` : `The driver of job ${show(job?.profile.name)}`;
  out.event(node?.state === "draining" ? "info" : "warn", `${who} (${sender.id}) ${fate}.`);
  if (node) recordNode(tables, node, error === LEFT ? "left" : "died", `It ${fate}.`);
  if (node) removeNode(tables, node, fate, out);
  if (job) endJob(tables, job, out, `Its driver ${fate}.`);
}

/** Expels a sender that is still listening, and tells it why. */
export function dismiss(tables: Tables, sender: Sender, fate: string, error: ErrorRecord, out: Outbox): void {
  expel(tables, sender, fate, error, out);
  out.post(sender.address, { type: "gone", error }, true);
}

function confirm(tables: Tables, sender: Sender, confirmed: number, out: Outbox): void {
  const { unread } = sender;
  for (let first = unread.peekFront(); first && first.seq <= confirmed; first = unread.peekFront()) {
    sender.unreadWeight -= first.weight;
    unread.shift();
  }
  const node = tables.nodes.get(sender.id);
  while (node && (node.outbox.peekFront()?.frame.seq ?? Infinity) <= confirmed) {
    tables.outbox.delete(node.outbox.shift() as OutboxEntry);
    node.stalledSince = tables.now;
  }
  answerHeldBack(tables, sender, out);
}

/** Whether a node has applied orders that a rollback has replaced with others of the same numbers. */
function isForked(tables: Tables, envelope: Batch | Beat): boolean {
  const applied = (envelope.kind === "batch" && envelope.applied) || [];
  return applied.some(
    ([epoch, seq]) => (tables.outbox.get(outboxId(envelope.sender, seq))?.frame.epoch ?? epoch) !== epoch,
  );
}

/** Notes a sign of life. Gives the sender if it is known and agrees with the tables about the past. */
export function hear(tables: Tables, envelope: Batch | Beat, out: Outbox): Sender | undefined {
  const sender = tables.senders.get(envelope.sender);
  const acknowledged = envelope.kind === "batch" ? envelope.seq - 1 : envelope.handled;
  if (sender && acknowledged <= sender.handled && envelope.confirmed <= sender.sent && !isForked(tables, envelope)) {
    sender.heardAt = tables.heardUpTo;
    confirm(tables, sender, envelope.confirmed, out);
    return sender;
  }
  if (sender) expel(tables, sender, "knows of work that the store has lost", ROLLED_BACK, out);
  const error = tables.departures.get(envelope.sender)?.error ?? ROLLED_BACK;
  out.post(envelope.address, { type: "gone", error }, true);
  return undefined;
}
