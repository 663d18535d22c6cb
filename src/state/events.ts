// Collects a step's events, and numbers them.
import type { Events, NewPage, Topic } from "../protocol/events.js";
import { pressureOf } from "./credit.js";
import type { Tables } from "./tables.js";

/** How many of a topic's events have been numbered. */
export interface TopicCount {
  readonly id: Topic;
  count: number;
}

/** Of every topic but `tasks`. */
const KEPT_EVENTS = 10_000;

export function record<Of extends Topic>(tables: Tables, topic: Of, event: Events[Of]): void {
  if (!tables.news.get(topic)?.push(event)) tables.news.set(topic, [event]);
}

/** The number of the topic's latest event. */
export function cursorOf(tables: Tables, topic: Topic): number {
  return (tables.topics.get(topic)?.count ?? 0) + (tables.news.get(topic)?.length ?? 0);
}

/** Ends the step's events. Near Redis's limit they are only counted, so that readers learn what they have missed. */
export function takeNews(tables: Tables): NewPage[] {
  const pages: NewPage[] = [];
  for (const [topic, events] of tables.news) {
    const row = tables.topics.get(topic) ?? tables.topics.add({ id: topic, count: 0 });
    const keep = topic === "tasks" ? tables.policy.taskEvents : KEPT_EVENTS;
    row.count += events.length;
    tables.topics.touch(row);
    if (keep === 0 || pressureOf(tables) === "critical") continue;
    pages.push({ keep, page: { topic, at: tables.now, last: row.count, events: events.slice(-keep) } });
  }
  tables.news.clear();
  return pages;
}
