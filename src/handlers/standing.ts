// Standing jobs have no driver. One runs each deployment, and one what is submitted, scheduled or detached in each tenant queue.
import type { JobId, ObjectId, TaskId } from "../protocol/ids.js";
import type { TaskSpec } from "../protocol/messages.js";
import { accountPinning, pinnedBy, queueJobId } from "../state/durable.js";
import type { Pinning } from "../state/durable.js";
import { indexObject, namedBy, setObjectState } from "../state/objects.js";
import type { Job, ObjectRecord, ObjectState } from "../state/records.js";
import { newObject } from "../state/rows.js";
import type { Tables } from "../state/tables.js";
import { releaseCode, useCode } from "./code.js";
import { awaitMembers } from "./dependencies.js";
import { breakCycles, freeIfUnheld } from "./freeing.js";
import { endJob } from "./jobs.js";
import type { Outbox } from "./outbox.js";
import { addTask, internSpec } from "./submit.js";
import type { TaskParts } from "./submit.js";
import { addJob } from "./tenants.js";

/** It has the queue and the user of the job `from` which it is made. */
export function newStandingJob(tables: Tables, owner: "deployment" | "queue", name: string, from: Job): Job {
  const id = `${tables.setup.partition}.${tables.mint()}` as JobId;
  const { queue, user, groups, osGroups } = from.profile;
  return addJob(tables, id, { role: "driver", name, queue, tags: [], priority: 0, user, groups, osGroups }, owner);
}

export function findQueueJob(tables: Tables, from: Job): Job | undefined {
  return tables.queueJobs.get(queueJobId(from.profile));
}

export function queueJob(tables: Tables, from: Job): Job {
  const job = findQueueJob(tables, from) ?? newStandingJob(tables, "queue", `submitted to ${from.profile.queue}`, from);
  tables.queueJobs.set(queueJobId(job.profile), job);
  tables.untidy.add(job);
  return job;
}

export function mintIn(tables: Tables, job: Job): ObjectId {
  return [job.id, tables.mint()].join(".") as ObjectId;
}

export function newIn(tables: Tables, job: Job, id: ObjectId, creator: TaskId | null): ObjectRecord {
  const object = tables.objects.add(newObject(id, job.id, creator));
  indexObject(tables, object);
  return object;
}

/** An object that the core makes itself. The caller must see to it that something holds it. */
export function makeObject(tables: Tables, job: Job, state: ObjectState, out: Outbox): ObjectRecord {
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
  out: Outbox,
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
export function asOne(tables: Tables, job: Job, outputs: readonly ObjectRecord[], out: Outbox): ObjectRecord {
  if (outputs.length === 1) return outputs[0] as ObjectRecord;
  return makeObject(tables, job, { kind: "list", members: outputs, missing: 1 }, out);
}

/** Frees what nothing holds any more. No job's end will come for these, so cycles among them are looked for now. */
export function letGo(tables: Tables, objects: readonly ObjectRecord[], out: Outbox): void {
  for (const object of objects) {
    if (namedBy(object.state).length === 0) freeIfUnheld(tables, object, out);
    else tables.agenda.add(object.job, freeBelow(tables, object, out));
  }
}

function* freeBelow(tables: Tables, top: ObjectRecord, out: Outbox): Generator<void> {
  const below = new Set([top]);
  for (const { state } of below) {
    for (const named of namedBy(state)) below.add(named);
    yield;
  }
  yield* breakCycles(tables, below, out);
}

/** Call once the row has left its table. */
export function unpin(tables: Tables, row: Pinning, out: Outbox): void {
  accountPinning(tables, row, -1);
  letGo(tables, pinnedBy(row), out);
}

function* forgetKeys(tables: Tables, root: TaskId, out: Outbox): Generator<void> {
  const keyed = tables.keyedUnder.get(root) ?? [];
  tables.keyedUnder.delete(root);
  for (const object of keyed) {
    if (!object.keyed) continue;
    object.keyed = false;
    object.keyOwner = null;
    tables.objects.touch(object);
    yield letGo(tables, [object], out);
  }
}

/** Drops the code that a standing job no longer needs, and ends a tenant queue's job when nothing is left of it. */
export function tidyJobs(tables: Tables, out: Outbox): void {
  for (const root of tables.spentRoots.splice(0)) tables.agenda.add(root.job, forgetKeys(tables, root.id, out));
  for (const job of tables.untidy) {
    tables.untidy.delete(job);
    if (job.phase !== "running") continue;
    const versions = job.owner === "deployment" ? (tables.deployments.get(job.profile.name)?.versions ?? []) : [];
    const specs = [...[...job.specs.values()].map(({ task }) => task), ...[...job.plans].map(({ spec }) => spec)];
    const needed = new Set([...versions.map(({ hash }) => hash), ...specs.map(({ code }) => code)]);
    for (const hash of job.code) if (!needed.has(hash)) releaseCode(tables, job, hash, out);
    if (job.owner !== "queue" || job.claims > 0 || job.tasks.size > 0) continue;
    tables.queueJobs.delete(queueJobId(job.profile));
    endJob(tables, job, out);
  }
}
