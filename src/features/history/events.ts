// Collects a step's events, and numbers them.
import type { StepOutput } from "../../handlers/step-output.js";
import type { Events, Topic } from "../../protocol/events.js";
import { budgetOf, pressureOf } from "../../state/credit.js";
import type { HistoryTables } from "./state.js";

/** Of every topic but `tasks`. */
const KEPT_EVENTS = 10_000;

export function record<Of extends Topic>(tables: HistoryTables, topic: Of, event: Events[Of]): void {
  if (!tables.newEvents.get(topic)?.push(event)) tables.newEvents.set(topic, [event]);
}

/** The number of the topic's latest event. */
export function cursorOf(tables: HistoryTables, topic: Topic): number {
  return (tables.topics.get(topic)?.count ?? 0) + (tables.newEvents.get(topic)?.length ?? 0);
}

/** Ends the step's events. Near Redis's limit they are only counted, so that readers learn what they have missed. */
export function writeEvents(tables: HistoryTables, out: StepOutput): void {
  if (tables.newEvents.size === 0) return;
  for (const [topic, events] of tables.newEvents) {
    const row = tables.topics.get(topic) ?? tables.topics.add({ id: topic, count: 0 });
    const keep = topic === "tasks" ? tables.policy.taskEvents : KEPT_EVENTS;
    tables.topics.edit(row).count += events.length;
    if (keep === 0 || pressureOf(tables) === "critical") continue;
    out.effects.history.push({
      keep,
      room: budgetOf(tables, "topic"),
      page: { topic, at: tables.now, last: row.count, events: events.slice(-keep) },
    });
  }
  tables.newEvents.clear();
}
