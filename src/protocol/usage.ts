// What a node tells about its machine and its executors.
import type { JobId, Millis } from "./ids.js";
import { MIB } from "./units.js";

export const USAGE_INTERVAL: Millis = 5000;
/** The most text in one answer about executors' logs. */
export const LONGEST_LOGS = MIB;

export interface ExecutorUsage {
  pid: number;
  job: JobId;
  /** The resident memory of its whole process group. */
  memory: number;
  /** The attempts that it has now, and those that it has ended. */
  running: number;
  done: number;
}

/** Sizes are in bytes. */
export interface Usage {
  /** How many of the machine's CPUs were busy since the last report. */
  cpu: { used: number; total: number };
  memory: { used: number; total: number };
  /** Of the file system that has the node's folder. */
  disk: { used: number; total: number };
  /** Per second, since the last report. */
  network: { received: number; sent: number };
  cache: { used: number; total: number };
  executors: ExecutorUsage[];
}

export interface ExecutorLog {
  pid: number;
  job: JobId;
  isRunning: boolean;
  text: string;
}
