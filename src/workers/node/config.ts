import { mkdirSync, mkdtempSync, readdirSync, rmSync, statfsSync } from "node:fs";
import { totalmem } from "node:os";
import { join, resolve } from "node:path";
import { codeOf, messageOf, UsageError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import type { NodeProfile } from "../../protocol/messages.js";
import { amountOf, byName, CPU, EXECUTOR_LABEL, GPU, MEMORY, parseAmount } from "../../protocol/resources.js";
import type { Amounts, Labels } from "../../protocol/resources.js";
import { MIB, parseCount, parseDuration, parseSize } from "../../protocol/units.js";
import { parsedSetting } from "../../support/settings.js";
import type { Environment } from "../../support/settings.js";
import { startTimeout } from "../protocol.js";
import { deviceIds, VISIBLE_DEVICES } from "./devices.js";
import { ExecutorLogs } from "./logs.js";

const LARGEST_DEFAULT_CACHE = 20 * 1024 * MIB;

export interface NodeOptions {
  name: string;
  cpus: number;
  /** Amounts besides `cpu`. Without `memory`, the node offers all of the machine's. */
  resources: Amounts;
  labels: Labels;
  isDrained?: boolean | undefined;
  /** Where it makes its own folder. */
  dir: string;
  /** Environment variables that tasks must not see. */
  secrets: string[];
  /** Folders from which native packages are resolved. */
  installations: string[];
  /** The command of each type of executor besides JavaScript. */
  executorTypes: Record<string, string>;
}

export interface NodeConfig {
  profile: NodeProfile;
  cpus: number;
  /** Its own, and removed when it stops. */
  folder: string;
  cacheSize: number;
  /** How long a cancelled task may take to end by itself. */
  cancelGrace: Millis;
  startTimeout: Millis;
  drainTimeout: Millis;
  /** How long an executor with nothing to do is kept. */
  idleTimeout: Millis;
  /** An executor is replaced once it has more memory than this between tasks, or has run this many. */
  recycleMemory: number;
  recycleTasks: number;
  /** The ids of the GPUs that it offers. */
  devices: string[];
  /** They outlast a session, since they may tell why the node was given up. */
  logs: ExecutorLogs;
  taskEnv: Environment;
  installations: string[];
  executorTypes: Record<string, string>;
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) !== "ESRCH";
  }
}

/** Also removes what killed nodes have left in `dir`. */
function makeFolder(dir: string): string {
  try {
    mkdirSync(dir, { recursive: true });
    const folder = mkdtempSync(join(resolve(dir), `heddle-node-${process.pid}-`));
    for (const name of readdirSync(dir)) {
      const pid = /^heddle-node-(\d+)-\w{6}$/.exec(name)?.[1];
      if (pid && !isRunning(Number(pid))) removeFolder(join(dir, name));
    }
    return folder;
  } catch (error) {
    throw new UsageError(`The node cannot use the folder ${dir} (${messageOf(error)}): give it another with --dir.`);
  }
}

export function removeFolder(folder: string): void {
  try {
    rmSync(folder, { recursive: true, force: true, maxRetries: 2 });
  } catch {
    // It is another user's, or still being written to. The next node that starts here tries again.
  }
}

/** Reads the settings, and makes the node's folder. */
export function configureNode(options: NodeOptions, env: Environment): NodeConfig {
  const { name, cpus, resources, secrets, installations, executorTypes } = options;
  const labels = byName([
    ...options.labels,
    ...Object.keys(executorTypes).map((type) => [EXECUTOR_LABEL + type, ""] as const),
  ]);
  const memory = Math.min(totalmem(), process.constrainedMemory() || Infinity);
  const capacity = byName(
    new Map([[CPU, parseAmount(CPU, cpus, "The number of CPUs")], [MEMORY, memory], ...resources]),
  );
  const duration = (setting: string, or: Millis): Millis => parsedSetting(env, setting, parseDuration, or);
  const size = (setting: string, or: number): number => parsedSetting(env, setting, parseSize, or);
  const settings = {
    cancelGrace: duration("HEDDLE_CANCEL_GRACE", 2000),
    startTimeout: startTimeout(env),
    drainTimeout: duration("HEDDLE_DRAIN_TIMEOUT", 30_000),
    idleTimeout: duration("HEDDLE_IDLE_TIMEOUT", 60_000),
    recycleMemory: size("HEDDLE_RECYCLE_MEMORY", memory / 2),
    recycleTasks: parsedSetting(env, "HEDDLE_RECYCLE_TASKS", (text, what) => parseCount(text, what, 1), Infinity),
    devices: deviceIds(amountOf(capacity, GPU), env[VISIBLE_DEVICES]),
  };
  const logLimits = {
    fileSize: size("HEDDLE_LOG_FILE_SIZE", 4 * MIB),
    totalSize: size("HEDDLE_LOG_TOTAL_SIZE", 256 * MIB),
    keep: duration("HEDDLE_LOG_KEEP", 3600_000),
  };
  const cacheSize = parsedSetting<number | undefined>(env, "HEDDLE_CACHE_SIZE", parseSize, undefined);
  const folder = makeFolder(options.dir);
  const { bavail, bsize } = statfsSync(folder);
  return {
    ...settings,
    profile: { role: "node", name, capacity, labels, isDrained: options.isDrained },
    cpus,
    folder,
    cacheSize: cacheSize ?? Math.min(LARGEST_DEFAULT_CACHE, (bavail * bsize) / 2),
    logs: new ExecutorLogs(join(folder, "logs"), logLimits),
    taskEnv: {
      ...Object.fromEntries(Object.entries(env).filter(([key]) => !secrets.includes(key))),
      ...(settings.devices.length > 0 && { [VISIBLE_DEVICES]: "" }),
    },
    installations,
    executorTypes,
  };
}
