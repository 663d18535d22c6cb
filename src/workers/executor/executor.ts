import { runningTask } from "../../client/context.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import type { Assignment } from "../../protocol/frames.js";
import type { AttemptId } from "../../protocol/ids.js";
import type { Output } from "../../protocol/messages.js";
import type { TaskSpec } from "../../protocol/options.js";
import { reviveError } from "../../protocol/values/thrown.js";
import { addToState, isForRun, type WorkflowState } from "../../protocol/workflows.js";
import { collectGarbage } from "../../support/garbage.js";
import { Results } from "../chaining.js";
import { failureAround } from "../failures.js";
import { type Command, type FileValue, type Hosting, monotonicNow, type Setup, type TaskList } from "../protocol.js";
import { ActorLife } from "./actor.js";
import { Attempt } from "./attempt.js";
import type { NodeChannel } from "./channel.js";
import { dropKept } from "./foreign/call.js";
import { attemptInContext } from "./isolation/callers.js";
import { Stalls } from "./isolation/stalls.js";
import { importFailure, runAttempt } from "./run.js";
import type { ExecutorState } from "./state.js";

const noList = (): void => {};
const isInline = (output: Output | FileValue): output is Output => output.kind === "inline";

/** Runs one job's code for a node. It takes lists of tasks, and reports each result as it ends. */
export class Executor {
  private readonly channel: NodeChannel;
  readonly running = new Map<AttemptId, Attempt>();
  /** Tasks of its lists that have not started, and whether they have been told to stop. */
  private readonly unstarted = new Map<AttemptId, boolean>();
  private readonly unstartedRuns = new Map<AttemptId, WorkflowState>();
  private readonly loaded: Promise<void>;
  actor: ActorLife | undefined;

  /** `isolate` is called before any of its code is loaded. */
  constructor(
    readonly state: ExecutorState,
    isolate?: (executor: Executor) => void,
  ) {
    const { code, setup, channel } = state;
    this.channel = channel;
    isolate?.(this);
    this.loaded = code.load(setup.code).then(() => channel.report({ type: "loaded", isWhole: code.isWhole }));
  }

  handle(command: Exclude<Command, Setup>): void {
    switch (command.type) {
      case "job":
        return void (this.state.job = command.job);
      case "run":
        return void this.runList(command);
      case "host":
        return this.host(command);
      case "collect":
        return collectGarbage();
      case "ping":
        return this.channel.report({ type: "pong" });
      case "reply":
        if (isForRun(command.reply)) addToState(this.unstartedRuns.get(command.attempt), command.reply);
        return this.running.get(command.attempt)?.receive(command.reply);
      case "resumed":
        return this.running.get(command.attempt)?.resumed();
      case "stop":
        return this.stop(command.attempt, command.error);
      case "answer":
        return this.channel.answer(command);
      case "drop":
        dropKept(command.keys);
        return this.state.shared.drop(command.keys);
    }
  }

  endLines(): void {
    for (const attempt of this.running.values()) attempt.endLines();
  }

  private stop(id: AttemptId, error: ErrorRecord): void {
    const attempt = this.running.get(id);
    // In its context, so that what its abort listeners print and throw is its own.
    if (attempt) runningTask.run(attempt, () => attempt.stop(reviveError(error)));
    else if (this.unstarted.has(id)) this.unstarted.set(id, true);
    if (attempt?.spec.concurrency) this.channel.report({ type: "heard", attempt: id });
  }

  private host({ spec, assignments, inlineLimit }: Hosting): void {
    const { state, running, actor } = this;
    if (!actor && !spec.life && spec.timeout !== null && !state.sharedClock)
      state.stalls ??= new Stalls(state.setup.folder, this.channel, attemptInContext);
    for (const assignment of assignments) {
      const attempt = new Attempt(state, spec, assignment, noList, spec.method && actor?.life);
      running.set(attempt.id, attempt);
      if (actor) actor.enqueue(attempt, inlineLimit);
      else void this.loaded.then(() => this.runHosted(attempt, inlineLimit));
    }
  }

  private async runHosted(attempt: Attempt, inlineLimit: number): Promise<void> {
    const { state, running } = this;
    const { id, spec } = attempt;
    const failed = importFailure(state, spec, id);
    attempt.report({ type: "began", attempt: id });
    if (failed) {
      attempt.end(failed);
    } else if (spec.life) {
      this.actor = new ActorLife(attempt, (call) => running.delete(call.id));
      return this.actor.start();
    } else if (attempt.isStopped) {
      attempt.end({ type: "failed", attempt: id, failure: failureAround(attempt.signal.reason) });
    } else {
      await runAttempt(attempt, inlineLimit);
    }
    running.delete(id);
  }

  private async runList({ assignments, specs, deadline, inlineLimit }: TaskList): Promise<void> {
    const { channel, unstarted, unstartedRuns } = this;
    for (const { attempt, run } of assignments) {
      unstarted.set(attempt, false);
      if (run) unstartedRuns.set(attempt, run);
    }
    const delist = (id: AttemptId): void => (unstarted.delete(id), void unstartedRuns.delete(id));
    await this.loaded;
    let next = 0;
    const results = assignments.length > 1 && assignments.some(({ after }) => after) ? new Results() : undefined;
    const dropRest = (): AttemptId[] => {
      const attempts = assignments.splice(next).map(({ attempt }) => attempt);
      attempts.forEach(delist);
      return attempts;
    };
    while (next < assignments.length) {
      const assignment = assignments[next] as Assignment;
      const id = assignment.attempt;
      if (specs[1]?.[0] === next) specs.shift();
      const spec = specs[0]?.[1] as TaskSpec;
      if (unstarted.get(id) || (next > 0 && monotonicNow() > deadline)) break;
      // The node passes on what has to be uploaded.
      if (assignment.after && results?.feed(assignment).length) break;
      delist(id);
      next++;
      const failed = importFailure(this.state, spec, id);
      if (failed) {
        channel.report(failed);
        continue;
      }
      const attempt = new Attempt(this.state, spec, assignment, dropRest);
      this.running.set(id, attempt);
      const ending = await runAttempt(attempt, inlineLimit);
      if (results && ending.type === "finished" && !attempt.hasUploads && ending.outputs.every(isInline))
        results.add(id, { task: assignment.task, outputs: ending.outputs });
      this.running.delete(id);
      if (attempt.endsList) break;
    }
    const attempts = dropRest();
    if (attempts.length > 0) channel.report({ type: "skipped", attempts });
  }
}
