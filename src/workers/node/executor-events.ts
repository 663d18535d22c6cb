// What a node does when an executor starts, reports, prints or exits.
import type { AttemptId, Millis } from "../../protocol/ids.js";
import type { Message, NodeMessage } from "../../protocol/messages.js";
import type { Link } from "../../support/link.js";
import type { Log } from "../../support/log.js";
import { failureAround } from "../failures.js";
import type { Stream } from "../output.js";
import type { Answer, Report } from "../protocol.js";
import type { Cache } from "./cache.js";
import type { Crowds } from "./crowds.js";
import type { Inputs } from "./inputs.js";
import type { Pool } from "./pool.js";
import type { Reporter } from "./reporter.js";
import type { Slots } from "./slots.js";
import type { Transfers } from "./transfers.js";
import { executorOf } from "./work.js";
import type { Executor, SlotWork, Work } from "./work.js";

/** How long after `starting` an attempt is taken to have started. On a busy machine its process waits for a CPU. */
const START_ALLOWANCE: Millis = 100;

interface EventParts {
  works: Map<AttemptId, Work>;
  pool: Pool;
  slots: Slots;
  crowds: Crowds;
  reporter: Reporter;
  inputs: Inputs;
  cache: Cache;
  transfers: Transfers;
  link: Link;
  log: Log;
  tell(message: NodeMessage): void;
}

export class ExecutorEvents {
  private readonly starting = new Map<Work, NodeJS.Timeout>();

  constructor(private readonly parts: EventParts) {}

  onStarted({ process, job }: Executor): void {
    this.parts.tell({ type: "executor", pid: process.pid, job, cause: null });
  }

  onExit(executor: Executor, how: string): void {
    const { slots, crowds, tell } = this.parts;
    tell({ type: "executor", pid: executor.process.pid, job: executor.job, cause: `Its process ${how}` });
    if (executor.crowd) crowds.onExit(executor.crowd, how);
    else slots.onExit(executor, how);
  }

  /** Output that names no attempt goes to the driver with the one that is running. */
  onOutput({ slots, crowd }: Executor, stream: Stream, text: string): void {
    const work =
      crowd?.works.values().next().value ?? ([...slots].find(({ paused }) => !paused) ?? [...slots][0])?.list[0];
    if (work) this.parts.reporter.print(work, { type: "log", stream, text });
    else this.parts.log.info(`An idle executor wrote: ${text}`);
  }

  onReport(executor: Executor, report: Report): void {
    switch (report.type) {
      case "loaded":
        return this.parts.slots.loaded(executor);
      case "tainted":
        return this.parts.pool.retire(executor);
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
    const { reporter, slots, crowds, inputs, transfers } = this.parts;
    switch (report.type) {
      case "finished":
      case "failed":
        return this.onEnded(executor, work, report);
      case "say":
        return report.messages.forEach((message) => reporter.say(work, message));
      case "putFile":
        return reporter.put(work, executor, report.id, report.value);
      case "blocked":
        if (work.slot) slots.pause(work.slot);
        return reporter.say(work, report);
      case "starting":
        return void this.starting.set(work, setTimeout(() => this.onCalled(work), START_ALLOWANCE).unref());
      case "started":
        return this.onCalled(work);
      case "began":
        return void (work.crowd && crowds.began(work));
      case "heard":
        return void (work.crowd && (work.heard = "heard"));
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
    const { reporter, slots, crowds, cache } = this.parts;
    // A stopped task may have left child processes, and only the end of the group ends those.
    if (work.verdict && work.slot) executor.retiring = true;
    if (report.type === "finished") {
      if (work.slot) slots.remember(work, report);
      reporter.finish(work, executor, report);
    } else {
      reporter.fail(work, report.failure, report.snapshot);
      // Its disk may be full.
      if (report.failure.kind === "crash") cache.shrinkTo(0);
      if (work.crowd?.life === work) work.crowd.death = report.failure.error.message;
    }
    if (work.crowd) return crowds.ended(work);
    slots.delist(work.slot, [work]);
    slots.advance(work.slot);
  }

  private answer({ process }: Executor, request: number, result: Promise<Answer | void>): void {
    result.then(
      (answer) => process.send({ type: "answer", request, answer: answer ?? undefined }),
      (error: unknown) => process.send({ type: "answer", request, error: failureAround(error).error }),
    );
  }
}
