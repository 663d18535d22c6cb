import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { Core } from "../handlers/step.js";
import type { Input, Outcome } from "../handlers/step.js";
import type { HttpServer } from "../http/server.js";
import type { Source } from "../http/source.js";
import { ConnectionError, messageOf } from "../protocol/errors.js";
import type { EventPage, Topic } from "../protocol/events.js";
import type { Frame } from "../protocol/frames.js";
import type { Address, Millis } from "../protocol/ids.js";
import type { Status } from "../protocol/status.js";
import { statusOf } from "../state/status.js";
import { stopNotingChanges } from "../state/stored.js";
import { Tables } from "../state/tables.js";
import { EventLog } from "../store/event-log.js";
import { FolderBlobs } from "../store/folder.js";
import { newAddress } from "../support/link.js";
import type { Channel, Link } from "../support/link.js";
import { SILENT } from "../support/log.js";
import { readPolicy } from "../support/policy.js";
import type { LoadedTenantFile } from "../support/tenant-file.js";
import { deferred } from "../support/time.js";
import type { NodeConfig } from "../workers/node/config.js";
import { NodeDaemon } from "../workers/node/node.js";
import type { ExecutorProcess } from "../workers/node/process.js";

/** The time of day, for delays and schedules, but never running backwards. */
function now(): Millis {
  return performance.timeOrigin + performance.now();
}

interface EmbeddedParts {
  partition: string;
  config: NodeConfig;
  spares: ExecutorProcess[];
  file: LoadedTenantFile | undefined;
  /** Of its dashboard. */
  port: number | undefined;
}

/** The same core and node as on the services, inside the driver's process: its queues are arrays, its blobs files. */
export class EmbeddedCluster implements Link {
  readonly description = "the embedded cluster";
  readonly blobs: FolderBlobs;
  private readonly core: Core;
  private readonly node: NodeDaemon;
  private readonly listeners = new Map<Address, (frame: Frame) => void>();
  private readonly history = new EventLog();
  private readonly inputs: Input[] = [];
  private readonly closing = deferred();
  private http: HttpServer | undefined;
  private isDue = false;
  private isOver = false;
  private timer: { at: Millis; handle: NodeJS.Timeout } | undefined;

  private constructor({ partition, config, spares }: EmbeddedParts) {
    // Its senders live and die with it, so silence means only that the program is busy.
    const policy = { ...readPolicy(process.env), missedHeartbeats: Infinity };
    mkdirSync(join(config.folder, "blobs"));
    this.blobs = new FolderBlobs(join(config.folder, "blobs"));
    this.core = new Core(new Tables({ partition, policy, epoch: "e", blobPrefix: "blobs/" }));
    stopNotingChanges(this.core.tables);
    this.node = new NodeDaemon(config, this, SILENT, spares);
  }

  static async start(parts: EmbeddedParts): Promise<EmbeddedCluster> {
    const { file, port } = parts;
    const cluster = new EmbeddedCluster(parts);
    if (file) cluster.add({ kind: "config", serial: 1, checksum: file.checksum, partitions: file.partitions });
    await cluster.node.ready;
    if (port !== undefined)
      await cluster.serveDashboard(port).catch(async (error: unknown) => {
        await cluster.close();
        throw error;
      });
    return cluster;
  }

  get closed(): Promise<void> {
    return this.closing.promise;
  }

  async open(address: Address, _role: unknown, onFrame: (frame: Frame) => void): Promise<Channel> {
    this.listeners.set(address, onFrame);
    return {
      send: async (envelope, again) => void (again || this.add(envelope)),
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
    await Promise.all([this.node.halt(), this.http?.close()]);
    this.isOver = true;
    clearTimeout(this.timer?.handle);
    this.closing.resolve();
  }

  private async serveDashboard(port: number): Promise<void> {
    const { core, history, listeners } = this;
    const source: Source = {
      cluster: "embedded",
      services: undefined,
      partitions: async () => [core.tables.setup.partition],
      ask: (_, envelope) =>
        new Promise((resolve) => {
          const address = newAddress();
          listeners.set(address, (frame) => (listeners.delete(address), resolve({ frame, holder: "embedded" })));
          this.add(envelope(address));
        }),
      eventsAfter: async (_, topic, after) => history.read(topic, after),
      async *eventsBefore(_, topic, _before, text) {
        yield* history.readBefore(topic, text);
      },
    };
    const { startHttp } = await import("../http/server.js");
    this.http = await startHttp({ host: "127.0.0.1", port, source, replica: undefined, log: SILENT });
    console.error(`Dashboard: ${this.http.url}`);
  }

  private add(body: Input["body"]): void {
    this.inputs.push({ at: 0, body });
    if (!this.isDue) queueMicrotask(this.step);
    this.isDue = true;
  }

  private readonly step = (): void => {
    this.isDue = false;
    if (this.isOver) return;
    let outcome: Outcome;
    try {
      outcome = this.core.step(this.inputs, now());
    } catch (cause) {
      return this.collapse(cause);
    }
    this.inputs.splice(0, outcome.consumed);
    for (const { address, frame } of [...outcome.orders, ...outcome.letters]) this.listeners.get(address)?.(frame);
    for (const page of outcome.history) this.history.add(page);
    if (outcome.trashed) this.emptyTrash();
    this.wakeAt(outcome.wakeAt);
  };

  private wakeAt(at: Millis): void {
    if (at <= this.core.tables.now) return void setImmediate(this.step);
    if (this.timer && this.timer.at <= at) return;
    clearTimeout(this.timer?.handle);
    const wake = (): void => ((this.timer = undefined), this.step());
    this.timer = { at, handle: setTimeout(wake, Math.ceil(at - now())) };
  }

  private emptyTrash(): void {
    const keys = [...this.core.tables.trash.values()].map(({ id }) => id);
    this.add({ kind: "deleted", keys });
    // What cannot be deleted now goes with the folder.
    this.blobs.delete(keys).catch(() => {});
  }

  /** With no store to load from, a step that throws is the end. */
  private collapse(cause: unknown): void {
    const { code, message } = new ConnectionError(`The embedded scheduler has failed: ${messageOf(cause)}`);
    this.isOver = true;
    void this.node.halt();
    for (const listener of this.listeners.values()) listener({ type: "gone", error: { code, message } });
  }
}
