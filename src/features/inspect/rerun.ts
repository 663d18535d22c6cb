// An operator's new run from the record of an earlier one: the same key and input, on the current code.
import type { QuestionOf } from "../../handlers/feature.js";
import { memoryRefusal } from "../../handlers/callers.js";
import { freeIfUnheld } from "../../handlers/freeing.js";
import { makeOutlive } from "../../handlers/outliving.js";
import { forbidden, orRejected } from "../../handlers/questions.js";
import { makeObject, newIn, queueJob } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { covers, may, type Grants } from "../../protocol/access.js";
import { RejectedError } from "../../protocol/errors.js";
import type { TaskSpec } from "../../protocol/options.js";
import type { Answers, Rerun } from "../../protocol/questions.js";
import { DEFAULT_TTL, type Version } from "../../protocol/submissions.js";
import { show } from "../../protocol/units.js";
import { NONE } from "../../state/lists.js";
import { canonical, errorOf, isSettled, setObjectState } from "../../state/objects.js";
import type { Job, ObjectRecord } from "../../state/records.js";
import { deploymentScope, scoped } from "../../state/scopes.js";
import { specOfStep } from "../producers/messages.js";
import type { Deployment } from "../producers/state.js";
import { unpackCall, type KeptCall, type KeptInput } from "../runs/calls.js";
import { latestCodeId } from "../runs/closing.js";
import type { Ticket } from "../submissions/state.js";
import { claimTicket, type StartRoot, type TicketRequest } from "../submissions/tickets.js";
import type { InspectTables } from "./state.js";

type KeptObject = Exclude<KeptInput, number>;

function specsOf(
  tables: InspectTables,
  { kind, key, queue }: Rerun,
  call: KeptCall,
  deployment?: Deployment,
): TaskSpec[] {
  return call.steps.map((step) => {
    if (deployment) return specOfStep(deployment, deployment.versions[0] as Version, step)[0];
    const { spec } = step;
    if (!spec) throw new RejectedError("Its record names no deployment.");
    const schedule = kind === "tick" ? tables.schedules.get(scoped(queue, key.replace(/@[^@]*$/, ""))) : undefined;
    if (schedule?.spec.name === spec.name) return schedule.spec;
    const code = (kind === "call" && tables.latestCode.get(latestCodeId(call.profile, spec.name))?.code) || spec.code;
    if (tables.code.has(code)) return { ...spec, code };
    throw new RejectedError("Its code is no longer kept: call the task from a program.");
  });
}

/** Whether the input's object is still there, or can be made again. */
function canRestore({ objects, blobs, recordedBlobs }: InspectTables, [id, value]: KeptObject): boolean {
  const state = objects.get(id)?.state;
  if (value instanceof Uint8Array) return true;
  if (!value) return state !== undefined;
  return state
    ? state.kind === "blob" && state.blob.key === value.key
    : recordedBlobs.has(value.key) && !blobs.has(value.key);
}

function restore(tables: InspectTables, job: Job, [id, value]: KeptObject, out: StepOutput): ObjectRecord {
  if (value instanceof Uint8Array)
    return makeObject(tables, job, { kind: "inline", bytes: Buffer.from(value), contains: NONE }, out);
  const known = tables.objects.get(id);
  if (known || !value) return known as ObjectRecord;
  // Under its old id, since a blob is one object's and other runs may have had it too.
  const object = newIn(tables, job, id, null);
  setObjectState(tables, object, { kind: "blob", blob: value, contains: NONE, copies: NONE });
  return object;
}

function refusalOf(
  tables: InspectTables,
  { id, force }: Rerun,
  call: KeptCall,
  known: Ticket | undefined,
): string | undefined {
  if (known && !isSettled(canonical(known.result))) return "It is running already.";
  if (known && known.result.id !== id) return "Its key has been used again since.";
  if (!force && !(known && errorOf(known.result)) && call.steps.some(({ isWorkflow }) => isWorkflow))
    return "Its journal has ended with its key, so all of its steps would run again. Use --force for that.";
  const objects = call.steps.flatMap(({ inputs, refs }) => [...inputs, ...refs.map((ref): KeptObject => [ref])]);
  if (objects.every((input) => typeof input === "number" || canRestore(tables, input))) return undefined;
  return "Its input had a ref or a large value that is gone: call the task from a program.";
}

/** It throws a `HeddleError` before its first change, or not at all. */
function runAgain(tables: InspectTables, rerun: Rerun, out: StepOutput): Ticket {
  const { kind, key, user, queue, deployment: name } = rerun;
  const call = unpackCall(rerun.call);
  const deployment = name === null ? undefined : tables.deployments.get(name);
  if (name !== null && deployment?.job.profile.queue !== queue)
    throw new RejectedError(`Deployment ${show(name)} has been removed: deploy it again to queue ${queue}.`);
  const scope = name === null ? queue : deploymentScope(name);
  const known = tables.tickets.get(scoped(scope, key));
  const specs = specsOf(tables, rerun, call, deployment);
  const refusal =
    refusalOf(tables, rerun, call, known) ??
    specs.map((spec) => tables.hooks.checkCall(tables, spec, deployment?.job)).find(Boolean) ??
    (deployment && memoryRefusal(tables, deployment.job));
  if (refusal) throw new RejectedError(refusal);
  const task = (specs[call.result] as TaskSpec).name;
  const { fingerprint = task, use = null, ttl = DEFAULT_TTL } = call.ticket ?? {};
  const start = (startRoot: StartRoot): [Job, ObjectRecord] => {
    const job = deployment?.job ?? queueJob(tables, call);
    const results: ObjectRecord[] = [];
    for (const [index, { path, args, terms, ...named }] of call.steps.entries()) {
      const inputs = named.inputs.map((each) =>
        typeof each === "number" ? (results[each] as ObjectRecord) : restore(tables, job, each, out),
      );
      const refs = named.refs.map((id) => restore(tables, job, [id], out));
      const parts = { args: args && Buffer.from(args), inputs, refs, terms, until: null };
      results.push(startRoot(job, path, specs[index] as TaskSpec, parts));
      makeOutlive(tables, [...inputs, ...refs]);
    }
    results.forEach((result, index) => index !== call.result && freeIfUnheld(tables, result, out));
    return [job, results[call.result] as ObjectRecord];
  };
  const request: TicketRequest = {
    ...{ scope, key, fingerprint, ttl, isHashed: true, callers: [], retry: true, again: { use } },
    call: { task, returns: 1, hash: "", refs: [] },
    origin: { kind: kind === "task" ? "call" : kind, user, steps: call.steps },
  };
  const ticket = claimTicket(tables, request, "The key", start, out);
  if (deployment) tables.tickets.edit(ticket).user = known ? known.user : user === rerun.owner ? undefined : user;
  return ticket;
}

export function onRerun(
  tables: InspectTables,
  rerun: QuestionOf<"rerun">,
  grants: Grants | null,
  out: StepOutput,
): Answers["rerun"] {
  const { queue, owner, user, key } = rerun;
  const isOwn = grants?.user === user && covers(grants.submit, queue);
  if (!isOwn && !may(grants, "act", { queue, user: owner })) throw forbidden("act", `Run ${show(key)}`);
  out.weight += rerun.call.length;
  return orRejected(() => runAgain(tables, rerun, out).result.id);
}
