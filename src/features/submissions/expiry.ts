import type { StepOutput } from "../../handlers/step-output.js";
import { BRIEF_TTL } from "../../protocol/submissions.js";
import { onTicketSettled } from "./answers.js";
import { removeArchive } from "./archiving.js";
import { setDue, type SubmissionTables, type Ticket } from "./state.js";
import { removeTicket } from "./tickets.js";

export function expireTickets(tables: SubmissionTables, out: StepOutput, spend: () => boolean): void {
  for (const row of tables.expiries.takeDue(tables.now, spend)) {
    if (row.kind !== "archive") expireTicket(tables, row, out);
    else if (tables.archives.holds(row)) removeArchive(tables, row, out);
  }
}

function expireTicket(tables: SubmissionTables, ticket: Ticket, out: StepOutput): void {
  if (!tables.tickets.holds(ticket)) return;
  const { due } = ticket;
  // Its message may be on its way back from a replica that died.
  if (ticket.isBrief && tables.now < tables.resumedAt + BRIEF_TTL) setDue(tables, ticket, tables.resumedAt + BRIEF_TTL);
  // A copy that has just come still gets its answer.
  if (ticket.waiting.length > 0) onTicketSettled(tables, ticket, out);
  if (ticket.due === due) removeTicket(tables, ticket, out);
}
