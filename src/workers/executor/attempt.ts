import { setMaxListeners } from "node:events";
import { copyFile, link } from "node:fs/promises";
import { currentTask, runningTask, type RunningTask, type TaskContext } from "../../client/context.js";
import type { FileSource, Runtime, TaskConfig } from "../../client/runtime.js";
import { Scope } from "../../client/objects/scope.js";
import { readOrRemade } from "../../client/objects/securing.js";
import { ReleasedError } from "../../protocol/errors.js";
import type { EventPage, Topic } from "../../protocol/events.js";
import { type Assignment, type BlobContent, blobsIn, type ClientReply } from "../../protocol/frames.js";
import type { AttemptId, JobId, Millis, ObjectId } from "../../protocol/ids.js";
import { BATCH_BYTES, type Limits } from "../../protocol/limits.js";
import type { ClientMessage } from "../../protocol/messages.js";
import type { TaskSpec } from "../../protocol/options.js";
import type { Status } from "../../protocol/status.js";
import type { Trace } from "../../protocol/trace.js";
import { show } from "../../protocol/units.js";
import type { Encoded } from "../../protocol/values/values.js";
import { CLONE, removeTree } from "../../support/files.js";
import { MessageQueue } from "../../link/message-queue.js";
import { LineBuffer, type Stream } from "../output.js";
import type { ExternalCall, Report } from "../protocol.js";
import { readArrayAt, readBytesAt, readSmallAt } from "./cached.js";
import { makeContext } from "./context.js";
import { CpuLease } from "./cpu.js";
import { Activity } from "./isolation/activity.js";
import type { ExecutorState } from "./state.js";
import { addToState, isForRun, type WorkflowReply } from "../../protocol/workflows.js";

const endings = new WeakSet<object>();

/** Whether an error only says that an attempt has ended or was stopped, as its aborted work does while it unwinds. */
export function isEndOfAttempt(thrown: unknown): boolean {
  return thrown instanceof Error && (endings.has(thrown) || endings.has(Object(thrown.cause) as object));
}

/** An actor's waits are its life's, so a call that is stopped has to be let out of its own. */
function untilStopped<T>(call: Attempt, promise: Promise<T>): Promise<T> {
  const { signal } = call;
  return new Promise((resolve, reject) => {
    const abort = (): void => void (call.isStopped && reject(signal.reason));
    abort();
    setMaxListeners(0, signal);
    signal.addEventListener("abort", abort);
    void promise.then(resolve, reject).then(() => signal.removeEventListener("abort", abort));
  });
}

/** One attempt, as the SDK sees it from inside the task. Most tasks use little of it, so its parts are made on demand. */
export class Attempt implements Runtime, RunningTask {
  readonly id: AttemptId;
  readonly job: JobId;
  readonly limits: Limits;
  readonly cleanups: (() => unknown)[] = [];
  /** Ends the attempt with an error that its function did not throw itself. Set while the function is awaited. */
  interrupt: ((thrown: unknown) => void) | undefined;
  /** Whether the rest of its list must go to another executor. */
  endsList = false;
  /** Its function has been called. */
  hasBegun = false;
  /** Its function has ended. */
  isOver = false;
  /** Its last report has been sent. */
  ended = false;
  isStopped = false;
  /** For an actor's life, once its constructor has ended. */
  isBorn = false;
  madeActivity: Activity | undefined;
  /** In an actor: the objects that it has asked for since it last waited for nothing. */
  private madeAwaited: Set<ObjectId> | undefined;
  private waits = 0;
  private reason: Error | undefined;
  /** What its calls belong to: its own span once it has one, and else its caller's. */
  trace: Trace | undefined;
  /** Its last report then waits on the node until they are stored. */
  hasUploads = false;
  /** Once its function has ended nothing is released, not even by garbage collection: the report may name it. */
  private keepsRefs = false;
  private unread: Set<string> | undefined;
  private madeScope: Scope | undefined;
  private madeContext: TaskContext | undefined;
  private cpu: CpuLease | undefined;
  private aborter: AbortController | undefined;
  /** Set once its workflow has begun. */
  runListener: ((reply: WorkflowReply) => void) | undefined;
  private unsent: MessageQueue | undefined;
  private output: Partial<Record<Stream, LineBuffer>> | undefined;
  /** For a stream, the position at which it pauses, and what wakes it there. */
  allowed: number;
  onAllowed: (() => void) | undefined;

  /** `onBlocked` is called before the node hears that the attempt is waiting. An actor's call has a `life`. */
  constructor(
    readonly executor: ExecutorState,
    readonly spec: TaskSpec,
    readonly assignment: Assignment,
    private readonly onBlocked: () => void,
    readonly life?: Attempt,
  ) {
    this.id = assignment.attempt;
    this.trace = assignment.trace;
    this.allowed = assignment.positions?.upTo ?? 0;
    this.job = executor.job;
    this.limits = executor.setup.limits;
  }

  /** An actor's refs are those of its life, so that they can stay in its state. */
  get scope(): Scope {
    if (this.life) return this.life.scope;
    this.madeScope ??= new Scope(this);
    if (this.ended) this.madeScope.end();
    return this.madeScope;
  }

  get context(): TaskContext {
    return (this.madeContext ??= makeContext(this, () => this.makeFolder()));
  }

  get signal(): AbortSignal {
    this.aborter ??= new AbortController();
    if (this.isOver || this.isStopped) this.aborter.abort(this.ending());
    return this.aborter.signal;
  }

  get activity(): Activity {
    return (this.madeActivity ??= new Activity());
  }

  get awaited(): Set<ObjectId> {
    return (this.madeAwaited ??= new Set());
  }

  get isWaiting(): boolean {
    return this.waits > 0;
  }

  /** How long it has been without its CPU, if at all. */
  get waited(): Millis | undefined {
    return this.cpu?.waited;
  }

  get keyScope(): string | undefined {
    return this.assignment.keyScope;
  }

  get meta(): string | undefined {
    return this.assignment.meta;
  }

  get nodeName(): string {
    return this.executor.setup.nodeName;
  }

  mint(): ObjectId {
    return this.executor.mint();
  }

  bind(config: TaskConfig): TaskSpec {
    return this.executor.bind(config);
  }

  send(message: ClientMessage): void {
    if (this.ended || (this.keepsRefs && message.type === "release")) return;
    if (this.spec.life) this.noteAwaited(message);
    this.unsent ??= new MessageQueue();
    if (this.unsent.isEmpty) process.nextTick(() => this.flush());
    message.by = this.id;
    this.unsent.push(message);
    // A long loop of calls gets going before it has ended.
    if (this.unsent.weight > BATCH_BYTES / 4) this.flush();
  }

  upload(id: ObjectId, value: Encoded): void {
    this.report({ type: "putFile", attempt: this.id, id, value: this.executor.write(value) });
  }

  uploadFile(id: ObjectId, source: FileSource): void {
    this.report({ type: "putFile", attempt: this.id, id, value: this.executor.take(source) });
  }

  read(content: BlobContent): Promise<Uint8Array> {
    return this.withCached(content, (cached, { range, blob }) => readBytesAt(cached, ...(range ?? [0, blob.size])));
  }

  readNow({ blob, range }: BlobContent): Uint8Array | undefined {
    return range && this.gathered().has(blob.key) ? readSmallAt(this.executor.cachedAt(blob.key), ...range) : undefined;
  }

  /** Only for its own arguments, since looking at any other blob would cost a second request to the node. */
  async readArray({ blob }: BlobContent): Promise<ArrayBufferView | undefined> {
    return this.gathered().has(blob.key) ? readArrayAt(this.executor.cachedAt(blob.key), blob.size) : undefined;
  }

  download(content: BlobContent, path: string, mayShare: boolean): Promise<void> {
    const copy = (cached: string): Promise<void> => copyFile(cached, path, CLONE);
    return this.withCached(content, (cached) =>
      mayShare ? link(cached, path).catch(() => copy(cached)) : copy(cached),
    );
  }

  /** Calls `use` with the path of the node's own copy, which must not be changed. */
  withCached<T>(content: BlobContent, use: (path: string, content: BlobContent) => Promise<T>): Promise<T> {
    const { key } = content.blob;
    if (this.gathered().has(key)) return use(this.executor.cachedAt(key), content);
    return readOrRemade(this.scope, content, (fresh) => this.withFetched(fresh, use), this.signal);
  }

  /** In an actor it lasts as long as the call that asks, and else as long as the actor. */
  scratch(): string {
    return this.caller().makeFolder();
  }

  /** Has the node read, write or list a user's `s3://` address. */
  async external(call: ExternalCall): Promise<string[]> {
    const answer = await this.executor.channel.ask((request) => ({
      type: "external",
      attempt: this.id,
      request,
      ...call,
    }));
    return (answer ?? []) as string[];
  }

  /** Lets the node evict the blobs of its arguments, and so fetch the next task's. */
  doneReading(): void {
    if (this.gathered().size > 0) this.report({ type: "read", attempt: this.id, key: null });
    this.unread?.clear();
  }

  waiting<T>(promise: Promise<T>): Promise<T> {
    const waiter = this.caller();
    const done = (): void => void (--waiter.waits === 0 && waiter.madeAwaited?.clear());
    waiter.waits++;
    promise.then(done, done);
    // An actor keeps its resources.
    if (this.spec.life) return waiter === this ? promise : untilStopped(waiter, promise);
    if (this.isOver || this.isStopped || this.life) return promise;
    this.cpu ??= new CpuLease((type) => {
      if (type === "resume") return this.report({ type, attempt: this.id });
      this.onBlocked();
      this.report({ type, attempt: this.id, idle: this.scope.watches.isEmpty });
    });
    return this.cpu.around(promise);
  }

  async status(): Promise<Status> {
    return (await this.executor.channel.ask((request) => ({ type: "status", request }))) as Status;
  }

  async events(topic: Topic, after: number): Promise<EventPage[]> {
    return (await this.executor.channel.ask((request) => ({ type: "events", request, topic, after }))) as EventPage[];
  }

  receive(reply: ClientReply): void {
    if (isForRun(reply)) return this.onRunReply(reply);
    if (reply.type !== "allowed") return this.scope.receive(reply);
    this.allowed = reply.upTo;
    this.onAllowed?.();
  }

  /** Resolves once all that it has said is safe in the inbox. */
  async sync(): Promise<void> {
    this.flush();
    await this.executor.channel.ask((request) => ({ type: "sync", attempt: this.id, request }));
  }

  resumed(): void {
    this.cpu?.resumed();
  }

  stop(reason: Error): void {
    if (this.isOver) return;
    this.endsList = this.isStopped = true;
    endings.add((this.reason ??= reason));
    this.cpu?.end();
    if (!this.life) this.scope.end(reason);
    this.aborter?.abort(reason);
    this.onAllowed?.();
  }

  /** Its function has ended, so what that has set going is told to stop. */
  close(): void {
    this.isOver = true;
    this.keepsRefs = true;
    // In its context, so that what its abort listeners print and throw is its own.
    if (this.aborter) runningTask.run(this, () => this.aborter?.abort(this.ending()));
  }

  /** Whoever still waits in its name is let out. */
  endWaits(): void {
    this.cpu?.end();
    if (this.madeScope?.hasWaits) this.madeScope.end(this.ending());
  }

  print(stream: Stream, chunk: string | Uint8Array): void {
    const emit = (text: string): void => this.report({ type: "log", attempt: this.id, stream, text });
    ((this.output ??= {})[stream] ??= new LineBuffer(emit)).write(chunk);
  }

  /** Reports what it has printed since its last line break. */
  endLines(): void {
    this.output?.stdout?.flush();
    this.output?.stderr?.flush();
  }

  /** Silent unless its start counts against a rate. */
  reportStart(type: "starting" | "started"): void {
    if (this.assignment.charged?.isPaced) this.report({ type, attempt: this.id });
  }

  /** Sends its last report. */
  end(report: Report): void {
    this.endLines();
    this.report(report, this.life !== undefined);
    this.ended = this.isOver = true;
    this.endWaits();
    this.madeScope?.end();
  }

  /** After all that it has said. With `soon` it may wait for the next report. */
  report(report: Report, soon = false): void {
    if (this.ended) return;
    this.hasUploads ||= report.type === "putFile";
    (this.life ?? this).flush();
    if (soon) this.executor.channel.reportSoon(report);
    else this.executor.channel.report(report);
  }

  private onRunReply(reply: WorkflowReply): void {
    const listener = this.runListener;
    if (listener) runningTask.run(this, listener, reply);
    else addToState(this.assignment.run, reply);
  }

  /** It goes when the attempt ends. */
  private makeFolder(): string {
    const made = this.executor.makeFolder();
    this.cleanups.push(() => removeTree(made));
    return made;
  }

  private ending(): Error {
    const name = show(this.spec.name);
    this.reason ??= new ReleasedError(
      `Task ${name} has ended, and its work and refs with it. Await them before it ends.`,
    );
    endings.add(this.reason);
    return this.reason;
  }

  /** In an actor's life, the call that is speaking. */
  private caller(): Attempt {
    const call = this.spec.life && currentTask();
    return call instanceof Attempt && call.life === this && !call.ended ? call : this;
  }

  private noteAwaited(message: ClientMessage): void {
    if (message.type === "watch") for (const id of message.ids) this.caller().awaited.add(id);
    if (message.type === "request" && message.body.op === "next") this.caller().awaited.add(message.body.id);
  }

  /** The keys of the blobs that the node keeps for it. An actor's call has to ask for each. */
  private gathered(): Set<string> {
    return (this.unread ??= new Set(this.life ? [] : blobsIn(this.assignment.inputs).map(({ blob }) => blob.key)));
  }

  private async withFetched<T>(
    content: BlobContent,
    use: (path: string, content: BlobContent) => Promise<T>,
  ): Promise<T> {
    const { executor, id: attempt } = this;
    const { key } = content.blob;
    // It must not wait for room that it holds itself.
    const isUrgent = this.gathered().size > 0;
    try {
      await executor.channel.ask((request) => ({ type: "fetch", attempt, request, content, isUrgent }));
      return await use(executor.cachedAt(key), content);
    } finally {
      this.report({ type: "read", attempt, key });
    }
  }

  private flush(): void {
    while (this.unsent && !this.unsent.isEmpty) {
      this.executor.channel.report({ type: "say", attempt: this.id, messages: this.unsent.take() as ClientMessage[] });
    }
  }
}
