// The core's entry: inputs and the time go in; changed rows and effects come out.
import { messageOf } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Batch, Envelope } from "../protocol/messages.js";
import { RECORD_WEIGHT, weigh, weighSubmission } from "../protocol/weight.js";
import { statusOf } from "../state/status.js";
import type { Tables } from "../state/tables.js";
import { answerTickets, meetDeadlines } from "./deadlines.js";
import { reopenDeployments } from "./deployments.js";
import { dispatch, fireTimers } from "./dispatch.js";
import { fleetDueAt, tendFleet } from "./fleet.js";
import { discardIfOrphan } from "./freeing.js";
import { placeGroups, releaseGroups } from "./groups.js";
import { checkHealth, healthInterval, listenUpTo } from "./health.js";
import { advanceJobs } from "./jobs.js";
import { onNodeRequest } from "./operators.js";
import { Outbox } from "./outbox.js";
import type { Effects } from "./outbox.js";
import { onRefusal, onSubmission } from "./producers.js";
import { onQuestion } from "./questions.js";
import { resume } from "./resume.js";
import { route } from "./route.js";
import { hear, onHello } from "./senders.js";
import { tidyJobs } from "./standing.js";
import { answerReaders } from "./streams.js";
import { admitJobs, onConfig } from "./tenants.js";
import { endAbandoned } from "./tethers.js";
import { onAnswered } from "./tickets.js";

/** What the lock holder itself has found out. None of it needs to survive the holder. */
export type Finding =
  | { kind: "deleted"; keys: string[] }
  | { kind: "listed"; keys: string[] }
  | { kind: "answered"; ids: string[] }
  | { kind: "memory"; used: number; limit: number }
  /** The inbox was empty at this input's time. */
  | { kind: "quiet" };

export interface Input {
  /** The inbox's time of arrival; 0 for a finding that says nothing about the inbox. */
  at: Millis;
  body: Envelope | Finding;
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

/** A partition's tables, and the steps that change them. */
export class Core {
  /** It lasts as long as the tables, since chores outlive the step that began them. */
  private readonly out: Outbox;
  private culprit: StepError["culprit"] = null;

  constructor(readonly tables: Tables) {
    this.out = new Outbox(tables);
  }

  /** After a load, run this to its end before the first step. */
  resume(now: Millis): Generator<void> {
    this.tables.now = this.tables.resumedAt = now;
    return resume(this.tables, this.out);
  }

  /** With `singly`, all that follows from a message is done before the next, so that a throw finds its culprit. */
  step(inputs: readonly Input[], now: Millis, singly = false): Outcome {
    const { tables, out } = this;
    tables.now = Math.max(tables.now, now);
    this.culprit = null;
    try {
      let consumed = 0;
      while (consumed < inputs.length && out.weight < tables.policy.stepWeight) {
        this.handle(inputs[consumed] as Input, consumed++, singly);
      }
      if (!singly) this.culprit = null;
      checkHealth(tables, out);
      const isDone = this.followUp() && consumed === inputs.length;
      const due = Math.min(
        tables.timers.peek()?.at ?? Infinity,
        tables.deadlines.peek()?.at ?? Infinity,
        fleetDueAt(tables),
        tables.healthCheckedAt + healthInterval(tables),
      );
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
    switch (body.kind) {
      case "hello":
        return onHello(tables, body, out);
      case "batch":
        return this.handleBatch(body, index, singly);
      case "beat":
        return void hear(tables, body, out);
      case "status":
        return out.post(body.address, { type: "status", status: statusOf(tables) }, true);
      case "node":
        return onNodeRequest(tables, body, out);
      case "question":
        return onQuestion(tables, body, out);
      case "config":
        return onConfig(tables, body, out);
      case "deleted":
        for (const id of body.keys) tables.trash.deleteAt(id);
        return;
      case "listed":
        for (const key of body.keys) discardIfOrphan(tables, key, out);
        out.weight += body.keys.length * RECORD_WEIGHT;
        return;
      case "produced":
        for (const refusal of body.refusals) onRefusal(tables, refusal, out);
        return body.submissions.forEach((submission, message) => {
          this.culprit = { input: index, message };
          out.weight += weighSubmission(submission);
          onSubmission(tables, submission, out);
          if (singly) this.followUp();
        });
      case "answered":
        out.weight += body.ids.length * RECORD_WEIGHT;
        return onAnswered(tables, body.ids, out);
      case "memory":
        tables.memory = { used: body.used, limit: body.limit };
        return;
      case "quiet":
        return;
    }
  }

  private handleBatch(batch: Batch, input: number, singly: boolean): void {
    const { tables, out } = this;
    const sender = hear(tables, batch, out);
    if (!sender || batch.seq <= sender.handled) return;
    sender.handled = batch.seq;
    tables.senders.touch(sender);
    const job = tables.jobs.get(sender.id);
    if (job) out.acknowledge(job);
    batch.messages.forEach((message, index) => {
      this.culprit = { input, message: index };
      out.weight += weigh(message);
      route(tables, sender, message, out);
      if (singly) this.followUp();
    });
  }

  /** Timers, cascades and dispatch. Gives false if some of it has to wait for the next commit. */
  private followUp(): boolean {
    const { tables, out } = this;
    const limit = out.weight + tables.policy.stepWeight;
    const spend = (): boolean => (out.weight += RECORD_WEIGHT) <= limit;
    fireTimers(tables, spend, out);
    meetDeadlines(tables, spend, out);
    const isDone = (): boolean => tables.agenda.isEmpty && tables.settledTickets.size + tables.loose.size === 0;
    do {
      tables.agenda.advance(spend);
      answerTickets(tables, spend, out);
      tendFleet(tables, spend, out);
      endAbandoned(tables, out);
      releaseGroups(tables, out);
      tidyJobs(tables, out);
      advanceJobs(tables, out);
      admitJobs(tables, out);
      placeGroups(tables, out);
    } while (!isDone() && out.weight < limit);
    answerReaders(tables, out);
    reopenDeployments(tables);
    return dispatch(tables, out) && isDone();
  }
}
