// What executors have last said of work that only waits. They say it again and again, so none of it is stored.
import type { AttemptId, Millis, ObjectId } from "../../protocol/ids.js";
import type { Attempt } from "../../state/records.js";
import type { Member } from "../actors/state.js";
import type { TargetTables } from "../targets/state.js";

/** An actor's calls that only wait: for which objects, and whether they have all its turns. */
export interface Waits {
  readonly at: Millis;
  readonly awaited: Map<AttemptId, ObjectId[]>;
  readonly isFull: boolean;
}

export class DeadlockState {
  readonly waits = new WeakMap<Member, Waits>();
  /** When each task that waits in `get` last had nothing else going. */
  readonly quietAt = new WeakMap<Attempt, Millis>();
}

export type DeadlockTables = TargetTables & DeadlockState;
