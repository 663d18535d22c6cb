// `heddle restart --all`: one node at a time, so that the others keep working.
import { withLeaders } from "../../cluster/admin/session.js";
import { readSettings } from "../../config/settings.js";
import { NotFound } from "../../http/errors.js";
import { type Leaders, tellNodes } from "../../http/inspect/nodes.js";
import { counted } from "../../protocol/format.js";
import type { Millis } from "../../protocol/ids.js";
import { formatDuration, show } from "../../protocol/units.js";
import { clusterStatus } from "../../cluster/admin/status.js";
import { printable } from "../../support/printable.js";
import { pause } from "../../support/time.js";
import { untilStopped } from "../daemons/daemon.js";

const POLL: Millis = 250;

/** Gives how many attempts kept it from restarting. It is left as it was found, drained or not. */
async function restart(
  leaders: Leaders,
  name: string,
  isDrained: boolean,
  timeout: Millis,
  stop: AbortSignal,
): Promise<number> {
  const deadline = performance.now() + timeout;
  await tellNodes(leaders, name, { op: "drain", isDrained: true });
  try {
    for (; ; await pause(POLL, stop)) {
      const { attempts } = await tellNodes(leaders, name, { op: "restart" });
      if (attempts === 0 || stop.aborted || performance.now() > deadline) return attempts;
    }
  } finally {
    await tellNodes(leaders, name, { op: "drain", isDrained });
  }
}

export async function restartAll(timeout: Millis): Promise<number> {
  const { nodes } = await clusterStatus(readSettings(process.env));
  const staying = new Map(
    nodes.flatMap(({ name, state }) => (state === "draining" ? [] : [[name, state === "drained"]])),
  );
  let left = staying.size;
  await untilStopped((stop) =>
    withLeaders(async (leaders) => {
      for (const [name, isDrained] of staying) {
        if (stop.aborted) return;
        const attempts = await restart(leaders, name, isDrained, timeout, stop).catch((error: unknown) => {
          if (!(error instanceof NotFound)) throw error;
        });
        if (!attempts) left--;
        const outcome = attempts
          ? `not restarted, since it still has ${counted(attempts, "attempt")}. Actors do not end by themselves; for tasks, raise --timeout from ${formatDuration(timeout)}`
          : attempts === 0
            ? "restarted"
            : "it has left";
        console.log(printable(`Node ${show(name)}: ${outcome}.`));
      }
    }),
  );
  console.log(`Done with ${staying.size - left} of ${counted(staying.size, "node")}.`);
  return Number(left > 0);
}
