import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { hostname } from "node:os";
import type { Redis } from "ioredis";
import { BATCH_QUEUE, openForeignQueue } from "../broker/bullmq.js";
import type { Consumer } from "../broker/bullmq.js";
import { messageOf, UsageError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Policy } from "../state/tables.js";
import { listPartitions, signRoster } from "../store/cluster.js";
import { PartitionKeys } from "../store/keys.js";
import { HANDED_OVER, holderOf, Lease, LEASE } from "../store/lease.js";
import { serverInfo } from "../store/redis.js";
import type { Log } from "../support/log.js";
import type { Settings } from "../support/settings.js";
import { Bell, deferred, pause, tryWithin } from "../support/time.js";
import { openConnections } from "./connections.js";
import type { Connections } from "./connections.js";
import { Dumper } from "./dumps/dumper.js";
import type { DumpOptions } from "./dumps/dumper.js";
import { Holder } from "./holder.js";
import type { HolderContext } from "./holder.js";
import { startIngress } from "./ingress.js";
import { Intake } from "./producers/intake.js";
import { SUBMIT_QUEUE } from "./producers/republish.js";

const ROUND: Millis = 200;
/** For a replica that holds every partition, and so has no lock to watch. */
const QUIET_ROUND: Millis = 800;
/** A free lock is left this long to a replica that holds fewer. */
const COURTESY: Millis = 600;
/** Longer than a driver takes from one answer to its next request, and than it waits before it sends one again. */
const IDLE_AFTER: Millis = 1000;

async function warnOfUnsafeRedis(redis: Redis, log: Log): Promise<void> {
  const info = await serverInfo(redis, "memory", "persistence").catch(() => new Map<string, string>());
  const eviction = info.get("maxmemory_policy") ?? "noeviction";
  if (eviction !== "noeviction")
    log.warn(`Redis may evict locks and tables (${eviction}). Set maxmemory-policy noeviction.`);
  if (info.get("aof_enabled") === "0") log.warn("Redis would lose work in a restart. Set appendonly yes.");
}

/** A scheduler process: ingress for all partitions, and a holder for its share of them. */
export class Replica {
  readonly id = `${hostname().replace(/\s/g, "")}-${process.pid}-${randomBytes(2).toString("hex")}`;
  private readonly failure = deferred<never>();
  /** Rejects if the replica can never go on, as when the store has been upgraded under it. */
  readonly failed = this.failure.promise;
  private readonly held = new Map<string, { lease: Lease; holder: Holder }>();
  private readonly freeSince = new Map<string, Millis>();
  private readonly stopping = new AbortController();
  private readonly changed = new Bell();
  private partitions = Infinity;
  private stopped: Promise<void> | undefined;
  private unsettledAt: Millis = performance.now();

  private readonly context: HolderContext;
  private readonly ingress: Consumer;
  private readonly intake: Intake;
  private readonly dumper: Dumper;

  private constructor(
    settings: Settings,
    policy: Policy,
    log: Log,
    private readonly connections: Connections,
    dumps: DumpOptions,
  ) {
    const { redis, patient, blobs, rabbit, office } = connections;
    this.context = { settings, policy, redis, blobs, office, log };
    this.ingress = startIngress(patient, rabbit?.consuming, settings, log);
    this.intake = new Intake(patient, settings, rabbit, office);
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
      await warnOfUnsafeRedis(replica.context.redis, log);
      await replica.dumper.start();
      if (tenantFile !== undefined) {
        const { ConfigWatch } = await import("./config-watch.js");
        await new ConfigWatch(replica.connections.patient, settings.cluster, tenantFile, log).start(
          replica.stopping.signal,
        );
      }
      await replica.round();
      void replica.keepBalance();
      await replica.intake.start();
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
        this.intake.busyAt,
        ...[...this.held.values()].map(({ holder }) => holder.busyAt),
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
    const releases = [...this.held.values()].map(({ lease }) => lease.release());
    const resigned = Promise.allSettled([signRoster(redis, settings.cluster, this.id, 0, 0), ...releases]);
    await Promise.all([tryWithin(1000, resigned), this.ingress.close(), this.intake.close()]);
    await this.connections.close();
  }

  private async keepBalance(): Promise<void> {
    const { signal } = this.stopping;
    signal.addEventListener("abort", this.changed.ring);
    const rest = (): Promise<void> => this.changed.wait(this.held.size >= this.partitions ? QUIET_ROUND : ROUND);
    while (!signal.aborted) await rest().then(() => (signal.aborted ? undefined : this.round()));
  }

  private async round(): Promise<void> {
    void this.dumper.tend();
    try {
      await this.balance();
    } catch (error) {
      this.unsettledAt = performance.now();
      this.context.log.debug(`Redis is away: ${messageOf(error)}`);
    }
  }

  /** Takes free locks while no replica holds fewer, and gives one up while another holds two fewer. */
  private async balance(): Promise<void> {
    const { redis, settings } = this.context;
    const { cluster } = settings;
    const [partitions, loads] = await Promise.all([
      listPartitions(redis, cluster),
      signRoster(redis, cluster, this.id, this.held.size, LEASE),
    ]);
    this.partitions = partitions.length;
    const fewest = Math.min(...loads);
    const others = partitions.filter((name) => !this.held.has(name)).map((name) => new PartitionKeys(cluster, name));
    const holders = await Promise.all(others.map((keys) => holderOf(redis, keys)));
    let allTaken = true;
    for (const [index, keys] of others.entries()) {
      const holder = holders[index];
      if (holder && holder !== this.id) {
        this.freeSince.delete(keys.partition);
        continue;
      }
      allTaken = false;
      const since = this.freeSince.get(keys.partition) ?? performance.now();
      this.freeSince.set(keys.partition, since);
      if (this.held.size <= fewest || performance.now() - since > COURTESY) await this.take(keys);
    }
    if (!allTaken) this.unsettledAt = performance.now();
    // The roster is a round behind, so act on it only when it accounts for every partition.
    const isCurrent = allTaken && loads.reduce((sum, load) => sum + load, this.held.size) === partitions.length;
    if (isCurrent && this.held.size >= fewest + 2) await [...this.held.values()].at(-1)?.lease.release();
  }

  private async take(keys: PartitionKeys): Promise<void> {
    const { partition } = keys;
    const { redis, log } = this.context;
    const lease = this.stopping.signal.aborted ? null : await Lease.acquire(redis, keys, this.id);
    if (!lease) return;
    if (this.stopping.signal.aborted) return lease.release();
    const holder = new Holder(this.context, lease);
    this.freeSince.delete(partition);
    this.held.set(partition, { lease, holder });
    holder.run().catch(async (error: unknown) => {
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
