// What a node keeps about the work that it has been given.
import type Denque from "denque";
import type { Assignment, CallOrder, RunOrder } from "../../protocol/frames.js";
import type { AllocationId, AttemptId, JobId, Millis } from "../../protocol/ids.js";
import type { AttemptFailure } from "../../protocol/messages.js";
import type { Pin } from "./objects/cache.js";
import type { Grant } from "./resources/devices.js";
import type { ExecutorProcess } from "./executors/process.js";

/** An attempt, from its order until its last report is on the way. */
interface WorkBase {
  readonly id: AttemptId;
  readonly assignment: Assignment;
  phase: "fetching" | "queued" | "listed" | "reporting";
  /** The cached blobs that it has yet to read. */
  readonly pins: Pin[];
  /** Set once it is being stopped: what is reported, whatever its executor says. */
  verdict: AttemptFailure | null;
  /** What it has failed with, while something of it still runs. */
  failure?: AttemptFailure;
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
  slot: Slot;
  /** It was queued behind another, so the core expects it to be short. */
  readonly isShort: boolean;
  readonly dedicated: null;
}

export interface DedicatedWork extends WorkBase {
  readonly order: RunOrder | CallOrder;
  readonly slot: null;
  readonly dedicated: DedicatedSlot;
  /** What its executor last said of it. */
  heard: "nothing" | "began" | "heard";
  /** When it began, moved on by the time for which others have blocked the event loop. */
  clockStart: Millis;
  /** It is over but will not stop, and is reported when its executor has been killed. */
  isHeld: boolean;
}

export type Work = SlotWork | DedicatedWork;

/** The first verdict stands. Gives it unless there is nothing to stop, or nothing new to tell the attempt. */
export function setVerdict(work: Work, verdict: AttemptFailure, force: boolean): AttemptFailure | undefined {
  const isDue = work.phase !== "reporting" && (force || !work.verdict);
  work.verdict ??= verdict;
  work.uploads?.abort();
  return isDue ? work.verdict : undefined;
}

export function hasStarted(work: Work): boolean {
  return work.phase === "reporting" || (work.slot ? work.slot.list[0] === work : work.heard !== "nothing");
}

export function executorOf(work: Work): Executor | null {
  return work.phase === "listed" ? (work.slot ?? work.dedicated).executor : null;
}

/** An allocation that has an executor to itself: an actor with its calls, or tasks that run at once. */
export interface DedicatedSlot {
  readonly id: AllocationId;
  executor: Executor | null;
  life: DedicatedWork | null;
  /** What the life itself reported that it died of. */
  death: string | null;
  /** It takes no more calls, and its executor is killed once the others have ended. */
  isClosing: boolean;
  /** All that have not been reported on, in the order of their coming. */
  readonly works: Set<DedicatedWork>;
}

/** An allocation. Its attempts run one after the other. One that steps aside waits in a slot of its own. */
export interface Slot {
  readonly id: AllocationId;
  readonly queue: Denque<SlotWork>;
  /** Those that have stepped aside, and go on here before the queue does. */
  readonly resuming: SlotWork[];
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
  readonly code: RunOrder["code"];
  readonly version: string;
  readonly folder: string;
  /** The GPUs that it sees. CUDA reads them once, so they never change. */
  readonly devices: Grant;
  /** The heap limit that it was started with, or 0 for V8's own. */
  readonly heap: number;
  /** The slots that have a list in it. All but one at most are paused when it is given another. */
  readonly slots: Set<Slot>;
  dedicated: DedicatedSlot | null;
  loaded: boolean;
  /** It takes no more work, and is killed when it has none. */
  retiring: boolean;
  /** Earlier tasks have left something running in it. */
  hasLeftovers: boolean;
  isShareable: boolean;
  /** It may hold large arguments that `readonly` tasks share, or that a foreign process keeps. */
  shares: boolean;
  /** How many attempts it has ended. */
  done: number;
  idleSince: Millis;
  /** When its memory was last held against the limit for recycling. */
  weighedAt: Millis;
}

export function isIdle({ slots, dedicated }: Executor): boolean {
  return slots.size === 0 && !dedicated;
}

/** Its last reports may leave it idle before its exit is seen, and it must not be given work then. */
export function killExecutor(executor: Executor, fault?: string): void {
  executor.retiring = true;
  executor.process.kill(fault);
}

export function poolOf({ job, spec }: RunOrder): string {
  return `${job} ${spec.code}`;
}
