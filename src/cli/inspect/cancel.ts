import { parseProfile } from "../../client/profile.js";
import { cancelId } from "../../http/by-id.js";
import { printable } from "../../support/printable.js";
import { printOutcome } from "../output.js";
import { withInspector } from "../session.js";

export async function cancel(
  id: string,
  { force = false, json }: { force?: boolean; json?: boolean },
): Promise<number> {
  const { user = "an operator" } = parseProfile({}, "the command");
  const cancelled = await withInspector((inspector) => cancelId(inspector, { id, force, by: user }, null));
  printOutcome(json, { cancelled }, () => printable(cancelled ? `Cancelled ${id}.` : `${id} has ended already.`));
  return 0;
}
