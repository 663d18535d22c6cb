import { join } from "node:path";
import type { Order, RunOrder } from "../../protocol/frames.js";
import type { AttemptId, Millis } from "../../protocol/ids.js";
import type { AttemptFailure, NodeMessage } from "../../protocol/messages.js";
import { addToState, isForRun } from "../../protocol/workflows.js";
import { show } from "../../protocol/units.js";
import type { Batcher } from "../../link/batcher.js";
import { type Link, type Membership, onceReplicated } from "../../link/link.js";
import type { Log } from "../../support/log.js";
import { shuttingDown, stopped } from "../failures.js";
import { Cache } from "./objects/cache.js";
import { type NodeConfig, removeFolder } from "./config.js";
import { DedicatedSlots } from "./dedicated-slots.js";
import { Devices } from "./resources/devices.js";
import { Environments } from "./code/environments.js";
import { ExecutorEvents } from "./executors/executor-events.js";
import { Inputs } from "./objects/inputs.js";
import { Launcher } from "./executors/launcher.js";
import type { Peers } from "./objects/peers.js";
import { Pool } from "./executors/pool.js";
import type { ExecutorProcess } from "./executors/process.js";
import { Reporter } from "./reporter.js";
import { Slots } from "./slots.js";
import { Transfers } from "./objects/transfers.js";
import { reportUsage } from "./usage.js";
import { Watchdog } from "./executors/watchdog.js";
import { executorOf, hasStarted, type Work } from "./work.js";

/** What outlasts a node's sessions. */
export interface NodeParts {
  config: NodeConfig;
  link: Link;
  spares: ExecutorProcess[];
  peers: Peers | undefined;
  log: Log;
}

interface OrderRunnerParts extends NodeParts {
  membership: Membership;
  batcher: Batcher;
  onDecommission(): void;
}

function needsOwnExecutor({ spec, assignments }: RunOrder): boolean {
  return spec.life !== undefined || (spec.concurrency !== undefined && !assignments[0]?.alone);
}

/** Puts a node's parts together for one session, and carries out the core's orders with them. */
export class OrderRunner {
  readonly works = new Map<AttemptId, Work>();
  private readonly folder: string;
  private readonly transfers: Transfers;
  private readonly cache: Cache;
  private readonly environments: Environments;
  private readonly stopReportingUsage: () => void;
  private readonly watchdog = new Watchdog();
  private isLeaving = false;
  private readonly inputs: Inputs;
  private readonly pool: Pool;
  private readonly slots: Slots;
  private readonly dedicatedSlots: DedicatedSlots;

  constructor(private readonly parts: OrderRunnerParts) {
    const { config, link, membership, batcher, spares, peers, log } = parts;
    const { works } = this;
    const { welcome } = membership;
    this.folder = join(config.folder, welcome.sender);
    const tell = (message: NodeMessage): void => batcher.push(message);
    const transfers = (this.transfers = new Transfers(link.blobs, peers, tell, log));
    const unmap = (): void => this.pool.unmapFiles();
    const cache = (this.cache = new Cache(join(this.folder, "cache"), config.cacheSize, transfers, tell, log, unmap));
    if (peers) peers.find = (key) => cache.find(key);
    this.environments = new Environments(config, join(this.folder, "environments"), cache, log);
    this.inputs = new Inputs(cache, this.environments);
    const { folder, environments, inputs, watchdog } = this;
    const launcher = new Launcher({ config, welcome, folder, cache, environments, spares });
    const pool = (this.pool = new Pool(config, launcher, {
      report: (executor, report) => events.onReport(executor, report),
      output: (executor, stream, text) => events.onOutput(executor, stream, text),
      started: (executor) => events.onStarted(executor),
      exit: (executor, how) => events.onExit(executor, how),
      warn: (message) => log.warn(message),
    }));
    const shared = { works, batcher, transfers, cache, inputs, pool, link, log, tell };
    const stop = (work: Work, failure: AttemptFailure): void => this.stop(work, failure);
    const reporter = new Reporter({ ...shared, blobPrefix: welcome.blobPrefix, folder, stop });
    const { cancelGrace, profile } = config;
    const devices = new Devices(config.devices);
    const slotParts = { ...shared, reporter, watchdog, devices, cancelGrace, nodeName: profile.name };
    const slots = (this.slots = new Slots(slotParts));
    const dedicatedSlots = (this.dedicatedSlots = new DedicatedSlots(slotParts));
    const events = new ExecutorEvents({ ...shared, slots, dedicatedSlots, reporter, isLeaving: () => this.isLeaving });
    this.stopReportingUsage = reportUsage(config, pool, cache, batcher);
  }

  /** Whether leaving now would lose an object. */
  get hasOnlyCopies(): boolean {
    return this.cache.hasOnlyCopies;
  }

  apply(order: Order): void {
    const work = "attempt" in order ? this.works.get(order.attempt) : undefined;
    const process = work && executorOf(work)?.process;
    switch (order.type) {
      case "run":
        return (needsOwnExecutor(order) ? this.dedicatedSlots : this.slots).accept(order);
      case "call":
        return this.dedicatedSlots.acceptCalls(order);
      case "collect":
        return this.pool.collectGarbage();
      case "reply":
        // Also if it is in an executor's list, from which it may come back to the queue.
        if (work && isForRun(order.reply) && (!process || !hasStarted(work)))
          addToState(work.assignment.run, order.reply);
        return onceReplicated(this.parts.link, order.reply, (reply) => process?.send({ ...order, reply }));
      case "resumed":
        if (work?.dedicated) return process?.send({ type: "resumed", attempt: order.attempt });
        return this.slots.resume(order.allocation, process && work);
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
        return this.transfers.onSecured(order);
      case "drained":
        return this.cache.setDrained(order.isDrained || this.isLeaving);
      case "restart":
        return this.pool.restart();
      case "logs": {
        const logs = this.parts.config.logs.read(order.pid, order.bytes);
        return this.parts.batcher.push({ type: "logs", address: order.address, logs });
      }
      case "codeFreed":
        this.pool.endCode(order.hash);
        return this.inputs.endCode(order.key);
      case "jobEnded":
        this.pool.endJob(
          order.job,
          (code) =>
            order.keepsCode &&
            !this.isLeaving &&
            this.inputs.hasCode(order.job, code.key) &&
            this.environments.isUntouched(code.key),
        );
        return this.inputs.endJob(order.job);
    }
  }

  drain(): void {
    this.isLeaving = true;
    this.cache.setDrained(true);
    this.slots.drain();
    this.dedicatedSlots.drain();
  }

  /** Kills what still runs. A task is not charged a retry, and an actor's calls end with its life. */
  stopAll(): void {
    for (const work of this.works.values()) if (work.order.type !== "call") this.stop(work, shuttingDown(), true);
  }

  /** Whatever works on a limited target at `deadline` is killed, unless this is called again before. */
  watchLimitedWork(deadline: Millis): void {
    this.watchdog.reset(deadline, () => this.onLimitedTargets());
  }

  /** A task is not charged a retry. Under a rate alone, only a start can come too late. */
  stopLimitedWork(): void {
    const { config, log } = this.parts;
    const works = [...this.works.values()].filter((work) => {
      const { charged } = work.assignment;
      return work.phase !== "reporting" && (charged?.isLimited || (charged?.isPaced && !hasStarted(work)));
    });
    const why = `Node ${show(config.profile.name)} has lost touch with the cluster, and stops its work on limited targets.`;
    if (works.length > 0) log.warn(why);
    // From the back, so that none starts in the place of one that has gone.
    for (const work of works.reverse()) this.stop(work, stopped(why));
  }

  killLimitedWork(): void {
    for (const process of this.onLimitedTargets()) process.kill("was ended for a task that went on using its target");
    this.watchdog.clear();
  }

  async close(): Promise<void> {
    this.watchdog.close();
    this.slots.close();
    this.stopReportingUsage();
    this.cache.close();
    await this.pool.close();
    this.environments.close();
    removeFolder(this.folder);
  }

  private onLimitedTargets(): ExecutorProcess[] {
    return [...this.works.values()].flatMap(
      (work) => (work.assignment.charged?.isLimited && executorOf(work)?.process) || [],
    );
  }

  private stop(work: Work, verdict: AttemptFailure, force = false): void {
    if (work.slot) this.slots.stop(work, verdict, force);
    else this.dedicatedSlots.stop(work, verdict, force);
  }
}
