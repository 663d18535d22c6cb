import { setMaxListeners } from "node:events";
import { copyFile, link, readFile } from "node:fs/promises";
import { runningTask } from "../../client/context.js";
import type { RunningTask, TaskContext } from "../../client/context.js";
import type { FileSource, Runtime, TaskConfig } from "../../client/runtime.js";
import { Scope } from "../../client/scope.js";
import type { EventPage, Topic } from "../../protocol/events.js";
import { blobsIn } from "../../protocol/frames.js";
import type { Assignment, BlobContent, ClientReply } from "../../protocol/frames.js";
import type { AttemptId, JobId, ObjectId } from "../../protocol/ids.js";
import { BATCH_BYTES } from "../../protocol/limits.js";
import type { Limits } from "../../protocol/limits.js";
import type { ClientMessage, TaskSpec } from "../../protocol/messages.js";
import type { Status } from "../../protocol/status.js";
import type { Trace } from "../../protocol/trace.js";
import type { Encoded } from "../../protocol/values.js";
import { CLONE, removeTree } from "../../support/files.js";
import { MessageQueue } from "../../support/message-queue.js";
import { LineBuffer } from "../output.js";
import type { Stream } from "../output.js";
import type { ExternalCall, Report } from "../protocol.js";
import { readArrayAt } from "./arrays.js";
import { makeContext } from "./context.js";
import { CpuLease } from "./cpu.js";
import type { Workspace } from "./workspace.js";

/** An actor's waits are its life's, so a call that is stopped has to be let out of its own. */
function untilCallStops<T>(promise: Promise<T>): Promise<T> {
  const call = runningTask.getStore();
  if (!(call instanceof Attempt) || !call.life || call.ended) return promise;
  const { signal } = call;
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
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
  ended = false;
  /** What its calls belong to: its own span once it has one, and else its caller's. */
  trace: Trace | undefined;
  /** Its last word then waits on the node. */
  hasUploads = false;
  private keepsRefs = false;
  private unread: Set<string> | undefined;
  private madeScope: Scope | undefined;
  private madeContext: TaskContext | undefined;
  private cpu: CpuLease | undefined;
  private aborter: AbortController | undefined;
  private unsent: MessageQueue | undefined;
  private output: Partial<Record<Stream, LineBuffer>> | undefined;
  /** For a stream, the position at which it pauses, and what wakes it there. */
  allowed: number;
  onAllowed: (() => void) | undefined;

  /** `onBlocked` is called before the node hears that the attempt is waiting. An actor's call has a `life`. */
  constructor(
    private readonly workspace: Workspace,
    readonly spec: TaskSpec,
    readonly assignment: Assignment,
    private readonly onBlocked: () => void,
    readonly life?: Attempt,
  ) {
    this.id = assignment.attempt;
    this.trace = assignment.trace;
    this.allowed = assignment.positions?.upTo ?? 0;
    this.job = workspace.setup.job;
    this.limits = workspace.setup.limits;
  }

  /** An actor's refs are those of its life, so that they can stay in its state. */
  get scope(): Scope {
    if (this.life) return this.life.scope;
    this.madeScope ??= new Scope(this);
    if (this.ended) this.madeScope.end();
    return this.madeScope;
  }

  get context(): TaskContext {
    return (this.madeContext ??= makeContext(this.workspace, this));
  }

  get signal(): AbortSignal {
    return (this.aborter ??= new AbortController()).signal;
  }

  get keyScope(): string | undefined {
    return this.assignment.keyScope;
  }

  get nodeName(): string {
    return this.workspace.setup.nodeName;
  }

  get isStopped(): boolean {
    return this.aborter?.signal.aborted === true;
  }

  mint(): ObjectId {
    return this.workspace.mint();
  }

  bind(config: TaskConfig): TaskSpec {
    return this.workspace.bind(config);
  }

  send(message: ClientMessage): void {
    if (this.ended || (this.keepsRefs && message.type === "release")) return;
    this.unsent ??= new MessageQueue();
    if (this.unsent.isEmpty) process.nextTick(() => this.flush());
    message.by = this.id;
    this.unsent.push(message);
    // A long loop of calls gets going before it has ended.
    if (this.unsent.weight > BATCH_BYTES / 4) this.flush();
  }

  upload(id: ObjectId, value: Encoded): void {
    this.report({ type: "putFile", attempt: this.id, id, value: this.workspace.write(value) });
  }

  uploadFile(id: ObjectId, source: FileSource): void {
    this.report({ type: "putFile", attempt: this.id, id, value: this.workspace.take(source) });
  }

  read(content: BlobContent): Promise<Uint8Array> {
    return this.withCached(content, (cached) => readFile(cached));
  }

  /** Only for its own arguments, since looking at any other blob would cost a second request to the node. */
  async readArray({ blob }: BlobContent): Promise<ArrayBufferView | undefined> {
    return this.gathered().has(blob.key) ? readArrayAt(this.workspace.cachedAt(blob.key), blob.size) : undefined;
  }

  download(content: BlobContent, path: string, mayShare: boolean): Promise<void> {
    const copy = (cached: string): Promise<void> => copyFile(cached, path, CLONE);
    return this.withCached(content, (cached) =>
      mayShare ? link(cached, path).catch(() => copy(cached)) : copy(cached),
    );
  }

  /** In an actor it lasts as long as the call that asks, and else as long as the actor. */
  scratch(): string {
    const call = runningTask.getStore();
    const owner = call instanceof Attempt && call.life === this && !call.ended ? call : this;
    const made = this.workspace.makeFolder();
    owner.cleanups.push(() => removeTree(made));
    return made;
  }

  /** Has the node read, write or list a user's `s3://` address. */
  async external(call: ExternalCall): Promise<string[]> {
    const answer = await this.workspace.line.ask((request) => ({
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
    // An actor keeps its resources.
    if (this.spec.life) return untilCallStops(promise);
    if (this.ended || this.isStopped || this.life) return promise;
    this.cpu ??= new CpuLease((type) => {
      if (type === "resume") return this.report({ type, attempt: this.id });
      this.onBlocked();
      this.report({ type, attempt: this.id, idle: this.scope.watches.isEmpty });
    });
    return this.cpu.around(promise);
  }

  async status(): Promise<Status> {
    return (await this.workspace.line.ask((request) => ({ type: "status", request }))) as Status;
  }

  async events(topic: Topic, after: number): Promise<EventPage[]> {
    return (await this.workspace.line.ask((request) => ({ type: "events", request, topic, after }))) as EventPage[];
  }

  receive(reply: ClientReply): void {
    if (reply.type !== "allowed") return this.scope.receive(reply);
    this.allowed = reply.upTo;
    this.onAllowed?.();
  }

  resumed(): void {
    this.cpu?.resumed();
  }

  stop(reason: Error): void {
    this.endsList = true;
    this.cpu?.end();
    if (!this.life) this.scope.end(reason);
    (this.aborter ??= new AbortController()).abort(reason);
    this.onAllowed?.();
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

  /** From now on nothing is released, not even by garbage collection: the report may name it. */
  keepRefs(): void {
    this.keepsRefs = true;
  }

  /** Silent unless its start counts against a rate. */
  reportStart(type: "starting" | "started"): void {
    if (this.assignment.charged?.isPaced) this.report({ type, attempt: this.id });
  }

  /** Says its last word. */
  end(report: Report): void {
    this.endLines();
    this.report(report, this.life !== undefined);
    this.ended = true;
    this.madeScope?.end();
    this.cpu?.end();
  }

  /** After all that it has said. With `soon` it may wait for the next report. */
  report(report: Report, soon = false): void {
    if (this.ended) return;
    this.hasUploads ||= report.type === "putFile";
    (this.life ?? this).flush();
    if (soon) this.workspace.line.reportSoon(report);
    else this.workspace.line.report(report);
  }

  /** The keys of the blobs that the node keeps for it. An actor's call has to ask for each. */
  private gathered(): Set<string> {
    return (this.unread ??= new Set(this.life ? [] : blobsIn(this.assignment.inputs).map(({ blob }) => blob.key)));
  }

  private async withCached<T>(content: BlobContent, use: (path: string) => Promise<T>): Promise<T> {
    const { workspace, id: attempt } = this;
    const { key } = content.blob;
    if (this.gathered().has(key)) return use(workspace.cachedAt(key));
    // It must not wait for room that it holds itself.
    const isUrgent = this.gathered().size > 0;
    try {
      await workspace.line.ask((request) => ({ type: "fetch", attempt, request, content, isUrgent }));
      return await use(workspace.cachedAt(key));
    } finally {
      this.report({ type: "read", attempt, key });
    }
  }

  private flush(): void {
    while (this.unsent && !this.unsent.isEmpty) {
      this.workspace.line.report({ type: "say", attempt: this.id, messages: this.unsent.take() as ClientMessage[] });
    }
  }
}
