// What a node keeps about the work that it has been given.
import type Denque from "denque";
import type { Assignment, CallOrder, RunOrder } from "../../protocol/frames.js";
import type { AllocationId, AttemptId, JobId, Millis } from "../../protocol/ids.js";
import type { AttemptFailure } from "../../protocol/messages.js";
import type { Pin } from "./cache.js";
import type { Grant } from "./devices.js";
import type { ExecutorProcess } from "./process.js";

/** An attempt, from its order until its last report is on the way. */
interface WorkBase {
  readonly id: AttemptId;
  readonly assignment: Assignment;
  phase: "fetching" | "queued" | "listed" | "reporting";
  /** The cached blobs that it has yet to read. */
  readonly pins: Pin[];
  /** Set once it is being stopped: what is reported, whatever its executor says. */
  verdict: AttemptFailure | null;
  /** Cancels its timeout, or the end of its grace time. */
  cancelTimer: (() => void) | null;
  /** Set once it has an upload. */
  uploads: AbortController | null;
  turn: Turn | null;
}

/** What attempts say waits here behind their uploads. An actor's calls share the turn of its life. */
interface Turn {
  last: Promise<void> | null;
}

export interface SlotWork extends WorkBase {
  readonly order: RunOrder;
  readonly slot: Slot;
  readonly crowd: null;
}

export interface CrowdWork extends WorkBase {
  readonly order: RunOrder | CallOrder;
  readonly slot: null;
  readonly crowd: Crowd;
  /** What its executor last said of it. */
  heard: "nothing" | "began" | "heard";
}

export type Work = SlotWork | CrowdWork;

/** The first verdict stands. Gives it unless there is nothing to stop, or nothing new to tell the attempt. */
export function condemn(work: Work, verdict: AttemptFailure, force: boolean): AttemptFailure | undefined {
  const isDue = work.phase !== "reporting" && (force || !work.verdict);
  work.verdict ??= verdict;
  work.uploads?.abort();
  return isDue ? work.verdict : undefined;
}

export function hasStarted(work: Work): boolean {
  return work.phase === "reporting" || (work.slot ? work.slot.list[0] === work : work.heard !== "nothing");
}

export function executorOf(work: Work): Executor | null {
  return work.phase === "listed" ? (work.slot ?? work.crowd).executor : null;
}

/** An allocation that has an executor to itself: an actor with its calls, or tasks that run at once. */
export interface Crowd {
  readonly id: AllocationId;
  executor: Executor | null;
  life: CrowdWork | null;
  /** What the life itself reported that it died of. */
  death: string | null;
  /** All that have not been reported on, in the order of their coming. */
  readonly works: Set<CrowdWork>;
}

/** An allocation. Its attempts run one after the other. */
export interface Slot {
  readonly id: AllocationId;
  readonly queue: Denque<SlotWork>;
  /** Those that an executor has been given and has not reported on. Only the first can have started. */
  list: SlotWork[];
  executor: Executor | null;
  /** From its attempt's `blocked` until the core's `resumed`. */
  paused: boolean;
  /** Its list has outlasted the deadline. */
  overdue: boolean;
  deadlineTimer: NodeJS.Timeout | undefined;
}

export interface Executor {
  /** About what its tasks take. It falls at once and rises slowly, so that one slow task changes little. */
  pace: Millis;
  readonly process: ExecutorProcess;
  /** Its job and code. */
  readonly pool: string;
  readonly job: JobId;
  readonly folder: string;
  /** The GPUs that it sees. CUDA reads them once, so they never change. */
  readonly devices: Grant;
  /** The slots that have a list in it. All but one at most are paused when it is given another. */
  readonly slots: Set<Slot>;
  crowd: Crowd | null;
  loaded: boolean;
  /** It takes no more work, and is killed when it has none. */
  retiring: boolean;
  /** It may hold values that `readonly` tasks share. */
  shares: boolean;
  /** How many attempts it has ended. */
  done: number;
  idleSince: Millis;
  /** When its memory was last held against the limit for recycling. */
  weighedAt: Millis;
}

export function isIdle({ slots, crowd }: Executor): boolean {
  return slots.size === 0 && !crowd;
}

export function poolOf({ job, spec }: RunOrder): string {
  return `${job} ${spec.code}`;
}
