import { setImmediate as nextTurn } from "node:timers/promises";
import type { Redis } from "ioredis";
import { Core, type CoreTables, newTables } from "../core.js";
import { type Outcome, StepError } from "../handlers/step.js";
import type { Millis } from "../protocol/ids.js";
import { formatDuration } from "../protocol/units.js";
import { Loader } from "../state/load.js";
import { measure } from "../state/meters.js";
import { takeChanges } from "../state/stored.js";
import type { Policy } from "../state/policy.js";
import { blobPrefix, identify } from "../store/cluster.js";
import { configAfter } from "../store/config.js";
import type { Replication } from "../store/durability.js";
import { readLineage } from "../store/generations.js";
import type { PartitionKeys } from "../store/keys.js";
import type { Lease } from "../store/lease.js";
import { migrate } from "../store/migration.js";
import { MemoryGauge, memoryInterval } from "../store/memory.js";
import { commit, type Position, readPosition, scanTables } from "../store/partition.js";
import { connectRedis } from "../store/redis.js";
import type { S3Blobs } from "../store/s3/blobs.js";
import type { Log } from "../support/log.js";
import type { Settings } from "../config/settings.js";
import { Bell, pause } from "../support/time.js";
import { Archiver } from "./archiver.js";
import type { Follower } from "./follower.js";
import { inSlices } from "./in-slices.js";
import { type Entry, Inbox } from "./inbox.js";
import { Janitor } from "./janitor.js";
import type { OwnershipWatch } from "./ownership-watch.js";
import { AnswerDelivery } from "./producers/answer-delivery.js";
import type { ProducerServices } from "./producers/services.js";
import { Quarantine } from "./quarantine.js";
import { SegmentWriter } from "./segment-writer.js";
import { watchLoopLag } from "./loop-lag.js";

const CONFIG_INTERVAL: Millis = 5000;

export interface LeaderContext {
  settings: Settings;
  policy: Policy;
  /** A strict connection, for commits. */
  redis: Redis;
  blobs: S3Blobs;
  ownership: OwnershipWatch;
  producers: ProducerServices;
  log: Log;
}

/** The rest of the tables' setup is known only at a takeover. */
export function newLoader({ policy }: LeaderContext, { partition }: PartitionKeys): Loader {
  return new Loader(newTables({ partition, policy, epoch: "", blobPrefix: "", clock: () => performance.now() }));
}

/** An actor that only waits for calls is not work. */
function hasRunningWork({ attempts }: CoreTables): boolean {
  for (const { phase } of attempts.values()) if (phase !== "serving") return true;
  return false;
}

/** Schedules one partition for as long as its lease lasts: read, step, commit. */
export class Leader {
  /** When the partition last had work in hand, on this process's clock. */
  busyAt: Millis = Infinity;
  private readonly bell = new Bell();
  private readonly quarantine = new Quarantine();
  private readonly replication: Replication;
  private readonly memory: MemoryGauge;
  private inbox: Inbox | undefined;
  private memoryReadAt: Millis = -Infinity;
  private configReadAt: Millis = -Infinity;

  constructor(
    private readonly context: LeaderContext,
    private readonly lease: Lease,
    private follower: Follower | undefined,
  ) {
    lease.signal.addEventListener("abort", this.bell.ring);
    lease.signal.addEventListener("abort", () => this.stopFollowing());
    this.replication = context.producers.replication.of(lease.keys);
    this.memory = new MemoryGauge(context.redis, lease.keys);
  }

  /** Ends only by throwing: when the lease has ended, or the store's state is unknown. */
  async run(): Promise<never> {
    const { settings, policy, log } = this.context;
    for (;;) {
      const { core, position } = await this.load();
      const inbox = new Inbox(await connectRedis(settings.redisUrl, "strict"), this.lease, log, this.bell.ring);
      this.inbox = inbox;
      const delivery = new AnswerDelivery(core.tables, this.context.producers, this.replication, (ids) =>
        inbox.add({ kind: "answered", ids }),
      );
      const stopWatching = watchLoopLag(core.tables.meters);
      try {
        inbox.start(position.cursor, Math.min(1000, policy.heartbeat / 3));
        delivery.post(core.tables.answers.values());
        await this.serve(core, position, inbox, delivery);
      } finally {
        this.inbox = undefined;
        inbox.close();
        delivery.close();
        stopWatching();
      }
    }
  }

  /**
   * Takes a driver's envelope straight into a step, which spares it the inbox. Resolves with false if that step was not
   * committed, or cannot be had now. Only entries of the inbox can be replayed to find one that makes a step throw.
   */
  async take(envelope: Buffer): Promise<boolean> {
    return !this.quarantine.isActive && (await this.inbox?.offer(envelope)) === true;
  }

  private stopFollowing(): void {
    this.follower?.stop();
    this.follower = undefined;
  }

  private async load(): Promise<{ core: Core; position: Position }> {
    const { redis, log } = this.context;
    const { keys, signal } = this.lease;
    const { cluster, partition } = keys;
    const started = performance.now();
    this.busyAt = Infinity;
    this.memoryReadAt = this.configReadAt = -Infinity;
    const prefix = blobPrefix(cluster, await identify(redis, cluster), partition);
    const { current: generation } = await readLineage(redis, cluster);
    await migrate(redis, keys);
    const position = await readPosition(redis, keys);
    const followed = await this.follower?.takeOver(position.commit, signal);
    this.stopFollowing();
    const loader = followed ?? newLoader(this.context, keys);
    const tables = loader.tables as CoreTables;
    Object.assign(tables.setup, { epoch: this.lease.newEpoch(), blobPrefix: prefix, generation });
    if (!followed) await scanTables(redis, keys, loader, signal);
    await inSlices(loader.link(), signal);
    const core = new Core(tables);
    await inSlices(core.resume(this.lease.now()), signal);
    const { tasks, objects } = tables;
    const took = formatDuration(performance.now() - started);
    const how = followed ? "taken over" : "loaded";
    log.info(`Holding partition "${partition}": ${tasks.size} tasks and ${objects.size} objects, ${how} in ${took}.`);
    this.busyAt = performance.now();
    return { core, position };
  }

  /** Returns when a step has thrown, and the tables must be loaded again. */
  private async serve(core: Core, position: Position, inbox: Inbox, delivery: AnswerDelivery): Promise<void> {
    const { redis, blobs, log } = this.context;
    const { lease, quarantine } = this;
    const { tables } = core;
    const replicated = (): Promise<void> => this.replication.wait();
    const janitor = new Janitor(
      tables,
      blobs,
      this.context.ownership,
      log,
      (finding) => inbox.add(finding),
      replicated,
    );
    const archiver = new Archiver(tables, blobs, log, (finding) => inbox.report(finding));
    const segments = new SegmentWriter(tables, blobs, log, (finding) => inbox.report(finding));
    for (let wakeAt = 0; ;) {
      const wait = wakeAt - lease.now();
      if (inbox.entries.length === 0 && !inbox.error && !lease.signal.aborted)
        await (wait > 0 ? this.bell.wait(wait) : nextTurn());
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

      inbox.committed();
      quarantine.clear(handled);
      delivery.post(outcome.answers.flatMap((id) => tables.answers.get(id) ?? []));
      janitor.tick(outcome);
      archiver.tick();
      segments.tick();
      for (const { level, text } of outcome.logs) log[level](text);
      wakeAt = outcome.wakeAt;
      const isWorking =
        hasRunningWork(tables) ||
        !tables.cascades.isEmpty ||
        [janitor, delivery, archiver, segments].some(({ isBusy }) => isBusy);
      if (isWorking || outcome.letters.some(({ frame }) => frame.type !== "answer")) this.busyAt = performance.now();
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

  private async catchUpOnConfig(tables: CoreTables, inbox: Inbox): Promise<void> {
    const isFirst = this.configReadAt === -Infinity;
    this.configReadAt = performance.now();
    const read = configAfter(this.context.redis, this.lease.keys.cluster, tables.config.get("config")?.serial ?? 0);
    // It may be on another shard, whose silence need not stop this partition.
    if (!isFirst) return void read.then((envelope) => envelope && inbox.offer(envelope)).catch(() => {});
    // Ahead of the inbox, so that no job of a new partition slips past the file.
    const envelope = await read;
    if (envelope) inbox.addFirst(envelope);
  }

  private async measureMemory({ tables }: Core): Promise<void> {
    if (performance.now() - this.memoryReadAt < memoryInterval(tables.memory)) return;
    this.memoryReadAt = performance.now();
    tables.memory = await this.memory.read().catch(() => tables.memory);
  }
}
