import { formatTime } from "../../protocol/format.js";
import { formatDuration, show } from "../../protocol/units.js";
import type { JournalView } from "../../protocol/workflows.js";
import { unscoped } from "../../state/scopes.js";
import { unreadAt } from "./mail.js";
import type { Run, WorkflowTables } from "./state.js";

const SHOWN = 100;
const STATES = { value: "done", error: "failed", call: "called", cancel: "cancelled" } as const;

export function runView(tables: WorkflowTables, { address, entries }: Run): JournalView {
  const steps = new Map<string, JournalView["steps"][number]>();
  for (const row of entries.slice(-2 * SHOWN)) {
    if (!row) continue;
    steps.delete(row.name);
    steps.set(row.name, { name: row.name, state: STATES[row.kind], at: row.at });
  }
  const mail = unreadAt(tables, address)
    .slice(0, SHOWN)
    .map(({ name }) => name);
  return { key: unscoped(address)[1], entries: entries.length, steps: [...steps.values()].slice(-SHOWN), mail };
}

/** For a run that is suspended: what it waits for, and what would end that. */
export function describeWaits({ now }: WorkflowTables, { address, waits }: Run): [text: string, remedy: string | null] {
  const { until = null, mail = [], objects = [] } = waits ?? {};
  const time =
    until === null ? "" : ` until ${formatTime(until)}, which is in ${formatDuration(Math.max(0, until - now))}`;
  const awaited = [
    ...mail.map((name) => `the message ${show(name)}`),
    ...(objects.length > 0 ? ["a task's result"] : []),
  ];
  if (awaited.length === 0) return [`It sleeps${time}.`, null];
  const [scope, key] = unscoped(address);
  const flag = scope.startsWith("@") ? ` --deployment ${scope.slice(1)}` : "";
  const remedy = mail[0] === undefined ? null : `Send it with: heddle send ${show(key)} ${show(mail[0])} JSON${flag}`;
  return [`It waits for ${awaited.slice(0, 5).join(" or ")}${time}.`, remedy];
}
