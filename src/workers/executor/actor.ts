// An actor in its executor: its instance, and its calls in order.
import Denque from "denque";
import { materialize } from "../../client/objects/reading.js";
import { declaredTasks } from "../../client/tasks/declared.js";
import { encode, store } from "../../client/objects/writing.js";
import { RejectedError } from "../../protocol/errors.js";
import type { ObjectId } from "../../protocol/ids.js";
import { show } from "../../protocol/units.js";
import { optimizeLater } from "../../support/jit.js";
import { failureAround } from "../failures.js";
import type { Ending } from "../protocol.js";
import { readArguments } from "./arguments.js";
import type { Attempt } from "./attempt.js";
import { andThen, cleanUp, close, enter, guarded, invoke, unknownToCode } from "./run.js";
import { flushSpans, inSpan } from "./spans.js";
import { reportThrown } from "./thrown.js";

interface Hooks {
  init?(...args: unknown[]): unknown;
  snapshot(): unknown;
  restore(snapshot: unknown): unknown;
}

interface Call {
  attempt: Attempt;
  inlineLimit: number;
}

function namedIn(ending: Ending): ObjectId[] {
  if (ending.type === "failed") return [];
  return ending.outputs.flatMap((output) =>
    output.kind === "alias" ? output.target : "refs" in output ? output.refs : [],
  );
}

export class ActorLife {
  private instance: Hooks | undefined;
  private readonly queue = new Denque<Call>();
  private running = 0;
  private isReading = false;
  private sinceSnapshot = 0;
  /** Snapshots are taken and reported one after the other, so that none replaces a later one. */
  private snapshotting: Promise<unknown> = Promise.resolve();

  /** `onEnded` hears of each call that has been reported on. */
  constructor(
    readonly life: Attempt,
    private readonly onEnded: (call: Attempt) => void,
  ) {}

  async start(): Promise<void> {
    const { life } = this;
    optimizeLater();
    const ending = await (async () => inSpan(life, () => this.construct()))().catch((error: unknown): Ending => ({
      type: "failed",
      attempt: life.id,
      failure: failureAround(error),
    }));
    await flushSpans().catch(console.warn);
    if (ending) life.end(ending);
    else life.report({ type: "born", attempt: life.id });
    life.isBorn = !ending;
  }

  enqueue(attempt: Attempt, inlineLimit: number): void {
    this.queue.push({ attempt, inlineLimit });
    this.advance();
  }

  private async construct(): Promise<Ending | undefined> {
    const { life } = this;
    const { name } = life.spec;
    const declared = declaredTasks.get(name);
    if (!declared || !("Class" in declared)) throw unknownToCode("Actor", name);
    const args = await readArguments(life);
    const { snapshot } = life.assignment;
    const stored = await materialize(life.scope, snapshot ? [snapshot] : [], { origin: "found" });
    let step = "The constructor";
    try {
      await enter(life, async () => {
        const instance = new declared.Class(...(args as never[])) as Hooks;
        step = "init()";
        if (typeof instance.init === "function") await instance.init(...args);
        step = "restore()";
        if (snapshot) await instance.restore(stored[0]);
        this.instance = instance;
      });
      return undefined;
    } catch (thrown) {
      return reportThrown(life, `${step} of actor ${show(name)} failed`, thrown);
    }
  }

  private advance(): void {
    const { concurrency = 1 } = this.life.spec;
    while (!this.isReading && this.running < concurrency && !this.queue.isEmpty()) {
      const call = this.queue.shift() as Call;
      const ended = andThen(
        guarded(call.attempt, () => this.perform(call)),
        (ending) => this.end(call.attempt, ending),
      );
      if (!ended) continue;
      this.running++;
      void ended.then(() => (this.running--, this.advance()));
    }
  }

  private perform(call: Call): Ending | Promise<Ending> {
    const args = readArguments(call.attempt);
    if (Array.isArray(args)) return this.begin(call, args);
    // Later calls do not start before one that is still fetching.
    this.isReading = true;
    const begun = args.then((values) => ({ ending: this.begin(call, values) }));
    return begun
      .finally(() => ((this.isReading = false), queueMicrotask(() => this.advance())))
      .then(({ ending }) => ending);
  }

  private begin({ attempt, inlineLimit }: Call, args: unknown[]): Ending | Promise<Ending> {
    const { life, instance } = this;
    if (attempt.isStopped) throw attempt.signal.reason;
    const name = attempt.spec.method?.name as string;
    const method: unknown = Reflect.get(instance as object, name);
    if (typeof method !== "function")
      throw new RejectedError(`Actor ${show(life.spec.name)} was started from code that has no method ${show(name)}.`);
    attempt.report({ type: "began", attempt: attempt.id });
    return invoke(attempt, inlineLimit, () => method.apply(instance, args));
  }

  private end(attempt: Attempt, ending: Ending): void | Promise<void> {
    const every = this.life.spec.life?.snapshotEvery;
    const takesSnapshot = !!every && ++this.sinceSnapshot >= every;
    const lingering = close(attempt, ending);
    if (lingering || takesSnapshot || attempt.cleanups.length > 0)
      return this.endLater(attempt, ending, takesSnapshot, lingering);
    attempt.end(ending);
    this.onEnded(attempt);
  }

  private async endLater(
    attempt: Attempt,
    ending: Ending,
    takesSnapshot: boolean,
    lingering?: Promise<void>,
  ): Promise<void> {
    const { scope } = this.life;
    // Garbage collection must not release what the report is about to name.
    const named = namedIn(ending);
    scope.keep(named);
    await lingering;
    await cleanUp(attempt);
    if (takesSnapshot) await this.endWithSnapshot(attempt, ending);
    else attempt.end(ending);
    scope.letGo(named);
    this.onEnded(attempt);
  }

  private endWithSnapshot(attempt: Attempt, ending: Ending): Promise<unknown> {
    const { life, instance } = this;
    const subject = `snapshot() of actor ${show(life.spec.name)}`;
    const take = async (): Promise<void> => {
      try {
        const state: unknown = await enter(attempt, () => instance?.snapshot());
        const snapshot = store(
          life.scope,
          encode(life.scope, state, () => `The result of ${subject}`),
        );
        attempt.end({ ...ending, snapshot });
        life.send({ type: "release", ids: [snapshot] });
      } catch (thrown) {
        attempt.end(reportThrown(attempt, `Call ${show(attempt.spec.name)} ran, but ${subject} failed`, thrown));
      }
    };
    this.sinceSnapshot = 0;
    return (this.snapshotting = this.snapshotting.then(take));
  }
}
