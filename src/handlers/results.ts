// A key as a producer reads it over HTTP, where no reply queue waits for it.
import type { Draft, Pending } from "../protocol/durable.js";
import { unscoped } from "../state/durable.js";
import type { Ticket } from "../state/durable.js";
import { canonical, isSettled } from "../state/objects.js";
import type { Tables } from "../state/tables.js";
import { producerOf } from "./cancelling.js";
import type { Outbox } from "./outbox.js";
import { exportIfNeeded, takeOutcome } from "./tickets.js";
import { draftAnswer } from "./views/results.js";
import { taskRow } from "./views/rows.js";

/** The first reading of a large result has it written out, and until then it counts as running. */
export function readTicket(tables: Tables, ticket: Ticket, out: Outbox): Draft | Pending {
  const key = unscoped(ticket.id)[1];
  const result = canonical(ticket.result);
  if (ticket.due !== null && !exportIfNeeded(tables, ticket, out))
    return takeOutcome(tables, ticket, out, (outcome) =>
      draftAnswer({ key, ...outcome, expires: ticket.due ?? 0 }, tables.now),
    );
  const task = producerOf(tables, result);
  const { state = isSettled(result) ? "running" : "waiting", attempt = 0, progress = null } = task ? taskRow(task) : {};
  return { key, state, attempt, progress };
}
