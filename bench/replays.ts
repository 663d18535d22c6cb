// Runs the example that replays a recorded workflow.
import { readTrace } from "../examples/lib/trace.js";
import { beside, givenPath, heddleRun, runProgram } from "./programs.js";

/** What `examples/replay.ts --json` prints. */
export interface Replay {
  scales: { time: number; size: number };
  lowerBound: number;
  makespan: number;
  movedBytes: number;
  intermediateBytes: number;
}

/** A bad trace should fail now, not minutes into the run. */
export function checkedTraces(paths: string[]): string[] {
  const traces = paths.map(givenPath);
  for (const trace of traces) readTrace(trace);
  return traces;
}

export async function replay(trace: string, flags: string[], env: Record<string, string>): Promise<Replay> {
  const command = heddleRun([beside("../examples/replay.ts"), trace, "--json", ...flags], env);
  return (await runProgram<Replay>("The replay", command))[0]!;
}
