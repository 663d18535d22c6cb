import { rename, rm, writeFile } from "node:fs/promises";
import type { ReplicaDump } from "../../protocol/dumps.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import type { Dump } from "../../protocol/views.js";
import { askLeader } from "../../store/ask.js";
import { DumpStore } from "../../store/dumps.js";
import { PartitionKeys } from "../../store/keys.js";
import { connectRedis } from "../../store/redis.js";
import { printableJson } from "../../support/printable.js";
import { within } from "../../support/time.js";
import type { LeaderContext } from "../leader.js";
import { describeProcess, describeSettings } from "./describe.js";

const INTERVAL: Millis = 60_000;
const ANSWER_PATIENCE: Millis = 2000;

export interface DumpOptions {
  dumpFile?: string | undefined;
  dumpEvery?: Millis | undefined;
}

/** Writes a replica's dump when one is wanted or due. It has no timer: the replica's rounds drive it. */
export class Dumper {
  private readonly store: DumpStore;
  private answered: string | null = null;
  private writtenAt: Millis = performance.now();
  private isBusy = false;

  constructor(
    private readonly replica: string,
    private readonly context: LeaderContext,
    private readonly options: DumpOptions,
    private readonly held: () => string[],
  ) {
    this.store = new DumpStore(context.redis, context.settings.cluster);
  }

  /** Throws if the file cannot be written, so that a mistake shows at the start and not when the dump is needed. */
  async start(): Promise<void> {
    if (this.options.dumpFile !== undefined) await this.writeFile(await this.make());
  }

  /** It never throws. */
  async tick(): Promise<void> {
    if (this.isBusy) return;
    this.isBusy = true;
    const request = (await this.fromRedis(this.store.lastRequest())) ?? this.answered;
    if (request !== this.answered || performance.now() - this.writtenAt >= (this.options.dumpEvery ?? INTERVAL)) {
      [this.answered, this.writtenAt] = [request, performance.now()];
      await this.write().catch((error: unknown) => this.context.log.warn(messageOf(error)));
    }
    this.isBusy = false;
  }

  private async write(): Promise<void> {
    const dump = await this.make();
    await this.fromRedis(this.store.put(dump));
    await this.writeFile(dump);
  }

  /** The file is most wanted while Redis is away or full. */
  private fromRedis<T>(command: Promise<T>): Promise<T | undefined> {
    return within(ANSWER_PATIENCE, command).catch(() => undefined);
  }

  private async make(): Promise<ReplicaDump> {
    const { settings, policy } = this.context;
    const at = (await this.fromRedis(this.store.now())) ?? Date.now();
    const partitions = await Promise.all(
      this.held().map((partition) =>
        this.ask(partition).catch((error: unknown) => ({ partition, error: messageOf(error) })),
      ),
    );
    return {
      replica: this.replica,
      at,
      ...describeProcess(),
      settings: describeSettings(settings, policy),
      partitions,
    };
  }

  /** Waiting for the answer blocks a connection, which must not be the one that commits. */
  private async ask(partition: string): Promise<Dump> {
    const { redisUrl, cluster } = this.context.settings;
    const redis = await connectRedis(redisUrl, "strict");
    const asking = askLeader<"answer" | "refusal">(redis, new PartitionKeys(cluster, partition), (address) => ({
      kind: "question",
      address,
      grants: null,
      question: { op: "dump" },
    }));
    const asked = await within(ANSWER_PATIENCE, asking).finally(() => redis.disconnect());
    if (asked?.holder !== this.replica) throw new Error("It did not answer: it is being loaded, or was handed over.");
    if (asked.frame.type === "refusal") throw new Error(asked.frame.message);
    return JSON.parse(asked.frame.json) as Dump;
  }

  /** A reader never sees half of one. */
  private async writeFile(dump: ReplicaDump): Promise<void> {
    const { dumpFile } = this.options;
    if (dumpFile === undefined) return;
    const draft = `${dumpFile}.${process.pid}.tmp`;
    try {
      await writeFile(draft, `${printableJson(dump)}\n`);
      await rename(draft, dumpFile);
    } catch (error) {
      await rm(draft, { force: true }).catch(() => {});
      throw new UsageError(
        `Cannot write the dump file (${messageOf(error)}): give --dump-file a path in a writable folder.`,
      );
    }
  }
}
