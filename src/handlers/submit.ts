import type { CallTerms, Delay } from "../protocol/call-terms.js";
import type { ErrorRecord } from "../protocol/errors.js";
import { outputIds, type Millis, type ObjectId, type SpecId, type TaskId } from "../protocol/ids.js";
import { pastLimit } from "../protocol/limits.js";
import type { Call, MessageOf } from "../protocol/messages.js";
import type { TaskSpec } from "../protocol/options.js";
import type { Trace } from "../protocol/trace.js";
import { show } from "../protocol/units.js";
import { retryOf, type Rerun } from "../state/keys.js";
import { mapList } from "../state/lists.js";
import { canonical } from "../state/objects.js";
import type { Job, ObjectRecord, Spec, Task } from "../state/records.js";
import { newSpec, newTask, specKey } from "../state/rows.js";
import type { Tables } from "../state/tables.js";
import { adopt, indexTask, setTaskState } from "../state/tasks.js";
import {
  createObject,
  isKey,
  lookUp,
  mayCreate,
  memoryRefusal,
  refuse,
  rejection,
  unknownObject,
  type Caller,
} from "./callers.js";
import { claimKeys } from "./cancelling.js";
import { awaitInputs } from "./dependencies.js";
import { observe } from "./failures.js";
import { followRerun, resolveKey } from "./keyed-calls.js";
import { onHold } from "./objects.js";
import type { StepOutput } from "./step-output.js";

/** A call, with its objects looked up. */
export interface TaskParts extends Pick<Task, "args" | "inputs" | "refs"> {
  /** It starts no sooner than this. A feature may set it in `taskAdded`. */
  until: Millis | null;
  caller?: string;
  trace?: Trace | undefined;
  terms?: CallTerms | null | undefined;
  rerun?: Rerun | null;
  /** The id of the ticket that it is started for. */
  ticket?: string | undefined;
}

export function internSpec(tables: Tables, job: Job, task: TaskSpec): Spec {
  const key = specKey(task);
  let spec = job.specs.get(key);
  if (!spec) job.specs.set(key, (spec = tables.specs.add(newSpec(tables, tables.mint<SpecId>(), job, task))));
  return spec;
}

export function notBefore({ now }: Tables, delay: Delay | undefined): Millis | null {
  const until = !delay ? now : "wait" in delay ? now + delay.wait : delay.until;
  return until > now ? until : null;
}

/** Why `job` may not call this task, if so. `runner` is the job that would run it. */
export function specProblem(tables: Tables, job: Job, spec: TaskSpec, runner = job): string | undefined {
  const { name, code, returns, method } = spec;
  if (!method && !job.code.has(code)) return `Task ${show(name)} names code that its job has not shipped.`;
  return (
    pastLimit(tables.policy.limits, "returns", returns, `Task ${show(name)}`) ??
    tables.hooks.checkCall(tables, spec, job) ??
    memoryRefusal(tables, runner)
  );
}

/** A call's spec as it is stored, which names the actor by its own id; or why the actor cannot be called. */
function bindActor(
  tables: Tables,
  spec: TaskSpec,
  { actor, name }: NonNullable<TaskSpec["method"]>,
): TaskSpec | ErrorRecord {
  const named = tables.objects.get(actor);
  if (!named) return rejection(unknownObject(tables, actor));
  const { id, state } = canonical(named);
  if (state.kind === "failed") return (observe(tables, state.failure), state.failure.error);
  return tables.handles.get(id)?.kind === "actor"
    ? { ...spec, method: { actor: id, name } }
    : rejection(`Object ${id} is not an actor.`);
}

/** The call's parts, or a sentence about why it is refused. */
export function partsOf(tables: Tables, job: Job, call: Call): TaskParts | string {
  const { limits } = tables.policy;
  if (call.args === null && call.inputs.length === 0) return "A call has no arguments.";
  const inputs =
    pastLimit(limits, "arguments", call.inputs.length - (call.args ? 0 : 1), "A call") ??
    pastLimit(limits, "queuedTasks", job.unfinished + 1, "With this call the job") ??
    (call.terms && tables.hooks.checkTerms(tables, call.terms, job)) ??
    lookUp(tables, call.inputs);
  if (typeof inputs === "string") return inputs;
  const refs = lookUp(tables, call.refs);
  if (typeof refs === "string") return refs;
  const { args, delay, trace, terms } = call;
  return { args, inputs, refs, until: notBefore(tables, delay), trace, terms };
}

export function addTask(
  tables: Tables,
  id: TaskId,
  spec: Spec,
  parent: Task | null,
  parts: TaskParts,
  makeOutput: (id: ObjectId) => ObjectRecord,
  out: StepOutput,
): Task {
  const task = tables.tasks.add(newTask(id, spec, tables.nextSerial++, parent ? parent.depth + 1 : 0));
  task.args = parts.args;
  task.inputs = parts.inputs;
  task.refs = parts.refs;
  task.outputs = mapList(outputIds(id, spec.task.returns), makeOutput);
  task.caller = parts.caller ?? null;
  task.trace = parts.trace ?? null;
  task.terms = parts.terms ?? null;
  task.rerun = parts.rerun ?? null;
  task.inRetry = parent && retryOf(parent);
  if (parent) adopt(parent, task);
  indexTask(tables, task);
  tables.hooks.taskAdded(tables, task, parts, out);
  if (parts.until === null) awaitInputs(tables, task, out);
  else setTaskState(tables, task, { kind: "delayed", until: parts.until });
  return task;
}

export function onSubmit(tables: Tables, caller: Caller, message: MessageOf<"submit">, out: StepOutput): void {
  const { job, task: parent } = caller;
  if (parent && message.calls.some(({ id }) => isKey(caller, id)) && !claimKeys(tables, parent, out)) return;
  const returns = Math.min(message.spec.returns, tables.policy.limits.returns);
  const { method, life, window } = message.spec;
  const bound = method ? bindActor(tables, message.spec, method) : message.spec;
  if ("message" in bound)
    return void refuse(
      tables,
      caller,
      message.calls.flatMap(({ id }) => outputIds(id, returns)),
      bound,
    );
  const isMalformed = life || (window && returns > 1);
  const common = isMalformed ? `Task ${show(bound.name)} is malformed.` : specProblem(tables, job, bound);
  const refused = new Map<string, ObjectId[]>();
  let spec: Spec | undefined;

  for (const call of message.calls) {
    const { id } = call;
    const key = call.key && isKey(caller, id) && !isMalformed && returns === bound.returns ? call.key : undefined;
    if (!mayCreate(tables, caller, id)) {
      // The same call under the same key has the same outputs.
      if (key) followRerun(tables, caller, bound, id, key, out);
      if (isKey(caller, id)) onHold(tables, caller, { type: "hold", ids: outputIds(id, returns) });
      continue;
    }
    const keyed = key && resolveKey(tables, caller, bound, id, key);
    if (keyed === null) continue;
    const parts = typeof keyed === "string" ? keyed : (common ?? partsOf(tables, job, call));
    if (typeof parts === "string") {
      const ids = outputIds(id, returns);
      if (!refused.get(parts)?.push(...ids)) refused.set(parts, ids);
      continue;
    }
    spec ??= internSpec(tables, job, bound);
    if (method) parts.caller = caller.holder.id;
    const isImplied = caller.holder === job && !window && !isKey(caller, id);
    const makeOutput = (output: ObjectId): ObjectRecord =>
      isImplied ? tables.objects.addDriverOutput(job, output, id) : createObject(tables, caller, output, id);
    const { outputs } = addTask(tables, id, spec, parent, parts, makeOutput, out);
    if (typeof keyed === "function") keyed(outputs[0] as ObjectRecord);
  }
  for (const [problem, ids] of refused) refuse(tables, caller, ids, problem);
}
