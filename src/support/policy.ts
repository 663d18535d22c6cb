import { UsageError } from "../protocol/errors.js";
import { DEFAULT_LIMITS, LIMIT_SETTINGS } from "../protocol/limits.js";
import type { Limits } from "../protocol/limits.js";
import { parseCount, parseDuration, parseSize, show } from "../protocol/units.js";
import { DEFAULT_POLICY } from "../state/tables.js";
import type { Algorithm, Policy } from "../state/tables.js";
import { parsedSetting } from "./settings.js";
import type { Environment } from "./settings.js";

const SHORTEST_HEARTBEAT = 50;
/** Node.js reads no larger file into memory. */
const LARGEST_VALUE = 2 ** 31 - 1;

function parseSwitch(text: string, what: string): boolean {
  if (/^(0|1|true|false)$/.test(text)) return text === "1" || text === "true";
  throw new UsageError(`${what} must be 1 or 0, not ${show(text)}.`);
}

/** The settings of a lock holder, or of an embedded cluster. */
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
    needsAmqpUser: parsedSetting(env, "HEDDLE_REQUIRE_AMQP_USER", parseSwitch, DEFAULT_POLICY.needsAmqpUser),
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
