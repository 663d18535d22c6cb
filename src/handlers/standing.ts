// Standing jobs have no driver. One runs each deployment, and one what is submitted, scheduled or detached in each tenant queue.
import { RejectedError } from "../protocol/errors.js";
import type { JobId, ObjectId, TaskId } from "../protocol/ids.js";
import type { Call, JobProfile } from "../protocol/messages.js";
import type { TaskSpec } from "../protocol/options.js";
import { accountClaim, type Claim } from "../state/claims.js";
import { hasKeys, unkey } from "../state/keys.js";
import { indexObject, namedBy, setObjectState } from "../state/objects.js";
import type { Job, ObjectRecord, ObjectState } from "../state/records.js";
import { newObject } from "../state/rows.js";
import { queueJobId } from "../state/scopes.js";
import type { Editable } from "../state/table.js";
import type { Tables } from "../state/tables.js";
import { addJob } from "./admission.js";
import { orThrow, type Caller } from "./callers.js";
import { releaseCode, useCode } from "./code.js";
import { awaitMembers } from "./dependencies.js";
import { breakCycles, freeIfUnheld } from "./freeing.js";
import { endJob } from "./jobs.js";
import { makeOutlive } from "./outliving.js";
import type { StepOutput } from "./step-output.js";
import { addTask, internSpec, partsOf, specProblem, type TaskParts } from "./submit.js";

type Profiled = { profile: Pick<JobProfile, "queue" | "user" | "groups" | "osGroups"> };

/** It has the queue and the user of the job `from` which it is made. */
export function newStandingJob(tables: Tables, owner: "deployment" | "queue", name: string, from: Profiled): Job {
  const id = `${tables.setup.partition}.${tables.mint()}` as JobId;
  const { queue, user, groups, osGroups } = from.profile;
  return addJob(tables, id, { role: "driver", name, queue, tags: [], priority: 0, user, groups, osGroups }, owner);
}

export function findQueueJob(tables: Tables, from: Profiled): Job | undefined {
  return tables.standingJobs.get(queueJobId(from.profile));
}

export function queueJob(tables: Tables, from: Profiled): Job {
  const job = findQueueJob(tables, from) ?? newStandingJob(tables, "queue", `submitted to ${from.profile.queue}`, from);
  tables.standingJobs.set(queueJobId(job.profile), job);
  tables.dirtyJobs.add(job);
  return job;
}

export function mintIn(tables: Tables, job: Job): ObjectId {
  return [job.id, tables.mint()].join(".") as ObjectId;
}

export function newIn(tables: Tables, job: Job, id: ObjectId, creator: TaskId | null): Editable<ObjectRecord> {
  const object = tables.objects.add(newObject(id, job.id, creator));
  indexObject(tables, object);
  return object;
}

/** An object that the core makes itself. The caller must see to it that something holds it. */
export function makeObject(tables: Tables, job: Job, state: ObjectState, out: StepOutput): ObjectRecord {
  const object = newIn(tables, job, mintIn(tables, job), null);
  setObjectState(tables, object, state);
  awaitMembers(tables, object, out);
  return object;
}

/** Starts a task that no sender owns, and gives its outputs. */
export function startTask(
  tables: Tables,
  job: Job,
  spec: TaskSpec,
  parts: TaskParts,
  out: StepOutput,
): readonly ObjectRecord[] {
  const id = mintIn(tables, job);
  useCode(tables, job, spec.code);
  return addTask(
    tables,
    id,
    internSpec(tables, job, spec),
    null,
    parts,
    (output) => newIn(tables, job, output, id),
    out,
  ).outputs;
}

/** The one object that stands for all of a task's outputs. */
export function asOne(tables: Tables, job: Job, outputs: readonly ObjectRecord[], out: StepOutput): ObjectRecord {
  if (outputs.length === 1) return outputs[0] as ObjectRecord;
  return makeObject(tables, job, { kind: "list", members: outputs, missing: 1 }, out);
}

/** Frees what nothing holds any more. No job's end will come for these, so cycles among them are looked for now. */
export function letGo(tables: Tables, objects: readonly ObjectRecord[], out: StepOutput): void {
  for (const object of objects) {
    if (namedBy(object.state).length === 0) freeIfUnheld(tables, object, out);
    else tables.cascades.add(object.job, freeBelow(tables, object, out));
  }
}

function* freeBelow(tables: Tables, top: ObjectRecord, out: StepOutput): Generator<void> {
  const below = new Set([top]);
  for (const { state } of below) {
    for (const named of namedBy(state)) below.add(named);
    yield;
  }
  yield* breakCycles(tables, below, out);
}

/** Call once the row has left its table. */
export function dropClaim(tables: Tables, claim: Claim, out: StepOutput): void {
  accountClaim(tables, claim, -1);
  letGo(tables, claim.objects, out);
}

function* forgetKeys(tables: Tables, keyed: ObjectRecord[], out: StepOutput): Generator<void> {
  for (const object of keyed) {
    unkey(tables, object);
    yield letGo(tables, [object], out);
  }
}

/** Drops the code that a standing job no longer needs, and ends a tenant queue's job when nothing is left of it. */
export function pruneStandingJobs(tables: Tables, out: StepOutput): void {
  for (const owner of tables.spentRoots.splice(0)) {
    const keyed = tables.keyedUnder.get(owner);
    if (!keyed?.[0] || hasKeys(tables, owner)) continue;
    tables.keyedUnder.delete(owner);
    tables.cascades.add(keyed[0].job, forgetKeys(tables, keyed, out));
  }
  for (const job of tables.dirtyJobs) {
    tables.dirtyJobs.delete(job);
    if (job.phase !== "running") continue;

    const specs = [...[...job.specs.values()].map(({ task }) => task), ...[...job.plans].map(({ spec }) => spec)];
    const needed = new Set([...job.keptCode, ...specs.map(({ code }) => code)]);
    for (const hash of job.code) if (!needed.has(hash)) releaseCode(tables, job, hash, out);
    if (job.owner !== "queue" || job.claims > 0 || job.tasks.size > 0) continue;
    tables.standingJobs.delete(queueJobId(job.profile));
    endJob(tables, job, out);
  }
}

/** The parts of a call that its queue's standing job is to make. It throws if the call is refused. */
export function standingParts(tables: Tables, { job }: Caller, spec: TaskSpec, call: Call): TaskParts {
  if (spec.life || spec.method || spec.window) throw new RejectedError("Only a plain task can outlive its caller.");
  const runner = findQueueJob(tables, job) ?? job;
  return orThrow(specProblem(tables, job, spec, runner) ?? partsOf(tables, runner, call));
}

/** Has `store` make a row of a call that outlives its caller, and then lets what the call refers to do so too. */
export function outliving<Made>(tables: Tables, parts: TaskParts, store: () => Made): Made {
  const made = store();
  makeOutlive(tables, parts.inputs.concat(parts.refs));
  return made;
}
