// Runs each allocation's attempts one after the other, in lists, and hands back those that would wait too long.
import Denque from "denque";
import type { Result } from "../../protocol/chaining.js";
import type { RunOrder } from "../../protocol/frames.js";
import type { AllocationId, AttemptId, Millis } from "../../protocol/ids.js";
import type { AttemptFailure } from "../../protocol/messages.js";
import type { Log } from "../../support/log.js";
import { after } from "../../support/time.js";
import { crashOf, failureAround, timedOut } from "../failures.js";
import { monotonicNow } from "../protocol.js";
import type { TaskList } from "../protocol.js";
import type { Devices } from "./devices.js";
import { claimDevices, lackOfDevices } from "./gpus.js";
import type { Inputs } from "./inputs.js";
import { memoryLimitOf } from "./memory.js";
import type { Pool } from "./pool.js";
import type { Reporter } from "./reporter.js";
import { condemn } from "./work.js";
import type { Executor, Slot, SlotWork, Work } from "./work.js";

const LIST_LENGTH = 128;
/** With this much work left in its list, an executor need not be heard at once. */
const LONG_LIST: Millis = 8;
const KEPT_RESULTS = 256;
/** Several times what the core expects a whole queue to take. Past it, the rest is better off elsewhere. */
const LIST_DEADLINE: Millis = 100;

export interface SlotParts {
  works: Map<AttemptId, Work>;
  inputs: Inputs;
  pool: Pool;
  reporter: Reporter;
  devices: Devices;
  cancelGrace: Millis;
  nodeName: string;
  log: Log;
}

/** It may have passed its memory among others, so it gets a list to itself. */
function isOnTrial({ assignment, order }: SlotWork): boolean {
  return assignment.alone && memoryLimitOf(order.spec) > 0;
}

export class Slots {
  private readonly slots = new Map<AllocationId, Slot>();
  private readonly retry = (slot: Slot): void => this.advance(slot);
  /** What each allocation made last. It outlasts the slot, since the next link of a chain may be on its way. */
  private readonly results = new Map<AllocationId, Result>();
  private draining = false;

  constructor(private readonly parts: SlotParts) {}

  accept(order: RunOrder): void {
    const { works, inputs, reporter, devices, nodeName } = this.parts;
    const slot = this.slots.get(order.allocation) ?? this.open(order.allocation);
    const given = order.assignments.map((assignment): SlotWork => {
      const { attempt: id } = assignment;
      return {
        id,
        assignment,
        order,
        slot,
        phase: "queued",
        pins: [],
        verdict: null,
        cancelTimer: null,
        uploads: null,
        turn: null,
        crowd: null,
      };
    });
    if (this.draining || slot.paused || slot.overdue) reporter.giveBack(given.splice(0));
    const lack = lackOfDevices(devices, order, nodeName);
    if (lack) for (const work of given.splice(0)) reporter.fail(work, lack);
    for (const work of given) {
      works.set(work.id, work);
      slot.queue.push(work);
      const fetching = inputs.gather(work, order);
      if (!fetching) continue;
      work.phase = "fetching";
      fetching.then(
        () => work.phase === "fetching" && ((work.phase = "queued"), this.advance(slot)),
        (error: unknown) => work.phase === "fetching" && this.stop(work, failureAround(error)),
      );
    }
    this.advance(slot);
  }

  /** The executor has imported its code, so its tasks' clocks start. */
  loaded(executor: Executor): void {
    executor.loaded = true;
    for (const slot of executor.slots) this.startClocks(slot);
  }

  /** Call before it is reported on. Within a list, the executor hands results on itself. */
  remember({ slot, turn, verdict }: SlotWork, result: Result & { millis: Millis }): void {
    const { results } = this;
    const executor = slot.executor as Executor;
    executor.pace = Math.min(result.millis, 1.5 * executor.pace + 0.002);
    if ((slot.list.length - 1) * executor.pace >= LONG_LIST) executor.process.letReportsGather();
    if (slot.list.length > 1 || turn?.last || verdict) return;
    results.delete(slot.id);
    results.set(slot.id, result);
    if (results.size > KEPT_RESULTS) results.delete(results.keys().next().value as AllocationId);
  }

  /** These attempts have left their executor's list. The caller reports on them. */
  delist(slot: Slot, works: SlotWork[]): void {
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

  /** Hands back attempts of one list that its executor will not start. */
  skip(works: SlotWork[]): void {
    const slot = works[0]?.slot;
    if (!slot) return;
    this.parts.reporter.giveBack(works);
    this.delist(slot, works);
    this.advance(slot);
  }

  onExit(executor: Executor, how: string): void {
    const { reporter, nodeName, log } = this.parts;
    const slots = [...executor.slots];
    // Among several, nobody knows whose fault it was.
    const kind = slots.length > 1 ? "bumped" : "crash";
    for (const slot of slots) {
      const works = [...slot.list];
      const [running, ...unstarted] = works as [SlotWork, ...SlotWork[]];
      const error = crashOf(running.order.spec, nodeName, how);
      if (!running.verdict) log.warn(error.message);
      reporter.giveBack(unstarted);
      reporter.fail(running, { kind, error, names: [] });
      this.delist(slot, works);
      this.advance(slot);
    }
  }

  /** Its attempt is waiting in `get`, and gives up what is queued behind it. */
  pause(slot: Slot): void {
    slot.paused = true;
    this.giveBackQueue(slot);
  }

  resume(allocation: AllocationId): void {
    const slot = this.slots.get(allocation);
    if (!slot) return;
    slot.paused = false;
    this.advance(slot);
  }

  /** Ends an attempt with `verdict`. One that runs has its signal aborted, and is killed when the grace time is over. */
  stop(work: SlotWork, verdict: AttemptFailure, force = false): void {
    const { slot, phase } = work;
    const standing = condemn(work, verdict, force);
    if (!standing) return;
    if (phase !== "listed") {
      slot.queue.removeOne(slot.queue.toArray().indexOf(work));
      this.parts.reporter.fail(work, verdict);
      return this.advance(slot);
    }
    const executor = slot.executor as Executor;
    const kill = (): void => {
      // One that is further down its list is handed back at the list's deadline, or comes up first.
      if (slot.list[0] === work) executor.process.kill();
      else work.cancelTimer = after(LIST_DEADLINE, kill);
    };
    executor.process.send({ type: "stop", attempt: work.id, error: standing.error });
    work.cancelTimer?.();
    work.cancelTimer = after(force ? 0 : this.parts.cancelGrace, kill);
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
  advance(slot: Slot): void {
    const { queue } = slot;
    const first = queue.peekFront();
    if (slot.list.length > 0 || slot.paused) return;
    const { pool, devices } = this.parts;
    if (!first)
      return void (this.slots.get(slot.id) === slot && (this.slots.delete(slot.id), devices.release(slot.id)));
    if (first.phase !== "queued") return;
    const { order, assignment } = first;
    const grant = claimDevices(this.parts, order, first, slot, this.retry);
    if (!grant) return;
    const executor = (slot.executor = pool.acquire(slot, order, assignment.alone, grant));
    // An executor that is still starting would miss the deadline.
    const inTime = Math.ceil(LIST_DEADLINE / 2 / executor.pace);
    const length = executor.loaded && !isOnTrial(first) ? Math.min(LIST_LENGTH, inTime, pool.tasksLeft(executor)) : 1;
    const fits = (work: SlotWork | undefined): boolean =>
      work?.phase === "queued" && work.order.spec.code === order.spec.code && (work === first || !isOnTrial(work));
    while (slot.list.length < length && fits(queue.peekFront())) slot.list.push(queue.shift() as SlotWork);

    const specs: TaskList["specs"] = [];
    const assignments = slot.list.map((work, index) => {
      const { spec } = work.order;
      work.phase = "listed";
      executor.shares ||= spec.readonly;
      if (specs.at(-1)?.[1] !== spec) specs.push([index, spec]);
      return work.assignment;
    });
    const previous = assignment.after && this.results.get(slot.id);
    const deadline = monotonicNow() + LIST_DEADLINE;
    executor.process.send({ type: "run", deadline, inlineLimit: order.inlineLimit, assignments, specs, previous });
    if (executor.loaded) this.startClocks(slot);
  }

  private open(id: AllocationId): Slot {
    const slot: Slot = {
      id,
      queue: new Denque(),
      list: [],
      executor: null,
      paused: false,
      overdue: false,
      deadlineTimer: undefined,
    };
    this.slots.set(id, slot);
    return slot;
  }

  private startClocks(slot: Slot): void {
    const deadline = monotonicNow() + LIST_DEADLINE;
    const check = (): void => {
      // A timer may fire early, after a long turn of the event loop.
      if (monotonicNow() <= deadline)
        return void (slot.deadlineTimer = setTimeout(check, deadline - monotonicNow() + 1));
      const timer = slot.deadlineTimer;
      slot.executor?.process.readReports();
      // After one more poll, every result from before the deadline has been read, so only the first can be running.
      setImmediate(() => slot.deadlineTimer === timer && slot.list.length > 0 && this.reclaim(slot));
    };
    slot.deadlineTimer = setTimeout(check, LIST_DEADLINE + 1);
    this.startTimeout(slot.list[0] as SlotWork);
  }

  private reclaim(slot: Slot): void {
    slot.overdue = true;
    this.parts.reporter.giveBack(slot.list.splice(1));
    this.giveBackQueue(slot);
  }

  private giveBackQueue(slot: Slot): void {
    this.parts.reporter.giveBack(slot.queue.toArray());
    slot.queue.clear();
    this.advance(slot);
  }

  private startTimeout(work: SlotWork): void {
    const { spec } = work.order;
    if (spec.timeout !== null && !work.verdict)
      work.cancelTimer = after(spec.timeout, () => this.stop(work, timedOut(spec)));
  }
}
