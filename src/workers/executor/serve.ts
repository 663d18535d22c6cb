import { Socket } from "node:net";
import { inspect } from "node:util";
import { runningTask, thisProcess } from "../../client/context.js";
import { feed } from "../../protocol/chaining.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import type { Assignment } from "../../protocol/frames.js";
import type { AttemptId } from "../../protocol/ids.js";
import type { TaskSpec } from "../../protocol/messages.js";
import { reviveError } from "../../protocol/thrown.js";
import { show } from "../../protocol/units.js";
import { collectGarbage } from "../../support/garbage.js";
import { failureAround } from "../failures.js";
import { unframer } from "../framing.js";
import { captureOutput, LineBuffer } from "../output.js";
import type { Stream } from "../output.js";
import { COMMAND_FD, monotonicNow } from "../protocol.js";
import type { Command, Hosting, Setup, TaskList } from "../protocol.js";
import { ActorLife } from "./actor.js";
import { Attempt } from "./attempt.js";
import { installHost } from "./host.js";
import { Line } from "./line.js";
import { importFailure, reportThrown, runAttempt } from "./run.js";
import { Workspace } from "./workspace.js";

const noList = (): void => {};

/** A process that runs one job's code for a node. It takes lists of tasks, and reports each result as it ends. */
class Executor {
  private readonly workspace: Workspace;
  private readonly running = new Map<AttemptId, Attempt>();
  /** Tasks of its lists that have not started, and whether they have been told to stop. */
  private readonly unstarted = new Map<AttemptId, boolean>();
  private readonly loaded: Promise<void>;
  actor: ActorLife | undefined;

  constructor(
    setup: Setup,
    private readonly line: Line,
  ) {
    this.workspace = new Workspace(setup, line);
    this.loaded = this.workspace.code.load(setup.bundle).then(() => line.report({ type: "loaded" }));
  }

  obey(command: Exclude<Command, Setup>): void {
    switch (command.type) {
      case "run":
        return void this.runList(command);
      case "host":
        return this.host(command);
      case "collect":
        return collectGarbage();
      case "reply":
        return this.running.get(command.attempt)?.receive(command.reply);
      case "resumed":
        return this.running.get(command.attempt)?.resumed();
      case "stop":
        return this.stop(command.attempt, command.error);
      case "answer":
        return this.line.answer(command);
      case "drop":
        return this.workspace.shared.drop(command.keys);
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
    if (attempt?.spec.concurrency) this.line.report({ type: "heard", attempt: id });
  }

  private host({ spec, assignments, inlineLimit }: Hosting): void {
    const { workspace, running, actor } = this;
    for (const assignment of assignments) {
      const attempt = new Attempt(workspace, spec, assignment, noList, spec.method && actor?.life);
      running.set(attempt.id, attempt);
      if (actor) actor.enqueue(attempt, inlineLimit);
      else void this.loaded.then(() => this.runHosted(attempt, inlineLimit));
    }
  }

  private async runHosted(attempt: Attempt, inlineLimit: number): Promise<void> {
    const { workspace, running } = this;
    const { id, spec } = attempt;
    const failed = importFailure(workspace, spec, id);
    attempt.report({ type: "began", attempt: id });
    if (failed) {
      attempt.end(failed);
    } else if (spec.life) {
      this.actor = new ActorLife(workspace, attempt, (call) => running.delete(call.id));
      return this.actor.start();
    } else if (attempt.isStopped) {
      attempt.end({ type: "failed", attempt: id, failure: failureAround(attempt.signal.reason) });
    } else {
      await runAttempt(workspace, attempt, inlineLimit);
    }
    running.delete(id);
  }

  private async runList({ assignments, specs, deadline, inlineLimit, previous }: TaskList): Promise<void> {
    const { line, unstarted } = this;
    for (const { attempt } of assignments) unstarted.set(attempt, false);
    await this.loaded;
    let next = 0;
    const skipRest = (): void => {
      const attempts = assignments.splice(next).map(({ attempt }) => attempt);
      for (const id of attempts) unstarted.delete(id);
      if (attempts.length > 0) line.report({ type: "skipped", attempts });
    };
    while (next < assignments.length) {
      const assignment = assignments[next] as Assignment;
      const id = assignment.attempt;
      if (specs[1]?.[0] === next) specs.shift();
      const spec = specs[0]?.[1] as TaskSpec;
      if (unstarted.get(id) || (next > 0 && monotonicNow() > deadline) || !feed(assignment, previous)) break;
      unstarted.delete(id);
      next++;
      const failed = importFailure(this.workspace, spec, id);
      if (failed) {
        line.report(failed);
        continue;
      }
      const attempt = new Attempt(this.workspace, spec, assignment, skipRest);
      this.running.set(id, attempt);
      const ending = await runAttempt(this.workspace, attempt, inlineLimit);
      previous = ending.type === "finished" && !attempt.hasUploads ? ending : undefined;
      this.running.delete(id);
      if (attempt.endsList) break;
    }
    skipRest();
  }
}

function currentAttempt(): Attempt | undefined {
  const task = runningTask.getStore();
  const owner = task instanceof Attempt ? task : task?.scope?.runtime;
  if (!(owner instanceof Attempt)) return undefined;
  // What an actor's call leaves running is the actor's.
  return owner.ended ? owner.life : owner;
}

/** An error that no promise of a task carries. It fails the task that caused it, if that still runs, and no other. */
function onUncaught(line: Line, life: Attempt | undefined, thrown: unknown): void {
  const attempt = currentAttempt();
  const source = runningTask.getStore();
  const isEarlierTask = source instanceof Attempt && source !== life && !source.life;
  if (life && !life.interrupt && !isEarlierTask) {
    // As any Node.js process would, since its state is in doubt.
    const { error } = reportThrown(life, `Actor ${show(life.spec.name)} died of an uncaught error`, thrown).failure;
    life.end({
      type: "failed",
      attempt: life.id,
      failure: { kind: "crash", error: { ...error, code: "CRASHED" }, names: [] },
    });
    process.exit(1);
  }
  line.report({ type: "tainted" });
  if (!attempt?.interrupt) return console.error(`Uncaught after its task had ended: ${inspect(thrown)}`);
  attempt.endsList = true;
  attempt.interrupt(thrown);
}

export function serve(sdk: object): void {
  const line = new Line();
  let executor: Executor | undefined;
  thisProcess.isExecutor = true;

  const stray = (stream: Stream): LineBuffer =>
    new LineBuffer((text) => line.report({ type: "log", attempt: null, stream, text }));
  const strays = { stdout: stray("stdout"), stderr: stray("stderr") };
  captureOutput((stream, chunk) => {
    const attempt = currentAttempt();
    if (attempt) attempt.print(stream, chunk);
    else strays[stream].write(chunk);
  });
  process.on("exit", () => {
    strays.stdout.flush();
    strays.stderr.flush();
    executor?.endLines();
  });
  process.on("uncaughtException", (thrown) => onUncaught(line, executor?.actor?.life, thrown));
  process.on("unhandledRejection", (thrown) => onUncaught(line, executor?.actor?.life, thrown));

  const obey = (command: Command): void => {
    if (command.type !== "setup") return executor?.obey(command);
    installHost(sdk, command);
    executor = new Executor(command, line);
  };
  new Socket({ fd: COMMAND_FD, readable: true, writable: false })
    .on("data", unframer(obey))
    .on("error", () => {})
    .on("close", () => process.exit(0));
}
