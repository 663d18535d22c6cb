// A call that has read anything but its arguments may give another result the next time, so it is not kept.
import type { StepOutput } from "../../handlers/step-output.js";
import { builtInOf } from "../../protocol/built-in.js";
import type { Message } from "../../protocol/messages.js";
import { isForeign } from "../../protocol/spec-traits.js";
import type { Attempt, Task } from "../../state/records.js";
import { refuseEntry } from "./entries.js";
import type { CacheTables } from "./state.js";

/** It completes "it has …". */
function outsideRead(message: Message): string | undefined {
  if (message.type === "otherFiles") return "run on a node that has another binary than the one that was looked up";
  if (message.type === "request") {
    const { op } = message.body;
    return op === "secure" || op === "reuse" || op === "next" || op === "journal"
      ? undefined
      : "used kv, a key, a name or a target";
  }
  if (message.type !== "submit" && message.type !== "actor") return undefined;
  const { name, method, life } = message.spec;
  const builtIn = builtInOf(name);
  if (method || life) return "used an actor";
  if (builtIn === "download" || builtIn === "list" || builtIn === "upload")
    return "used an s3:// address. Give it files as arguments";
  return builtIn === "program" || isForeign(message.spec)
    ? "run a program, or a task in another language. Cache that call instead"
    : undefined;
}

/** What a call's descendants read counts too. */
export function watchPurity(tables: CacheTables, { task }: Attempt, message: Message, out: StepOutput): void {
  const read = tables.cacheTotals.unsettled > 0 && outsideRead(message);
  for (let each: Task | null = task; read && each; each = each.parent) {
    const entry = tables.entryOfTask.get(each.id);
    if (entry && !entry.size) refuseEntry(tables, entry, `it has ${read}`, out);
  }
}
