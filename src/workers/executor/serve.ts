import { Socket } from "node:net";
import { inspect } from "node:util";
import { runningTask, thisProcess } from "../../client/context.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import type { AttemptId } from "../../protocol/ids.js";
import type { TaskSpec } from "../../protocol/messages.js";
import { namesAlong, recordThrown, reviveError } from "../../protocol/thrown.js";
import { show } from "../../protocol/units.js";
import { captureOutput, LineBuffer } from "../output.js";
import type { Stream } from "../output.js";
import { COMMAND_FD, monotonicNow, unframer } from "../protocol.js";
import type { Command, Listed, Setup, TaskList } from "../protocol.js";
import { Attempt } from "./attempt.js";
import { installHost } from "./host.js";
import { Line } from "./line.js";
import { runAttempt } from "./run.js";
import { Workspace } from "./workspace.js";

/** A process that runs one job's code for a node. It takes lists of tasks, and reports each result as it ends. */
class Executor {
  private readonly workspace: Workspace;
  private readonly running = new Map<AttemptId, Attempt>();
  /** Tasks of its lists that have not started, and whether they have been told to stop. */
  private readonly unstarted = new Map<AttemptId, boolean>();
  private readonly loaded: Promise<void>;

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
      case "reply":
        return this.running.get(command.attempt)?.scope.receive(command.reply);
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

  private stop(id: AttemptId, error: ErrorRecord): void {
    const attempt = this.running.get(id);
    // In its context, so that what its abort listeners print and throw is its own.
    if (attempt) runningTask.run(attempt, () => attempt.stop(reviveError(error)));
    else if (this.unstarted.has(id)) this.unstarted.set(id, true);
  }

  private async runList({ tasks, specs, deadline, inlineLimit }: TaskList): Promise<void> {
    const { line, unstarted } = this;
    for (const { assignment } of tasks) unstarted.set(assignment.attempt, false);
    await this.loaded;
    let next = 0;
    const skipRest = (): void => {
      const attempts = tasks.splice(next).map(({ assignment }) => assignment.attempt);
      for (const id of attempts) unstarted.delete(id);
      if (attempts.length > 0) line.report({ type: "skipped", attempts });
    };
    while (next < tasks.length) {
      const { assignment, spec: index } = tasks[next] as Listed;
      const id = assignment.attempt;
      const spec = specs[index] as TaskSpec;
      if (unstarted.get(id) || (next > 0 && monotonicNow() > deadline)) break;
      unstarted.delete(id);
      next++;
      const failure = this.workspace.code.failureOf(spec.name);
      if (failure) {
        // The cause may pass, so a later task gets a new try.
        line.report({ type: "tainted" });
        const error = recordThrown(
          `Task ${show(spec.name)} cannot run, because its code threw on import`,
          failure.thrown,
        );
        line.report({
          type: "failed",
          attempt: id,
          failure: { kind: "error", error, names: namesAlong(failure.thrown) },
        });
        continue;
      }
      const attempt = new Attempt(this.workspace, spec, assignment, skipRest);
      this.running.set(id, attempt);
      await runAttempt(this.workspace, attempt, inlineLimit);
      this.running.delete(id);
      if (attempt.endsList) break;
    }
    skipRest();
  }
}

function currentAttempt(): Attempt | undefined {
  const task = runningTask.getStore();
  const owner = task instanceof Attempt ? task : task?.scope?.runtime;
  return owner instanceof Attempt && !owner.ended ? owner : undefined;
}

/** An error that no promise of a task carries. It fails the task that caused it, if that still runs, and no other. */
function onUncaught(line: Line, thrown: unknown): void {
  const attempt = currentAttempt();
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
  process.on("uncaughtException", (thrown) => onUncaught(line, thrown));
  process.on("unhandledRejection", (thrown) => onUncaught(line, thrown));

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
