// Keys: each stands for one result, is answered once that is there, and expires a while later.
import { applyKey, type KeyRequest } from "../../handlers/keys.js";
import { asOne, dropClaim, startTask } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { TaskParts } from "../../handlers/submit.js";
import { RejectedError } from "../../protocol/errors.js";
import type { TaskId } from "../../protocol/ids.js";
import type { TaskSpec } from "../../protocol/options.js";
import { accountClaim } from "../../state/claims.js";
import { retainKeys, type KeyUse } from "../../state/keys.js";
import { NONE } from "../../state/lists.js";
import { errorOf } from "../../state/objects.js";
import type { Job, ObjectRecord, Subscriber } from "../../state/records.js";
import { scoped } from "../../state/scopes.js";
import { closeRecord } from "../runs/closing.js";
import { openRecord, type Origin } from "../runs/recording.js";
import { awaitResult, onTicketSettled, releaseKeys } from "./answers.js";
import { claimOfTicket, UNKNOWN_CALL, type SubmissionTables, type Ticket } from "./state.js";

/** A call under a key that any process may use again. */
export interface TicketRequest extends KeyRequest, Pick<Ticket, "fingerprint" | "ttl" | "isBrief"> {
  /** A tenant queue or a deployment, as for `scoped`. */
  scope: string;
  /** False if its arguments were not hashed. Then only fingerprints are compared. */
  isHashed: boolean;
  origin: Origin;
  /** Set by an operator who runs it again, whatever it has come to. */
  again?: Pick<Ticket, "use">;
}

/** Starts one of a ticket's tasks, which `path` tells from the others, and gives its result. */
export type StartRoot = (job: Job, path: string, spec: TaskSpec, parts: TaskParts) => ObjectRecord;

function useOf({ use, fingerprint }: Ticket, request: TicketRequest): KeyUse {
  const { call, isHashed } = request;
  if (use && isHashed) return use;
  if (fingerprint === request.fingerprint || fingerprint === UNKNOWN_CALL) return { calls: [call], callers: [] };
  // A submitted task's fingerprint is its name.
  return { calls: [{ ...call, task: call.task === request.fingerprint ? fingerprint : null }], callers: [] };
}

/**
 * The key's ticket. If the call is to run, `start` starts its tasks and gives their job and the result. A refusal is
 * thrown before the first change, and its message begins with `subject`.
 */
export function claimTicket(
  tables: SubmissionTables,
  request: TicketRequest,
  subject: string,
  start: (startRoot: StartRoot) => [job: Job, result: ObjectRecord],
  out: StepOutput,
): Ticket {
  const known = request.key === null ? undefined : tables.tickets.get(scoped(request.scope, request.key));
  const verdict = request.again
    ? { runs: true, ...request.again }
    : applyKey(request, known && { use: useOf(known, request), hasFailed: !!errorOf(known.result) });
  if (typeof verdict === "string") throw new RejectedError(`${subject} ${verdict}`);
  const use = request.isHashed ? verdict.use : null;
  if (known && !verdict.runs) {
    if (known.use && use && use !== known.use) tables.tickets.edit(known).use = use;
    return known;
  }
  const run = (known?.run ?? 0) + 1;
  const owners = new Map(known?.keyOwners);
  const roots: TaskId[] = [];
  const [job, result] = start((job, path, spec, parts) => {
    const owner = owners.get(path);
    const ticket = spec.isWorkflow && request.key !== null ? scoped(request.scope, request.key) : undefined;
    const outputs = startTask(
      tables,
      job,
      spec,
      owner || ticket ? { ...parts, ticket, rerun: owner ? [owner, run] : null } : parts,
      out,
    );
    roots.push((outputs[0] as ObjectRecord).id);
    owners.set(path, owner ?? (outputs[0] as ObjectRecord).id);
    return asOne(tables, job, outputs, out);
  });
  const { scope, key, fingerprint, ttl, isBrief } = request;
  openRecord(tables, key ?? result.id, result, roots, request.origin);
  return addTicket(
    tables,
    scoped(scope, key ?? result.id),
    job,
    { fingerprint, use, run, keyOwners: [...owners], ttl, isBrief, result },
    out,
  );
}

/** With every field in one order, so that V8 sees one shape. */
export function newTicket(fields: Omit<Ticket, keyof Subscriber>): Ticket {
  const { id, job, fingerprint, use, run, keyOwners, ttl, isBrief, result, exported, due, waiting, user } = fields;
  return {
    kind: "subscriber",
    onSettled: onTicketSettled,
    id,
    job,
    fingerprint,
    use,
    run,
    keyOwners,
    ttl,
    isBrief,
    result,
    exported,
    due,
    waiting,
    user,
  };
}

/** Enters a new, a loaded or a recalled ticket in the indexes. */
export function indexTicket(tables: SubmissionTables, ticket: Ticket): void {
  accountClaim(tables, claimOfTicket(tables, ticket), 1);
  for (const [, owner] of ticket.keyOwners) retainKeys(tables, owner, 1);
  tables.expiries.add(ticket);
}

export function addTicket(
  tables: SubmissionTables,
  id: string,
  job: Job,
  parts: Pick<Ticket, "fingerprint" | "use" | "run" | "keyOwners" | "ttl" | "isBrief" | "result">,
  out: StepOutput,
): Ticket {
  const earlier = tables.tickets.get(id);
  const waiting = earlier?.waiting ?? NONE;
  const ticket = newTicket({ ...parts, id, job: job.id, exported: NONE, due: null, waiting });
  indexTicket(tables, ticket);
  if (earlier) removeTicket(tables, earlier, out);
  tables.tickets.add(ticket);
  awaitResult(tables, ticket, out);
  return ticket;
}

export function removeTicket(tables: SubmissionTables, ticket: Ticket, out: StepOutput): void {
  closeRecord(tables, ticket.result, ticket);
  releaseKeys(tables, ticket);
  tables.tickets.delete(ticket);
  dropClaim(tables, claimOfTicket(tables, ticket), out);
}
