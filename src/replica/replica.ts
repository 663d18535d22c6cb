import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { hostname } from "node:os";
import type { Redis } from "ioredis";
import { BATCH_QUEUE, type Consumer, openForeignQueue, SUBMIT_QUEUE } from "../broker/bullmq.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Policy } from "../state/policy.js";
import { listPartitions, registerReplica } from "../store/cluster.js";
import { PartitionKeys } from "../store/keys.js";
import { acquireWatched, HANDED_OVER, type Lease, LEASE, type Lock, readLock } from "../store/lease.js";
import type { Log } from "../support/log.js";
import type { Settings } from "../config/settings.js";
import { Bell, deferred, pause, tryWithin, within } from "../support/time.js";
import { type Connections, openConnections } from "./connections.js";
import { Dumper, type DumpOptions } from "./dumps/dumper.js";
import { Follower } from "./follower.js";
import { Leader, type LeaderContext } from "./leader.js";
import { startIngress } from "./ingress.js";
import { OwnershipWatch } from "./ownership-watch.js";
import { Intake } from "./producers/intake.js";

const ROUND: Millis = 200;
/** For a replica that holds every partition, and so has no lock to watch. */
const QUIET_ROUND: Millis = 800;
const LOCK_PATIENCE: Millis = 2000;
/** A free lock is left this long to a replica that holds fewer. */
const COURTESY: Millis = 600;
/** Longer than a driver takes from one answer to its next request, and than it waits before it sends one again. */
const IDLE_AFTER: Millis = 1000;

interface LockReading {
  keys: PartitionKeys;
  /** False if Redis has not answered in time. */
  isKnown: boolean;
  /** Undefined if it is free, or not known. */
  lock: Lock | undefined;
}

/** In a Redis Cluster, a shard that does not answer must not hold up the partitions of the others. */
async function tryReadLock(redis: Redis, keys: PartitionKeys): Promise<LockReading> {
  const reading = readLock(redis, keys).then((lock) => ({ keys, isKnown: true, lock }));
  return (await within(LOCK_PATIENCE, reading).catch(() => undefined)) ?? { keys, isKnown: false, lock: undefined };
}

/** A scheduler process: ingress for all partitions, and a leader for its share of them. */
export class Replica {
  readonly id = `${hostname().replace(/\s/g, "")}-${process.pid}-${randomBytes(2).toString("hex")}`;
  private readonly failure = deferred<never>();
  /** Rejects if the replica can never go on, as when the store has been upgraded under it. */
  readonly failed = this.failure.promise;
  private readonly held = new Map<string, { lease: Lease; leader: Leader }>();
  /** Only a standby has any. */
  private readonly followers = new Map<string, Follower>();
  private readonly freeSince = new Map<string, Millis>();
  private readonly stopping = new AbortController();
  private readonly changed = new Bell();
  private partitions = Infinity;
  private stopped: Promise<void> | undefined;
  private unsettledAt: Millis = performance.now();

  private readonly context: LeaderContext;
  private readonly ingress: Consumer;
  /** A standby has none, so that with one partition producers' messages have one reader, and keep their order. */
  private intake: Intake | undefined;
  private intakeStarted: Promise<void> | undefined;
  private readonly dumper: Dumper;

  private constructor(
    settings: Settings,
    policy: Policy,
    log: Log,
    private readonly connections: Connections,
    dumps: DumpOptions,
  ) {
    const { redis, patient, blobs, rabbit, producers } = connections;
    const ownership = new OwnershipWatch(redis, blobs, settings.cluster, policy.heartbeat, log);
    this.context = { settings, policy, redis, blobs, ownership, producers, log };
    this.ingress = startIngress(patient, rabbit?.consuming, settings, log, (name) => this.held.get(name)?.leader);
    this.dumper = new Dumper(this.id, this.context, dumps, () => [...this.held.keys()]);
  }

  static async start(
    settings: Settings,
    policy: Policy,
    log: Log,
    tenantFile?: string,
    dumps: DumpOptions = {},
  ): Promise<Replica> {
    const replica = new Replica(settings, policy, log, await openConnections(settings, log), dumps);
    try {
      await replica.dumper.start();
      if (tenantFile !== undefined) {
        const { ConfigWatch } = await import("./config-watch.js");
        await new ConfigWatch(replica.connections.patient, settings.cluster, tenantFile, log).start(
          replica.stopping.signal,
        );
      }
      void replica.context.ownership.run(replica.stopping.signal);
      await replica.round();
      void replica.keepBalance();
      await replica.intakeStarted;
      replica.unsettledAt = performance.now();
      return replica;
    } catch (error) {
      await replica.stop();
      throw error;
    }
  }

  /** Resolves once its partitions have had nothing to do for a moment, or `signal` aborts. */
  async idle(signal: AbortSignal): Promise<void> {
    const { redis, settings } = this.context;
    const queues = [BATCH_QUEUE, SUBMIT_QUEUE].map((name) => openForeignQueue(redis, settings.cluster, name));
    // An active job may be a dead replica's, and then comes back in a few seconds.
    const countJobs = async (): Promise<number> =>
      Math.max(
        ...(await Promise.all(queues.map((queue) => queue.getJobCountByTypes("waiting", "prioritized", "active")))),
      );
    // A Redis that is frozen answers nothing, and must not outlast the signal.
    const aborted = once(signal, "abort");
    const isEmpty = async (): Promise<boolean> => (await Promise.race([countJobs(), aborted]).catch(() => 1)) === 0;
    while (!signal.aborted) {
      await pause(ROUND / 2, signal);
      const busyAt = Math.max(
        this.unsettledAt,
        this.intake?.busyAt ?? 0,
        ...[...this.held.values()].map(({ leader }) => leader.busyAt),
      );
      if (performance.now() - busyAt > IDLE_AFTER && !signal.aborted && (await isEmpty())) break;
    }
    for (const queue of queues) queue.close().catch(() => {});
  }

  /** Hands its partitions over at once. It ends within a second or two even while Redis is away. */
  stop(): Promise<void> {
    return (this.stopped ??= this.close());
  }

  private async close(): Promise<void> {
    const { redis, settings } = this.context;
    this.stopping.abort();
    this.follow([]);
    const releases = [...this.held.values()].map(({ lease }) => lease.release());
    releases.push(this.context.ownership.signOff());
    const resigned = Promise.allSettled([registerReplica(redis, settings.cluster, this.id, 0, 0), ...releases]);
    await Promise.all([tryWithin(1000, resigned), this.ingress.close(), this.closeIntake()]);
    await this.connections.close();
  }

  private async keepBalance(): Promise<void> {
    const { signal } = this.stopping;
    signal.addEventListener("abort", this.changed.ring);
    const rest = (): Promise<void> => this.changed.wait(this.held.size >= this.partitions ? QUIET_ROUND : ROUND);
    while (!signal.aborted) await rest().then(() => (signal.aborted ? undefined : this.round()));
  }

  private async round(): Promise<void> {
    void this.dumper.tick();
    await this.balance().catch(this.noteAway);
  }

  private readonly noteAway = (error: unknown): void => {
    this.unsettledAt = performance.now();
    this.context.log.debug(`Redis is away: ${messageOf(error)}`);
  };

  /** Takes free locks while no replica holds fewer, and gives one up while another holds two fewer. */
  private async balance(): Promise<void> {
    const { redis, settings } = this.context;
    const { cluster } = settings;
    const [partitions, loads] = await Promise.all([
      listPartitions(redis, cluster),
      registerReplica(redis, cluster, this.id, this.held.size, LEASE),
    ]);
    this.partitions = partitions.length;
    const fewest = Math.min(...loads);
    const others = partitions.filter((name) => !this.held.has(name)).map((name) => new PartitionKeys(cluster, name));
    const readings = await Promise.all(others.map((keys) => tryReadLock(redis, keys)));
    const isUnsure = readings.some(({ isKnown }) => !isKnown);
    let allTaken = true;
    for (const { keys, isKnown, lock } of readings) {
      if (!isKnown || (lock && lock.holder !== this.id && !lock.isAbandoned)) {
        this.freeSince.delete(keys.partition);
        continue;
      }
      allTaken = false;
      const since = this.freeSince.get(keys.partition) ?? performance.now();
      this.freeSince.set(keys.partition, since);
      if (this.held.size <= fewest || performance.now() - since > COURTESY)
        await this.take(keys, lock).catch(this.noteAway);
    }
    const isStandby = this.held.size === 0 && !this.stopping.signal.aborted;
    if (!allTaken || isUnsure) this.unsettledAt = performance.now();
    // A follower is kept for a lock that is free, or may be.
    if (allTaken && !(isStandby && isUnsure)) this.follow(isStandby ? readings.flatMap(({ lock }) => lock ?? []) : []);
    if (this.held.size > 0) this.openIntake();
    else if (allTaken) await this.closeIntake();
    // The others' counts are a round behind, so act on them only when they account for every partition.
    const isCurrent = allTaken && loads.reduce((sum, load) => sum + load, this.held.size) === partitions.length;
    if (isCurrent && this.held.size >= fewest + 2) await [...this.held.values()].at(-1)?.lease.release();
  }

  /** Follows the holders of these locks, and no others. */
  private follow(locks: Lock[]): void {
    const { followers } = this;
    const wanted = new Map(locks.filter(({ hasChannels }) => hasChannels).map((lock) => [lock.keys.partition, lock]));
    for (const [partition, follower] of followers)
      if (follower.token !== wanted.get(partition)?.token && followers.delete(partition)) follower.stop();
    for (const [partition, { keys, token }] of wanted)
      if (!followers.has(partition)) followers.set(partition, new Follower(this.context, keys, token));
  }

  private openIntake(): void {
    if (this.intake || this.stopping.signal.aborted) return;
    const { patient, rabbit, producers } = this.connections;
    const intake = (this.intake = new Intake(patient, this.context.settings, rabbit, producers));
    this.unsettledAt = performance.now();
    this.intakeStarted = intake.start();
    // It keeps trying.
    this.intakeStarted.catch((error: unknown) => this.context.log.warn(messageOf(error)));
  }

  private async closeIntake(): Promise<void> {
    const { intake } = this;
    this.intake = undefined;
    await intake?.close();
  }

  private async take(keys: PartitionKeys, abandoned: Lock | undefined): Promise<void> {
    const { partition } = keys;
    const { redis, settings, log } = this.context;
    const lease = this.stopping.signal.aborted
      ? null
      : await acquireWatched(redis, settings.redisUrl, keys, this.id, abandoned);
    if (!lease) return;
    if (this.stopping.signal.aborted) return lease.release();
    const leader = new Leader(this.context, lease, this.followers.get(partition));
    this.followers.delete(partition);
    this.freeSince.delete(partition);
    this.held.set(partition, { lease, leader });
    leader.run().catch(async (error: unknown) => {
      const reason: unknown = lease.signal.reason ?? error;
      if (reason === HANDED_OVER) log.info(`Handed partition "${partition}" over.`);
      else log.warn(`Lost partition "${partition}": ${messageOf(reason)}`);
      if (error instanceof UsageError) this.failure.reject(error);
      await tryWithin(1000, lease.release());
      this.held.delete(partition);
      // Not at once, so that a lock that was given up goes to another replica, and a failing load does not spin.
      setTimeout(this.changed.ring, ROUND).unref();
      this.unsettledAt = performance.now();
    });
  }
}
