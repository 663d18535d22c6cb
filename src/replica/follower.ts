import { getHeapStatistics } from "node:v8";
import { messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Loader } from "../state/load.js";
import { Preloader } from "../state/preload.js";
import { type Commit, readCommit, subscribe, type Subscription } from "../store/channels.js";
import type { PartitionKeys } from "../store/keys.js";
import { readPosition, scanTables } from "../store/partition.js";
import { pause, tryWithin } from "../support/time.js";
import { inSlices } from "./in-slices.js";
import { type LeaderContext, newLoader } from "./leader.js";

/** A task is loaded once it has waited for this long, or for twice that. */
const LOAD_EVERY: Millis = 500;
/** Starting again reads all the tables. */
const RETRY_DELAY = { usual: 10_000, withNoRoom: 600_000 };
const HEAP_EVERY: Millis = 100;
const NO_ROOM = "half of this replica's heap is in use";
const LAST_COMMITS: Millis = 1000;

/** One unbroken subscription, with the rows that it has led to. */
interface Copy {
  subscription: Subscription;
  loader: Loader;
  rows: Preloader;
  commit: number;
  /** Resolves once it has the rows from before its first commit. */
  scanned: Promise<void>;
  broken: AbortController;
}

function isHeapHalfFull(): boolean {
  const { used_heap_size: used, heap_size_limit: limit } = getHeapStatistics();
  return used > limit / 2;
}

/** Follows the commits that a partition's leader makes under one token, so that a takeover need not read the tables. */
export class Follower {
  private readonly stopping = new AbortController();
  private copy: Copy | undefined;

  constructor(
    private readonly context: LeaderContext,
    private readonly keys: PartitionKeys,
    readonly token: string,
  ) {
    void this.run();
  }

  stop(): void {
    this.stopping.abort();
    this.copy?.broken.abort();
  }

  /** Call with the lock. Gives a loader that has all the rows as of `commit`, unless some may have been missed. */
  async takeOver(commit: number, signal: AbortSignal): Promise<Loader | undefined> {
    const { copy } = this;
    if (!copy) return undefined;
    await copy.scanned.catch(() => copy.broken.abort());
    // Its answer comes behind the last commit.
    if (copy.commit < commit) await tryWithin(LAST_COMMITS, copy.subscription.redis.ping());
    const isWhole = copy.commit === commit && !copy.broken.signal.aborted;
    this.stop();
    if (!isWhole) return undefined;
    await inSlices(copy.rows.finish(), signal);
    return copy.loader;
  }

  private async run(): Promise<void> {
    const { signal } = this.stopping;
    for (let told: string | undefined; !signal.aborted;) {
      const reason = await this.follow().catch(messageOf);
      this.copy = undefined;
      if (!signal.aborted && reason !== told)
        this.context.log.info(
          `Not following partition "${this.keys.partition}", so a takeover would load it: ${reason}`,
        );
      told = reason;
      await pause(reason === NO_ROOM ? RETRY_DELAY.withNoRoom : RETRY_DELAY.usual, signal);
    }
  }

  private async follow(): Promise<never> {
    const { keys, context } = this;
    const subscription = await subscribe(context.settings.redisUrl, "strict", keys, this.token);
    const loader = newLoader(context, keys);
    const broken = new AbortController();
    const { signal } = broken;
    const copy = { subscription, loader, rows: new Preloader(loader), commit: 0, scanned: Promise.resolve(), broken };
    const watch = setInterval(() => isHeapHalfFull() && broken.abort(new Error(NO_ROOM)), HEAP_EVERY);
    try {
      this.stopping.signal.throwIfAborted();
      copy.scanned = this.listen((this.copy = copy));
      await copy.scanned;
      context.log.info(`Following partition "${keys.partition}".`);
      for (; ; await pause(LOAD_EVERY, signal)) {
        signal.throwIfAborted();
        await inSlices(copy.rows.advance(), signal);
      }
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      clearInterval(watch);
      broken.abort();
      subscription.close();
    }
  }

  private async listen(copy: Copy): Promise<void> {
    const { keys } = this;
    const { redis } = this.context;
    const { subscription, rows, broken, loader } = copy;
    /** While the tables are scanned, the rows that a commit has brought. The scan may have older ones. */
    let fresh: Set<string> | undefined = new Set();
    subscription.redis.once("close", () => broken.abort(new Error("its connection to Redis has closed")));
    const apply = ({ number, changes }: Commit): void => {
      if (copy.commit > 0 && number !== copy.commit + 1) throw new Error("it has missed a commit");
      for (const [table, id, row] of changes) {
        fresh?.add(`${table} ${id}`);
        rows.set(table, id, row);
      }
      copy.commit = number;
    };
    subscription.redis.on("smessageBuffer", (_channel: Buffer, message: Buffer) => {
      try {
        if (!broken.signal.aborted) apply(readCommit(keys, message));
      } catch (error) {
        broken.abort(error);
      }
    });
    // On this connection, the answer comes behind all commits up to it.
    const { commit } = await readPosition(subscription.redis, keys);
    copy.commit ||= commit;
    const add = (table: string, id: string, row: Buffer): void => {
      if (!fresh?.has(`${table} ${id}`)) rows.set(table, id, row);
    };
    await scanTables(redis, keys, { tableNames: loader.tableNames, add }, broken.signal);
    fresh = undefined;
  }
}
