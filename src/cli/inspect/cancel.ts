import { parseProfile } from "../../client/driver/profile.js";
import { withInspector } from "../../cluster/admin/session.js";
import { NotFound } from "../../http/errors.js";
import { cancelId } from "../../http/inspect/by-id.js";
import { cancelRun, findRun, type Scope } from "../../http/inspect/run-actions.js";
import { printable } from "../../support/printable.js";
import { printOutcome } from "../output.js";
import { unknownName, unlessUnknown } from "../runs/names.js";

export async function cancel(id: string, flags: Scope & { force?: boolean; json?: boolean }): Promise<void> {
  const { force = false, json, ...scope } = flags;
  const { user: by = "an operator" } = parseProfile({}, "the command");
  const cancelled = await withInspector(async (inspector) => {
    const byId = await unlessUnknown(() => cancelId(inspector, { id, force, by }, null));
    if (!(byId instanceof NotFound)) return byId;
    const run = await findRun(inspector, id, scope, null);
    if (!run) throw unknownName(id, byId);
    return cancelRun(inspector, run, { force, by }, null);
  });
  printOutcome(json, { cancelled }, () => printable(cancelled ? `Cancelled ${id}.` : `${id} has ended already.`));
}
