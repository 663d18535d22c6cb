import { outputId } from "../protocol/ids.js";
import type { ObjectId, SpecId } from "../protocol/ids.js";
import { pastLimit } from "../protocol/limits.js";
import type { Call, MessageOf, TaskSpec } from "../protocol/messages.js";
import { show } from "../protocol/units.js";
import type { Job, Spec } from "../state/records.js";
import { newSpec, newTask, specKey } from "../state/rows.js";
import type { Tables } from "../state/tables.js";
import { adopt, indexTask } from "../state/tasks.js";
import { createObject, isKey, lookUp, mayCreate, memoryRefusal, refuse } from "./callers.js";
import type { Caller } from "./callers.js";
import { claimKeys } from "./cancelling.js";
import { awaitInputs } from "./dependencies.js";
import { onHold } from "./objects.js";
import type { Outbox } from "./outbox.js";

function internSpec(tables: Tables, job: Job, task: TaskSpec): Spec {
  let spec = job.specs.get(specKey(task));
  if (!spec) {
    spec = tables.specs.add(newSpec(tables.mint<SpecId>(), job, task));
    job.specs.set(spec.key, spec);
  }
  return spec;
}

function outputIds({ id }: Call, returns: number): ObjectId[] {
  return returns === 1 ? [id] : Array.from({ length: returns }, (_, index) => outputId(id, index));
}

function specProblem(tables: Tables, job: Job, { name, code, returns }: TaskSpec): string | undefined {
  if (!job.code.has(code)) return `Task ${show(name)} names code that its job has not shipped.`;
  return pastLimit(tables.policy.limits, "returns", returns, `Task ${show(name)}`) ?? memoryRefusal(tables, job);
}

function callProblem(tables: Tables, job: Job, call: Call): string | undefined {
  const { limits } = tables.policy;
  if (call.args === null && call.inputs.length === 0) return "A call has no arguments.";
  return (
    pastLimit(limits, "arguments", call.inputs.length - (call.args ? 0 : 1), "A call") ??
    pastLimit(limits, "queuedTasks", job.unfinished + 1, "With this call the job")
  );
}

export function onSubmit(tables: Tables, caller: Caller, message: MessageOf<"submit">, out: Outbox): void {
  const { job, task: parent } = caller;
  if (parent && message.calls.some(({ id }) => isKey(caller, id)) && !claimKeys(tables, parent, out)) return;
  const returns = Math.min(message.spec.returns, tables.policy.limits.returns);
  const common = specProblem(tables, job, message.spec);
  const refused = new Map<string, ObjectId[]>();
  let spec: Spec | undefined;

  for (const call of message.calls) {
    const ids = outputIds(call, returns);
    if (!mayCreate(tables, caller, call.id)) {
      // A key that has been used gives the same outputs again.
      if (isKey(caller, call.id)) onHold(tables, caller, { type: "hold", ids });
      continue;
    }
    const inputs = common ?? callProblem(tables, job, call) ?? lookUp(tables, call.inputs);
    const refs = typeof inputs === "string" ? inputs : lookUp(tables, call.refs);
    if (typeof inputs === "string" || typeof refs === "string") {
      const same = refused.get(refs as string);
      if (same) same.push(...ids);
      else refused.set(refs as string, ids);
      continue;
    }
    spec ??= internSpec(tables, job, message.spec);
    const task = tables.tasks.add(newTask(call.id, spec, tables.nextSerial++, parent ? parent.depth + 1 : 0));
    task.args = call.args;
    task.inputs = inputs;
    task.refs = refs;
    task.outputs = ids.map((id) => createObject(tables, caller, id, task.id));
    if (parent) adopt(parent, task);
    indexTask(tables, task);
    awaitInputs(tables, task, out);
  }
  for (const [problem, ids] of refused) refuse(tables, caller, ids, problem);
}
