import { setImmediate as breathe } from "node:timers/promises";
import type { Redis } from "ioredis";
import { Core, StepError } from "../handlers/step.js";
import type { Outcome } from "../handlers/step.js";
import type { Millis } from "../protocol/ids.js";
import { formatDuration } from "../protocol/units.js";
import { Loader } from "../state/load.js";
import { measure } from "../state/meters.js";
import { takeChanges } from "../state/stored.js";
import type { Policy, Tables } from "../state/tables.js";
import { blobPrefix, identify } from "../store/cluster.js";
import { configAfter } from "../store/config.js";
import type { Lease } from "../store/lease.js";
import { commit, readPosition, scanTables } from "../store/partition.js";
import type { Position } from "../store/partition.js";
import { connectRedis, serverInfo } from "../store/redis.js";
import type { Blobs } from "../support/blobs.js";
import type { Log } from "../support/log.js";
import type { Settings } from "../support/settings.js";
import { Bell, pause } from "../support/time.js";
import { Inbox } from "./inbox.js";
import type { Entry } from "./inbox.js";
import { Janitor } from "./janitor.js";
import { Postman } from "./producers/postman.js";
import type { PostOffice } from "./producers/postman.js";
import { Quarantine } from "./quarantine.js";
import { Relay } from "./relay.js";

const PIECES_PER_SLICE = 10_000;
/** How often Redis's memory is measured: rarely if it has no limit. */
const MEMORY_INTERVAL = { limited: 20, unlimited: 2000 };

const CONFIG_INTERVAL: Millis = 5000;

export interface HolderContext {
  settings: Settings;
  policy: Policy;
  /** A strict connection, for commits. */
  redis: Redis;
  blobs: Blobs;
  office: PostOffice;
  log: Log;
}

async function inSlices(work: Iterator<void>, signal: AbortSignal): Promise<void> {
  for (let piece = 1; !work.next().done; piece++) {
    if (piece % PIECES_PER_SLICE === 0) await breathe(undefined, { signal });
  }
}

/** An actor that only waits for calls is not work. */
function hasRunningWork({ attempts }: Tables): boolean {
  for (const { phase } of attempts.values()) if (phase !== "serving") return true;
  return false;
}

/** Schedules one partition for as long as its lease lasts: read, step, commit, relay. */
export class Holder {
  /** When the partition last had work in hand, on this process's clock. */
  busyAt: Millis = Infinity;
  private readonly bell = new Bell();
  private readonly quarantine = new Quarantine();
  private memoryReadAt: Millis = -Infinity;
  private configReadAt: Millis = -Infinity;

  constructor(
    private readonly context: HolderContext,
    private readonly lease: Lease,
  ) {
    lease.signal.addEventListener("abort", this.bell.ring);
  }

  /** Ends only by throwing: when the lease has ended, or the store's state is unknown. */
  async run(): Promise<never> {
    const { settings, policy, redis, log } = this.context;
    for (;;) {
      const { core, position } = await this.load();
      const inbox = new Inbox(await connectRedis(settings.redisUrl, "strict"), this.lease, log, this.bell.ring);
      const relay = new Relay(redis, this.lease.keys, log);
      const postman = new Postman(core.tables, this.context.office, (ids) => inbox.add({ kind: "answered", ids }));
      try {
        inbox.start(position.cursor, Math.min(1000, policy.heartbeat / 3));
        postman.post(core.tables.answers.values());
        await this.serve(core, position, inbox, relay, postman);
      } finally {
        inbox.close();
        relay.close();
        postman.close();
      }
    }
  }

  private async load(): Promise<{ core: Core; position: Position }> {
    const { redis, policy, log } = this.context;
    const { keys, signal } = this.lease;
    const { cluster, partition } = keys;
    const started = performance.now();
    this.busyAt = Infinity;
    this.memoryReadAt = this.configReadAt = -Infinity;
    const prefix = blobPrefix(cluster, await identify(redis, cluster), partition);
    const loader = new Loader({ partition, policy, epoch: this.lease.newEpoch(), blobPrefix: prefix });
    const position = await readPosition(redis, keys);
    await scanTables(redis, keys, (table, id, row) => loader.add(table, id, row), signal);
    await inSlices(loader.link(), signal);
    const core = new Core(loader.tables);
    await inSlices(core.resume(this.lease.now()), signal);
    const { tasks, objects } = core.tables;
    const took = formatDuration(performance.now() - started);
    log.info(`Holding partition "${partition}": ${tasks.size} tasks and ${objects.size} objects, loaded in ${took}.`);
    this.busyAt = performance.now();
    return { core, position };
  }

  /** Returns when a step has thrown, and the tables must be loaded again. */
  private async serve(core: Core, position: Position, inbox: Inbox, relay: Relay, postman: Postman): Promise<void> {
    const { redis, blobs, log } = this.context;
    const { lease, quarantine } = this;
    const { tables } = core;
    const janitor = new Janitor(tables, blobs, log, (finding) => inbox.add(finding));
    for (let wakeAt = 0; ;) {
      const wait = wakeAt - lease.now();
      if (inbox.entries.length === 0 && !inbox.error && !lease.signal.aborted)
        await (wait > 0 ? this.bell.wait(wait) : breathe());
      await this.measureMemory(core);
      if (performance.now() - this.configReadAt >= CONFIG_INTERVAL) await this.catchUpOnConfig(tables, inbox);
      lease.signal.throwIfAborted();
      if (inbox.error) throw inbox.error;

      const entries = quarantine.screen(inbox.entries);
      const outcome = await this.step(core, entries);
      if (!outcome) return;
      const handled = quarantine.isActive ? entries.slice(0, outcome.consumed) : [];
      const cursor = inbox.consume(outcome.consumed) ?? position.cursor;
      const started = performance.now();
      position = await commit(redis, lease, position, cursor, takeChanges(tables), outcome);
      if (outcome.consumed > 0) measure(tables.meters.commit, performance.now() - started);

      quarantine.clear(handled);
      relay.deliver(outcome, tables);
      postman.post(outcome.answers);
      janitor.tend(outcome);
      for (const { level, text } of outcome.events) log[level](text);
      wakeAt = outcome.wakeAt;
      const isWorking = hasRunningWork(tables) || !tables.agenda.isEmpty || janitor.isBusy || postman.isBusy;
      if (isWorking || outcome.orders.length > 0 || outcome.letters.some(({ frame }) => frame.type !== "answer"))
        this.busyAt = performance.now();
    }
  }

  private step(core: Core, entries: Entry[]): Outcome | Promise<undefined> {
    try {
      return core.step(entries, this.lease.now(), this.quarantine.isActive);
    } catch (error) {
      if (!(error instanceof StepError)) throw error;
      const verdict = this.quarantine.learn(error, entries);
      const stack = error.cause instanceof Error ? error.cause.stack : error.message;
      this.context.log.error(`A step failed. ${verdict ?? "No message is to blame; loading again."} ${stack}`);
      return pause(verdict ? 0 : 1000, this.lease.signal).then(() => undefined);
    }
  }

  /** Ahead of the inbox, so that no job of a new partition slips past the file. */
  private async catchUpOnConfig(tables: Tables, inbox: Inbox): Promise<void> {
    this.configReadAt = performance.now();
    const envelope = await configAfter(
      this.context.redis,
      this.lease.keys.cluster,
      tables.config.get("config")?.serial ?? 0,
    );
    if (envelope) inbox.addFirst(envelope);
  }

  private async measureMemory(core: Core): Promise<void> {
    const interval = MEMORY_INTERVAL[core.tables.memory.limit < Infinity ? "limited" : "unlimited"];
    if (performance.now() - this.memoryReadAt < interval) return;
    this.memoryReadAt = performance.now();
    const info = await serverInfo(this.context.redis, "memory").catch(() => new Map<string, string>());
    const field = (name: string): number => Number(info.get(name) ?? 0);
    core.tables.memory = {
      used: field("used_memory") - field("mem_not_counted_for_evict"),
      limit: field("maxmemory") || Infinity,
    };
  }
}
