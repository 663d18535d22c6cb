import { ConnectionError, ReleasedError, UsageError } from "../../protocol/errors.js";
import type { ClientReply, Content, Inspection } from "../../protocol/frames.js";
import type { ObjectId } from "../../protocol/ids.js";
import type { ClientMessage } from "../../protocol/messages.js";
import type { Request, Response } from "../../protocol/requests.js";
import { reviveError } from "../../protocol/values/thrown.js";
import { show } from "../../protocol/units.js";
import type { RefHashes } from "./ref-hashes.js";
import { Ref, type RefState } from "./ref.js";
import type { Runtime } from "../runtime.js";
import { Watches } from "./watches.js";

/** How a scope comes by an object: it `made` it and so holds it, `found` it in a value, or has it as an `argument`. */
export type Origin = "made" | "found" | "argument";

type Answer = Extract<ClientReply, { request: number }>;

interface Entry {
  count: number;
  /** A task's arguments are held for it, so the core hears nothing of these. */
  borrowed: boolean;
  settled: boolean;
  /** A stream's small item comes with its value, which spares `get` a round trip. */
  content?: Content;
}

/** The refs of one driver or one attempt. It counts handles, and tells the core of the first and the last. */
export class Scope {
  readonly watches: Watches;
  /** Set while it runs a generator that may be retried. */
  refHashes: RefHashes | undefined;
  private readonly entries = new Map<ObjectId, Entry>();
  private readonly questions = new Map<number, (answer: Answer) => void>();
  private readonly pending = new Set<(error: unknown) => void>();
  /** The same program's scopes in other partitions. */
  private siblings: WeakSet<object> | undefined;
  private asked = 0;
  private ended: { error: Error | undefined } | null = null;

  constructor(readonly runtime: Runtime) {
    this.watches = new Watches(runtime);
  }

  adopt<T>(id: ObjectId, origin: Origin): Ref<T> {
    const entry = this.entries.get(id);
    if (entry) entry.count++;
    else this.entries.set(id, { count: 1, borrowed: origin === "argument", settled: false });
    if (!entry && origin === "found") this.runtime.send({ type: "hold", ids: [id] });
    return new Ref({ id, owner: this, released: false });
  }

  /** An item of a stream, which the core has made this scope hold. */
  adoptItem<T>(id: ObjectId, content: Content | null): Ref<T> {
    const ref = this.adopt<T>(id, "made");
    if (content) Object.assign(this.entries.get(id) as Entry, { content, settled: true });
    return ref;
  }

  /** The objects' contents, if they are all at hand. */
  contentsOf(ids: readonly ObjectId[]): Content[] | undefined {
    const isAtHand = ids.every((id) => this.entries.get(id)?.content);
    return isAtHand ? ids.map((id) => this.entries.get(id)?.content as Content) : undefined;
  }

  release(state: RefState): void {
    if (!state.released) this.letGo([state.id]);
    state.released = true;
  }

  /** Keeps objects that it has refs to, until `letGo`. */
  keep(ids: readonly ObjectId[]): void {
    for (const id of ids) {
      const entry = this.entries.get(id);
      if (entry) entry.count++;
    }
  }

  letGo(ids: readonly ObjectId[]): void {
    for (const id of ids) {
      const entry = this.entries.get(id);
      if (!entry || --entry.count > 0) continue;
      this.entries.delete(id);
      this.refHashes?.forget(id);
      if (!entry.borrowed) this.runtime.send({ type: "release", ids: [id] });
    }
  }

  addSibling(scope: Scope): void {
    (this.siblings ??= new WeakSet()).add(scope);
  }

  /** The scope in which a ref can be read: this one, unless `lookup` has found the ref in another partition. */
  scopeOf(ref: unknown): Scope {
    const owner = this.siblings && Ref.stateOf(ref)?.owner;
    return owner && this.siblings?.has(owner) ? (owner as Scope) : this;
  }

  /** The id of `value` if it is a ref. Throws if it is one that this scope may not use. */
  readonly readRef = (value: unknown): ObjectId | undefined => {
    const state = Ref.stateOf(value);
    if (!state) return undefined;
    if (state.owner !== this) {
      const lost = state.owner instanceof Scope && state.owner.ended?.error;
      if (lost instanceof ConnectionError) throw lost;
      if (this.siblings?.has(state.owner))
        throw new UsageError(
          `Ref(${state.id}) is in another partition, and those share no objects. Use its value, from get().`,
        );
      throw new ReleasedError(
        `Ref(${state.id}) belongs to another task or job, and ends with it. Pass it as an argument.`,
      );
    }
    if (state.released) throw new ReleasedError(`Ref(${state.id}) was released, and cannot be used again.`);
    return state.id;
  };

  /** `call` names the function for the error, should one of `refs` be something else. */
  idsOf(refs: Iterable<unknown>, call: string): ObjectId[] {
    if (typeof refs?.[Symbol.iterator] !== "function")
      throw new UsageError(`${call} takes an array of refs, not ${show(refs)}.`);
    return Array.from(refs, (ref) => {
      const id = this.readRef(ref);
      if (id === undefined)
        throw new UsageError(`${call} takes refs, not ${show(ref).slice(0, 80)}. Make one with put() or remote().`);
      return id;
    });
  }

  isSettled(id: ObjectId): boolean {
    return this.entries.get(id)?.settled === true;
  }

  receive(reply: ClientReply): void {
    if ("request" in reply) return this.questions.get(reply.request)?.(reply);
    if (reply.type !== "delivery") return;
    const entry = this.entries.get(reply.id);
    if (entry) entry.settled = true;
    this.watches.deliver(reply.id, reply.delivery);
  }

  /** Also a barrier: all that was sent before has been handled when it resolves. */
  async inspect(ids: ObjectId[]): Promise<Inspection[]> {
    return (await this.question<"inspected">((request) => ({ type: "inspect", request, ids }))).inspections;
  }

  /** Resolves once the request is committed, and throws the core's refusal. */
  async ask(body: Request): Promise<Response> {
    const { response, error } = await this.question<"response">((request) => ({ type: "request", request, body }));
    if (error) throw reviveError(error);
    return response;
  }

  private question<Type>(message: (request: number) => ClientMessage): Promise<Extract<Answer, { type: Type }>> {
    const request = ++this.asked;
    return this.until<Extract<Answer, { type: Type }>>((resolve) => {
      this.questions.set(request, resolve as (answer: Answer) => void);
      this.runtime.send(message(request));
    }).finally(() => this.questions.delete(request));
  }

  /** A promise that also rejects when the scope ends or `signal` aborts. */
  until<T>(
    start: (resolve: (value: T) => void, reject: (error: unknown) => void) => void,
    signal?: AbortSignal,
  ): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      this.assertOpen();
      signal?.throwIfAborted();
      const abort = (): void => fail(signal?.reason);
      const finish = (): void => {
        this.pending.delete(fail);
        signal?.removeEventListener("abort", abort);
      };
      const fail = (error: unknown): void => (finish(), reject(error));
      this.pending.add(fail);
      signal?.addEventListener("abort", abort);
      start((value) => (finish(), resolve(value)), fail);
    });
  }

  /** What `work` gives, unless the scope ends or `signal` aborts first. */
  whileOpen<T>(work: () => Promise<T>, signal?: AbortSignal): Promise<T> {
    return this.until<T>((resolve, reject) => void work().then(resolve, reject), signal);
  }

  get hasWaits(): boolean {
    return this.pending.size > 0;
  }

  get isOpen(): boolean {
    return !this.ended;
  }

  assertOpen(): void {
    if (!this.ended) return;
    throw (
      this.ended.error ??
      new ReleasedError(
        "This task or job has ended, and its refs with it. Await its work before it ends. " +
          "If this is a callback that a later task has handed over, wrap it there in AsyncResource.bind().",
      )
    );
  }

  /**
   * The core drops its holds by itself. With an `error`, waits and later calls throw that. Without, waits that nobody
   * awaited stay pending, since rejecting them would crash a driver.
   */
  end(error?: Error): void {
    if (this.ended) return;
    this.ended = { error };
    this.entries.clear();
    if (error) for (const fail of this.pending) fail(error);
  }
}
