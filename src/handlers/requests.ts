// What user code asks of the core and waits for.
import { ERROR_CLASSES, HeddleError, RejectedError } from "../protocol/errors.js";
import type { Call, MessageOf, TaskSpec } from "../protocol/messages.js";
import type { Request, RequestOf, Response } from "../protocol/requests.js";
import { show } from "../protocol/units.js";
import { RECORD_WEIGHT } from "../protocol/weight.js";
import { accountPinning, deploymentScope, scoped } from "../state/durable.js";
import { cursorOf } from "../state/events.js";
import { addHolder } from "../state/objects.js";
import type { ObjectRecord } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { onFindActor, onKill } from "./actors.js";
import { lookUp, orThrow } from "./callers.js";
import type { Caller } from "./callers.js";
import { onDeploy, onRollback, onUndeploy } from "./deployments.js";
import { onFindGroup, onGroup, removeGroup } from "./groups.js";
import { onKvDelete, onKvGet, onKvKeys, onKvSet } from "./kv.js";
import { onSecureRequest } from "./locals.js";
import type { Outbox } from "./outbox.js";
import { onSchedule, onUnschedule } from "./schedules.js";
import { asOne, findQueueJob, queueJob, startTask, unpin } from "./standing.js";
import { onNext } from "./streams.js";
import { partsOf, specProblem } from "./submit.js";
import type { TaskParts } from "./submit.js";
import { onSweep, onSweepRequest } from "./sweeps.js";
import { onTargetRequest } from "./targets.js";
import { addTicket, errorOf } from "./tickets.js";

function checked(tables: Tables, { job }: Caller, spec: TaskSpec, call: Call): TaskParts {
  if (spec.life || spec.method || spec.window) throw new RejectedError("Only a plain task can outlive its caller.");
  const runner = findQueueJob(tables, job) ?? job;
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
  const job = queueJob(tables, caller.job);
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

function serve(
  tables: Tables,
  caller: Caller,
  request: Exclude<Request, { op: "next" }>,
  out: Outbox,
): Response | ObjectRecord {
  const { queue } = caller.job.profile;
  switch (request.op) {
    case "submit":
      return onSubmit(tables, caller, request, out);
    case "lookup":
      return onLookup(tables, queue, request);
    case "keep":
      return onKeep(tables, queue, request);
    case "secure":
      return onSecureRequest(tables, request, out);
    case "drop":
      return onDrop(tables, scoped(queue, request.name), out);
    case "schedule":
      return onSchedule(tables, caller.job, request, checked(tables, caller, request.spec, request.call), out);
    case "unschedule":
      return onUnschedule(tables, scoped(queue, request.name), out);
    case "deploy":
      return onDeploy(tables, caller.job, request);
    case "rollback":
      return onRollback(tables, request);
    case "undeploy":
      return onUndeploy(tables, request, out);
    case "findActor":
      return onFindActor(tables, queue, request);
    case "kill":
      return onKill(tables, request, out);
    case "group":
      return onGroup(tables, caller, request);
    case "findGroup":
      return onFindGroup(tables, caller, request);
    case "ungroup":
      return removeGroup(tables, tables.groups.get(request.id), out);
    case "kvSet":
      return onKvSet(tables, caller.job, request);
    case "kvGet":
      return onKvGet(tables, queue, request);
    case "kvDelete":
      return onKvDelete(tables, queue, request);
    case "kvKeys":
      return onKvKeys(tables, queue, request);
    case "cursor":
      return cursorOf(tables, request.topic);
    case "setTarget":
    case "removeTarget":
    case "applyTargets":
    case "listTargets":
      return onTargetRequest(tables, caller.job, request, out);
    case "sweep": {
      // Its targets are the sweep's to check.
      const parts = checked(tables, caller, { ...request.spec, targeting: undefined }, request.call);
      return onSweep(tables, caller.job, request, parts, out);
    }
    default:
      return onSweepRequest(tables, queue, request, out);
  }
}

export function onRequest(tables: Tables, caller: Caller, { request, body }: MessageOf<"request">, out: Outbox): void {
  const { holder } = caller;
  try {
    if (body.op === "next") return onNext(tables, caller, request, body);
    const outcome = serve(tables, caller, body, out);
    const isObject = typeof outcome === "object" && outcome !== null && "kind" in outcome;
    if (isObject) addHolder(tables, holder, outcome);
    const response = isObject ? outcome.id : outcome;
    const length =
      response instanceof Uint8Array ? response.length : Array.isArray(response) ? 32 * response.length : 0;
    out.answer(holder, { type: "response", request, response, error: null }, RECORD_WEIGHT + length);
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
