import { RejectedError } from "../../../protocol/errors.js";
import type { AttemptFailure, FailureKind } from "../../../protocol/messages.js";
import { clip, formatDuration, show } from "../../../protocol/units.js";
import { after, deferred, type Deferred } from "../../../support/time.js";
import { AttemptFault, crashed, failureAround } from "../../failures.js";
import type { Stream } from "../../output.js";
import { startTimeout } from "../../protocol.js";
import type { Attempt } from "../attempt.js";
import type { ExecutorState } from "../state.js";
import { writeFrame } from "./frames.js";
import { type ForeignMessage, type Outcome, VERSION } from "./messages.js";
import { ForeignProcess } from "./process.js";
import { encodeArguments } from "./values.js";
import { KeptValues } from "./kept.js";

interface Call {
  attempt: Attempt;
  task: string;
  frame: Uint8Array[];
  outcome: Deferred<Outcome>;
}

/** The calls that one process of a foreign executor has, or will get once it has said hello. */
export class Bridge {
  /** Set once it has said that it can keep values. */
  kept: KeptValues | undefined;
  private readonly process: ForeignProcess;
  private readonly calls = new Map<number, Call>();
  /** Calls whose last output may still be in the pipes. */
  private readonly answered = new Set<Call>();
  private readonly cancelDeadline: () => void;
  /** Names it in errors. */
  private readonly where: string;
  private tasks: Set<string> | undefined;
  private lastId = 0;

  constructor(
    private readonly executor: ExecutorState,
    type: string,
    command: string,
  ) {
    const { nodeName, folder } = executor.setup;
    const patience = startTimeout(process.env);
    this.where = `executor ${show(type)} on node ${show(nodeName)}`;
    this.process = new ForeignProcess(command, folder, {
      message: (message) => this.onMessage(message),
      output: (stream, text) => this.onOutput(stream, text),
      ended: (how) => this.onEnded(how),
    });
    this.cancelDeadline = after(patience, () =>
      this.process.kill(`did not say hello in ${formatDuration(patience)} (HEDDLE_START_TIMEOUT)`),
    );
  }

  get isUsable(): boolean {
    return !this.process.isEnding;
  }

  /** A stopped attempt still waits for its answer, so that the node kills a function that goes on. */
  call(attempt: Attempt, task: string, args: unknown[]): Promise<Outcome> {
    const id = ++this.lastId;
    const { taskId, attempt: number, jobId, nodeName, targets, dir, signal } = attempt.context;
    const context = { taskId, attempt: number, jobId, nodeName, targets, dir };
    const { json, bytes } = encodeArguments(args);
    const { concurrency = 1, readonly } = attempt.spec;
    const frame = writeFrame({ type: "call", id, task, args: json, concurrency, readonly, context }, bytes);
    const call: Call = { attempt, task, frame, outcome: deferred() };
    const cancel = (): void => {
      if (this.tasks) this.process.send(writeFrame({ type: "cancel", id }));
      else this.fail(id, failureAround(signal.reason));
    };
    this.calls.set(id, call);
    signal.addEventListener("abort", cancel);
    if (this.tasks) this.send(id, call, this.tasks);
    return call.outcome.promise.finally(() => signal.removeEventListener("abort", cancel));
  }

  private send(id: number, { attempt, task, frame }: Call, tasks: Set<string>): void {
    if (tasks.has(task)) {
      this.process.send(frame.splice(0));
      return attempt.reportStart("starting");
    }
    const known = clip([...tasks].sort().join(", "), 1000) || "none";
    this.refuse(id, `has no function ${show(task)}: correct the name, or add it there. It has ${known}.`, "absent");
  }

  private refuse(id: number, problem: string, kind: FailureKind = "fatal"): void {
    this.fail(id, { ...failureAround(new RejectedError(`The ${this.where} ${problem}`)), kind });
  }

  private fail(id: number, failure: AttemptFailure): void {
    this.calls.get(id)?.outcome.reject(new AttemptFault(failure));
    this.calls.delete(id);
  }

  private onMessage(message: ForeignMessage): void {
    const isHello = message.type === "hello" || message.type === "other version";
    if (isHello === (this.tasks !== undefined))
      throw new Error(isHello ? "a second hello" : "a message before its hello");
    switch (message.type) {
      case "hello":
        this.cancelDeadline();
        this.tasks = new Set(message.tasks);
        if (message.keeps) this.kept = new KeptValues((frame) => this.process.send(frame));
        for (const [id, call] of this.calls) this.send(id, call, this.tasks);
        return;
      case "other version": {
        const problem = `speaks version ${message.version} of the protocol, but the node speaks version ${VERSION}`;
        for (const id of this.calls.keys()) this.refuse(id, `${problem}: upgrade the older one.`);
        return this.process.kill(problem);
      }
      case "progress":
        return this.calls.get(message.id)?.attempt.context.progress(message.fraction);
      default:
        return this.settle(message);
    }
  }

  private settle(message: Outcome): void {
    const { id } = message;
    const call = this.calls.get(id);
    if (!call) throw new Error(`an answer to call ${id}, which it does not have`);
    this.calls.delete(id);
    this.answered.add(call);
    // After one more poll, all that it printed before answering has been read.
    setImmediate(() => setImmediate(() => (this.answered.delete(call), call.outcome.resolve(message))));
  }

  /** A pipe does not say whose output it is, so the oldest call gets it. */
  private onOutput(stream: Stream, text: string): void {
    const call = this.answered.values().next().value ?? this.calls.values().next().value;
    if (call) call.attempt.print(stream, text);
    else process[stream].write(text);
  }

  private onEnded(how: string): void {
    this.cancelDeadline();
    // The node then ends this process group, with whatever the dead process has left running.
    this.executor.channel.report({ type: "tainted" });
    // Among several, nobody knows whose fault it was.
    const kind = this.tasks && this.calls.size > 1 ? "bumped" : "crash";
    const neverServed = !this.tasks && how.startsWith("exited with code 0");
    const remedy = neverServed ? "\nThe command must stay and serve calls: in Python, end it with serve()." : "";
    for (const [id, { attempt }] of this.calls) {
      const what = this.tasks ? `crashed in the ${this.where}` : `could not start the ${this.where}`;
      const message = clip(`Task ${show(attempt.spec.name)} ${what}: its process ${how}${remedy}`);
      attempt.endsList = true;
      attempt.activity.lingersElsewhere = this.tasks !== undefined;
      this.fail(id, crashed(kind, message));
    }
  }
}
