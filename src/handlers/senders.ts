// Who is in the partition: hellos, the order of batches, rollbacks and deaths.
import { ROLLED_BACK, type ErrorRecord } from "../protocol/errors.js";
import { uploadFolder, type Address, type SenderId } from "../protocol/ids.js";
import { PROTOCOL_VERSION, type Batch, type Beat, type Hello } from "../protocol/messages.js";
import { show } from "../protocol/units.js";
import { applySettings } from "../state/ledger.js";
import type { Sender } from "../state/records.js";
import { newNode, newSender } from "../state/rows.js";
import type { Tables } from "../state/tables.js";
import { addJob } from "./admission.js";
import { rejection } from "./callers.js";
import { depart } from "./departures.js";
import { endJob, onDriverGone } from "./jobs.js";
import { recordNode, removeNode } from "./nodes.js";
import type { StepOutput } from "./step-output.js";
import { answerHeldBack } from "./watches.js";

/** A driver may be silent this many times as long as a node: a node's work can be done elsewhere, and a job's cannot. */
const DRIVER_FACTOR = 3;

export const LEFT: ErrorRecord = { code: "CONNECTION", message: "The node has left." };

function admit(tables: Tables, address: Address, profile: Hello["profile"], out: StepOutput): Sender {
  const id = `${tables.setup.partition}.${tables.mint()}` as SenderId;
  const { heartbeat, missedHeartbeats } = tables.policy;
  const timeout = heartbeat * missedHeartbeats * (profile.role === "driver" ? DRIVER_FACTOR : 1);
  const sender = tables.senders.add(newSender({ id, address, heartbeat, timeout, handled: 0, sent: 0, sentEpoch: "" }));
  tables.addresses.set(address, sender);
  if (profile.role === "driver") addJob(tables, id, profile, "driver");
  else applySettings(tables, tables.nodes.add(newNode(id, profile, tables.nextSerial++)));
  out.log("info", `${profile.role === "driver" ? "Job" : "Node"} ${show(profile.name)} (${id}) has connected.`);
  return sender;
}

const OUTDATED = rejection("This process is of an earlier release than the scheduler: upgrade heddle.");

export function onHello(tables: Tables, hello: Hello, out: StepOutput): void {
  const { address, protocol } = hello;
  if (protocol !== PROTOCOL_VERSION) {
    const error = rejection(
      `This process speaks protocol ${protocol}, and the scheduler protocol ${PROTOCOL_VERSION}. Install the same heddle on both.`,
    );
    return out.post(address, { type: "gone", error }, true);
  }
  const known = tables.addresses.get(address);
  const profile =
    (!known && hello.profile.role === "driver" && tables.hooks.placeJob(tables, hello.profile, out)) || hello.profile;
  if ("message" in profile) return out.post(address, { type: "gone", error: profile }, true);
  const sender = known ?? admit(tables, address, profile, out);
  const { id, heartbeat, timeout } = sender;
  sender.heardAt = tables.heardUpTo;
  const blobPrefix = tables.setup.blobPrefix + uploadFolder(id, tables.setup.generation);
  const { limits } = tables.policy;
  out.post(address, { type: "welcome", sender: id, heartbeat, timeout, limits, blobPrefix }, false);
}

/** Ends a sender's life. `fate` completes a sentence about it, such as "missed its heartbeats". */
export function expel(tables: Tables, sender: Sender, fate: string, error: ErrorRecord, out: StepOutput): void {
  depart(tables, sender, error, true, out);
  const node = tables.nodes.get(sender.id);
  const job = tables.jobs.get(sender.id);
  const who = node ? `Node ${show(node.profile.name)}` : `The driver of job ${show(job?.profile.name)}`;
  out.log(node?.state === "draining" ? "info" : "warn", `${who} (${sender.id}) ${fate}.`);
  if (node) recordNode(tables, node, error === LEFT ? "left" : "died", `It ${fate}.`);
  if (node) removeNode(tables, node, fate, out);
  if (job) onDriverGone(tables, job, out, `Its driver ${fate}.`);
}

/** Expels a sender that is still listening, and tells it why. */
export function dismiss(tables: Tables, sender: Sender, fate: string, error: ErrorRecord, out: StepOutput): void {
  const job = tables.jobs.get(sender.id);
  // A job that is stopped on purpose leaves nothing running.
  if (job) endJob(tables, job, out, `Its driver ${fate}.`);
  expel(tables, sender, fate, error, out);
  out.post(sender.address, { type: "gone", error }, true);
}

function confirm(tables: Tables, sender: Sender, confirmed: number, out: StepOutput): void {
  const { unread } = sender;
  for (let first = unread.peekFront(); first && first.seq <= confirmed; first = unread.peekFront()) {
    sender.unreadWeight -= first.weight;
    unread.shift();
  }
  if (confirmed > sender.confirmed) {
    sender.confirmed = confirmed;
    sender.stalledSince = tables.now;
  }
  answerHeldBack(tables, sender, out);
}

/** Notes a sign of life. Gives the sender if it is known and agrees with the tables about the past. */
export function hear(tables: Tables, envelope: Batch | Beat, out: StepOutput): Sender | undefined {
  const sender = tables.senders.get(envelope.sender);
  // What it said before the upgrade still counts.
  if (sender?.isOutdated && tables.heardUpTo > tables.resumedAt)
    return void dismiss(tables, sender, "is of the last release", OUTDATED, out);
  const acknowledged = envelope.kind === "batch" ? envelope.seq - 1 : envelope.handled;
  if (sender && acknowledged <= sender.handled && envelope.confirmed <= sender.sent) {
    sender.heardAt = tables.heardUpTo;
    confirm(tables, sender, envelope.confirmed, out);
    return sender;
  }
  if (sender) expel(tables, sender, "knows of work that the store has lost", ROLLED_BACK, out);
  const error = tables.departures.get(envelope.sender)?.error ?? ROLLED_BACK;
  out.post(envelope.address, { type: "gone", error }, true);
  return undefined;
}
