// Runs actors, and tasks with a `concurrency`. Each such allocation has an executor to itself, which says what it begins.
import type { ErrorRecord } from "../../protocol/errors.js";
import type { Assignment, CallOrder, RunOrder } from "../../protocol/frames.js";
import type { AllocationId, Millis } from "../../protocol/ids.js";
import type { AttemptFailure, FailureKind } from "../../protocol/messages.js";
import { show } from "../../protocol/units.js";
import { after } from "../../support/time.js";
import { crashOf, failureAround, stopped, timedOut } from "../failures.js";
import { claimDevices, lackOfDevices } from "./gpus.js";
import type { SlotParts } from "./slots.js";
import { condemn } from "./work.js";
import type { Crowd, CrowdWork, Executor } from "./work.js";

/** How long an executor has to show that it is not stuck, however short the grace is. It may only be busy. */
const PATIENCE: Millis = 2000;
const LOOK_AGAIN: Millis = 50;

const MANY_CALLS = 256;

function newWork(crowd: Crowd, order: RunOrder | CallOrder, assignment: Assignment): CrowdWork {
  return {
    id: assignment.attempt,
    assignment,
    order,
    slot: null,
    crowd,
    phase: "fetching",
    heard: "nothing",
    pins: [],
    verdict: null,
    cancelTimer: null,
    uploads: null,
    turn: crowd.life?.turn ?? (order.spec.life ? { last: null } : null),
  };
}

export class Crowds {
  private readonly crowds = new Map<AllocationId, Crowd>();
  private draining = false;

  constructor(private readonly parts: SlotParts) {}

  accept(order: RunOrder): void {
    const { works, inputs, reporter, devices, nodeName } = this.parts;
    const id = order.allocation;
    const crowd = this.crowds.get(id) ?? { id, executor: null, life: null, death: null, works: new Set() };
    const given = order.assignments.map((assignment) => newWork(crowd, order, assignment));
    if (this.draining) return reporter.giveBack(given);
    const lack = lackOfDevices(devices, order, nodeName);
    if (lack) return given.forEach((work) => reporter.fail(work, lack));
    this.crowds.set(id, crowd);
    const ready = given.filter((work) => {
      works.set(work.id, work);
      crowd.works.add(work);
      if (order.spec.life) crowd.life = work;
      const fetching = inputs.gather(work, order);
      fetching?.then(
        () => work.phase === "fetching" && this.start(crowd, order, [work]),
        (error: unknown) => work.phase === "fetching" && this.stop(work, failureAround(error)),
      );
      return !fetching;
    });
    if (ready.length > 0) this.start(crowd, order, ready);
  }

  /** The executor fetches what they need, so that they stay in order. */
  acceptCalls(order: CallOrder): void {
    const { works, reporter } = this.parts;
    const life = works.get(order.life);
    if (!life?.crowd || life.phase !== "listed" || life.verdict || this.draining)
      return reporter.handBack(order.assignments.map(({ attempt }) => attempt));
    const calls = order.assignments.map((assignment) => newWork(life.crowd, order, assignment));
    for (const call of calls) {
      works.set(call.id, call);
      life.crowd.works.add(call);
    }
    this.send(life.crowd, order, calls);
    this.parts.pool.stir(life.crowd.executor as Executor);
  }

  began(work: CrowdWork): void {
    const { spec } = work.order;
    work.heard = "began";
    if (spec.timeout !== null && !work.verdict)
      work.cancelTimer = after(spec.timeout, () => this.stop(work, timedOut(spec)));
  }

  /** The caller has reported on it. */
  ended(work: CrowdWork): void {
    const { crowd } = work;
    const { executor, life, works } = crowd;
    work.cancelTimer?.();
    works.delete(work);
    if (work === life && executor) executor.process.kill("was ended with its actor");
    else if (life && this.draining && works.size === 1) this.stopLife(life);
    if (life && works.size > MANY_CALLS) executor?.process.letReportsGather();
    if (works.size > 0) return;
    this.crowds.delete(crowd.id);
    if (executor) this.parts.pool.vacate(executor);
    this.parts.devices.release(crowd.id);
  }

  /**
   * A life is killed at once. Anything else has its signal aborted, and is left behind if it does not end, unless it is
   * charged to a target: that must not be told that it is free.
   */
  stop(work: CrowdWork, verdict: AttemptFailure, force = false): void {
    const { crowd, phase } = work;
    const standing = condemn(work, verdict, force);
    if (!standing) return;
    if (phase !== "listed") return this.giveUp(work);
    const { process } = crowd.executor as Executor;
    if (work === crowd.life) return process.kill("was stopped by its node");
    process.send({ type: "stop", attempt: work.id, error: standing.error });
    // Nothing is killed for a call, so there is nothing to wait for.
    if (crowd.life && !work.assignment.charged) return this.giveUp(work);
    work.cancelTimer?.();
    const grace = force ? 0 : this.parts.cancelGrace;
    // The actor's state would go with it, so a call always has its grace time.
    if (crowd.life) return this.endCall(work, this.parts.cancelGrace);
    work.cancelTimer = after(grace, () => this.insist(work, Math.max(LOOK_AGAIN, PATIENCE - grace)));
  }

  /** Takes no more work, and ends each actor once it has no call. */
  drain(): void {
    this.draining = true;
    for (const { life, works } of this.crowds.values()) if (life && works.size === 1) this.stopLife(life);
  }

  onExit(crowd: Crowd, how: string): void {
    const { reporter, nodeName } = this.parts;
    const listed = [...crowd.works].filter((work) => work.phase === "listed" && work !== crowd.life);
    const begun = listed.filter(({ heard }) => heard !== "nothing");
    const { life, executor } = crowd;
    // Somebody has to be charged for code that dies on import.
    if (!life && begun.length === 0 && !executor?.loaded) begun.push(...listed.slice(0, 1));
    const blamed = new Set(begun);
    const unstarted = listed.filter((work) => !blamed.has(work));
    const death =
      crowd.death ??
      `Actor ${show(life?.order.spec.name)} died on node ${show(nodeName)}: ${life?.verdict?.error.message ?? `its process ${how}`}`;
    const fail = (work: CrowdWork, kind: FailureKind, error: ErrorRecord): void =>
      reporter.fail(work, { kind, error, names: [] });
    crowd.executor = null;
    reporter.giveBack(unstarted);
    for (const work of begun) {
      if (life) fail(work, "fatal", { code: "ACTOR_DIED", message: death });
      // Among several, nobody knows whose fault it was.
      else fail(work, begun.length > 1 ? "bumped" : "crash", crashOf(work.order.spec, nodeName, how));
    }
    if (life?.phase === "listed") {
      life.verdict &&= { ...life.verdict, error: { code: "CRASHED", message: death } };
      fail(life, "crash", { code: "CRASHED", message: death });
    }
    for (const work of [...crowd.works]) if (work.phase === "reporting") this.ended(work);
  }

  private stopLife(life: CrowdWork): void {
    this.stop(life, stopped("The node is shutting down."));
  }

  private giveUp(work: CrowdWork): void {
    this.parts.reporter.fail(work, work.verdict as AttemptFailure);
    this.ended(work);
  }

  private endCall(work: CrowdWork, patience: Millis): void {
    work.cancelTimer = after(patience, () => {
      if (work.heard === "nothing") this.endCall(work, Math.max(LOOK_AGAIN, patience));
      else work.crowd.executor?.process.kill("was ended for a call that went on using its target");
    });
  }

  /** Killing the process would end the others too, so that is left for one that answers nothing. */
  private insist(work: CrowdWork, patience: Millis): void {
    const { executor } = work.crowd;
    if (!executor) return;
    if (work.heard === "heard" && work.assignment.charged) {
      executor.process.kill("was ended for a task that went on using its target");
    } else if (work.heard === "heard") {
      executor.retiring = true;
      this.giveUp(work);
    } else if (patience > 0) {
      work.cancelTimer = after(LOOK_AGAIN, () => this.insist(work, patience - LOOK_AGAIN));
    } else {
      executor.process.kill("did not answer a stop");
    }
  }

  /** Those that have waited for a device. */
  private readonly startQueued = (crowd: Crowd): void => {
    for (const work of [...crowd.works])
      if (work.phase === "queued" && work.order.type === "run") this.start(crowd, work.order, [work]);
  };

  private start(crowd: Crowd, order: RunOrder, works: CrowdWork[]): void {
    if (!crowd.executor) {
      const grant = claimDevices(this.parts, order, works[0] as CrowdWork, crowd, this.startQueued);
      if (!grant) return works.forEach((work) => (work.phase = "queued"));
      crowd.executor = this.parts.pool.dedicate(crowd, order, grant);
    }
    crowd.executor.shares ||= order.spec.readonly;
    this.send(crowd, order, works);
  }

  private send({ executor }: Crowd, { spec, inlineLimit }: RunOrder | CallOrder, works: CrowdWork[]): void {
    for (const work of works) work.phase = "listed";
    executor?.process.send({ type: "host", spec, inlineLimit, assignments: works.map(({ assignment }) => assignment) });
  }
}
