import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync } from "node:fs";
import type { Server } from "node:net";
import { join } from "node:path";
import { notify } from "../../client/report.js";
import { Core, type CoreInput, type CoreTables, newTables } from "../../core.js";
import type { Outcome } from "../../handlers/step.js";
import type { HttpServer } from "../../http/server.js";
import type { Source } from "../../http/source.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { EventPage, Topic } from "../../protocol/events.js";
import type { Frame } from "../../protocol/frames.js";
import { type Address, type AttemptId, type Millis, type ObjectId, outputIds } from "../../protocol/ids.js";
import type { Status } from "../../protocol/status.js";
import { statusOf } from "../../features/inspect/status.js";
import { stopNotingChanges } from "../../state/stored.js";
import { EventLog } from "../../store/event-log.js";
import { FolderBlobs } from "../../store/folder.js";
import { type Channel, type Link, newAddress } from "../../link/link.js";
import { SILENT } from "../../support/log.js";
import { readPolicy } from "../../config/policy.js";
import type { LoadedTenantFile } from "../../config/tenant-file/load.js";
import { deferred } from "../../support/time.js";
import type { NodeConfig } from "../../workers/node/config.js";
import { NodeDaemon } from "../../workers/node/node.js";
import type { ExecutorProcess } from "../../workers/node/executors/process.js";
import { counted } from "../../protocol/format.js";
import type { Message } from "../../protocol/messages.js";
import { type Greeting, serveCommands } from "./commands.js";
import { hasKeptWork, isStoring, Keeper } from "./keeper.js";
import type { Place } from "./place.js";
import { SegmentWriter } from "../../replica/segment-writer.js";
import { watchLoopLag } from "../../replica/loop-lag.js";

/** The time of day, for delays and schedules, but never running backwards. */
export function realTime(): Millis {
  return performance.timeOrigin + performance.now();
}

interface EmbeddedParts {
  partition: string;
  config: NodeConfig;
  /** Null if it only answers a command, and runs nothing. */
  spares: ExecutorProcess[] | null;
  file: LoadedTenantFile | undefined;
  /** Of its dashboard. */
  port: number | undefined;
  place: Place;
  now?: () => Millis;
}

interface Queued extends CoreInput {
  /** Called once its step is committed. */
  onDone?: (() => void) | undefined;
}

/** As `invalidate`, whose module is slow to load. These messages need no checking. */
function refused(message: Message, reason: string): Message {
  const { by, request, id } = message as { by?: AttemptId; request?: number; id?: ObjectId };
  const ids =
    message.type === "submit"
      ? message.calls.flatMap((call) => outputIds(call.id, message.spec.returns))
      : id
        ? [id]
        : [];
  return { type: "invalid", reason, ids, by, request };
}

/** The same core and node as on the services, inside the driver's process: its queues are arrays, its blobs files. */
export class EmbeddedCluster implements Link {
  readonly description = "the embedded cluster";
  readonly sharesDisk = true;
  readonly sharesProcess: boolean;
  readonly isEmbedded = true;
  /** How many it has taken. */
  steps = 0;
  private readonly now: () => Millis;
  readonly blobs: FolderBlobs;
  private readonly node: NodeDaemon | null;
  private readonly listeners = new Map<Address, (frame: Frame) => void>();
  private readonly history = new EventLog();
  private readonly inputs: Queued[] = [];
  private readonly stopping = deferred();
  private readonly closing = deferred();
  private readonly commands: Server;
  private readonly segments: SegmentWriter;
  private http: HttpServer | undefined;
  private isDue = false;
  private isOver = false;
  /** Set while it waits for the disk. No step is taken meanwhile. */
  private writing: Promise<void> | undefined;
  private deleting: Promise<void> | undefined;
  private timer: { at: Millis; handle: NodeJS.Timeout } | undefined;

  private constructor(
    private readonly core: Core,
    private readonly keeper: Keeper | undefined,
    { partition, config, spares, place, now = realTime }: EmbeddedParts,
  ) {
    this.now = now;
    this.sharesProcess = config.startExecutor !== undefined;
    const folder = keeper?.isKeeping ? keeper.blobFolder : join(config.folder, "blobs");
    mkdirSync(folder, { recursive: true });
    this.blobs = new FolderBlobs(folder, config.folder);
    const report = (finding: CoreInput["body"]): Promise<void> =>
      Promise.race([new Promise<void>((onDone) => this.add(finding, onDone)), this.stopping.promise]);
    this.segments = new SegmentWriter(core.tables, this.blobs, SILENT, report);
    if (keeper?.isKeeping) this.add({ kind: "restarted" });
    else stopNotingChanges(core.tables);
    this.node = spares && new NodeDaemon(config, this, SILENT, spares);
    const greet = (): Greeting => ({ partition, isKeeping: keeper?.isKeeping === true });
    this.commands = serveCommands(config.folder, place, this.source(), greet);
  }

  static async start(parts: EmbeddedParts): Promise<EmbeddedCluster> {
    const { partition, file, port, place, now = realTime } = parts;
    // Its senders live and die with it, so silence means only that the program is busy.
    const policy = { ...readPolicy(process.env), missedHeartbeats: Infinity, codeKeep: 0 };
    const keeper = place.keeps ? new Keeper(join(place.root, partition)) : undefined;
    const epoch = keeper && existsSync(keeper.folder) ? `e${randomBytes(4).toString("hex")}` : "e";
    const tables = newTables({ partition, policy, epoch, blobPrefix: "blobs/", clock: now });
    await keeper?.load(tables);
    const obstacle = !parts.spares && keeper?.obstacle;
    if (obstacle) throw new UsageError(`The command is refused because ${obstacle}.`);
    const core = new Core(tables);
    Array.from(core.resume(now()));
    const cluster = new EmbeddedCluster(core, keeper, parts);
    const { serial = 0, checksum } = tables.config.get("config") ?? {};
    if (file && file.checksum !== checksum)
      cluster.add({ kind: "config", serial: serial + 1, checksum: file.checksum, partitions: file.partitions });
    try {
      // What a killed program was still uploading.
      if (keeper?.isKeeping) cluster.add({ kind: "listed", keys: await cluster.blobs.keys() });
      await cluster.node?.ready;
      if (port !== undefined) await cluster.serveDashboard(port);
    } catch (error) {
      await cluster.close();
      throw error;
    }
    return cluster;
  }

  get closed(): Promise<void> {
    return this.closing.promise;
  }

  get tables(): CoreTables {
    return this.core.tables;
  }

  /** Call when its clock has been moved. Resolves after the next step. */
  wake(): Promise<void> {
    clearTimeout(this.timer?.handle);
    this.timer = undefined;
    return new Promise((onDone) => this.add({ kind: "quiet" }, onDone));
  }

  async open(address: Address, _role: unknown, onFrame: (frame: Frame) => void): Promise<Channel> {
    this.listeners.set(address, onFrame);
    return {
      send: async (envelope, again) => {
        // A node takes this for the acknowledgement, after which a workflow goes on.
        if (!again && this.keeper?.isKeeping) await new Promise<void>((onDone) => this.add(envelope, onDone));
        else if (!again) this.add(envelope);
      },
      keepAlive() {},
      close: async () => void this.listeners.delete(address),
    };
  }

  async status(): Promise<Status> {
    const { tables } = this.core;
    return { ...statusOf(tables), partitions: [{ name: tables.setup.partition, holder: "embedded" }] };
  }

  async events(topic: Topic, after: number): Promise<EventPage[]> {
    return this.history.read(topic, after);
  }

  async close(): Promise<void> {
    const { keeper, core } = this;
    this.commands.close();
    await Promise.all([this.node?.halt(), this.http?.close()]);
    const isWhole = !this.isOver;
    this.isOver = true;
    clearTimeout(this.timer?.handle);
    this.stopping.resolve();
    await Promise.all([this.writing, this.deleting, this.segments.writing]);
    const unfinished = [...core.tables.standingJobs.values()].reduce((sum, job) => sum + job.unfinished, 0);
    if (keeper?.isKeeping && this.node && isWhole && unfinished > 0)
      notify(
        `Unfinished work (${counted(unfinished, "task")}) is kept in ${keeper.folder}. It goes on when a program next runs there.`,
      );
    await keeper?.close(isWhole && !hasKeptWork(core.tables));
    this.closing.resolve();
  }

  source(): Source {
    const { core, history, listeners } = this;
    return {
      cluster: "embedded",
      services: undefined,
      partitions: async () => [core.tables.setup.partition],
      ask: (_, envelope) =>
        new Promise((resolve) => {
          const address = newAddress();
          listeners.set(address, (frame) => (listeners.delete(address), resolve({ frame, holder: "embedded" })));
          this.add(envelope(address));
        }),
      readBlob: (blob) => this.blobs.get(blob),
      eventsAfter: async (_, topic, after) => history.read(topic, after),
      async *eventsBefore(_, topic, _before, text) {
        yield* history.readBefore(topic, text);
      },
    };
  }

  private async serveDashboard(port: number): Promise<void> {
    const { startHttp } = await import("../../http/server.js");
    this.http = await startHttp({ host: "127.0.0.1", port, source: this.source(), replica: undefined, log: SILENT });
    void this.closed.then(watchLoopLag(this.core.tables.meters));
    console.error(`Dashboard: ${this.http.url}`);
  }

  private add(body: CoreInput["body"], onDone?: () => void): void {
    this.inputs.push({ at: 0, body, onDone });
    if (!this.isDue) queueMicrotask(this.step);
    this.isDue = true;
  }

  /** Has the store ready for what is to be kept, or refuses that. False if the step has to wait. */
  private prepare(keeper: Keeper): boolean {
    for (const { body } of this.inputs) {
      const messages = body.kind === "batch" ? body.messages : [];
      const isSend = body.kind === "question" && body.question.op === "send";
      if (keeper.mayBegin && (isSend || messages.some(isStoring)))
        return (this.afterDisk(keeper.begin(this.core.tables, this.blobs), this.step), false);
      messages.forEach((message, index) => {
        const reason = keeper.refusalOf(message);
        if (reason) messages[index] = refused(message, reason);
      });
    }
    return true;
  }

  private readonly step = (): void => {
    const { core, keeper } = this;
    this.isDue = false;
    if (this.isOver || this.writing || (keeper && !keeper.isKeeping && !this.prepare(keeper))) return;
    try {
      const outcome = core.step(this.inputs, this.now());
      this.steps++;
      const handled = this.inputs.splice(0, outcome.consumed);
      const committing = keeper?.commit(core.tables);
      if (committing) this.afterDisk(committing, () => this.announce(outcome, handled));
      else this.announce(outcome, handled);
    } catch (cause) {
      this.collapse(`The embedded scheduler has failed: ${messageOf(cause)}`);
    }
  };

  private afterDisk(writing: Promise<void>, next: () => void): void {
    const fail = (cause: unknown): void =>
      this.collapse(
        `The embedded cluster cannot write to ${this.keeper?.folder} (${messageOf(cause)}). All that it has acknowledged is kept: free some space, and run the program again.`,
      );
    this.writing = writing.then(() => ((this.writing = undefined), next()), fail);
  }

  private announce(outcome: Outcome, handled: Queued[]): void {
    for (const { onDone } of handled) onDone?.();
    for (const { address, frame } of outcome.letters) this.listeners.get(address)?.(frame);
    for (const page of outcome.history) this.history.add(page);
    this.segments.tick();
    if (outcome.trashed) this.emptyTrash();
    if (this.inputs.length > 0 && !this.isDue && this.keeper?.isKeeping) this.wakeAt(0);
    else this.wakeAt(outcome.wakeAt);
  }

  private wakeAt(at: Millis): void {
    if (this.isOver) return;
    if (at <= this.core.tables.now) return void setImmediate(this.step);
    if (this.timer && this.timer.at <= at) return;
    clearTimeout(this.timer?.handle);
    const wake = (): void => ((this.timer = undefined), this.step());
    this.timer = { at, handle: setTimeout(wake, Math.ceil(at - this.now())) };
  }

  private emptyTrash(): void {
    const keys = [...this.core.tables.trash.values()].map(({ id }) => id);
    this.add({ kind: "deleted", keys });
    // What cannot be deleted now goes with the folder, or when that is next opened.
    this.deleting = Promise.allSettled([this.deleting, this.blobs.delete(keys)]).then(() => {});
  }

  /** Its tables are ahead of the disk, or of no more use. */
  private collapse(message: string): void {
    this.isOver = true;
    void this.node?.halt();
    for (const listener of this.listeners.values()) listener({ type: "gone", error: { code: "CONNECTION", message } });
  }
}
