// What user code asks of the core and waits for: submitting, looking up, keeping, scheduling and deploying.
import type { Request, Response } from "../protocol/durable.js";
import { ERROR_CLASSES, HeddleError, RejectedError } from "../protocol/errors.js";
import type { Call, MessageOf, TaskSpec } from "../protocol/messages.js";
import { show } from "../protocol/units.js";
import { accountPinning, deploymentScope, scoped } from "../state/durable.js";
import { addHolder } from "../state/objects.js";
import type { ObjectRecord } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { lookUp } from "./callers.js";
import type { Caller } from "./callers.js";
import { onDeploy, onRollback, onUndeploy } from "./deployments.js";
import type { Outbox } from "./outbox.js";
import { onSchedule, onUnschedule } from "./schedules.js";
import { asOne, queueJob, startTask, unpin } from "./standing.js";
import { partsOf, specProblem } from "./submit.js";
import type { TaskParts } from "./submit.js";
import { addTicket, errorOf } from "./tickets.js";

type RequestOf<Op extends Request["op"]> = Extract<Request, { op: Op }>;

function orThrow<T>(outcome: T | string): T {
  if (typeof outcome === "string") throw new RejectedError(outcome);
  return outcome;
}

function checked(tables: Tables, { job }: Caller, spec: TaskSpec, call: Call): TaskParts {
  const runner = tables.queueJobs.get(job.profile.queue) ?? job;
  return orThrow(specProblem(tables, job, spec, runner) ?? partsOf(tables, runner, call));
}

function onSubmit(
  tables: Tables,
  caller: Caller,
  { spec, call, key, ttl, retry }: RequestOf<"submit">,
  out: Outbox,
): ObjectRecord {
  const { queue } = caller.job.profile;
  const known = key === null ? undefined : tables.tickets.get(scoped(queue, key));
  if (known && known.fingerprint !== spec.name) {
    throw new RejectedError(`The key ${show(key)} has been used with task ${show(known.fingerprint)}. Use a new key.`);
  }
  if (known && !(retry && errorOf(known.result))) return known.result;
  const parts = checked(tables, caller, spec, call);
  const job = queueJob(tables, queue);
  const result = asOne(tables, job, startTask(tables, job, spec, parts, out), out);
  return addTicket(tables, scoped(queue, key ?? result.id), job, { fingerprint: spec.name, ttl, result }, out).result;
}

function onLookup(tables: Tables, queue: string, { key, deployment }: RequestOf<"lookup">): ObjectRecord | null {
  const id = scoped(deployment === null ? queue : deploymentScope(deployment), key);
  return tables.tickets.get(id)?.result ?? tables.names.get(id)?.object ?? null;
}

function onKeep(tables: Tables, queue: string, { name, id }: RequestOf<"keep">): true {
  const [object] = orThrow(lookUp(tables, [id])) as [ObjectRecord];
  const error = errorOf(object);
  if (error) throw new ERROR_CLASSES[error.code](error.message);
  const taken = tables.names.get(scoped(queue, name));
  if (taken?.object === object) return true;
  if (taken)
    throw new RejectedError(`The name ${show(name)} is taken in queue ${queue}: drop() it first, or choose another.`);
  accountPinning(tables, tables.names.add({ id: scoped(queue, name), object }), 1);
  return true;
}

function onDrop(tables: Tables, id: string, out: Outbox): boolean {
  const kept = tables.names.get(id);
  if (!kept) return false;
  tables.names.delete(kept);
  unpin(tables, kept, out);
  return true;
}

function serve(tables: Tables, caller: Caller, request: Request, out: Outbox): Response | ObjectRecord {
  const { queue } = caller.job.profile;
  switch (request.op) {
    case "submit":
      return onSubmit(tables, caller, request, out);
    case "lookup":
      return onLookup(tables, queue, request);
    case "keep":
      return onKeep(tables, queue, request);
    case "drop":
      return onDrop(tables, scoped(queue, request.name), out);
    case "schedule":
      return onSchedule(tables, queue, request, checked(tables, caller, request.spec, request.call), out);
    case "unschedule":
      return onUnschedule(tables, scoped(queue, request.name), out);
    case "deploy":
      return onDeploy(tables, caller.job, request);
    case "rollback":
      return onRollback(tables, request);
    case "undeploy":
      return onUndeploy(tables, request, out);
  }
}

export function onRequest(tables: Tables, caller: Caller, { request, body }: MessageOf<"request">, out: Outbox): void {
  const { holder } = caller;
  try {
    const outcome = serve(tables, caller, body, out);
    const isObject = typeof outcome === "object" && outcome !== null;
    if (isObject) addHolder(tables, holder, outcome);
    out.answer(holder, { type: "response", request, response: isObject ? outcome.id : outcome, error: null });
  } catch (error) {
    // Every check comes before the first change.
    if (!(error instanceof HeddleError)) throw error;
    out.answer(holder, {
      type: "response",
      request,
      response: null,
      error: { code: error.code, message: error.message },
    });
  }
}
