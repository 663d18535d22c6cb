import type { Events, Topic } from "../../protocol/events.js";
import type { Millis } from "../../protocol/ids.js";
import type { GraphTask } from "../../protocol/views.js";
import type { Job, Node } from "../../state/records.js";
import { Table } from "../../state/table.js";
import type { Tables } from "../../state/tables.js";

/** How many of a topic's events have been numbered. */
export interface TopicCount {
  readonly id: Topic;
  readonly count: number;
}

export interface NameTally {
  readonly id: string;
  readonly job: Job;
  readonly name: string;
  readonly finished: number;
  readonly failed: number;
  readonly cancelled: number;
  readonly cached: number;
  readonly missed: number;
  readonly millis: Millis;
  readonly after: ReadonlySet<string>;
  readonly calledBy: ReadonlySet<string>;
  // derived
  unfinished: number;
}

/** A task of a small job, remembered past its end. */
type GraphEntry = Omit<GraphTask, "state"> & { outcome: "finished" | "failed" | "cancelled" | null };

export interface JobHistory {
  /** By task name. */
  readonly tallies: Map<string, NameTally>;
  /** Null once the job is large, and after a load. */
  graph: Map<string, GraphEntry> | null;
}

export class HistoryState {
  readonly topics = new Table<Topic, TopicCount>();
  readonly tallies = new Table<string, NameTally>();
  readonly jobHistories = new Map<Job, JobHistory>();
  /** This step's events, and the nodes whose use has changed since their last. */
  readonly newEvents = new Map<Topic, Events[Topic][]>();
  readonly changedUse = new Set<Node>();
  /** Those whose drivers show their progress. */
  readonly watchedJobs = new Set<Job>();
  readonly progressTold = { at: 0 };
}

export type HistoryTables = Tables & HistoryState;
