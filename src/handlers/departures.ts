import type { ErrorRecord } from "../protocol/errors.js";
import type { Departure, Sender } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import type { StepOutput } from "./step-output.js";

const KEPT_DEPARTURES = 1000;
const FORGOTTEN_AT_ONCE = 100;

/** Removes a sender, and remembers why for a while. Nothing more is said to one that is `dead`. */
export function depart(tables: Tables, sender: Sender, error: ErrorRecord, dead: boolean, out: StepOutput): void {
  const { id, address } = sender;
  if (dead) out.cancel(sender);
  out.effects.departed.push({ id, address, role: tables.nodes.has(id) ? "node" : "driver", dead });
  tables.senders.delete(sender);
  tables.addresses.delete(address);
  tables.departures.add({ id, at: tables.now, error });
  if (tables.departures.size <= KEPT_DEPARTURES) return;
  const byAge: Departure[] = [...tables.departures.values()].sort((a, b) => a.at - b.at);
  for (const old of byAge.slice(0, FORGOTTEN_AT_ONCE)) tables.departures.delete(old);
}
