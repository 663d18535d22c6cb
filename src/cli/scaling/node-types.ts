// The autoscaler's node types: from a file, or one from flags.
import { UsageError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { CPU, parseAmount } from "../../protocol/resources.js";
import { Cgroup } from "../../support/cgroup.js";
import { readExecutorTypes } from "../../config/executor-types.js";
import { loadFile } from "../../config/user-file.js";
import { type AmountFlags, parsePairs, parseResources } from "../flags.js";
import { splitArgv } from "../../autoscaler/argv.js";
import { BOUNDS, checkLabel, parseNodeCount, parseScalingFile } from "../../autoscaler/file.js";
import { DEFAULT_IDLE, DEFAULT_START_TIMEOUT, nodeType, type Scaling } from "../../autoscaler/node-types.js";

export interface TypeFlags extends AmountFlags {
  executor?: string[];
  min?: string;
  max?: string;
  idle?: Millis;
  start?: string;
  stop?: string;
  startTimeout?: Millis;
}

const TYPE_FLAGS = [
  ...(["cpus", "memory", "resource", "label", "executor"] as const),
  ...(["min", "max", "idle", "start", "stop", "startTimeout"] as const),
];

function fromFlags(flags: TypeFlags): Scaling {
  const { cpus = 1, idle = DEFAULT_IDLE, startTimeout = DEFAULT_START_TIMEOUT } = flags;
  const [start, stop] = (["start", "stop"] as const).map((flag) =>
    flags[flag] === undefined ? undefined : splitArgv(flags[flag], `--${flag}`),
  );
  if (start && flags.max === undefined) throw new UsageError("--start needs a bound: give --max.");
  const min = parseNodeCount(flags.min ?? "0", "--min");
  const max = parseNodeCount(flags.max ?? `${Math.max(1, min, Math.floor(new Cgroup().cpus / cpus))}`, "--max");
  if (min > max) throw new UsageError(`--min is above --max ${max}: lower it.`);
  const type = nodeType({
    name: "node",
    amounts: [[CPU, parseAmount(CPU, cpus, "--cpus")], ...parseResources(flags)],
    labels: parsePairs(flags.label, "--label", "zone=eu").map((label) => checkLabel(label, "--label")),
    executors: readExecutorTypes({}, flags.executor),
    ...{ min, max, start, stop, startTimeout },
  });
  return { types: [type], max, idle, stop };
}

export function readScaling(file: string | undefined, flags: TypeFlags): Scaling & { warnings: string[] } {
  if (file === undefined) return { ...fromFlags(flags), warnings: [] };
  const given = TYPE_FLAGS.find((flag) => flags[flag] !== undefined)?.replace("Timeout", "-timeout");
  if (given) throw new UsageError(`--${given} cannot be given with a file: put it in ${file}.`);
  return loadFile(file, "autoscaler's file", BOUNDS.bytes, ({ bytes }) => parseScalingFile(bytes));
}
