// One step: inputs and the time go in; changed rows and effects come out.
import { messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Batch, Envelope } from "../protocol/messages.js";
import { RECORD_WEIGHT, weigh, weighSubmission } from "../protocol/wire/weight.js";
import type { Tables } from "../state/tables.js";
import { discardIfStray } from "./freeing.js";
import { checkHealth, giveUpAll, healthInterval, listenUpTo } from "./health.js";
import { handleInput, handleOrDefer } from "./inputs.js";
import { onNodeRequest } from "./operators.js";
import { resume } from "./resume.js";
import { route } from "./route.js";
import { hear, onHello } from "./senders.js";
import { StepOutput, type Effects } from "./step-output.js";
import { Stopwatch } from "../state/meters.js";

/** What the leader itself has found out. None of it needs to survive the leader. */
export type KernelFinding =
  | { kind: "deleted"; keys: string[] }
  | { kind: "listed"; keys: string[] }
  | { kind: "memory"; used: number; limit: number }
  /** The process that had the store is gone, and all senders with it. */
  | { kind: "restarted" }
  /** The inbox was empty at this input's time. */
  | { kind: "quiet" };

export interface Input<Finding = never> {
  /** The inbox's time of arrival; 0 for a finding that says nothing about the inbox. */
  at: Millis;
  body: Envelope | KernelFinding | Finding;
}

export interface Outcome extends Effects {
  /** How many inputs were handled. The rest did not fit in one commit. */
  consumed: number;
  /** When to step again at the latest. */
  wakeAt: Millis;
}

/** A step threw, and the tables are of no more use. `culprit` is what was being handled, if anything. */
export class StepError extends Error {
  constructor(
    cause: unknown,
    readonly culprit: { input: number; message: number | null } | null,
  ) {
    super(messageOf(cause), { cause });
  }
}

/** A part of a step. `spend` says whether there is room for one more row. It gives false if it has left work undone. */
export type Phase<State = Tables> = (tables: State, out: StepOutput, spend: () => boolean) => boolean | void;

/** What follows a step's inputs. core.ts has the phases, and the reason for each one's place. */
export interface StepOrder {
  readonly timers: readonly Phase[];
  /** Repeated until nothing is left for them, or the commit is full. */
  readonly cascades: readonly Phase[];
  readonly dispatch: readonly Phase[];
  /** Once, whatever the others have done. */
  readonly closing: readonly Phase[];
}

/** A partition's tables, and the steps that change them. */
export class Kernel<State extends Tables, Finding extends { kind: string }> {
  /** It lasts as long as the tables, since cascades outlive the step that began them. */
  private readonly out: StepOutput;
  private readonly stopwatch: Stopwatch;
  private culprit: StepError["culprit"] = null;

  constructor(
    readonly tables: State,
    private readonly order: StepOrder,
  ) {
    this.out = new StepOutput(tables);
    this.stopwatch = new Stopwatch(tables.meters, tables.setup.clock ?? (() => 0));
  }

  /** After a load, run this to its end before the first step. */
  resume(now: Millis): Generator<void> {
    this.tables.now = this.tables.resumedAt = now;
    return resume(this.tables, this.out);
  }

  /** With `singly`, all that follows from a message is done before the next, so that a throw finds its culprit. */
  step(inputs: readonly Input<Finding>[], now: Millis, singly = false): Outcome {
    const { tables, out } = this;
    tables.now = Math.max(tables.now, now);
    this.culprit = null;
    try {
      let consumed = 0;
      while (consumed < inputs.length && out.weight < tables.policy.stepWeight) {
        this.handle(inputs[consumed] as Input, consumed++, singly);
      }
      if (!singly) this.culprit = null;
      this.stopwatch.enter("health");
      checkHealth(tables, out);
      const isDone = this.followUp() && consumed === inputs.length;
      let due = Math.min(tables.timers.peek()?.at ?? Infinity, tables.healthCheckedAt + healthInterval(tables));
      for (const dueAt of tables.features.clocks) due = Math.min(due, dueAt(tables));
      this.stopwatch.enter("closing");
      for (const phase of this.order.closing) phase(tables, out, () => true);
      this.stopwatch.stop();
      return { ...out.close(), consumed, wakeAt: isDone ? due : tables.now };
    } catch (error) {
      throw new StepError(error, this.culprit);
    }
  }

  private handle({ at, body }: Input, index: number, singly: boolean): void {
    const { tables, out } = this;
    this.culprit = { input: index, message: null };
    if (at > 0) {
      listenUpTo(tables, at);
      tables.meters.inboxLag = Math.max(0, tables.now - at);
    }
    this.stopwatch.enter(body.kind);
    switch (body.kind) {
      case "hello":
        return onHello(tables, body, out);
      case "batch":
        return this.handleBatch(body, index, singly);
      case "beat":
        return void hear(tables, body, out);
      case "node":
        return onNodeRequest(tables, body, out);
      case "deleted":
        for (const id of body.keys) tables.trash.deleteAt(id);
        return;
      case "listed":
        for (const key of body.keys) discardIfStray(tables, key, out);
        out.weight += body.keys.length * RECORD_WEIGHT;
        return;
      case "produced":
        for (const refusal of body.refusals) handleInput(tables, { kind: "refusal", refusal }, out);
        return body.submissions.forEach((submission, message) => {
          this.culprit = { input: index, message };
          out.weight += weighSubmission(submission);
          handleOrDefer(tables, { kind: "submission", submission }, out);
          if (singly) this.followUp();
        });
      case "memory":
        tables.memory = { used: body.used, limit: body.limit };
        return;
      case "restarted":
        return giveUpAll(tables, out);
      case "quiet":
        return;
      case "question":
        return handleOrDefer(tables, body, out);
      default:
        return handleInput(tables, body, out);
    }
  }

  private handleBatch(batch: Batch, input: number, singly: boolean): void {
    const { tables, out } = this;
    const sender = hear(tables, batch, out);
    if (!sender || batch.seq <= sender.handled) return;
    tables.senders.edit(sender).handled = batch.seq;
    const job = tables.jobs.get(sender.id);
    if (job) out.acknowledge(job);
    batch.messages.forEach((message, index) => {
      this.culprit = { input, message: index };
      this.stopwatch.enter(message.type);
      out.weight += weigh(message);
      if (message.type === "request") handleOrDefer(tables, { kind: "request", sender: sender.id, message }, out);
      else route(tables, sender, message, out);
      if (singly) this.followUp();
    });
  }

  /** Timers, cascades and dispatch. Gives false if some of it has to wait for the next commit. */
  private followUp(): boolean {
    const { tables, out, order } = this;
    const limit = out.weight + tables.policy.stepWeight;
    const spend = (): boolean => (out.weight += RECORD_WEIGHT) <= limit;
    const run = (part: keyof StepOrder): boolean => {
      let isDone = true;
      this.stopwatch.enter(part);
      for (const phase of order[part]) if (phase(tables, out, spend) === false) isDone = false;
      return isDone;
    };
    const isAtRest = (): boolean => tables.cascades.isEmpty && tables.settled.size + tables.releasedHandles.size === 0;
    run("timers");
    do run("cascades");
    while (!isAtRest() && out.weight < limit);
    return run("dispatch") && isAtRest();
  }
}
