// What has happened in a partition, by topic. It is history: nothing is scheduled from it.
import type { ErrorCode } from "./errors.js";
import type { Millis } from "./ids.js";
import type { NodeStatus } from "./status.js";
import type { NameProgress, Placed } from "./views.js";

export interface Events {
  nodes: {
    type: "joined" | "drained" | "undrained" | "draining" | "left" | "died";
    id: string;
    name: string;
    cause?: string;
  };
  /** One that is rejected has an empty `id`. */
  jobs: {
    type: "started" | "rejected" | "ended";
    id: string;
    name: string;
    queue: string;
    user: string;
    cause?: string;
    /** Of one that has ended. */
    progress?: NameProgress[];
    started?: Millis;
  };
  actors: {
    type: "created" | "alive" | "restarting" | "died";
    id: string;
    class: string;
    name: string | null;
    job: string;
    node?: string;
    cause?: string;
  };
  executors: { type: "started" | "exited"; pid: number; node: string; job: string; cause?: string };
  /** One for each attempt that ends, and for each task that ends without one. */
  tasks: {
    type: "finished" | "failed" | "cancelled" | "retrying";
    id: string;
    name: string;
    job: string;
    attempt: number;
    node?: string;
    /** How long its function ran, or for one that failed how long its node had it. */
    millis?: number;
    /** Why it went to its node. */
    placed?: Placed;
    /** Attempts with the same number ran one after the other. */
    slot?: number;
    /** The tasks whose results it reads, and the one that called it. */
    after?: string[];
    parent?: string;
    /** For a task with a cache: true if it got its result from there, and else why not. */
    cached?: true;
    missed?: string;
    cause?: string;
  };
  errors: { type: "error"; job: string; code: ErrorCode; message: string };
  logs: { type: "stdout" | "stderr"; task: string; name: string; job: string; node: string; text: string };
  /** At most one a second for each node whose use has changed. */
  resources: { type: "use"; id: string; name: string; resources: NodeStatus["resources"] };
}

/** What `subscribe` and `history` can read. */
export type Topic = keyof Events;

export const TOPICS = [
  ...["nodes", "jobs", "actors", "executors"],
  ...["tasks", "errors", "logs", "resources"],
] as readonly Topic[] as readonly [Topic, ...Topic[]];

/** The events of one topic from one step. Each topic's events are numbered from 1. */
export interface EventPage {
  topic: Topic;
  at: Millis;
  /** The number of its last event. */
  last: number;
  events: Events[Topic][];
}

/** A page on its way to the store, which from then on needs to keep only the last `keep` events of its topic, and `room` bytes. */
export interface NewPage {
  page: EventPage;
  keep: number;
  room: number;
}
