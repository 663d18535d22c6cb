import type { Reach } from "../../protocol/cache.js";
import type { JobId, Millis, TaskId } from "../../protocol/ids.js";
import { Deadlines } from "../../state/deadlines.js";
import type { Job, ObjectRecord, Subscriber, Task } from "../../state/records.js";
import { Table } from "../../state/table.js";
import type { Tables } from "../../state/tables.js";

/** What a call is known by. No path, time or machine is a part of it. */
export interface Identity {
  readonly name: string;
  /** The hash of its `Reach`. */
  readonly code: string;
  /** Of its version and its other options that bear on its result. */
  readonly terms: string;
  /** For a program, of its binary. */
  readonly files: string | null;
  /** Of all its inputs, and of the first few one by one. Its plain arguments count as the first. */
  readonly inputs: string;
  readonly parts: readonly string[];
}

/** A call's outputs, from when it starts. With no `call`, it is a user's file that need not be uploaded again. */
export interface Entry extends Subscriber {
  /** Its tenant queue, and the hash of its identity or its file's `source`. */
  readonly id: string;
  readonly call:
    (Identity & { readonly task: TaskId; readonly job: JobId; readonly user: string; readonly missed: string }) | null;
  readonly objects: readonly ObjectRecord[];
  /** Null until all that its objects refer to has a value. */
  readonly size: { readonly bytes: number; readonly inRedis: number } | null;
  readonly made: Millis;
  readonly used: Millis;
  readonly due: Millis | null;
  // derived
  /** Equal calls that wait for it. */
  followers: Task[] | null;
  /** While it has no size: the objects that it reaches, and a walk through them that has paused at an unsettled one. */
  walk: Iterator<ObjectRecord, Entry["size"] | string> | null;
}

/** Kept while an entry has it, to say what has changed since. */
export interface CachedCode extends Pick<Reach, "parts"> {
  readonly id: string;
  // derived
  entries: number;
}

/** The entries of one tenant queue, each kind with the least recently used first. */
export interface QueueCache {
  readonly files: Set<Entry>;
  readonly results: Set<Entry>;
  bytes: number;
  inRedis: number;
  /** How many entries have each part, and the latest with each task's inputs. */
  readonly parts: Map<string, number>;
  readonly byInputs: Map<string, Entry>;
}

/** A task that hashes what the core cannot read. */
interface Digesting {
  readonly waiting: Task[];
  /** If it also hashes a program's files, their key in `programFiles`. */
  readonly files: string | null;
}

export class CacheState {
  readonly cache = new Table<string, Entry>();
  readonly cachedCode = new Table<string, CachedCode>();
  readonly queueCaches = new Map<string, QueueCache>();
  readonly cacheExpiries = new Deadlines<Entry>();
  /** By the task that has made it, or is making it. */
  readonly entryOfTask = new Map<TaskId, Entry>();
  /** How many entries have no size yet, and what all take of Redis. */
  readonly cacheTotals = { unsettled: 0, inRedis: 0, mayBeOver: false };
  /** Held tasks that are to be looked up. */
  readonly lookups = new Set<Task>();
  /** Why a task runs. It is not looked up again. */
  readonly misses = new WeakMap<Task, string>();
  readonly digesting = new Map<TaskId, Digesting>();
  readonly digestingOf = new WeakMap<ObjectRecord, TaskId>();
  /** What a job's programs were found to be a moment ago, or the task that is finding out. */
  readonly programFiles = new WeakMap<Job, Map<string, { hash: string; at: Millis } | TaskId>>();
  readonly filesOfTask = new WeakMap<Task, string>();
}

export type CacheTables = Tables & CacheState;
