// The working directory belongs to the whole process, so a task has it only for as long as it runs alone.
import { currentTask } from "../../../client/context.js";
import { UsageError } from "../../../protocol/errors.js";
import { show } from "../../../protocol/units.js";
import { AttemptFault, crashed } from "../../failures.js";
import { Attempt } from "../attempt.js";
import type { NodeChannel } from "../channel.js";
import { attemptInContext, type Callers } from "./callers.js";

export function guardWorkingDirectory(channel: NodeChannel, callers: Callers): void {
  const chdir = process.chdir.bind(process);
  let mover: Attempt | undefined;
  process.chdir = (directory) => {
    const task = currentTask("process.chdir()");
    const attempt = task instanceof Attempt ? task : attemptInContext();
    // An actor's is a part of its state, and a module's top level chooses for all of its tasks.
    if (!attempt || attempt.life || attempt.spec.life) return chdir(directory);
    if (attempt.ended || (attempt.spec.concurrency && !attempt.assignment.alone)) {
      const why = attempt.ended ? "Its task has ended" : `Calls with a "concurrency" run side by side`;
      throw new UsageError(`${why}, so process.chdir() would move others too. Use absolute paths, or a "cwd" option.`);
    }
    if (callers.active.some((each) => each !== attempt)) {
      const message = `Task ${show(attempt.spec.name)} needs an executor of its own to change its working directory.`;
      const again = new AttemptFault(crashed("bumped", message));
      attempt.interrupt?.(again);
      throw again;
    }
    if (mover !== attempt) {
      const home = process.cwd();
      mover = attempt;
      channel.report({ type: "unshareable" });
      attempt.cleanups.unshift(() => ((mover = undefined), chdir(home)));
    }
    chdir(directory);
  };
}
