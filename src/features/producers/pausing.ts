// A paused deployment takes no messages and starts no runs. A task that is running goes on, with those that it calls.
import { awaitInputs } from "../../handlers/dependencies.js";
import type { QuestionOf } from "../../handlers/feature.js";
import { checkGrant } from "../../handlers/questions.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { Grants } from "../../protocol/access.js";
import { builtInName } from "../../protocol/built-in.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import type { Job, Task } from "../../state/records.js";
import { setTaskState } from "../../state/tasks.js";
import { indexDeployment, type ProducerTables } from "./state.js";

export function holdIfPaused(tables: ProducerTables, task: Task, out: StepOutput): boolean {
  const held = tables.pausedJobs.size > 0 && tables.pausedJobs.get(task.spec.job);
  // The answer of a run that has ended still goes out.
  if (!held || task.parent || task.spec.task.life || task.spec.task.name === builtInName("export")) return false;
  setTaskState(tables, task, { kind: "waiting", missing: 0, isHeld: true });
  held.add(task);
  out.weight += RECORD_WEIGHT;
  return true;
}

function* release(tables: ProducerTables, held: Iterable<Task>, out: StepOutput): Generator<void> {
  for (const task of held) yield awaitInputs(tables, task, out);
}

export function letRunsStart(tables: ProducerTables, job: Job, out: StepOutput): void {
  const held = tables.pausedJobs.get(job);
  if (held && tables.pausedJobs.delete(job)) tables.cascades.add(job.id, release(tables, held, out));
}

export function onPause(
  tables: ProducerTables,
  { deployment: id, isPaused }: QuestionOf<"pause">,
  grants: Grants | null,
  out: StepOutput,
): boolean | null {
  const deployment = tables.deployments.get(id);
  if (!deployment) return null;
  checkGrant(grants, "act", deployment.job, `Deployment ${id}`);
  if (deployment.isPaused === isPaused) return false;
  tables.deployments.edit(deployment).isPaused = isPaused;
  indexDeployment(tables, deployment);
  if (isPaused) tables.throttles.add({ id, cause: "operator", drains: false });
  else letRunsStart(tables, deployment.job, out);
  out.log("info", `Deployment "${id}" is ${isPaused ? "paused" : "resumed"}.`);
  return true;
}
