// An executor as a process of its own, which keeps its attempts apart and takes all that they print.
import { Socket } from "node:net";
import { thisProcess } from "../../client/context.js";
import { unframer } from "../framing.js";
import { captureOutput, LineBuffer, type Stream } from "../output.js";
import { COMMAND_FD, type Command } from "../protocol.js";
import type { Attempt } from "./attempt.js";
import { exit, NodeChannel } from "./channel.js";
import { Executor } from "./executor.js";
import { trackActivity } from "./isolation/activity.js";
import { attemptInContext, Callers } from "./isolation/callers.js";
import { trackChildren } from "./isolation/children.js";
import { guardWorkingDirectory } from "./isolation/directory.js";
import { catchUncaught } from "./isolation/uncaught.js";
import { ExecutorState } from "./state.js";
import { reportWaits } from "./waits.js";

function isolate(executor: Executor): void {
  const { channel } = executor.state;
  const callers = (thisProcess.tasks = new Callers(executor.running, channel));
  const lifeOf = (): Attempt | undefined => executor.actor?.life;
  trackActivity((fn) => callers.share(fn));
  trackChildren(channel);
  guardWorkingDirectory(channel, callers);
  reportWaits(channel, () => callers.active, lifeOf);
  catchUncaught({ channel, callers, lifeOf });
}

/** The attempt whose output this is. What an actor's call leaves running is the actor's. */
function printer(): Attempt | undefined {
  const attempt = attemptInContext();
  return attempt?.ended ? attempt.life : attempt;
}

export function serve(): void {
  const channel = new NodeChannel();
  let executor: Executor | undefined;
  thisProcess.isExecutor = true;
  // A service manager sends it to the whole process tree, and it is the node that decides when tasks end.
  process.on("SIGTERM", () => {
    if (executor) executor.state.wasSignalled = true;
    channel.report({ type: "signalled" });
  });

  const stray = (stream: Stream): LineBuffer =>
    new LineBuffer((text) => channel.report({ type: "log", attempt: null, stream, text }));
  const strays = { stdout: stray("stdout"), stderr: stray("stderr") };
  captureOutput((stream, chunk) => {
    const attempt = printer();
    if (attempt) attempt.print(stream, chunk);
    else strays[stream].write(chunk);
  });
  process.on("exit", () => {
    strays.stdout.flush();
    strays.stderr.flush();
    executor?.endLines();
  });

  const handle = (command: Command): void => {
    if (command.type !== "setup") return executor?.handle(command);
    executor = new Executor(new ExecutorState(command, channel), isolate);
  };
  new Socket({ fd: COMMAND_FD, readable: true, writable: false })
    .on("data", unframer(handle))
    .on("error", () => {})
    .on("close", () => exit(0));
}
