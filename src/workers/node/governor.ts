import { join } from "node:path";
import type { Order, RunOrder } from "../../protocol/frames.js";
import type { AttemptId } from "../../protocol/ids.js";
import type { AttemptFailure, NodeMessage } from "../../protocol/messages.js";
import { show } from "../../protocol/units.js";
import type { Batcher } from "../../support/batcher.js";
import type { Admission, Link } from "../../support/link.js";
import type { Log } from "../../support/log.js";
import { stopped } from "../failures.js";
import { Cache } from "./cache.js";
import { removeFolder } from "./config.js";
import type { NodeConfig } from "./config.js";
import { Crowds } from "./crowds.js";
import { Devices } from "./devices.js";
import { Environments } from "./environments.js";
import { ExecutorEvents } from "./executor-events.js";
import { Inputs } from "./inputs.js";
import { Launcher } from "./launcher.js";
import type { Peers } from "./peers.js";
import { Pool } from "./pool.js";
import type { ExecutorProcess } from "./process.js";
import { Reporter } from "./reporter.js";
import { Slots } from "./slots.js";
import { Transfers } from "./transfers.js";
import { Upkeep } from "./upkeep.js";
import { executorOf } from "./work.js";
import type { Work } from "./work.js";

/** What outlasts a node's sessions. */
export interface NodeParts {
  config: NodeConfig;
  link: Link;
  spares: ExecutorProcess[];
  peers: Peers | undefined;
  log: Log;
}

interface GovernorParts extends NodeParts {
  admission: Admission;
  batcher: Batcher;
  onDecommission(): void;
}

function isCrowded({ spec, assignments }: RunOrder): boolean {
  return spec.life !== undefined || (spec.concurrency !== undefined && !assignments[0]?.alone);
}

/** Puts a node's parts together for one session, and carries out the core's orders with them. */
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
    const launcher = new Launcher({
      config,
      welcome,
      folder: this.folder,
      cache,
      environments: this.environments,
      spares,
    });
    this.pool = new Pool(config, launcher, {
      report: (executor, report) => events.onReport(executor, report),
      output: (executor, stream, text) => events.onOutput(executor, stream, text),
      started: (executor) => events.onStarted(executor),
      exit: (executor, how) => events.onExit(executor, how),
      warn: (message) => log.warn(message),
    });
    const stop = (work: Work, failure: AttemptFailure): void => this.stop(work, failure);
    const { inputs, pool } = this;
    const reporter = new Reporter({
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
      reporter,
      devices: new Devices(config.devices),
      cancelGrace: config.cancelGrace,
      nodeName: config.profile.name,
      log,
    };
    const slots = (this.slots = new Slots(runnerParts));
    const crowds = (this.crowds = new Crowds(runnerParts));
    const events = new ExecutorEvents({
      works,
      pool,
      slots,
      crowds,
      reporter,
      inputs,
      cache,
      transfers,
      link,
      log,
      tell,
    });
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
}
