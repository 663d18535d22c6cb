import { setMaxListeners } from "node:events";
import { CancelledError, ConnectionError, type ErrorRecord, ROLLED_BACK } from "../../protocol/errors.js";
import type { EventPage, Topic } from "../../protocol/events.js";
import type { BlobContent, Frame, Reply, ReplyFrame, Unobserved } from "../../protocol/frames.js";
import type { JobId, Millis, ObjectId } from "../../protocol/ids.js";
import type { Limits } from "../../protocol/limits.js";
import type { ClientMessage, JobProfile } from "../../protocol/messages.js";
import type { TaskSpec } from "../../protocol/options.js";
import type { Status } from "../../protocol/status.js";
import { reviveError } from "../../protocol/values/thrown.js";
import { formatDuration } from "../../protocol/units.js";
import type { Encoded } from "../../protocol/values/values.js";
import { Batcher } from "../../link/batcher.js";
import { collectGarbage } from "../../support/garbage.js";
import { join, type Link, type Membership, onceReplicated } from "../../link/link.js";
import { deferred, tryWithin } from "../../support/time.js";
import type { Version } from "../code/manifest.js";
import { type ShipOptions, Shipper } from "../code/shipper.js";
import { CodeUploads } from "../code/upload.js";
import { DriverBlobs } from "./driver-blobs.js";
import type { FileSource, Runtime, TaskConfig } from "../runtime.js";
import { thisProcess } from "../context.js";
import { notify, print } from "../report.js";
import { Scope } from "../objects/scope.js";
import { parseProfile } from "./profile.js";
import { Siblings } from "./siblings.js";

/** After this long without an answer, the user is told what the program is waiting for. */
const NOTICE_AFTER: Millis = 5000;
/** How long closing waits for the job's clean-up, which goes on without the driver. */
const CLOSE_DEADLINE: Millis = 4000;

export interface DriverOptions extends ShipOptions {
  /** Shipped in place of what this process has declared. With null, nothing is. */
  version?: Version | null | undefined;
  profile: JobProfile;
  /** Its user and groups replace the profile's. */
  token?: string | undefined;
  connectTimeout: Millis;
  /** The lost driver whose place it takes. */
  lost?: Driver | undefined;
  /** Ends the wait for a scheduler. */
  signal?: AbortSignal | undefined;
}

/** A user's program as a sender: one job, from its hello to its end. */
export class Driver implements Runtime {
  readonly job: JobId;
  readonly limits: Limits;
  readonly scope: Scope = new Scope(this);
  /** Called once, in place of `fail`, when the job is lost to a silence or a rollback. */
  onLost: ((error: Error) => void) | undefined;
  private isGone = false;
  private readonly batcher: Batcher;
  private readonly code: CodeUploads;
  private readonly ended = deferred<Unobserved>();
  private readonly stopping = new AbortController();
  private readonly blobs: DriverBlobs;
  /** The handled batch and the confirmed frame, shared with the heartbeat's thread. */
  private readonly progress = new Float64Array(new SharedArrayBuffer(16));
  private readonly watchdog: NodeJS.Timeout;
  private readonly siblings = new Siblings();
  private minted = 0;
  private closed: Promise<void> | undefined;

  private constructor(
    private readonly link: Link,
    private readonly membership: Membership,
    private readonly shipper: Shipper,
    private readonly options: DriverOptions,
  ) {
    const { welcome, channel } = membership;
    this.job = welcome.sender;
    this.limits = welcome.limits;
    this.batcher = new Batcher(membership, "reply");
    const onAway = (error: Error): void => notify(`${error.message} Trying again.`);
    this.blobs = new DriverBlobs({
      blobs: link.blobs,
      batcher: this.batcher,
      welcome,
      scope: this.scope,
      stopping: this.stopping.signal,
      onAway,
    });
    this.code = new CodeUploads(this.blobs, (message) => this.batcher.overtake(message));
    this.stopping.signal.addEventListener("abort", () => this.code.fail(this.stopping.signal.reason as Error));
    setMaxListeners(0, this.stopping.signal);
    channel.keepAlive(welcome, this.progress);
    let wasLate = false;
    this.watchdog = setInterval(() => {
      const isLate = this.batcher.waited > NOTICE_AFTER;
      if (isLate && !wasLate) notify(`Waiting for the scheduler of ${link.description}.`);
      wasLate = isLate;
    }, NOTICE_AFTER).unref();
  }

  /** It takes over `link`, and closes it if it cannot connect. */
  static async connect(link: Link, options: DriverOptions): Promise<Driver> {
    let driver: Driver | undefined;
    const onSilence = (millis: Millis): void => {
      options.signal?.throwIfAborted();
      if (millis === NOTICE_AFTER) notify(`Waiting for a scheduler of ${link.description}.`);
      if (millis < options.connectTimeout) return;
      const waited = formatDuration(millis);
      throw new ConnectionError(
        `No scheduler of ${link.description} answered in ${waited}: start one with "heddle scheduler".`,
      );
    };
    try {
      const shipper = new Shipper(options, link, options.lost?.shipper);
      const version = options.version === undefined && shipper.hasCodeToShip ? shipper.prepare() : options.version;
      // A notice may come with the welcome.
      const early: Frame[] = [];
      const onFrame = (frame: Frame): void => (driver ? driver.receive(frame) : void early.push(frame));
      const caller = options.token === undefined ? undefined : await link.callerOf?.(options.token);
      const profile = { ...options.profile, ...(caller && { user: caller.user, groups: caller.groups, osGroups: [] }) };
      driver = new Driver(link, await join(link, profile, onFrame, onSilence), shipper, options);
      for (const frame of early) driver.receive(frame);
      if (version) await driver.deliver(Promise.resolve(version));
      return driver;
    } catch (error) {
      await (driver ?? link).close();
      throw error;
    }
  }

  get unansweredFor(): Millis {
    return this.batcher.waited;
  }

  get sharesDisk(): boolean | undefined {
    return this.link.sharesDisk;
  }

  mint(): ObjectId {
    // Joined, not concatenated, so that V8 keeps one flat string.
    return [this.job, (++this.minted).toString(36)].join(".") as ObjectId;
  }

  send(message: ClientMessage): void {
    if (!this.stopping.signal.aborted) this.batcher.push(message);
  }

  bind(config: TaskConfig): TaskSpec {
    return this.shipper.bind(config, this.deliver);
  }

  upload(id: ObjectId, value: Encoded): void {
    this.blobs.upload(id, value);
  }

  uploadFile(id: ObjectId, source: FileSource): void {
    this.blobs.uploadFile(id, source);
  }

  read(content: BlobContent, signal?: AbortSignal): Promise<Uint8Array> {
    return this.blobs.read(content, signal);
  }

  download(content: BlobContent, path: string, _mayShare: boolean, signal?: AbortSignal): Promise<void> {
    return this.blobs.download(content, path, signal);
  }

  scratch(): string {
    return this.blobs.scratch();
  }

  waiting<T>(promise: Promise<T>): Promise<T> {
    return promise;
  }

  async scopeOfKey(deployment: string, key: string): Promise<Scope> {
    const place = await this.link.elsewhere?.(deployment, key);
    if (!place) return this.scope;
    this.scope.assertOpen();
    const { profile, token, connectTimeout } = this.options;
    const { name, queue, user } = profile;
    const own = { ...parseProfile({ name, queue, user }, "connect()"), isControlOnly: true };
    const options = { profile: own, token, connectTimeout, version: null, signal: this.stopping.signal };
    const { scope } = await this.siblings.at(place.partition, async () => Driver.connect(await place.open(), options));
    this.scope.addSibling(scope);
    return scope;
  }

  status(): Promise<Status> {
    return this.link.status();
  }

  events(topic: Topic, after: number): Promise<EventPage[]> {
    return this.link.events(topic, after);
  }

  /** Waits for the job's tasks and for its clean-up. Gives the failures that nobody saw. */
  async finish(): Promise<Unobserved> {
    this.scope.assertOpen();
    this.scope.end();
    await Promise.race([Promise.all(this.blobs.uploads), this.ended.promise]);
    this.batcher.push({ type: "finish", cancel: false });
    return this.ended.promise;
  }

  /** Cancels what is unfinished, and lets go of the cluster. It ends in seconds, even during an outage. */
  close(cause?: string): Promise<void> {
    return (this.closed ??= this.shutDown(cause));
  }

  private async shutDown(cause: string | undefined): Promise<void> {
    const error = new CancelledError("The program has disconnected, which cancels its job.");
    this.scope.end(error);
    this.stopping.abort(error);
    this.batcher.queue.clear();
    this.batcher.push({ type: "finish", cancel: true, cause });
    await tryWithin(CLOSE_DEADLINE, Promise.allSettled([this.isGone || this.ended.promise, this.siblings.close()]));
    this.batcher.stop();
    if (!this.options.profile.isControlOnly) await thisProcess.observer?.ended(this);
    clearInterval(this.watchdog);
    await this.membership.channel.close();
    await this.link.close();
    this.blobs.removeScratch();
  }

  /** A failure ends the driver, which is where it shows. */
  private readonly deliver = (version: Promise<Version>): Promise<void> => {
    const delivered = version.then((made) => this.code.upload(made));
    delivered.catch((error: Error) => {
      this.scope.end(error);
      void this.close();
    });
    this.batcher.holdUntil(delivered);
    return delivered;
  };

  /** Ends the job's waits and later calls with `error`. */
  fail(error: Error): void {
    this.scope.end(error);
    this.stopping.abort(error);
    this.batcher.stop();
    this.ended.reject(error);
  }

  private onGone(record: ErrorRecord): void {
    this.isGone = true;
    this.batcher.stop();
    if (record.code === "CONNECTION" && this.onLost && this.scope.isOpen) this.onLost(reviveError(record));
    else this.fail(reviveError(record));
  }

  private receive(frame: Frame): void {
    if (this.isGone) return;
    if (frame.type === "gone") this.onGone(frame.error);
    if (frame.type === "replies") this.receiveReplies(frame);
  }

  private receiveReplies({ seq, handled, credit, weight, replies }: ReplyFrame): void {
    const { batcher, progress } = this;
    if (seq !== batcher.confirmed + 1) return this.onGone(ROLLED_BACK);
    progress[0] = handled;
    progress[1] = batcher.confirmed = seq;
    batcher.acknowledge(handled, credit);
    for (const reply of replies) this.receiveReply(reply);
    // Reading earns the credit for more replies.
    if (replies.length > 0) batcher.confirm(replies.length > 2048, weight);
  }

  private receiveReply(reply: Reply): void {
    switch (reply.type) {
      case "log":
        return print(
          process[reply.stream],
          reply.text.replace(/(?<=^|\n)/g, () => `[${reply.task}@${reply.node}] `),
        );
      case "notice":
        return notify(reply.text);
      case "code":
        return this.code.answer(reply.blob);
      case "progress":
        return thisProcess.observer?.progress(reply.progress);
      case "collect":
        return collectGarbage();
      case "ended":
        this.batcher.stop();
        return this.ended.resolve(reply.unobserved);
      default:
        return onceReplicated(this.link, reply, (each) => this.scope.receive(each));
    }
  }
}
