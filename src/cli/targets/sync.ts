// Keeps one source's list equal to what a command prints.
import { notify } from "../../client/report.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { parseTargetOutput } from "../../config/target-file.js";
import type { ListChanges, TargetList } from "../../protocol/targets.js";
import { show } from "../../protocol/units.js";
import { printable } from "../../support/printable.js";
import { readSettings } from "../../config/settings.js";
import { pause } from "../../support/time.js";
import { untilStopped } from "../daemons/daemon.js";
import { applyList, formatChanges, type SourceFlags } from "./apply.js";
import { runTargetCommand } from "../../cluster/admin/target-command.js";

const MINUTE: Millis = 60_000;
const STDERR_LINES = 5;

interface SyncFlags extends SourceFlags {
  every?: Millis;
  timeout?: Millis;
  once?: boolean;
}

/** Null if there is none to apply, which it has said. */
async function fetchList(argv: string[], timeout: Millis, stop: AbortSignal): Promise<TargetList | null> {
  const { stdout, stderr, failure } = await runTargetCommand(argv, timeout, stop);
  if (stop.aborted) return null;
  const warn = (cause: string): null => {
    const tail = stderr.split(/[\r\n]+/).filter((line) => line.trim() !== "");
    const lines = [`${cause} The last good list stays.`, ...tail.slice(-STDERR_LINES)];
    notify(lines.map(printable).join("\n  | "));
    return null;
  };
  if (failure) return warn(`The command ${show(argv[0])} ${failure}.`);
  try {
    return parseTargetOutput(stdout);
  } catch (error) {
    if (!(error instanceof UsageError)) throw error;
    return warn(`The output of ${show(argv[0])}: ${error.message}`);
  }
}

/** It connects anew each time, so that no outage outlasts its round. */
async function syncOnce(argv: string[], flags: SyncFlags, stop: AbortSignal): Promise<ListChanges | null> {
  const list = await fetchList(argv, flags.timeout ?? MINUTE, stop);
  try {
    return list && (await applyList(list, flags));
  } catch (error) {
    notify(printable(`The list was not applied. ${messageOf(error)}`));
    return null;
  }
}

export async function sync(argv: string[], flags: SyncFlags): Promise<number> {
  // Trying again would mend neither.
  if (!argv[0]) throw new UsageError("The command is empty: name a program after --.");
  readSettings(process.env);
  let wasApplied = false;
  await untilStopped(async (stop) => {
    while (!stop.aborted) {
      const next = performance.now() + (flags.every ?? MINUTE);
      const changes = await syncOnce(argv, flags, stop);
      if (changes && (!wasApplied || Object.values(changes).some(Boolean)))
        console.log(`Applied the list: ${formatChanges(changes)}.`);
      wasApplied = changes !== null;
      if (flags.once) return;
      await pause(Math.max(0, next - performance.now()), stop);
    }
  });
  return flags.once && !wasApplied ? 1 : 0;
}
