// What a ticket's waiting producers are told, once its result is there.
import { subscribe } from "../../handlers/dependencies.js";
import { dropClaim, startTask } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { builtInName } from "../../protocol/built-in.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { INLINE_LIMIT } from "../../protocol/limits.js";
import { parseTaskOptions } from "../../protocol/options.js";
import { BRIEF_TTL } from "../../protocol/submissions.js";
import { show } from "../../protocol/units.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { pin } from "../../state/claims.js";
import { retainKeys } from "../../state/keys.js";
import { NONE } from "../../state/lists.js";
import { canonical, errorOf, isSettled, sizeOf } from "../../state/objects.js";
import type { ObjectRecord } from "../../state/records.js";
import { unscoped } from "../../state/scopes.js";
import { closeRecord } from "../runs/closing.js";
import { spilledValue, type TicketOutcome } from "./results.js";
import { objectsOfAnswer, setDue, type AnswerBody, type SubmissionTables, type Ticket } from "./state.js";

/** However short its key's life, an answer is tried for this long, so that it outlasts a restart of its broker. */
const LEAST_PATIENCE: Millis = 15 * 60_000;
const MEMBER_WEIGHT = 16;
const NO_ARGUMENTS = new Uint8Array(0);

export function releaseKeys(tables: SubmissionTables, ticket: Ticket): void {
  for (const [, owner] of ticket.keyOwners) retainKeys(tables, owner, -1);
  tables.tickets.edit(ticket).keyOwners = NONE;
}

export function awaited(ticket: Ticket): ObjectRecord {
  return canonical(ticket.exported[0] ?? ticket.result);
}

export function awaitResult(tables: SubmissionTables, ticket: Ticket, out: StepOutput): void {
  subscribe(tables, ticket, awaited(ticket), out);
}

export function addAnswer(
  tables: SubmissionTables,
  key: string,
  given: AnswerBody,
  ttl: Millis,
  out: StepOutput,
): void {
  const body = "error" in given ? { ...given, error: { code: given.error.code, message: given.error.message } } : given;
  const answer = tables.answers.add({
    id: tables.mint(),
    key,
    expires: tables.now + Math.max(ttl, LEAST_PATIENCE),
    ...body,
  });
  pin(objectsOfAnswer(answer), 1);
  out.effects.answers.push(answer.id);
  out.weight += RECORD_WEIGHT + ("original" in body ? body.original.body.length : 0);
}

export function onAnswered(tables: SubmissionTables, { ids }: { ids: string[] }, out: StepOutput): void {
  out.weight += ids.length * RECORD_WEIGHT;
  for (const id of ids) {
    const answer = tables.answers.get(id);
    if (!answer) continue;
    tables.answers.delete(answer);
    dropClaim(tables, { objects: objectsOfAnswer(answer) }, out);
    const ticket = "brief" in answer && answer.brief ? tables.tickets.get(answer.brief) : undefined;
    if (!ticket?.isBrief || (ticket.due ?? 0) <= tables.now + BRIEF_TTL) continue;
    setDue(tables, ticket, tables.now + BRIEF_TTL);
  }
}

/** Whether a settled value is small enough to travel in the answer itself. */
function fitsInAnswer(result: ObjectRecord): boolean {
  if (spilledValue(result)) return true;
  const parts = [result];
  let room = INLINE_LIMIT;
  for (const part of parts) {
    const { state } = canonical(part);
    room -= state.kind === "list" ? MEMBER_WEIGHT * state.members.length : sizeOf(state);
    if (room < 0 || state.kind === "blob" || state.kind === "packed") return false;
    if (state.kind === "list") parts.push(...state.members);
  }
  return true;
}

/** A node writes the large result as plain bytes or JSON, so that the leader never has to read it. */
function startExport(tables: SubmissionTables, ticket: Ticket, out: StepOutput): boolean {
  const job = tables.standingJobs.get(unscoped(ticket.id)[0]) ?? tables.jobs.get(ticket.job);
  const code = job?.phase === "ending" ? undefined : [...(job?.code ?? [])].at(-1);
  if (!job || !code) return false;
  const spec = { ...parseTaskOptions(builtInName("export"), { cpu: 0, returns: 2 }), code };
  tables.tickets.edit(ticket).exported = startTask(
    tables,
    job,
    spec,
    { args: NO_ARGUMENTS, inputs: [ticket.result], refs: NONE, until: null },
    out,
  );
  pin(ticket.exported, 1);
  awaitResult(tables, ticket, out);
  return true;
}

/** Whether it has begun to write out a large result, for which the ticket waits again. */
export function exportIfNeeded(tables: SubmissionTables, ticket: Ticket, out: StepOutput): boolean {
  const { result, exported } = ticket;
  if (errorOf(result) || exported.length > 0 || fitsInAnswer(result) || !startExport(tables, ticket, out)) return false;
  setDue(tables, ticket, null);
  return true;
}

/** Lets `tell` pass on what a settled ticket has come to. */
export function takeOutcome<Told>(
  tables: SubmissionTables,
  ticket: Ticket,
  out: StepOutput,
  tell: (outcome: TicketOutcome) => Told,
): Told {
  const { result, exported } = ticket;
  const isLost = exported.length === 0 && !fitsInAnswer(result);
  const lost: ErrorRecord = {
    code: "OBJECT_LOST",
    message: "The result is large, and its deployment has been removed.",
  };
  const error = errorOf(awaited(ticket)) ?? (isLost ? lost : null);
  const told = tell(error ? { error } : { objects: exported.length > 0 ? exported : [result] });
  if (!error || exported.length === 0) return told;
  // The result itself is sound, so the next copy gets a new try.
  tables.tickets.edit(ticket).exported = NONE;
  dropClaim(tables, { objects: exported }, out);
  return told;
}

function answerWaiting(tables: SubmissionTables, ticket: Ticket, out: StepOutput): void {
  const key = unscoped(ticket.id)[1];
  const ttl = (ticket.due as Millis) - tables.now;
  // A large result is fetched by its address, at any time.
  const brief = ticket.isBrief && ticket.exported.length === 0 ? ticket.id : undefined;
  const { waiting } = ticket;
  tables.tickets.edit(ticket).waiting = NONE;
  takeOutcome(tables, ticket, out, (outcome) => {
    for (const to of waiting)
      addAnswer(tables, key, "error" in outcome ? { to, ...outcome } : { to, ...outcome, brief }, ttl, out);
  });
}

/** What the ticket waited for is settled. */
export function onTicketSettled(tables: SubmissionTables, ticket: Ticket, out: StepOutput): void {
  if (!tables.tickets.holds(ticket) || !isSettled(awaited(ticket))) return;
  closeRecord(tables, ticket.result, ticket);
  const error = errorOf(ticket.result);
  // Only a failure can be retried, and would then ask for its keyed children.
  if (!error) releaseKeys(tables, ticket);
  if (ticket.waiting.length > 0 && exportIfNeeded(tables, ticket, out)) return;
  if (ticket.due === null) {
    setDue(tables, ticket, tables.now + ticket.ttl);
    if (error && ticket.waiting.length === 0)
      out.log("warn", `Key ${show(unscoped(ticket.id)[1])} has failed. ${error.message}`);
  }
  if (ticket.waiting.length > 0) answerWaiting(tables, ticket, out);
}
