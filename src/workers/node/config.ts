import { lstatSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statfsSync } from "node:fs";
import { join, resolve } from "node:path";
import { messageOf, UsageError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import type { NodeProfile } from "../../protocol/messages.js";
import { amountOf, byName, CPU, EXECUTOR_LABEL, GPU, MEMORY, parseAmount } from "../../protocol/resources.js";
import type { Amounts, Labels } from "../../protocol/resources.js";
import { MIB, parseCount, parseDuration, parseSize } from "../../protocol/units.js";
import { Cgroup } from "../../support/cgroup.js";
import { isAbandoned, takeLock } from "../../support/lock-file.js";
import { type Environment, parsedSetting, setting, settingOrDefault } from "../../config/settings.js";
import { startTimeout } from "../protocol.js";
import type { ExecutorProcess } from "./executors/process.js";
import { deviceIds, VISIBLE_DEVICES } from "./resources/devices.js";
import { ExecutorLogs } from "./executors/logs.js";

const LARGEST_DEFAULT_CACHE = 20 * 1024 * MIB;
const LOCK = "lock";
/** What releases each folder that this process has. */
const locks = new Map<string, (() => void) | undefined>();

export interface NodeOptions {
  name: string;
  cpus: number;
  /** Amounts besides `cpu`. Without `memory`, the node offers all that it may use. */
  resources: Amounts;
  labels: Labels;
  isDrained?: boolean | undefined;
  /** Where it makes its own folder. */
  dir: string;
  /** The name of the folder of its logs, if those are to outlast it. */
  logName?: string;
  /** Environment variables that tasks must not see. */
  secrets: string[];
  /** Folders whose packages tasks may import besides those that are shipped. */
  installations: string[];
  /** The command of each type of executor besides JavaScript. */
  executorTypes: Record<string, string>;
}

export interface NodeConfig {
  profile: NodeProfile;
  cpus: number;
  cgroup: Cgroup;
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
  /** Takes the place of starting a process. */
  startExecutor?: () => ExecutorProcess;
}

/** Also removes what killed nodes have left in `dir`. */
function makeFolder(dir: string): string {
  try {
    mkdirSync(dir, { recursive: true });
    const folder = mkdtempSync(join(resolve(dir), `heddle-node-${process.pid}-`));
    locks.set(folder, takeLock(join(folder, LOCK)));
    for (const name of readdirSync(dir))
      if (/^heddle-node-\d+-\w{6}$/.test(name) && isAbandoned(join(dir, name, LOCK))) removeFolder(join(dir, name));
    return folder;
  } catch (error) {
    throw new UsageError(`The node cannot use the folder ${dir} (${messageOf(error)}): give it another with --dir.`);
  }
}

/** Its name can be guessed, and its parent may be anybody's to write. */
function claimLogFolder(dir: string, name: string): string {
  const uid = process.getuid?.();
  const folder = resolve(dir, `heddle-logs-${uid}-${name.replace(/[^\w.-]/g, "_").slice(0, 200)}`);
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const stats = lstatSync(folder);
    if (stats.isDirectory() && stats.uid === uid) return folder;
    throw new Error("it is not a folder of this user's");
  } catch (error) {
    throw new UsageError(
      `The node cannot use the folder ${dir} (${messageOf(error)}): give it another with --dir, or for its logs with HEDDLE_LOG_DIR.`,
    );
  }
}

export function removeFolder(folder: string): void {
  locks.get(folder)?.();
  locks.delete(folder);
  try {
    // The lock goes last, or a removal that is cut short would never be finished.
    for (const name of readdirSync(folder))
      if (name !== LOCK) rmSync(join(folder, name), { recursive: true, force: true, maxRetries: 2 });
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
  const cgroup = new Cgroup();
  const memory = cgroup.memory;
  const capacity = byName(
    new Map([[CPU, parseAmount(CPU, cpus, "The number of CPUs")], [MEMORY, memory], ...resources]),
  );
  const settings = {
    cancelGrace: settingOrDefault(env, "HEDDLE_CANCEL_GRACE", parseDuration),
    startTimeout: startTimeout(env),
    drainTimeout: settingOrDefault(env, "HEDDLE_DRAIN_TIMEOUT", parseDuration),
    idleTimeout: settingOrDefault(env, "HEDDLE_IDLE_TIMEOUT", parseDuration),
    recycleMemory: parsedSetting(env, "HEDDLE_RECYCLE_MEMORY", parseSize, memory / 2),
    recycleTasks: parsedSetting(env, "HEDDLE_RECYCLE_TASKS", (text, what) => parseCount(text, what, 1), Infinity),
    devices: deviceIds(amountOf(capacity, GPU), env[VISIBLE_DEVICES]),
  };
  const logLimits = {
    fileSize: settingOrDefault(env, "HEDDLE_LOG_FILE_SIZE", parseSize),
    totalSize: settingOrDefault(env, "HEDDLE_LOG_TOTAL_SIZE", parseSize),
    keep: settingOrDefault(env, "HEDDLE_LOG_KEEP", parseDuration),
  };
  const cacheSize = parsedSetting<number | undefined>(env, "HEDDLE_CACHE_SIZE", parseSize, undefined);
  const logFolder = options.logName && claimLogFolder(setting(env, "HEDDLE_LOG_DIR") ?? options.dir, options.logName);
  const folder = makeFolder(options.dir);
  const logs = new ExecutorLogs(logFolder || join(folder, "logs"), logLimits);
  logs.adopt();
  const { bavail, bsize } = statfsSync(folder);
  return {
    ...settings,
    profile: { role: "node", name, capacity, labels, isDrained: options.isDrained },
    cpus,
    cgroup,
    folder,
    cacheSize: cacheSize ?? Math.min(LARGEST_DEFAULT_CACHE, (bavail * bsize) / 2),
    logs,
    taskEnv: {
      ...Object.fromEntries(Object.entries(env).filter(([key]) => !secrets.includes(key))),
      ...(settings.devices.length > 0 && { [VISIBLE_DEVICES]: "" }),
    },
    installations,
    executorTypes,
  };
}
