// Messages for runs. Each waits at its address until a run's journal has it.
import { describeMemory } from "../../handlers/callers.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { RejectedError } from "../../protocol/errors.js";
import type { ObjectId, TaskId } from "../../protocol/ids.js";
import { DEFAULT_TTL } from "../../protocol/submissions.js";
import { formatSize, MIB, show } from "../../protocol/units.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import type { Mail, Sending } from "../../protocol/workflows.js";
import { pressureOf } from "../../state/credit.js";
import { NONE } from "../../state/lists.js";
import { canonical, errorOf, isSettled } from "../../state/objects.js";
import { deploymentScope, scoped, unscoped } from "../../state/scopes.js";
import type { MailRow, WorkflowTables } from "./state.js";
import { wake } from "./waiting.js";

/** All of it goes to the node with each attempt. */
const MOST_UNREAD = { messages: 10_000, bytes: 4 * MIB };

export function unreadAt(tables: WorkflowTables, address: string): Mail[] {
  const unread = tables.mailboxes.get(address)?.unread ?? NONE;
  return Array.from(unread, ({ id, name, bytes }) => ({ id, name, bytes: bytes as Uint8Array }));
}

/** Enters a new or a loaded one in the indexes. Those of one address must come in their order. */
export function indexMail(tables: WorkflowTables, row: MailRow): void {
  const { address, serial, given, bytes } = row;
  const box = tables.mailboxes.get(address) ?? {
    rows: new Set<MailRow>(),
    unread: new Set<MailRow>(),
    unreadBytes: 0,
    givenIds: new Set<string>(),
    nextSerial: 0,
  };
  tables.mailboxes.set(address, box);
  box.rows.add(row);
  box.nextSerial = serial + 1;
  if (given !== null) box.givenIds.add(given);
  if (bytes) box.unread.add(row);
  box.unreadBytes += bytes?.length ?? 0;
  tables.mailExpiries.add(row);
}

export function dropMail(tables: WorkflowTables, row: MailRow): void {
  const box = tables.mailboxes.get(row.address);
  tables.mail.delete(row);
  if (!box) return;
  box.rows.delete(row);
  if (box.unread.delete(row)) box.unreadBytes -= row.bytes?.length ?? 0;
  if (row.given !== null) box.givenIds.delete(row.given);
  if (box.rows.size === 0) tables.mailboxes.delete(row.address);
}

/** A retry of a run that has no key has another ref, and so another address. */
export function forwardMail(tables: WorkflowTables, from: string, address: string): void {
  for (const row of from === address ? NONE : (tables.mailboxes.get(from)?.rows ?? NONE)) {
    dropMail(tables, row);
    const serial = tables.mailboxes.get(address)?.nextSerial ?? 0;
    const { name, given, bytes, due } = row;
    indexMail(tables, tables.mail.add({ id: tables.mint(), address, serial, name, given, bytes, due }));
  }
}

export function takeMail(tables: WorkflowTables, id: string): void {
  const row = tables.mail.get(id);
  if (!row) return;
  if (row.given === null) return dropMail(tables, row);
  const box = tables.mailboxes.get(row.address);
  if (box?.unread.delete(row)) box.unreadBytes -= row.bytes?.length ?? 0;
  tables.mail.edit(row).bytes = null;
}

export function expireMail(tables: WorkflowTables, _: StepOutput, spend: () => boolean): void {
  for (const row of tables.mailExpiries.takeDue(tables.now, spend)) {
    if (!tables.mail.holds(row)) continue;
    if (!tables.runsAt.has(row.address)) {
      dropMail(tables, row);
      continue;
    }
    tables.mail.edit(row).due = tables.now + DEFAULT_TTL;
    tables.mailExpiries.add(row);
  }
}

function addressOf(tables: WorkflowTables, queue: string, { key, deployment }: Sending): string {
  if (deployment !== null) return scoped(deploymentScope(deployment), key);
  const run = tables.runOfTask.get(key as TaskId);
  return run?.task?.spec.job.profile.queue === queue ? run.address : scoped(queue, key);
}

/** False if its run has ended well. It throws before its first change, or not at all. */
export function send(tables: WorkflowTables, queue: string, sending: Sending, out: StepOutput): boolean {
  const { name, id: given, bytes } = sending;
  const address = addressOf(tables, queue, sending);
  const [box, runs, ticket] = [tables.mailboxes.get(address), tables.runsAt.get(address), tables.tickets.get(address)];
  const subject = `The message ${show(name)} for key ${show(unscoped(address)[1])}`;
  if (given !== null && box?.givenIds.has(given)) return true;
  if (ticket && ticket.due !== null && !(runs && errorOf(ticket.result))) return false;
  const ref = runs || sending.deployment !== null ? undefined : tables.objects.get(sending.key as ObjectId);
  if (ref && isSettled(canonical(ref))) return false;
  if (ticket && !runs) throw new RejectedError(`${subject} is refused: that key's task is no workflow.`);
  if (box && (box.unread.size >= MOST_UNREAD.messages || box.unreadBytes + bytes.length > MOST_UNREAD.bytes)) {
    const most = `${MOST_UNREAD.messages} messages or ${formatSize(MOST_UNREAD.bytes)}`;
    throw new RejectedError(
      `${subject} is refused: ${most} wait there unread. Send it again when the run has received some.`,
    );
  }
  const job = runs?.[0]?.task?.spec.job;
  // A run that is waited for frees memory when it ends. Mail for no run only takes it.
  if (pressureOf(tables) === "critical" || (pressureOf(tables) === "full" && !job))
    throw new RejectedError(
      `${subject} is refused: ${job ? describeMemory(tables, job) : "Redis is near its memory limit."}`,
    );

  const serial = box?.nextSerial ?? 0;
  const row = tables.mail.add({
    id: tables.mint(),
    address,
    serial,
    name,
    given,
    bytes,
    due: tables.now + DEFAULT_TTL,
  });
  indexMail(tables, row);
  for (const run of runs ?? NONE) {
    const state = run.task?.state;
    if (state?.kind === "assigned")
      out.answer(state.attempt, { type: "mail", mail: { id: row.id, name, bytes } }, RECORD_WEIGHT + bytes.length);
    else if (run.waits?.mail.includes(name)) wake(tables, run, out);
  }
  return true;
}
