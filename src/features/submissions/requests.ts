// What user code asks for to outlive it: submitted calls, and kept names.
import { lookUp, orThrow, type Caller } from "../../handlers/callers.js";
import { identify } from "../../handlers/keyed-calls.js";
import { callersOf } from "../../handlers/keys.js";
import { makeOutlive } from "../../handlers/outliving.js";
import { dropClaim, outliving, queueJob, standingParts } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { ERROR_CLASSES, RejectedError } from "../../protocol/errors.js";
import type { RequestOf } from "../../protocol/requests.js";
import { show } from "../../protocol/units.js";
import { pin } from "../../state/claims.js";
import { errorOf } from "../../state/objects.js";
import type { Job, ObjectRecord } from "../../state/records.js";
import { deploymentScope, scoped, userOf } from "../../state/scopes.js";
import type { SubmissionTables } from "./state.js";
import { claimTicket, type StartRoot, type TicketRequest } from "./tickets.js";

export function onSubmitRequest(
  tables: SubmissionTables,
  caller: Caller,
  { spec, call, key, ttl, retry }: RequestOf<"submit">,
  out: StepOutput,
): ObjectRecord {
  const { name } = spec;
  const request: TicketRequest = {
    scope: caller.job.profile.queue,
    key,
    // Whatever `returns` is, a ticket has one result.
    call: identify(tables, name, 1, call.key ?? { hash: "", refs: [] }),
    isHashed: call.key !== undefined,
    fingerprint: name,
    callers: callersOf(caller.task),
    retry,
    ttl,
    origin: { kind: "call" },
  };
  const start = (startRoot: StartRoot): [Job, ObjectRecord] => {
    const parts = standingParts(tables, caller, spec, call);
    const job = queueJob(tables, caller.job);
    return [job, outliving(tables, parts, () => startRoot(job, "", spec, parts))];
  };
  return claimTicket(tables, request, "The key", start, out).result;
}

export function onLookup(
  tables: SubmissionTables,
  { job }: Caller,
  { key, deployment }: RequestOf<"lookup">,
): ObjectRecord | null {
  const id = scoped(deployment === null ? job.profile.queue : deploymentScope(deployment), key);
  return tables.tickets.get(id)?.result ?? tables.names.get(id)?.object ?? null;
}

export function onKeep(tables: SubmissionTables, { job: { profile } }: Caller, { name, id }: RequestOf<"keep">): true {
  const { queue } = profile;
  const [object] = orThrow(lookUp(tables, [id])) as [ObjectRecord];
  const error = errorOf(object);
  if (error) throw new ERROR_CLASSES[error.code](error.message);
  const taken = tables.names.get(scoped(queue, name));
  if (taken?.object === object) return true;
  if (taken)
    throw new RejectedError(`The name ${show(name)} is taken in queue ${queue}: drop() it first, or choose another.`);
  tables.names.add({ id: scoped(queue, name), object, user: userOf(profile) });
  pin([object], 1);
  makeOutlive(tables, [object]);
  return true;
}

export function onDrop(
  tables: SubmissionTables,
  { job }: Caller,
  { name }: RequestOf<"drop">,
  out: StepOutput,
): boolean {
  const kept = tables.names.get(scoped(job.profile.queue, name));
  if (!kept) return false;
  tables.names.delete(kept);
  dropClaim(tables, { objects: [kept.object] }, out);
  return true;
}
