import type { Tables } from "../state/tables.js";
import type { Outbox } from "./outbox.js";
import { fire } from "./schedules.js";
import { onTicketSettled, removeTicket } from "./tickets.js";

/** Expires the keys and fires the schedules that are due. */
export function meetDeadlines(tables: Tables, spend: () => boolean, out: Outbox): void {
  for (let next = tables.deadlines.peek(); next && next.at <= tables.now && spend(); next = tables.deadlines.peek()) {
    const { at, row } = next;
    tables.deadlines.pop();
    if (row.due !== at) continue;
    if (row.kind === "schedule") {
      if (tables.schedules.holds(row)) fire(tables, row, out);
      continue;
    }
    // A copy that has just come still gets its answer.
    if (row.waiting.length > 0) onTicketSettled(tables, row, out);
    if (row.due === at && tables.tickets.holds(row)) removeTicket(tables, row, out);
  }
}

export function answerTickets(tables: Tables, spend: () => boolean, out: Outbox): void {
  for (const ticket of tables.settledTickets) {
    if (!spend()) return;
    tables.settledTickets.delete(ticket);
    onTicketSettled(tables, ticket, out);
  }
}
