// Runs each allocation's attempts one after the other, in lists, and hands back those that would wait too long.
import Denque from "denque";
import type { RunOrder } from "../../protocol/frames.js";
import type { AllocationId, AttemptId, Millis } from "../../protocol/ids.js";
import type { AttemptFailure } from "../../protocol/messages.js";
import { show } from "../../protocol/units.js";
import type { Log } from "../../support/log.js";
import { after } from "../../support/time.js";
import { crashOf, failureAround, timedOut } from "../failures.js";
import { monotonicNow, type TaskList } from "../protocol.js";
import type { Devices } from "./resources/devices.js";
import { claimDevices, lackOfDevices } from "./resources/device-claims.js";
import type { Inputs } from "./objects/inputs.js";
import { memoryLimitOf } from "./resources/memory.js";
import type { Pool } from "./executors/pool.js";
import type { Reporter } from "./reporter.js";
import type { Watchdog } from "./executors/watchdog.js";
import { type Executor, killExecutor, setVerdict, type Slot, type SlotWork, type Work } from "./work.js";
import { isForeign, stepsAside } from "../../protocol/spec-traits.js";
import { feed } from "./feeding.js";

const LIST_LENGTH = 128;
/** Several times what the core expects a whole queue to take. Past it, the rest is better off elsewhere. */
const LIST_DEADLINE: Millis = 100;

export interface SlotParts {
  works: Map<AttemptId, Work>;
  inputs: Inputs;
  pool: Pool;
  reporter: Reporter;
  watchdog: Watchdog;
  devices: Devices;
  cancelGrace: Millis;
  nodeName: string;
  log: Log;
}

/** It may have passed its memory among others, so it gets a list to itself. */
function isOnTrial({ assignment, order }: SlotWork): boolean {
  return assignment.alone && memoryLimitOf(order.spec) > 0;
}

function newSlot(id: AllocationId): Slot {
  return {
    id,
    queue: new Denque(),
    resuming: [],
    list: [],
    executor: null,
    paused: false,
    overdue: false,
    deadlineTimer: undefined,
  };
}

export class Slots {
  private readonly slots = new Map<AllocationId, Slot>();
  private readonly retry = (slot: Slot): void => this.advance(slot);
  /** Those whose first attempt waits for a result from another. */
  private readonly unfed = new Set<Slot>();
  private draining = false;

  constructor(private readonly parts: SlotParts) {}

  accept(order: RunOrder): void {
    const { works, reporter, devices, nodeName } = this.parts;
    const slot = this.slots.get(order.allocation) ?? this.open(order.allocation);
    const given = order.assignments.map((assignment, index): SlotWork => ({
      id: assignment.attempt,
      assignment,
      order,
      slot,
      isShort: index > 0 || slot.list.length + slot.queue.length > 0,
      phase: "queued",
      pins: [],
      verdict: null,
      cancelTimer: null,
      uploads: null,
      turn: null,
      dedicated: null,
    }));
    if (this.draining || slot.paused || slot.overdue) reporter.giveBack(given.splice(0));
    const lack = lackOfDevices(devices, order, nodeName);
    if (lack) for (const work of given.splice(0)) reporter.fail(work, lack);
    for (const work of given) {
      works.set(work.id, work);
      slot.queue.push(work);
      this.gather(work);
    }
    this.advance(slot);
  }

  /** The executor has imported its code, so its tasks' clocks start. */
  loaded(executor: Executor): void {
    executor.loaded = true;
    for (const slot of executor.slots) this.startClocks(slot);
  }

  /** An attempt that an executor had has ended, and was reported on. */
  ended(work: SlotWork, millis: Millis | undefined): void {
    const { slot } = work;
    const executor = slot.executor as Executor;
    if (millis !== undefined) executor.pace = Math.min(millis, 1.5 * executor.pace + 0.002);
    this.delist(slot, [work]);
    this.advance(slot);
    if (this.unfed.size > 0) for (const other of [...this.unfed]) this.advance(other);
  }

  /** These attempts have left their executor's list. The caller reports on them. */
  private delist(slot: Slot, works: SlotWork[]): void {
    const [head] = slot.list;
    if (works.length === 1 && works[0] === head) slot.list.shift();
    else slot.list = slot.list.filter((work) => !works.includes(work));
    for (const work of works) work.cancelTimer?.();
    const [next] = slot.list;
    if (next) return void (next !== head && this.startTimeout(next));
    clearTimeout(slot.deadlineTimer);
    if (slot.executor) this.parts.pool.release(slot.executor, slot);
    slot.executor = null;
    slot.overdue = false;
    // Not only after the uploads: the core gives the GPU to another as soon as the attempt has computed.
    this.parts.devices.release(slot.id);
  }

  /** For attempts of one list that its executor will not start. One that lacks a result may get it here. */
  skip(works: SlotWork[]): void {
    const [first] = works;
    if (!first) return;
    const { slot } = first;
    if (first.assignment.after?.some(Boolean)) this.requeue(slot, works);
    else this.parts.reporter.giveBack(works);
    this.delist(slot, works);
    this.advance(slot);
  }

  onExit(executor: Executor, how: string): void {
    const { reporter, nodeName, log } = this.parts;
    const slots = [...executor.slots];
    // Among several, nobody knows whose fault it was.
    const kind = slots.length > 1 || executor.hasLeftovers ? "bumped" : "crash";
    for (const slot of slots) {
      const works = [...slot.list];
      const [running, ...unstarted] = works as [SlotWork, ...SlotWork[]];
      const error = crashOf(running.order.spec, nodeName, how);
      if (!running.verdict && !running.failure) log.warn(error.message);
      reporter.giveBack(unstarted);
      reporter.fail(running, { kind, error, names: [] });
      this.delist(slot, works);
      this.advance(slot);
    }
  }

  /** It is waiting in `get`. What is queued behind it goes on if it steps aside, and else goes back. */
  pause(work: SlotWork): void {
    const { slot, order } = work;
    this.requeue(slot, slot.list.splice(1));
    if (!stepsAside(order.spec)) {
      slot.paused = true;
      return this.giveBackQueue(slot);
    }
    this.move(work, { ...newSlot(slot.id), paused: true });
    this.advance(slot);
    for (const other of [...this.unfed]) this.advance(other);
  }

  /** `work` is undefined if it has ended meanwhile. */
  resume(allocation: AllocationId, work: SlotWork | undefined): void {
    const slot = this.slots.get(allocation) ?? (work && this.open(allocation));
    if (!slot) return;
    if (!work || work.slot === slot) {
      if (work) slot.executor?.process.send({ type: "resumed", attempt: work.id });
      slot.paused = false;
    } else {
      slot.resuming.push(work);
      if (slot.overdue) this.giveBackQueue(slot);
    }
    this.advance(slot);
  }

  /** Ends an attempt with `verdict`. One that runs has its signal aborted, and is killed when the grace time is over. */
  stop(work: SlotWork, verdict: AttemptFailure, force = false): void {
    const { slot, phase } = work;
    const standing = setVerdict(work, verdict, force);
    if (!standing) return;
    if (phase !== "listed") {
      slot.queue.removeOne(slot.queue.toArray().indexOf(work));
      this.parts.reporter.fail(work, verdict);
      return this.advance(slot);
    }
    const executor = slot.executor as Executor;
    const kill = (): void => {
      // One that is further down its list is handed back at the list's deadline, or comes up first.
      if (slot.list[0] === work) killExecutor(executor);
      else work.cancelTimer = after(LIST_DEADLINE, kill);
    };
    executor.process.send({ type: "stop", attempt: work.id, error: standing.error });
    work.cancelTimer?.();
    work.cancelTimer = after(force ? 0 : this.parts.cancelGrace, kill);
  }

  /** It has failed, and what it left running has the grace time to stop, unless that `isStuck`. */
  linger(work: SlotWork, isStuck: boolean): void {
    const executor = work.slot.executor as Executor;
    const kill = (): void =>
      killExecutor(executor, `was ended for what task ${show(work.order.spec.name)} had left running`);
    if (isStuck) return kill();
    if (work.verdict) return;
    work.cancelTimer?.();
    work.cancelTimer = after(this.parts.cancelGrace, kill);
  }

  /** Takes no more work, and hands back what has not reached an executor. */
  drain(): void {
    this.draining = true;
    for (const slot of this.slots.values()) this.giveBackQueue(slot);
  }

  close(): void {
    for (const slot of this.slots.values()) clearTimeout(slot.deadlineTimer);
    for (const work of this.parts.works.values()) {
      work.phase = "reporting";
      work.cancelTimer?.();
      work.uploads?.abort();
    }
  }

  /** Gives the slot's executor its next list, if it has finished the last. */
  private advance(slot: Slot): void {
    const { queue } = slot;
    if (slot.list.length > 0 || slot.paused || this.resumeNext(slot)) return;
    const { works, reporter, pool, devices } = this.parts;
    const first = this.firstReady(slot);
    if (!first) {
      if (!queue.isEmpty() || this.slots.get(slot.id) !== slot) return;
      this.slots.delete(slot.id);
      devices.release(slot.id);
      return;
    }
    const { order, assignment } = first;
    const grant = claimDevices(this.parts, order, first, slot, this.retry);
    if (!grant) return;
    const executor = (slot.executor = pool.acquire(slot, order, assignment.alone, grant, first.isShort));
    // An executor that is still starting would miss the deadline.
    const inTime = Math.ceil(LIST_DEADLINE / 2 / executor.pace);
    const length = executor.loaded && !isOnTrial(first) ? Math.min(LIST_LENGTH, inTime, pool.tasksLeft(executor)) : 1;
    const fits = (work: SlotWork | undefined): boolean =>
      work?.phase === "queued" && work.order.spec.code === order.spec.code && (work === first || !isOnTrial(work));
    while (slot.list.length < length && fits(queue.peekFront())) {
      const work = queue.peekFront() as SlotWork;
      const fed = feed(work, works, reporter);
      if (fed === "fetch") this.gather(work);
      if (fed !== "ready") break;
      work.phase = "listed";
      slot.list.push(queue.shift() as SlotWork);
    }

    const specs: TaskList["specs"] = [];
    const assignments = slot.list.map((work, index) => {
      const { spec } = work.order;
      executor.shares ||= spec.readonly || isForeign(spec);
      if (work.assignment.charged?.isLimited) this.parts.watchdog.add(executor.process);
      if (specs.at(-1)?.[1] !== spec) specs.push([index, spec]);
      return work.assignment;
    });
    const deadline = monotonicNow() + LIST_DEADLINE;
    executor.process.send({ type: "run", deadline, inlineLimit: order.inlineLimit, assignments, specs });
    if (executor.loaded) this.startClocks(slot);
  }

  private open(id: AllocationId): Slot {
    const slot = newSlot(id);
    this.slots.set(id, slot);
    return slot;
  }

  private gather(work: SlotWork): void {
    const fetching = this.parts.inputs.gather(work, work.order);
    if (!fetching) return;
    work.phase = "fetching";
    fetching.then(
      () => work.phase === "fetching" && ((work.phase = "queued"), this.advance(work.slot)),
      (error: unknown) => work.phase === "fetching" && this.stop(work, failureAround(error)),
    );
  }

  /** The first of the queue, once it has all its inputs. It waits for another slot no longer than a list may take. */
  private firstReady(slot: Slot): SlotWork | undefined {
    const { works, reporter } = this.parts;
    for (;;) {
      const first = slot.queue.peekFront();
      const fed = first?.phase === "queued" ? feed(first, works, reporter) : undefined;
      if (fed === "later") {
        if (!this.unfed.has(slot)) slot.deadlineTimer = setTimeout(() => this.giveBackQueue(slot), LIST_DEADLINE);
        return void this.unfed.add(slot);
      }
      this.stopWaiting(slot);
      if (!first || !fed) return undefined;
      if (fed === "ready") return first;
      if (fed === "fetch") this.gather(first);
      else reporter.giveBack([slot.queue.shift() as SlotWork]);
    }
  }

  private stopWaiting(slot: Slot): void {
    if (this.unfed.delete(slot)) clearTimeout(slot.deadlineTimer);
  }

  private resumeNext(slot: Slot): boolean {
    let work = slot.resuming.shift();
    while (work && work.phase !== "listed") work = slot.resuming.shift();
    if (!work) return false;
    this.stopWaiting(slot);
    this.move(work, slot);
    slot.executor?.process.send({ type: "resumed", attempt: work.id });
    this.startDeadline(slot);
    return true;
  }

  /** Takes a started attempt, which is alone in its list, to an empty slot with its executor. */
  private move(work: SlotWork, to: Slot): void {
    const from = work.slot;
    const executor = from.executor as Executor;
    clearTimeout(from.deadlineTimer);
    executor.slots.delete(from);
    executor.slots.add(to);
    Object.assign(from, { list: [], executor: null, overdue: false, deadlineTimer: undefined });
    Object.assign(to, { list: [work], executor });
    work.slot = to;
  }

  /** Puts attempts that an executor will not start back at the front. */
  private requeue(slot: Slot, works: SlotWork[]): void {
    for (const work of works.toReversed()) {
      if (work.verdict || this.draining || slot.overdue) {
        this.parts.reporter.giveBack([work]);
      } else {
        work.cancelTimer?.();
        work.phase = "queued";
        slot.queue.unshift(work);
      }
    }
  }

  private startClocks(slot: Slot): void {
    this.startDeadline(slot);
    this.startTimeout(slot.list[0] as SlotWork);
  }

  private startDeadline(slot: Slot): void {
    const deadline = monotonicNow() + LIST_DEADLINE;
    const check = (): void => {
      // A timer may fire early, after a long turn of the event loop.
      if (monotonicNow() <= deadline)
        return void (slot.deadlineTimer = setTimeout(check, deadline - monotonicNow() + 1));
      const timer = slot.deadlineTimer;
      // After one more poll, every result from before the deadline has been read, so only the first can be running.
      setImmediate(() => slot.deadlineTimer === timer && slot.list.length > 0 && this.reclaim(slot));
    };
    slot.deadlineTimer = setTimeout(check, LIST_DEADLINE + 1);
  }

  private reclaim(slot: Slot): void {
    slot.overdue = true;
    this.parts.reporter.giveBack(slot.list.splice(1));
    this.giveBackQueue(slot);
  }

  private giveBackQueue(slot: Slot): void {
    this.parts.reporter.giveBack(slot.queue.toArray());
    slot.queue.clear();
    for (const work of slot.overdue ? slot.resuming.splice(0) : []) {
      if (work.phase !== "listed") continue;
      this.parts.reporter.say(work, { type: "blocked", attempt: work.id, isLate: true });
      this.parts.reporter.say(work, { type: "resume", attempt: work.id });
    }
    this.advance(slot);
  }

  private startTimeout(work: SlotWork): void {
    const { spec } = work.order;
    if (spec.timeout !== null && !work.verdict)
      work.cancelTimer = after(spec.timeout, () => this.stop(work, timedOut(spec)));
  }
}
