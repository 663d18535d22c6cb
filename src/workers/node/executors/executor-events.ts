// What a node does when an executor starts, reports, prints or exits.
import type { AttemptId, Millis } from "../../../protocol/ids.js";
import type { Message, NodeMessage } from "../../../protocol/messages.js";
import type { Link } from "../../../link/link.js";
import type { Log } from "../../../support/log.js";
import { failureAround, shuttingDown } from "../../failures.js";
import type { Stream } from "../../output.js";
import type { Answer, Report } from "../../protocol.js";
import type { Cache } from "../objects/cache.js";
import type { DedicatedSlots } from "../dedicated-slots.js";
import type { Inputs } from "../objects/inputs.js";
import type { Pool } from "./pool.js";
import type { Reporter } from "../reporter.js";
import type { Slots } from "../slots.js";
import type { Transfers } from "../objects/transfers.js";
import { executorOf, type Executor, type SlotWork, type Work } from "../work.js";

/** How long after `starting` an attempt is taken to have started. On a busy machine its process waits for a CPU. */
const START_ALLOWANCE: Millis = 100;

interface EventParts {
  works: Map<AttemptId, Work>;
  pool: Pool;
  slots: Slots;
  dedicatedSlots: DedicatedSlots;
  reporter: Reporter;
  inputs: Inputs;
  cache: Cache;
  transfers: Transfers;
  link: Link;
  log: Log;
  tell(message: NodeMessage): void;
  isLeaving(): boolean;
}

export class ExecutorEvents {
  private readonly starting = new Map<Work, NodeJS.Timeout>();

  constructor(private readonly parts: EventParts) {}

  onStarted({ process, job }: Executor): void {
    this.parts.tell({ type: "executor", pid: process.pid, job, cause: null });
  }

  onExit(executor: Executor, how: string): void {
    const { slots, dedicatedSlots, tell } = this.parts;
    tell({ type: "executor", pid: executor.process.pid, job: executor.job, cause: `Its process ${how}` });
    const works = executor.dedicated?.works ?? [...executor.slots].flatMap(({ list }) => list.slice(0, 1));
    for (const work of works) this.excuseIfSignalled(executor, work);
    if (executor.dedicated) dedicatedSlots.onExit(executor.dedicated, how);
    else slots.onExit(executor, how);
  }

  /** Output that names no attempt goes to the driver with the one that is running. */
  onOutput({ slots, dedicated }: Executor, stream: Stream, text: string): void {
    const work =
      dedicated?.works.values().next().value ?? ([...slots].find(({ paused }) => !paused) ?? [...slots][0])?.list[0];
    if (work) this.parts.reporter.print(work, { type: "log", stream, text });
    else this.parts.log.info(`An idle executor wrote: ${text}`);
  }

  onReport(executor: Executor, report: Report): void {
    switch (report.type) {
      case "loaded":
        return this.parts.slots.loaded(executor);
      case "tainted":
        return this.parts.pool.retire(executor);
      case "leftovers":
        return void (executor.hasLeftovers = true);
      case "unshareable":
        return void (executor.isShareable = false);
      case "signalled":
        executor.process.wasSignalled = true;
        return this.parts.pool.retire(executor);
      case "groups":
        return void (executor.process.groups = report.groups);
      case "quiet":
        return this.parts.tell(report);
      case "late":
        return this.parts.tell({ ...report, job: executor.job });
      case "stalled":
        return void (
          executor.dedicated &&
          this.parts.dedicatedSlots.timeouts.onStalled(executor.dedicated, report.by, report.millis)
        );
      case "pong":
        return this.parts.dedicatedSlots.timeouts.onPong(executor);
      case "status":
        return this.answer(executor, report.request, this.parts.link.status());
      case "events":
        return this.answer(executor, report.request, this.parts.link.events(report.topic, report.after));
      case "skipped":
        return this.parts.slots.skip(report.attempts.flatMap((id) => this.listed(executor, id) ?? []) as SlotWork[]);
      default: {
        const next = report.type === "finished" && report.next;
        const work = report.attempt === null ? undefined : this.listed(executor, report.attempt);
        if (work) this.onAttemptReport(executor, work, report);
        else if (report.type === "log") this.onOutput(executor, report.stream, report.text);
        if (next) this.onReport(executor, { type: "began", attempt: next });
      }
    }
  }

  private listed(executor: Executor, id: AttemptId): Work | undefined {
    const work = this.parts.works.get(id);
    return work && executorOf(work) === executor ? work : undefined;
  }

  private onAttemptReport(executor: Executor, work: Work, report: Extract<Report, { attempt: unknown }>): void {
    const { reporter, slots, dedicatedSlots, inputs, transfers } = this.parts;
    switch (report.type) {
      case "finished":
      case "failed":
        return this.onEnded(executor, work, report);
      case "lingering":
        work.failure = report.failure;
        this.excuseIfSignalled(executor, work);
        return work.dedicated ? dedicatedSlots.linger(work, report.isStuck) : slots.linger(work, report.isStuck);
      case "say":
        return report.messages.forEach((message) => reporter.say(work, message));
      case "putFile":
        return reporter.put(work, executor, report);
      case "blocked":
        if (work.slot) slots.pause(work);
        return reporter.say(work, report);
      case "starting":
        return void this.starting.set(work, setTimeout(() => this.onCalled(work), START_ALLOWANCE).unref());
      case "started":
        return this.onCalled(work);
      case "began":
        return void (work.dedicated && dedicatedSlots.began(work));
      case "heard":
        return void (work.dedicated && (work.heard = "heard"));
      case "born":
        inputs.unpinAll(work);
        return reporter.say(work, report);
      case "log":
        return reporter.print(work, report);
      case "fetch":
        return this.answer(
          executor,
          report.request,
          Promise.resolve(inputs.pin(work, [report.content], report.isUrgent)).then(() => {}),
        );
      case "read":
        return report.key === null ? inputs.unpinAll(work) : inputs.unpin(work, report.key);
      case "sync":
        return this.answer(
          executor,
          report.request,
          reporter.delivered(work).then(() => this.parts.link.replicated?.()),
        );
      case "external":
        // It ends with the executor, which a stopped task's does.
        return this.answer(executor, report.request, transfers.external(report, executor.process.signal));
      default:
        return reporter.say(work, report satisfies Message);
    }
  }

  /** The end of an attempt counts as its start too, so nothing is said after that. */
  private onCalled(work: Work): void {
    clearTimeout(this.starting.get(work));
    if (this.starting.delete(work) && executorOf(work))
      this.parts.reporter.say(work, { type: "started", attempt: work.id });
  }

  private onEnded(executor: Executor, work: Work, report: Extract<Report, { type: "finished" | "failed" }>): void {
    const { reporter, slots, dedicatedSlots, cache } = this.parts;
    // A stopped task may have left child processes, and only the end of the group ends those.
    if (work.verdict && work.slot) executor.retiring = true;
    if (report.type === "finished") {
      reporter.finish(work, executor, report);
    } else {
      this.excuseIfSignalled(executor, work);
      reporter.fail(work, report.failure, report.snapshot);
      // Its disk may be full.
      if (report.failure.kind === "crash") cache.freeDisk();
      if (work.dedicated?.life === work) work.dedicated.death = report.failure.error.message;
    }
    if (work.dedicated) return dedicatedSlots.ended(work);
    slots.ended(work, report.type === "finished" ? report.millis - (report.waited ?? 0) : undefined);
  }

  /** The signal that drains the node has reached the task's processes too, so its failure is not its own. */
  private excuseIfSignalled({ process }: Executor, work: Work): void {
    const isTask = work.order.type === "run" && !work.order.spec.life;
    if (process.wasSignalled && isTask && this.parts.isLeaving()) work.verdict ??= shuttingDown();
  }

  private answer({ process }: Executor, request: number, result: Promise<Answer | void>): void {
    result.then(
      (answer) => process.send({ type: "answer", request, answer: answer ?? undefined }),
      (error: unknown) => process.send({ type: "answer", request, error: failureAround(error).error }),
    );
  }
}
