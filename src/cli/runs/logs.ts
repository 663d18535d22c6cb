// `heddle logs KEY`: what a run's record has of its tasks' output.
import type { Inspector } from "../../http/inspect/inspector.js";
import { viewRun } from "../../http/inspect/runs.js";
import type { Millis } from "../../protocol/ids.js";
import type { LogLine } from "../../protocol/runs.js";
import { printable, printableLines } from "../../support/printable.js";
import { pause } from "../../support/time.js";
import { untilStopped } from "../daemons/daemon.js";
import { printJsonLine } from "../output.js";

const POLL: Millis = 500;

export async function runLogs(
  inspector: Inspector,
  id: string,
  { lines = Infinity, follow, json }: { lines?: number; follow?: boolean; json?: boolean },
): Promise<void> {
  let seen = new Set<string>();
  const printNew = async (most: number): Promise<boolean> => {
    const { logs, hasMoreLogs, ended } = await viewRun(inspector, id, null);
    const counts = new Map<string, number>();
    // A task may print the same line twice in one step.
    const marked = logs.map((line): [string, LogLine] => {
      const text = JSON.stringify(line);
      return [`${counts.set(text, (counts.get(text) ?? 0) + 1).get(text)} ${text}`, line];
    });
    if (hasMoreLogs && most > logs.length && !marked.some(([mark]) => seen.has(mark)))
      console.error('heddle: A record keeps only the last lines. For earlier ones, try "heddle logs --task ID".');
    for (const [, line] of marked.filter(([mark]) => !seen.has(mark)).slice(-most))
      if (json) printJsonLine(line);
      else console.log(printableLines(line.text));
    seen = new Set(marked.map(([mark]) => mark));
    return ended !== null;
  };
  if ((await printNew(lines)) || !follow)
    return void (seen.size === 0 && console.error(printable(`Run ${id} has printed nothing.`)));
  await untilStopped(async (stop) => {
    while (!stop.aborted && !(await printNew(Infinity))) await pause(POLL, stop);
  });
}
