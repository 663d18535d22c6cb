// An executor inside its cluster's own process, for tests and the debugger. It says and hears the same bytes as any other.
import { AsyncResource } from "node:async_hooks";
import { CancelledError } from "../../protocol/errors.js";
import type { AttemptId, Millis } from "../../protocol/ids.js";
import { deferred } from "../../support/time.js";
import { framer, unframer } from "../framing.js";
import type { ExecutorProcess } from "../node/executors/process.js";
import type { Command, Report } from "../protocol.js";
import type { Attempt } from "./attempt.js";
import { NodeChannel } from "./channel.js";
import { Executor } from "./executor.js";
import { ExecutorState } from "./state.js";

/** No process has such a number, so none is measured or killed in its place. */
let lastPid = 2 ** 22;

class InProcessExecutor implements ExecutorProcess {
  events: ExecutorProcess["events"] = { report() {}, output() {}, exit() {} };
  readonly pid = ++lastPid;
  private readonly ending = deferred();
  readonly exited = this.ending.promise;
  private readonly life = new AbortController();
  readonly signal = this.life.signal;
  hasExited = false;
  wasSignalled = false;
  groups: number[] = [];
  executor: Executor | undefined;
  private readonly frame = framer<Command>();
  private readonly read: (bytes: Buffer) => void;

  constructor(private readonly all: InProcessExecutors) {
    const readReport = unframer<Report>((report) => this.events.report(report));
    const channel = new NodeChannel((bytes) => this.pass(bytes, readReport));
    this.read = unframer<Command>((command) => {
      if (command.type === "setup") this.executor = new Executor(new ExecutorState(command, channel, all.now));
      else this.executor?.handle(command);
    });
  }

  send(command: Command): void {
    this.pass(this.frame(command), this.read);
  }

  holdCommands(): void {}

  releaseCommands(): void {}

  /** Its code cannot be stopped, so that is told to, and is heard no more. */
  kill(fault = "was ended"): void {
    this.all.later(() => {
      if (this.hasExited) return;
      this.hasExited = true;
      this.life.abort();
      for (const attempt of this.executor?.running.values() ?? [])
        attempt.stop(new CancelledError(`Its executor ${fault}.`));
      this.events.exit(fault);
      this.ending.resolve();
    });
  }

  private pass(bytes: Buffer, read: (bytes: Buffer) => void): void {
    const copy = Buffer.from(bytes);
    this.all.later(() => (this.hasExited ? undefined : read(copy)));
  }
}

export class InProcessExecutors {
  /** How many commands and reports are on their way. */
  inFlight = 0;
  private readonly live = new Set<InProcessExecutor>();
  /** Or an executor would work in the context of the task that spoke last. */
  private readonly context = new AsyncResource("heddle");

  constructor(readonly now: () => Millis) {}

  readonly start = (): ExecutorProcess => {
    const executor = new InProcessExecutor(this);
    this.live.add(executor);
    void executor.exited.then(() => this.live.delete(executor));
    return executor;
  };

  find(id: AttemptId): Attempt | undefined {
    return [...this.live].map(({ executor }) => executor?.running.get(id)).find(Boolean);
  }

  later(act: () => void): void {
    this.inFlight++;
    this.context.runInAsyncScope(() => setImmediate(() => (this.inFlight--, act())));
  }
}
