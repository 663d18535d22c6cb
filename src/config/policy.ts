import { UsageError } from "../protocol/errors.js";
import { DEFAULT_LIMITS, LIMIT_SETTINGS, type Limits } from "../protocol/limits.js";
import { parseCount, parseDuration, parseSize } from "../protocol/units.js";
import { type Algorithm, DEFAULT_POLICY, type Policy } from "../state/policy.js";
import { type Environment, parsedSetting } from "./settings.js";
import { expect } from "../protocol/checks.js";

const SHORTEST_HEARTBEAT = 50;
/** Node.js reads no larger file into memory. */
const LARGEST_VALUE = 2 ** 31 - 1;

function parseSwitch(text: string, what: string): boolean {
  return expect(text, text === "on" || text === "off", what, '"on" or "off"') === "on";
}

/** The settings of a leader, or of an embedded cluster. */
export function readPolicy(env: Environment, algorithm: Algorithm = DEFAULT_POLICY.algorithm): Policy {
  const atLeast = (least: number) => (text: string, what: string) => parseCount(text, what, least);
  const limit = (name: keyof Limits, parse = atLeast(1)): number =>
    parsedSetting(env, LIMIT_SETTINGS[name], parse, DEFAULT_LIMITS[name]);
  const policy: Policy = {
    ...DEFAULT_POLICY,
    algorithm,
    heartbeat: parsedSetting(env, "HEDDLE_HEARTBEAT", parseDuration, DEFAULT_POLICY.heartbeat),
    missedHeartbeats: parsedSetting(env, "HEDDLE_MISSED_HEARTBEATS", atLeast(2), DEFAULT_POLICY.missedHeartbeats),
    jobCredit: Math.max(1, parsedSetting(env, "HEDDLE_JOB_CREDIT", parseSize, DEFAULT_POLICY.jobCredit)),
    deploymentCredit: parsedSetting(env, "HEDDLE_DEPLOYMENT_CREDIT", atLeast(1), DEFAULT_POLICY.deploymentCredit),
    taskEvents: parsedSetting(env, "HEDDLE_TASK_EVENTS", atLeast(0), DEFAULT_POLICY.taskEvents),
    codeKeep: parsedSetting(env, "HEDDLE_CODE_KEEP", parseDuration, DEFAULT_POLICY.codeKeep),
    cacheBudget: parsedSetting(env, "HEDDLE_CACHE_BUDGET", parseSize, DEFAULT_POLICY.cacheBudget),
    runKeep: {
      other: parsedSetting(env, "HEDDLE_RUN_KEEP", parseDuration, DEFAULT_POLICY.runKeep.other),
      failed: parsedSetting(env, "HEDDLE_FAILED_RUN_KEEP", parseDuration, DEFAULT_POLICY.runKeep.failed),
    },
    runBudget: parsedSetting(env, "HEDDLE_RUN_BUDGET", parseSize, DEFAULT_POLICY.runBudget),
    reserves: parsedSetting(env, "HEDDLE_RESERVATIONS", parseSwitch, DEFAULT_POLICY.reserves),
    limits: {
      arguments: limit("arguments"),
      returns: limit("returns"),
      valueSize: limit("valueSize", parseSize),
      queuedTasks: limit("queuedTasks"),
    },
  };
  if (policy.heartbeat < SHORTEST_HEARTBEAT) {
    throw new UsageError(`HEDDLE_HEARTBEAT must be ${SHORTEST_HEARTBEAT} ms or more, such as "3s".`);
  }
  if (policy.limits.valueSize > LARGEST_VALUE) throw new UsageError("HEDDLE_MAX_VALUE_SIZE must be less than 2Gi.");
  return policy;
}
