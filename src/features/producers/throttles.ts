// When a deployment's messages have to wait in their broker, and why.
import type { StepOutput } from "../../handlers/step-output.js";
import type { Millis } from "../../protocol/ids.js";
import { PAUSE_CAUSES, type PauseCause } from "../../protocol/status.js";
import { KIB, show } from "../../protocol/units.js";
import { hasCredit, isHeavy, mayDrain, pressureOf } from "../../state/credit.js";
import type { Job } from "../../state/records.js";
import type { Deployment, ProducerTables, Throttle } from "./state.js";

/** A deployment gets its credit back at this share of it, so that ingress does not flap. */
const REOPEN_SHARE = 0.8;
/** What an unfinished message takes of Redis besides its arguments, and the share of Redis that those may have. */
const TASK_BYTES = KIB;
const TASKS_SHARE = 0.1;
const LOG_INTERVAL: Millis = 60_000;

function causeFor(tables: ProducerTables, job: Job, share: number): PauseCause | undefined {
  const { policy, memory } = tables;
  const pressure = pressureOf(tables);
  if (job.unfinished >= share * Math.min(policy.deploymentCredit, (TASKS_SHARE * memory.limit) / TASK_BYTES))
    return "tasks";
  if (!hasCredit(tables, job)) return "arguments";
  return (isHeavy(tables, job) ? pressure !== "none" : pressure === "critical") ? "memory" : undefined;
}

function throttleFor(tables: ProducerTables, { id, job, isPaused }: Deployment, share: number): Throttle | undefined {
  if (isPaused) return { id, cause: "operator", drains: false };
  const cause = causeFor(tables, job, share);
  return cause && { id, cause, drains: cause !== "tasks" && pressureOf(tables) !== "none" && mayDrain(tables, job) };
}

export function throttleIfNeeded(tables: ProducerTables, deployment: Deployment, out: StepOutput): void {
  const { id } = deployment;
  const throttle = !tables.throttles.has(id) && throttleFor(tables, deployment, 1);
  if (!throttle) return;
  tables.throttles.add(throttle);
  if (tables.now < deployment.pauseLoggedAt + LOG_INTERVAL) return;
  deployment.pauseLoggedAt = tables.now;
  out.log("warn", `New messages for deployment ${show(id)} wait in their broker. ${PAUSE_CAUSES[throttle.cause]}`);
}

export function reviewThrottles(tables: ProducerTables): void {
  for (const old of tables.throttles.values()) {
    const share = old.cause === "tasks" ? REOPEN_SHARE : 1;
    const throttle = throttleFor(tables, tables.deployments.get(old.id) as Deployment, share);
    if (!throttle) tables.throttles.delete(old);
    else if (throttle.cause !== old.cause || throttle.drains !== old.drains) tables.throttles.add(throttle);
  }
}
