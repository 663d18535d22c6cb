// What a node keeps about the work that it has been given.
import type Denque from "denque";
import type { Assignment, RunOrder } from "../../protocol/frames.js";
import type { AllocationId, AttemptId, JobId, Millis } from "../../protocol/ids.js";
import type { AttemptFailure } from "../../protocol/messages.js";
import type { ExecutorProcess } from "./process.js";

/** An attempt, from its order until its last report is on the way. */
export interface Work {
  readonly id: AttemptId;
  readonly assignment: Assignment;
  readonly order: RunOrder;
  readonly slot: Slot;
  phase: "fetching" | "queued" | "listed" | "reporting";
  /** The keys of the cached blobs that it keeps from eviction. */
  readonly pins: string[];
  /** Set once it is being stopped: what is reported, whatever its executor says. */
  verdict: AttemptFailure | null;
  /** Cancels its timeout, or the end of its grace time. */
  cancelTimer: (() => void) | null;
  /** While it has uploads, what it says waits behind them. */
  uploads: { last: Promise<void>; abort: AbortController } | null;
}

/** An allocation. Its attempts run one after the other. */
export interface Slot {
  readonly id: AllocationId;
  readonly queue: Denque<Work>;
  /** Those that an executor has been given and has not reported on. Only the first can have started. */
  list: Work[];
  executor: Executor | null;
  /** From its attempt's `blocked` until the core's `resumed`. */
  paused: boolean;
  /** Its list has outlasted the deadline. */
  overdue: boolean;
  deadlineTimer: NodeJS.Timeout | undefined;
}

export interface Executor {
  readonly process: ExecutorProcess;
  /** Its job and code. */
  readonly pool: string;
  readonly job: JobId;
  readonly folder: string;
  /** The slots that have a list in it. All but one at most are paused when it is given another. */
  readonly slots: Set<Slot>;
  loaded: boolean;
  /** It takes no more work, and is killed when it has none. */
  retiring: boolean;
  /** It may hold values that `readonly` tasks share. */
  shares: boolean;
  idleSince: Millis;
}
