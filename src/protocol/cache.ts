// What the cache knows a call by, and what operators see of it.
import type { Millis, ObjectId } from "./ids.js";

/** The option `cache`, in a spec. */
export interface CacheTerms {
  ttl: Millis | null;
  version: string | null;
  /** For a program: its command, and the files of the node that its arguments name. */
  files?: string[] | undefined;
  /** The `PATH` on which that command is looked for, if the call sets one. */
  path?: string | undefined;
}

/** The code that one task can reach. Its `parts` serve only to say what has changed. */
export interface Reach {
  hash: string;
  parts: [label: string, hash: string][];
}

/** By the names of tasks, and under these two. */
export type Reaches = [task: string, reach: Reach][];
export const OTHER_TASKS = "";
export const BUILT_IN_TASKS = "heddle:";

export type CacheMessage =
  /** From `heddle:digest`: the hash of each of its inputs, and of its spec's `files`. */
  | { type: "digests"; hashes: string[]; files: string | null }
  /** The node's files are not those that the call was looked up with. */
  | { type: "otherFiles" }
  /** Its blob is gone, or damaged. */
  | { type: "lost"; id: ObjectId };

export interface CacheRow {
  /** That of the call that made it. */
  id: string;
  name: string;
  queue: string;
  size: number;
  made: Millis;
  used: Millis;
  /** Why that call was not cached already. */
  missed: string;
}

export const HIT = "It got its result from the cache.";

export function describeMiss(missed: string): string {
  return `It missed: ${missed}.`;
}
