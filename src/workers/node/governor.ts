import { join } from "node:path";
import type { Order, RunOrder } from "../../protocol/frames.js";
import type { AttemptId } from "../../protocol/ids.js";
import type { AttemptFailure, Message, NodeMessage } from "../../protocol/messages.js";
import { show } from "../../protocol/units.js";
import type { Batcher } from "../../support/batcher.js";
import type { Admission, Link } from "../../support/link.js";
import type { Log } from "../../support/log.js";
import { failureAround, stopped } from "../failures.js";
import type { Stream } from "../output.js";
import type { Answer, Report } from "../protocol.js";
import { Cache } from "./cache.js";
import { removeFolder } from "./config.js";
import type { NodeConfig } from "./config.js";
import { Crowds } from "./crowds.js";
import { Devices } from "./devices.js";
import { Environments } from "./environments.js";
import { Inputs } from "./inputs.js";
import { Peers } from "./peers.js";
import { Pool } from "./pool.js";
import type { ExecutorProcess } from "./process.js";
import { Reporter } from "./reporter.js";
import { Slots } from "./slots.js";
import { Transfers } from "./transfers.js";
import { Upkeep } from "./upkeep.js";
import { executorOf } from "./work.js";
import type { Executor, SlotWork, Work } from "./work.js";

export interface GovernorParts {
  config: NodeConfig;
  link: Link;
  admission: Admission;
  batcher: Batcher;
  spares: ExecutorProcess[];
  peers: Peers | undefined;
  log: Log;
  onDecommission(): void;
}

function isCrowded({ spec, assignments }: RunOrder): boolean {
  return spec.life !== undefined || (spec.concurrency !== undefined && !assignments[0]?.alone);
}

/** Carries out the core's orders with executors, and passes on what those report. */
export class Governor {
  readonly works = new Map<AttemptId, Work>();
  private readonly folder: string;
  private readonly transfers: Transfers;
  private readonly cache: Cache;
  private readonly environments: Environments;
  private readonly upkeep: Upkeep;
  private isLeaving = false;
  private readonly inputs: Inputs;
  private readonly pool: Pool;
  private readonly reporter: Reporter;
  private readonly slots: Slots;
  private readonly crowds: Crowds;

  constructor(private readonly parts: GovernorParts) {
    const { config, link, admission, batcher, spares, peers, log } = parts;
    const { works } = this;
    const { welcome } = admission;
    this.folder = join(config.folder, welcome.sender);
    const tell = (message: NodeMessage): void => batcher.push(message);
    const transfers = (this.transfers = new Transfers(link.blobs, peers, tell, log));
    const cache = (this.cache = new Cache(join(this.folder, "cache"), config.cacheSize, transfers, tell, log));
    if (peers) peers.find = (key) => cache.find(key);
    this.environments = new Environments(config, join(this.folder, "environments"), log);
    this.inputs = new Inputs(cache, this.environments);
    this.pool = new Pool(config, welcome, this.folder, cache, this.environments, spares, {
      report: (executor, report) => this.onReport(executor, report),
      output: (executor, stream, text) => this.onOutput(executor, stream, text),
      started: (executor) => this.tellOf(executor, null),
      exit: (executor, how) => this.onExit(executor, how),
      warn: (message) => log.warn(message),
    });
    const stop = (work: Work, failure: AttemptFailure): void => this.stop(work, failure);
    const { inputs, pool } = this;
    this.reporter = new Reporter({
      batcher,
      transfers,
      cache,
      inputs,
      blobPrefix: welcome.blobPrefix,
      folder: this.folder,
      works,
      stop,
    });
    this.upkeep = new Upkeep({
      config,
      pool,
      tell,
      cacheUse: () => ({ used: cache.size, total: cache.capacity }),
      waited: () => batcher.waited,
    });
    const runnerParts = {
      works,
      inputs,
      pool,
      reporter: this.reporter,
      devices: new Devices(config.devices),
      cancelGrace: config.cancelGrace,
      nodeName: config.profile.name,
    };
    this.slots = new Slots(runnerParts);
    this.crowds = new Crowds(runnerParts);
  }

  /** Whether leaving now would lose an object. */
  get hasOnlyCopies(): boolean {
    return this.cache.hasOnlyCopies;
  }

  obey(order: Order): void {
    const work = "attempt" in order ? this.works.get(order.attempt) : undefined;
    const process = work && executorOf(work)?.process;
    switch (order.type) {
      case "run":
        return (isCrowded(order) ? this.crowds : this.slots).accept(order);
      case "call":
        return this.crowds.acceptCalls(order);
      case "collect":
        return this.pool.collectGarbage();
      case "reply":
        return process?.send(order);
      case "resumed":
        process?.send({ type: "resumed", attempt: order.attempt });
        return this.slots.resume(order.allocation);
      case "stop":
        return (
          work &&
          this.stop(
            work,
            stopped(`Task ${show(work.order.spec.name)} was ${order.isPreempted ? "preempted" : "cancelled"}.`),
            order.force,
          )
        );
      case "decommission":
        return this.parts.onDecommission();
      case "drop":
        this.cache.drop(order.keys);
        return this.pool.dropShared(order.keys);
      case "prefetch":
        return this.cache.prefetch(order.contents);
      case "store":
        return this.cache.store(order.key);
      case "secured":
        return this.transfers.onSecured(order.key, order.error);
      case "drained":
        return this.cache.setDrained(order.isDrained || this.isLeaving);
      case "restart":
      case "logs":
        return this.upkeep.obey(order);
      case "codeFreed":
        this.pool.endCode(order.hash);
        return this.inputs.endCode(order.key);
      case "jobEnded":
        this.pool.endJob(order.job);
        return this.inputs.endJob(order.job);
    }
  }

  drain(): void {
    this.isLeaving = true;
    this.cache.setDrained(true);
    this.slots.drain();
    this.crowds.drain();
  }

  /** Kills what still runs. A task is not charged a retry, and an actor's calls end with its life. */
  stopAll(): void {
    for (const work of this.works.values())
      if (work.order.type !== "call") this.stop(work, stopped("The node is shutting down."), true);
  }

  async close(): Promise<void> {
    this.slots.close();
    this.upkeep.close();
    this.cache.close();
    await this.pool.close();
    this.environments.close();
    removeFolder(this.folder);
  }

  private stop(work: Work, verdict: AttemptFailure, force = false): void {
    if (work.slot) this.slots.stop(work, verdict, force);
    else this.crowds.stop(work, verdict, force);
  }

  private tellOf({ process, job }: Executor, cause: string | null): void {
    this.parts.batcher.push({ type: "executor", pid: process.pid, job, cause });
  }

  private onReport(executor: Executor, report: Report): void {
    switch (report.type) {
      case "loaded":
        return this.slots.loaded(executor);
      case "tainted":
        return this.pool.retire(executor);
      case "status":
        return this.answer(executor, report.request, this.parts.link.status());
      case "events":
        return this.answer(executor, report.request, this.parts.link.events(report.topic, report.after));
      case "skipped":
        return this.onSkipped(report.attempts.flatMap((id) => this.listed(executor, id) ?? []) as SlotWork[]);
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
    const work = this.works.get(id);
    return work && executorOf(work) === executor ? work : undefined;
  }

  private onAttemptReport(executor: Executor, work: Work, report: Extract<Report, { attempt: unknown }>): void {
    const { reporter, slots } = this;
    switch (report.type) {
      case "finished":
      case "failed":
        // A stopped task may have left child processes, and only the end of the group ends those.
        if (work.verdict && work.slot) executor.retiring = true;
        if (report.type === "finished" && work.slot) slots.remember(work, report);
        if (report.type === "finished") reporter.finish(work, executor, report);
        else reporter.fail(work, report.failure, report.snapshot);
        // Its disk may be full.
        if (report.type === "failed" && report.failure.kind === "crash") this.cache.shrinkTo(0);
        if (work.crowd?.life === work && report.type === "failed") work.crowd.death = report.failure.error.message;
        if (work.crowd) return this.crowds.ended(work);
        slots.delist(work.slot, [work]);
        return slots.advance(work.slot);
      case "say":
        return report.messages.forEach((message) => reporter.say(work, message));
      case "putFile":
        return reporter.put(work, executor, report.id, report.value);
      case "blocked":
        if (work.slot) slots.pause(work.slot);
        return reporter.say(work, report);
      case "began":
        return void (work.crowd && this.crowds.began(work));
      case "heard":
        return void (work.crowd && (work.heard = "heard"));
      case "born":
        this.inputs.unpinAll(work);
        return reporter.say(work, report);
      case "log":
        return reporter.print(work, report);
      case "fetch":
        return this.answer(
          executor,
          report.request,
          Promise.resolve(this.inputs.pin(work, [report.content], report.isUrgent)).then(() => {}),
        );
      case "read":
        return report.key === null ? this.inputs.unpinAll(work) : this.inputs.unpin(work, report.key);
      case "external":
        // It ends with the executor, which a stopped task's does.
        return this.answer(executor, report.request, this.transfers.external(report, executor.process.signal));
      default:
        return reporter.say(work, report satisfies Message);
    }
  }

  private answer({ process }: Executor, request: number, result: Promise<Answer | void>): void {
    result.then(
      (answer) => process.send({ type: "answer", request, answer: answer ?? undefined }),
      (error: unknown) => process.send({ type: "answer", request, error: failureAround(error).error }),
    );
  }

  private onSkipped(works: SlotWork[]): void {
    const slot = works[0]?.slot;
    if (!slot) return;
    this.reporter.giveBack(works);
    this.slots.delist(slot, works);
    this.slots.advance(slot);
  }

  /** Output that names no attempt goes to the driver with the one that is running. */
  private onOutput({ slots, crowd }: Executor, stream: Stream, text: string): void {
    const work =
      crowd?.works.values().next().value ?? ([...slots].find(({ paused }) => !paused) ?? [...slots][0])?.list[0];
    if (work) this.reporter.print(work, { type: "log", stream, text });
    else this.parts.log.info(`An idle executor wrote: ${text}`);
  }

  private onExit(executor: Executor, how: string): void {
    this.tellOf(executor, `Its process ${how}`);
    if (executor.crowd) return this.crowds.onExit(executor.crowd, how);
    const slots = [...executor.slots];
    const { name } = this.parts.config.profile;
    for (const slot of slots) {
      const works = [...slot.list];
      const [running, ...unstarted] = works as [SlotWork, ...SlotWork[]];
      const message = `Task ${show(running.order.spec.name)} crashed on node ${show(name)}: its process ${how}`;
      if (!running.verdict) this.parts.log.warn(message);
      // Among several, nobody knows whose fault it was.
      const kind = slots.length > 1 ? "bumped" : "crash";
      this.reporter.giveBack(unstarted);
      this.reporter.fail(running, { kind, error: { code: "CRASHED", message }, names: [] });
      this.slots.delist(slot, works);
      this.slots.advance(slot);
    }
  }
}
