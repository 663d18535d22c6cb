// Keys: each stands for one result, is answered once that is there, and expires a while later.
import { builtInName } from "../protocol/built-in.js";
import type { Original, ReplyTo } from "../protocol/durable.js";
import type { ErrorRecord } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import { INLINE_LIMIT } from "../protocol/limits.js";
import { parseTaskOptions } from "../protocol/options.js";
import { show } from "../protocol/units.js";
import { RECORD_WEIGHT } from "../protocol/weight.js";
import { accountPinning, setDue, unscoped } from "../state/durable.js";
import type { Answer, Ticket } from "../state/durable.js";
import { NONE } from "../state/lists.js";
import { canonical, isSettled, sizeOf } from "../state/objects.js";
import type { Job, ObjectRecord } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { enlist } from "./dependencies.js";
import type { Outbox } from "./outbox.js";
import { letGo, startTask, unpin } from "./standing.js";

/** However short its key's life, an answer is tried for this long. */
const LEAST_PATIENCE: Millis = 60_000;
const MEMBER_WEIGHT = 16;
const NO_ARGUMENTS = new Uint8Array(0);

export function errorOf(object: ObjectRecord): ErrorRecord | null {
  const { state } = canonical(object);
  return state.kind === "failed" ? state.failure.error : null;
}

export function addTicket(
  tables: Tables,
  id: string,
  job: Job,
  { fingerprint, ttl, result }: Pick<Ticket, "fingerprint" | "ttl" | "result">,
  out: Outbox,
): Ticket {
  const earlier = tables.tickets.get(id);
  const ticket: Ticket = {
    kind: "ticket",
    id,
    job: job.id,
    fingerprint,
    ttl,
    result,
    exported: NONE,
    due: null,
    waiting: earlier?.waiting ?? [],
  };
  accountPinning(tables, ticket, 1);
  if (earlier) removeTicket(tables, earlier, out);
  tables.tickets.add(ticket);
  awaitResult(tables, ticket, out);
  return ticket;
}

export function removeTicket(tables: Tables, ticket: Ticket, out: Outbox): void {
  tables.tickets.delete(ticket);
  unpin(tables, ticket, out);
}

function awaited(ticket: Ticket): ObjectRecord {
  return canonical(ticket.exported[0] ?? ticket.result);
}

export function awaitResult(tables: Tables, ticket: Ticket, out: Outbox): void {
  if (isSettled(awaited(ticket))) tables.settledTickets.add(ticket);
  else enlist(tables, ticket, awaited(ticket), out);
}

function addAnswer(tables: Tables, parts: Omit<Answer, "id" | "expires">, ttl: Millis, out: Outbox): void {
  const { key, to, original, objects, error } = parts;
  const expires = tables.now + Math.max(ttl, LEAST_PATIENCE);
  const answer = tables.answers.add({ id: tables.mint(), key, to, original, objects, error, expires });
  accountPinning(tables, answer, 1);
  out.effects.answers.push(answer);
  out.weight += RECORD_WEIGHT + (answer.original?.body.length ?? 0);
}

export function answerError(
  tables: Tables,
  key: string,
  to: ReplyTo | null,
  original: Original | null,
  error: ErrorRecord,
  ttl: Millis,
  out: Outbox,
): void {
  addAnswer(
    tables,
    { key, to, original, objects: NONE, error: { code: error.code, message: error.message } },
    ttl,
    out,
  );
}

export function onAnswered(tables: Tables, ids: string[], out: Outbox): void {
  for (const id of ids) {
    const answer = tables.answers.get(id);
    if (!answer) continue;
    tables.answers.delete(answer);
    unpin(tables, answer, out);
  }
}

/** Whether a settled value is small enough to travel in the answer itself. */
function fitsInAnswer(result: ObjectRecord): boolean {
  const parts = [result];
  let room = INLINE_LIMIT;
  for (const part of parts) {
    const { state } = canonical(part);
    room -= state.kind === "list" ? MEMBER_WEIGHT * state.members.length : sizeOf(state);
    if (room < 0 || state.kind === "blob") return false;
    if (state.kind === "list") parts.push(...state.members);
  }
  return true;
}

/** A node writes the large result as plain bytes or JSON, so that the lock holder never has to read it. */
function startExport(tables: Tables, ticket: Ticket, out: Outbox): boolean {
  const job = tables.deployments.get(unscoped(ticket.id)[0].slice(1))?.job ?? tables.jobs.get(ticket.job);
  const code = job?.phase === "ending" ? undefined : [...(job?.code ?? [])].at(-1);
  if (!job || !code) return false;
  const spec = { ...parseTaskOptions(builtInName("export"), { cpu: 0, returns: 2 }), code };
  ticket.exported = startTask(
    tables,
    job,
    spec,
    { args: NO_ARGUMENTS, inputs: [ticket.result], refs: NONE, until: null },
    out,
  );
  for (const output of ticket.exported) output.pins++;
  awaitResult(tables, ticket, out);
  return true;
}

/** Whether it has begun to write out a large result, for which the ticket waits again. */
export function exportIfNeeded(tables: Tables, ticket: Ticket, out: Outbox): boolean {
  const { result, exported } = ticket;
  if (errorOf(result) || exported.length > 0 || fitsInAnswer(result) || !startExport(tables, ticket, out)) return false;
  tables.tickets.touch(ticket);
  setDue(tables, ticket, null);
  return true;
}

/** Lets `tell` pass on what a settled ticket has come to. */
export function takeOutcome<Told>(
  tables: Tables,
  ticket: Ticket,
  out: Outbox,
  tell: (outcome: Pick<Answer, "objects" | "error">) => Told,
): Told {
  const { result, exported } = ticket;
  const isLost = exported.length === 0 && !fitsInAnswer(result);
  const lost: ErrorRecord = {
    code: "OBJECT_LOST",
    message: "The result is large, and its deployment has been removed.",
  };
  const error = errorOf(awaited(ticket)) ?? (isLost ? lost : null);
  const told = tell({ objects: exported.length > 0 ? exported : [result], error });
  if (!error || exported.length === 0) return told;
  // The result itself is sound, so the next copy gets a new try.
  ticket.exported = NONE;
  tables.tickets.touch(ticket);
  for (const output of exported) output.pins--;
  letGo(tables, exported, out);
  return told;
}

function answerWaiting(tables: Tables, ticket: Ticket, out: Outbox): void {
  const key = unscoped(ticket.id)[1];
  const ttl = (ticket.due as Millis) - tables.now;
  takeOutcome(tables, ticket, out, ({ objects, error }) => {
    for (const to of ticket.waiting.splice(0)) {
      if (error) answerError(tables, key, to, null, error, ttl, out);
      else addAnswer(tables, { key, to, original: null, objects, error }, ttl, out);
    }
  });
}

/** What the ticket waited for is settled. */
export function onTicketSettled(tables: Tables, ticket: Ticket, out: Outbox): void {
  if (!tables.tickets.holds(ticket) || !isSettled(awaited(ticket))) return;
  tables.tickets.touch(ticket);
  const error = errorOf(ticket.result);
  if (ticket.waiting.length > 0 && exportIfNeeded(tables, ticket, out)) return;
  if (ticket.due === null) {
    setDue(tables, ticket, tables.now + ticket.ttl);
    if (error && ticket.waiting.length === 0)
      out.event("warn", `Key ${show(unscoped(ticket.id)[1])} has failed. ${error.message}`);
  }
  if (ticket.waiting.length > 0) answerWaiting(tables, ticket, out);
}
