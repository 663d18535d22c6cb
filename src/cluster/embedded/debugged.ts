// Under `heddle run --inspect` all runs in the one process that the debugger has, so a breakpoint stops all of it.
import type { OpenLink } from "../../client/driver/connection.js";
import { notify } from "../../client/report.js";
import { hasServices } from "../../config/settings.js";
import { InProcessExecutors } from "../../workers/executor/in-process.js";
import { realTime } from "./cluster.js";
import { startEmbedded } from "./start.js";

export const startDebugged: OpenLink = (options) => {
  if (hasServices(process.env, options))
    notify("With --inspect the tasks run in this process, and not on the cluster.");
  // Work that it kept would name no code that a later run could load.
  return startEmbedded(
    options.partition,
    { ...options, persist: false },
    { executors: new InProcessExecutors(realTime) },
  );
};
