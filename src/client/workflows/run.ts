// One attempt at a workflow. Its function is given one outcome at a time, and runs until it waits again before it gets the
// next. So a replay of the same outcomes in the same order takes the same way through races and parallel branches.
import { setImmediate as nextTurn } from "node:timers/promises";
import Denque from "denque";
import { CancelledError, RejectedError } from "../../protocol/errors.js";
import type { Millis, ObjectId } from "../../protocol/ids.js";
import { show } from "../../protocol/units.js";
import {
  CANCEL_ENTRY,
  type Entry,
  type WorkflowState,
  type Waits,
  type WorkflowMessage,
} from "../../protocol/workflows.js";
import { Bell, deferred, type Deferred } from "../../support/time.js";
import type { Scope } from "../objects/scope.js";
import { entryFor, type KnownEntry, type Outcome, thrownIn, valueOf } from "./entries.js";
import { Journal } from "./journal.js";
import { Mailbox } from "./mailbox.js";

/** How long a replay waits for its code to ask for the next entry, since that may be awaiting an import. */
const REPLAY_PATIENCE: Millis = 1000;

/** Where a run is kept: the cluster, or for `local` this process. */
export interface Host {
  readonly scope: Scope;
  /** Aborts when the attempt is stopped, or has ended. */
  readonly signal: AbortSignal;
  say(message: WorkflowMessage): void;
  /** Resolves once all that was said is safe. */
  sync(): Promise<void>;
  now(): Millis;
  /** Gives what cancels it. */
  at(time: Millis, callback: () => void): () => void;
  /** How long a run that only waits should go on doing so here, before it is suspended. */
  patience(waits: Omit<Waits, "objects">, awaitsObjects: boolean): Millis;
  /** Whether to suspend it before it starts anything more. */
  interrupts?(): boolean;
}

/** Something that a workflow waits for. */
export interface Operation {
  /** It has effects, so it is never cut short, and keeps its run from being suspended. */
  readonly isStep?: boolean;
  readonly until?: Millis | undefined;
  readonly mail?: string;
  /** Objects of which one must be settled for it to end. */
  objects?(): ObjectId[];
  /** Called unless the journal has its outcome. Gives what tells it to stop. */
  start(end: (outcome: Outcome) => void): (() => void) | void;
  /** Makes the recorded value into what the workflow is given. */
  read?(value: unknown): unknown;
}

interface Asked {
  readonly name: string;
  readonly operation: Operation;
  readonly result: Deferred<unknown>;
  state: "asked" | "started" | "recorded";
  stop?: (() => void) | void;
}

interface Cancel {
  why: string;
  names: string[];
}

type Ending = { value: unknown } | { waits: Waits };

/** Its replay has asked for something else than its journal has. */
export class Mismatch extends RejectedError {}

export class Run {
  readonly id: string;
  readonly mailbox: Mailbox;
  readonly journal: Journal;
  /** The error that its cancel has thrown. */
  cancelled: CancelledError | undefined;
  private readonly asked = new Map<string, Asked>();
  private readonly unstarted = new Set<Asked>();
  private readonly runningSteps = new Set<Asked>();
  /** Recorded in this attempt, and yet to be given. The first `safe` of them may be. */
  private readonly fresh = new Denque<KnownEntry>();
  private safe = 0;
  private readonly counts = new Map<string, number>();
  /** The entry that each error was thrown for. */
  private readonly sources = new Map<unknown, string>();
  private readonly bell = new Bell();
  private changes = 0;
  private cancel: { why: string; isRecorded: boolean } | undefined;
  private ended: Outcome | undefined;
  private mismatch: Mismatch | undefined;
  private isOver = false;

  constructor(
    private readonly name: string,
    readonly host: Host,
    { id, entries, mail, cancel }: Omit<WorkflowState, "next">,
  ) {
    this.id = id;
    this.journal = new Journal(entries);
    this.mailbox = new Mailbox(mail);
    if (cancel !== null) this.askToCancel(cancel);
  }

  /** The next name of its like, as in `step charge#2`. */
  nameFor(label: string): string {
    const count = (this.counts.get(label) ?? 0) + 1;
    this.counts.set(label, count);
    return `${label}#${count}`;
  }

  ask(name: string, operation: Operation): Promise<unknown> {
    const asked: Asked = { name, operation, result: deferred(), state: "asked" };
    this.asked.set(name, asked);
    this.unstarted.add(asked);
    this.noteChange();
    // Unlike that of `deferred`, its rejection is not taken as handled.
    return asked.result.promise.then();
  }

  /** A call is made at once. It is new only if the journal has nothing that the run has not asked for yet. */
  checkNewCall(name: string): void {
    const { outcomes } = this.journal;
    const missed = this.journal.missedCall() ?? outcomes.toArray().find((entry) => !this.isAsked(entry))?.name;
    if (missed !== undefined || this.isOver)
      throw (this.mismatch ??= this.describeMismatch(missed ?? "nothing", [name]));
  }

  askToCancel(why: string): void {
    this.cancel ??= { why, isRecorded: false };
    for (const { stop } of this.cancel.isRecorded ? [] : this.runningSteps) stop?.();
    this.noteChange();
  }

  /** Runs the function to its end, or until it only waits. It throws what that throws. */
  async execute(call: () => Promise<unknown>): Promise<Ending> {
    const end = (outcome: Outcome): void => ((this.ended = outcome), this.noteChange());
    call().then(
      (value) => end({ value }),
      (thrown: unknown) => end({ thrown }),
    );
    this.host.signal.addEventListener("abort", this.noteChange);
    try {
      await this.replay();
      return await this.proceed();
    } finally {
      this.isOver = true;
      this.host.signal.removeEventListener("abort", this.noteChange);
      for (const { stop, state } of this.asked.values()) if (state === "started") stop?.();
    }
  }

  private readonly noteChange = (): void => {
    this.changes++;
    this.bell.ring();
  };

  /** Lets the function run until it waits. */
  private async settle(): Promise<void> {
    await nextTurn();
    this.host.signal.throwIfAborted();
    if (this.mismatch) throw this.mismatch;
  }

  private isAsked({ name, kind }: Entry): boolean {
    return kind === "cancel" || this.asked.has(name);
  }

  private async replay(): Promise<void> {
    const { journal } = this;
    await this.settle();
    for (let entry = journal.outcomes.peekFront(); entry; entry = journal.outcomes.peekFront()) {
      const names = entry.kind === "cancel" ? ((await valueOf(this.host.scope, entry)) as Cancel).names : [entry.name];
      await this.untilAsked(() => names.find((name) => !this.asked.has(name)));
      journal.outcomes.shift();
      await this.give(entry);
    }
    await this.untilAsked(() => journal.missedCall());
  }

  private async untilAsked(missed: () => string | undefined): Promise<void> {
    let deadline: Millis | undefined;
    for (let name = missed(); name !== undefined; name = missed()) {
      deadline ??= performance.now() + REPLAY_PATIENCE;
      if (this.ended || performance.now() >= deadline) throw this.describeMismatch(name, [...this.asked.keys()]);
      await this.bell.wait(Math.min(20, deadline - performance.now()));
      await this.settle();
    }
  }

  private describeMismatch(missed: string, instead: string[]): Mismatch {
    const { ended } = this;
    const asked = instead.length > 0 ? `asks for ${instead.slice(0, 3).map(show).join(" and ")}` : "asks for nothing";
    const does = !ended ? asked : "thrown" in ended ? `throws (${String(ended.thrown).slice(0, 200)})` : "returns";
    return new Mismatch(
      `Workflow ${show(this.name)} does not repeat itself: its journal has ${show(missed)} next, but its code now ${does}. ` +
        "Put whatever reads the time, chance or the outside world inside a step(), or restore the order of its steps. " +
        "Nothing is lost: then submit it again with retry: true.",
    );
  }

  private async proceed(): Promise<Ending> {
    for (;;) {
      const { ended, fresh, host } = this;
      if (ended && "value" in ended) return ended;
      // The results of steps that are under way are worth keeping for a retry.
      if (ended && this.runningSteps.size === 0) throw this.blame(ended.thrown);
      const isIdle = (): boolean => this.runningSteps.size === 0 && fresh.isEmpty();
      if (!ended && isIdle() && host.interrupts?.()) return { waits: { wait: 0, objects: [], mail: [] } };
      if (!ended) this.startAsked();
      const { changes } = this;
      if (!ended && !fresh.isEmpty()) {
        await this.giveFresh();
        continue;
      }
      const patience = isIdle() && this.asked.size > 0 ? this.patience() : Infinity;
      if (patience > 0) await this.bell.wait(patience);
      await this.settle();
      if (patience < Infinity && changes === this.changes)
        return { waits: { ...this.waits(), objects: this.operations().flatMap((each) => each.objects?.() ?? []) } };
    }
  }

  private async giveFresh(): Promise<void> {
    if (this.safe === 0) {
      const { length } = this.fresh;
      await this.host.sync();
      this.safe = length;
    }
    this.safe--;
    await this.give(this.fresh.shift() as KnownEntry);
  }

  private operations(): Operation[] {
    return [...this.asked.values()].map(({ operation }) => operation);
  }

  private patience(): Millis {
    return this.host.patience(
      this.waits(),
      this.operations().some(({ objects }) => objects),
    );
  }

  private waits(): Omit<Waits, "objects"> {
    const operations = this.operations();
    const until = operations.reduce((first, each) => Math.min(first, each.until ?? Infinity), Infinity);
    return {
      wait: until < Infinity ? Math.max(0, until - this.host.now()) : null,
      mail: [...new Set(operations.flatMap(({ mail }) => mail ?? []))],
    };
  }

  private startAsked(): void {
    if (this.cancel?.isRecorded === false) return this.recordCancel(this.cancel);
    for (const asked of this.unstarted) {
      const { name, operation } = asked;
      this.unstarted.delete(asked);
      const spare = this.journal.takeSpare(name);
      if (spare) {
        this.record({ ...spare, isSpare: undefined }, [asked]);
        continue;
      }
      asked.state = "started";
      if (operation.isStep) this.runningSteps.add(asked);
      asked.stop = operation.start((outcome) => this.end(asked, outcome));
      if (asked.state !== "started") asked.stop?.();
    }
  }

  private end(asked: Asked, outcome: Outcome): void {
    if (asked.state !== "started" || this.isOver || this.host.signal.aborted) return;
    this.runningSteps.delete(asked);
    // It has most likely failed of the cancel, which must not be thrown a second time at the code that then undoes.
    if ("thrown" in outcome && this.cancel?.isRecorded === false) return this.recordCancel(this.cancel);
    this.record(entryFor(this.host.scope, asked.name, outcome), [asked], outcome.takes);
  }

  /** It is thrown at all that the run waits for, other than steps that are under way. If that is nothing, it waits. */
  private recordCancel(cancel: { why: string; isRecorded: boolean }): void {
    const victims = [...this.asked.values()].filter(
      (each) => each.state !== "recorded" && !this.runningSteps.has(each),
    );
    if (victims.length === 0) return;
    cancel.isRecorded = true;
    const value: Cancel = { why: cancel.why, names: victims.map(({ name }) => name) };
    this.record(entryFor(this.host.scope, CANCEL_ENTRY, { value }, "cancel"), victims);
  }

  private record(entry: KnownEntry, answered: Asked[], takes?: string): void {
    const { name, kind, bytes, refs } = entry;
    for (const asked of answered) {
      this.unstarted.delete(asked);
      asked.state = "recorded";
      asked.stop?.();
    }
    this.host.say({ type: "record", entry: { name, kind, bytes, refs }, takes });
    this.fresh.push(entry);
    this.noteChange();
  }

  private take(name: string): Asked {
    const asked = this.asked.get(name) as Asked;
    this.asked.delete(name);
    this.unstarted.delete(asked);
    return asked;
  }

  private async give(entry: KnownEntry): Promise<void> {
    const stored = valueOf(this.host.scope, entry);
    const value = entry.bytes || entry.encoded ? stored : await stored;
    if (entry.kind === "cancel") {
      const { why, names } = value as Cancel;
      this.cancel = { why, isRecorded: true };
      this.cancelled = new CancelledError(`Workflow ${show(this.name)} was cancelled${why}.`);
      for (const name of names) this.take(name).result.reject(this.cancelled);
    } else if (entry.kind === "error") {
      const thrown = thrownIn(value);
      this.sources.set(thrown, entry.name);
      this.take(entry.name).result.reject(thrown);
    } else {
      const { operation } = this.asked.get(entry.name) as Asked;
      const read = operation.read ? await operation.read(value) : value;
      this.take(entry.name).result.resolve(read);
    }
    await this.settle();
  }

  /** Says which entry's error it is, also if it is only the cause, so that a retry tries that again. */
  private blame(thrown: unknown): unknown {
    const chain = new Set([thrown]);
    for (const error of chain) {
      if (error instanceof Error && error.cause !== undefined) chain.add(error.cause);
      if (error instanceof AggregateError) for (const member of error.errors) chain.add(member);
    }
    const name = [...this.sources].find(([error]) => chain.has(error))?.[1];
    if (name !== undefined) this.host.say({ type: "blame", name });
    return thrown;
  }
}
