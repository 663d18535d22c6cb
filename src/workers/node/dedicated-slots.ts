// Runs actors, and tasks with a `concurrency`. Each such allocation has an executor to itself, which says what it begins.
import type { ErrorRecord } from "../../protocol/errors.js";
import type { Assignment, CallOrder, RunOrder } from "../../protocol/frames.js";
import type { AllocationId, Millis } from "../../protocol/ids.js";
import type { AttemptFailure, FailureKind } from "../../protocol/messages.js";
import { show } from "../../protocol/units.js";
import { after } from "../../support/time.js";
import { crashOf, failureAround, shuttingDown, timedOut } from "../failures.js";
import { claimDevices, lackOfDevices } from "./resources/device-claims.js";
import { lastToRun, SharedTimeouts } from "./shared-timeouts.js";
import type { SlotParts } from "./slots.js";
import { type DedicatedSlot, type DedicatedWork, type Executor, killExecutor, setVerdict } from "./work.js";
import { isForeign } from "../../protocol/spec-traits.js";

/** How long an executor has to show that it is not stuck, however short the grace is. It may only be busy. */
const PATIENCE: Millis = 2000;
const LOOK_AGAIN: Millis = 50;

/** How long a call that will not stop waits for its neighbours. Those that are left then run again, uncharged. */
const LONGEST_HOLD: Millis = 10_000;

function newWork(dedicated: DedicatedSlot, order: RunOrder | CallOrder, assignment: Assignment): DedicatedWork {
  return {
    id: assignment.attempt,
    assignment,
    order,
    slot: null,
    dedicated,
    phase: "fetching",
    heard: "nothing",
    clockStart: 0,
    isHeld: false,
    pins: [],
    verdict: null,
    cancelTimer: null,
    uploads: null,
    turn: dedicated.life?.turn ?? (order.spec.life ? { last: null } : null),
  };
}

export class DedicatedSlots {
  private readonly dedicatedSlots = new Map<AllocationId, DedicatedSlot>();
  readonly timeouts = new SharedTimeouts((work) => this.stop(work, timedOut(work.order.spec)));
  private draining = false;

  constructor(private readonly parts: SlotParts) {}

  accept(order: RunOrder): void {
    const { works, inputs, reporter, devices, nodeName } = this.parts;
    const id = order.allocation;
    const dedicated = this.dedicatedSlots.get(id) ?? {
      id,
      executor: null,
      life: null,
      death: null,
      isClosing: false,
      works: new Set(),
    };
    const given = order.assignments.map((assignment) => newWork(dedicated, order, assignment));
    if (this.draining || dedicated.isClosing) return reporter.giveBack(given);
    const lack = lackOfDevices(devices, order, nodeName);
    if (lack) return given.forEach((work) => reporter.fail(work, lack));
    this.dedicatedSlots.set(id, dedicated);
    const ready = given.filter((work) => {
      works.set(work.id, work);
      dedicated.works.add(work);
      if (order.spec.life) dedicated.life = work;
      const fetching = inputs.gather(work, order);
      fetching?.then(
        () => work.phase === "fetching" && this.start(dedicated, order, [work]),
        (error: unknown) => work.phase === "fetching" && this.stop(work, failureAround(error)),
      );
      return !fetching;
    });
    if (ready.length > 0) this.start(dedicated, order, ready);
  }

  /** The executor fetches what they need, so that they stay in order. */
  acceptCalls(order: CallOrder): void {
    const { works, reporter } = this.parts;
    const life = works.get(order.life);
    if (!life?.dedicated || life.phase !== "listed" || life.verdict || this.draining)
      return reporter.handBack(order.assignments.map(({ attempt }) => attempt));
    const calls = order.assignments.map((assignment) => newWork(life.dedicated, order, assignment));
    for (const call of calls) {
      works.set(call.id, call);
      life.dedicated.works.add(call);
    }
    this.send(life.dedicated, order, calls);
    this.parts.pool.noteCall(life.dedicated.executor as Executor);
  }

  began(work: DedicatedWork): void {
    const { spec } = work.order;
    work.heard = "began";
    if (spec.timeout === null || work.verdict) return;
    if (work.dedicated.life) work.cancelTimer = after(spec.timeout, () => this.stop(work, timedOut(spec)));
    else this.timeouts.start(work);
  }

  /** It has failed, and what it left running has the grace time to stop, unless that `isStuck`. */
  linger(work: DedicatedWork, isStuck: boolean): void {
    if (isStuck) return this.hold(work);
    if (work.verdict) return;
    work.cancelTimer?.();
    work.cancelTimer = after(this.parts.cancelGrace, () => this.hold(work));
  }

  /** The caller has reported on it. */
  ended(work: DedicatedWork): void {
    const { dedicated } = work;
    const { executor, life, works } = dedicated;
    work.cancelTimer?.();
    works.delete(work);
    if (work === life && executor) executor.process.kill("was ended with its actor");
    else if (life && this.draining && works.size === 1) this.stopLife(life);
    if (dedicated.isClosing) this.killIfOnlyHeld(dedicated);
    if (works.size > 0) return;
    this.dedicatedSlots.delete(dedicated.id);
    if (executor) this.parts.pool.vacate(executor);
    this.parts.devices.release(dedicated.id);
  }

  /**
   * A life is killed at once. Anything else has its signal aborted. If it does not end it is left behind, unless it may
   * run again or is charged to a target: then it is reported only once its executor is dead.
   */
  stop(work: DedicatedWork, verdict: AttemptFailure, force = false): void {
    const { dedicated, phase } = work;
    const standing = setVerdict(work, verdict, force);
    if (!standing || work.isHeld) return;
    if (phase !== "listed") return this.giveUp(work);
    const { process } = dedicated.executor as Executor;
    if (work === dedicated.life) return process.kill("was stopped by its node");
    process.send({ type: "stop", attempt: work.id, error: standing.error });
    // Nothing is killed for a call, so there is nothing to wait for.
    if (dedicated.life && !work.assignment.charged) return this.giveUp(work);
    work.cancelTimer?.();
    const grace = force ? 0 : this.parts.cancelGrace;
    // The actor's state would go with it, so a call always has its grace time.
    if (dedicated.life) return this.endCall(work, this.parts.cancelGrace);
    work.cancelTimer = after(grace, () => this.insist(work, Math.max(LOOK_AGAIN, PATIENCE - grace)));
  }

  /** Takes no more work, and ends each actor once it has no call. */
  drain(): void {
    this.draining = true;
    for (const { life, works } of this.dedicatedSlots.values()) if (life && works.size === 1) this.stopLife(life);
  }

  onExit(dedicated: DedicatedSlot, how: string): void {
    const { reporter, nodeName } = this.parts;
    const listed = [...dedicated.works].filter((work) => work.phase === "listed" && work !== dedicated.life);
    const begun = listed.filter(({ heard }) => heard !== "nothing");
    const { life, executor } = dedicated;
    // Somebody has to be charged for code that dies on import.
    if (!life && begun.length === 0 && !executor?.loaded) begun.push(...listed.slice(0, 1));
    const blamed = new Set(begun);
    const unstarted = listed.filter((work) => !blamed.has(work));
    const death =
      dedicated.death ??
      `Actor ${show(life?.order.spec.name)} died on node ${show(nodeName)}: ${life?.verdict?.error.message ?? `its process ${how}`}`;
    const fail = (work: DedicatedWork, kind: FailureKind, error: ErrorRecord): void =>
      reporter.fail(work, { kind, error, names: [] });
    // Among several, nobody knows whose fault it was, unless the node has killed it for one.
    const isInDoubt = begun.length > 1 || executor?.hasLeftovers;
    const kind = dedicated.isClosing ? "stopped" : isInDoubt ? "bumped" : "crash";
    dedicated.executor = null;
    dedicated.isClosing = false;
    reporter.giveBack(unstarted);
    for (const work of begun) {
      if (life) fail(work, "fatal", { code: "ACTOR_DIED", message: death });
      else fail(work, kind, crashOf(work.order.spec, nodeName, how));
    }
    if (life?.phase === "listed") {
      life.verdict &&= { ...life.verdict, error: { code: "CRASHED", message: death } };
      fail(life, "crash", { code: "CRASHED", message: death });
    }
    for (const work of [...dedicated.works]) if (work.phase === "reporting") this.ended(work);
  }

  private stopLife(life: DedicatedWork): void {
    this.stop(life, shuttingDown());
  }

  private giveUp(work: DedicatedWork): void {
    this.parts.reporter.fail(work, work.verdict as AttemptFailure);
    this.ended(work);
  }

  private endCall(work: DedicatedWork, patience: Millis): void {
    work.cancelTimer = after(patience, () => {
      if (work.heard === "nothing") this.endCall(work, Math.max(LOOK_AGAIN, patience));
      else work.dedicated.executor?.process.kill("was ended for a call that went on using its target");
    });
  }

  /** Killing the process would end the others too, so that is left for one that answers nothing. */
  private insist(work: DedicatedWork, patience: Millis): void {
    const { executor } = work.dedicated;
    if (!executor) return;
    if (work.heard === "heard" && work.assignment.charged) {
      this.kill(work.dedicated, "was ended for a task that went on using its target");
    } else if (work.heard === "heard" && work.verdict?.kind !== "stopped") {
      this.hold(work);
    } else if (work.heard === "heard") {
      executor.retiring = true;
      this.giveUp(work);
    } else if (patience > 0) {
      work.cancelTimer = after(LOOK_AGAIN, () => this.insist(work, patience - LOOK_AGAIN));
    } else {
      killExecutor(executor, "did not answer a stop");
      // Otherwise any of them may be what blocks it.
      work.dedicated.isClosing ||= lastToRun(executor) === work.id;
    }
  }

  /** The calls beside it may end first, for a while. */
  private hold(work: DedicatedWork): void {
    const { dedicated } = work;
    const kill = (): void => this.kill(dedicated, `was ended for what ${show(work.order.spec.name)} had left running`);
    if (work.isHeld) return;
    if (dedicated.life) return kill();
    work.isHeld = dedicated.isClosing = true;
    work.cancelTimer?.();
    work.cancelTimer = after(LONGEST_HOLD, kill);
    this.killIfOnlyHeld(dedicated);
  }

  private killIfOnlyHeld(dedicated: DedicatedSlot): void {
    const listed = [...dedicated.works].filter(({ phase }) => phase === "listed");
    if (listed.every(({ isHeld }) => isHeld)) this.kill(dedicated, "was ended for what a task had left running");
  }

  private kill(dedicated: DedicatedSlot, fault: string): void {
    dedicated.isClosing = true;
    if (dedicated.executor) killExecutor(dedicated.executor, fault);
  }

  /** Those that have waited for a device. */
  private readonly startQueued = (dedicated: DedicatedSlot): void => {
    for (const work of [...dedicated.works])
      if (work.phase === "queued" && work.order.type === "run") this.start(dedicated, work.order, [work]);
  };

  private start(dedicated: DedicatedSlot, order: RunOrder, works: DedicatedWork[]): void {
    if (!dedicated.executor) {
      const grant = claimDevices(this.parts, order, works[0] as DedicatedWork, dedicated, this.startQueued);
      if (!grant) return works.forEach((work) => (work.phase = "queued"));
      dedicated.executor = this.parts.pool.dedicate(dedicated, order, grant);
    }
    dedicated.executor.shares ||= order.spec.readonly || isForeign(order.spec);
    this.send(dedicated, order, works);
  }

  private send({ executor }: DedicatedSlot, { spec, inlineLimit }: RunOrder | CallOrder, works: DedicatedWork[]): void {
    for (const work of works) work.phase = "listed";
    if (executor && works.some(({ assignment }) => assignment.charged?.isLimited))
      this.parts.watchdog.add(executor.process);
    executor?.process.send({ type: "host", spec, inlineLimit, assignments: works.map(({ assignment }) => assignment) });
  }
}
