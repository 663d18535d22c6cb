import { parseProfile } from "../../client/profile.js";
import { cancelId } from "../../http/by-id.js";
import { printable, printableJson } from "../../support/printable.js";
import { withInspector } from "../session.js";

export async function cancel(
  id: string,
  { force = false, json }: { force?: boolean; json?: boolean },
): Promise<number> {
  const { user = "an operator" } = parseProfile({}, "the command");
  const cancelled = await withInspector((inspector) => cancelId(inspector, { id, force, by: user }, null));
  console.log(
    json ? printableJson({ cancelled }) : printable(cancelled ? `Cancelled ${id}.` : `${id} has ended already.`),
  );
  return 0;
}
