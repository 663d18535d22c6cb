// Results that outlive their caller: a ticket for each submitted key, with its answers and archives, and kept names.
import type { Feature } from "../../handlers/feature.js";
import type { Blob } from "../../protocol/messages.js";
import { checkWaiting } from "../../state/invariants/objects.js";
import { isSettled } from "../../state/objects.js";
import { awaited, awaitResult, onAnswered } from "./answers.js";
import type { ArchivedTicket } from "./archives.js";
import { onArchived } from "./archiving.js";
import { onRecalled, recallFor, type Recalled } from "./recalling.js";
import { onDrop, onKeep, onLookup, onSubmitRequest } from "./requests.js";
import { SubmissionState, type SubmissionTables, type Ticket } from "./state.js";
import { storedAnswer, storedArchive, storedName, storedRecall, storedTicket } from "./stored.js";

/** What the leader has done for this feature outside the tables. */
export type SubmissionFinding =
  | { kind: "answered"; ids: string[] }
  | { kind: "archived"; blob: Blob; entries: ArchivedTicket[] }
  | { kind: "recalled"; outcomes: Recalled[] };

function isOpen({ due, waiting }: Ticket): boolean {
  return due === null || waiting.length > 0;
}

export const submissions: Feature<SubmissionState, SubmissionTables> = {
  name: "submissions",
  needs: ["runs"],
  state: () => new SubmissionState(),
  tables: {
    tickets: storedTicket,
    archives: storedArchive,
    recalls: storedRecall,
    answers: storedAnswer,
    names: storedName,
  },
  requests: { submit: onSubmitRequest, lookup: onLookup, keep: onKeep, drop: onDrop },
  inputs: { answered: onAnswered, archived: onArchived, recalled: onRecalled },
  hooks: {
    defer: recallFor,
    // A message that waits for its key may have uploaded a stray one.
    keepsBlob: ({ archived, recalls }, key, isStray) => archived.blobs.has(key) || (isStray && recalls.size > 0),
    tick: ({ expiries, tickets, archives }) => expiries.dropVoid(tickets, archives),
  },
  dueAt: ({ expiries }) => expiries.next,
  *resume(tables, out) {
    for (const ticket of tables.tickets.values()) yield isOpen(ticket) ? awaitResult(tables, ticket, out) : undefined;
  },
  *check(tables, atRest) {
    for (const ticket of atRest ? tables.tickets.values() : []) {
      const end = awaited(ticket);
      if (!isSettled(end)) yield* checkWaiting(`key ${ticket.id}`, ticket, [end], 1);
      else if (isOpen(ticket) && !tables.settled.has(ticket))
        yield `Key ${ticket.id} has its result, but is not answered.`;
    }
  },
};
