import { messageOf } from "../protocol/errors.js";
import {
  outputIds,
  type AllocationId,
  type AttemptId,
  type FailureId,
  type JobId,
  type ObjectId,
  type SenderId,
  type SpecId,
} from "../protocol/ids.js";
import type { JobProfile } from "../protocol/messages.js";
import { unpackRow } from "../protocol/wire/wire.js";
import { joinList } from "./attempt-lists.js";
import { bundleOwnerAt } from "./handles.js";
import { indexKeyed } from "./keys.js";
import { applySettings, charge } from "./ledger.js";
import { mapList } from "./lists.js";
import { account, aliasOf, indexObject, linkHolder, linkWatch, needObjects } from "./objects.js";
import { PENDING, type Holder, type ObjectRecord, type ObjectState, type Task } from "./records.js";
import { newAllocation, newJob, newNode, newObject, newSender, newSpec, newTask } from "./rows.js";
import { queueJobId } from "./scopes.js";
import { shapeFor, type Needs } from "./shapes.js";
import {
  EXCUSED,
  KEYED,
  tableOf,
  type KernelRows,
  type KernelTable,
  type StoredHolder,
  type StoredState,
} from "./stored.js";
import { inMemory, need, type Editable } from "./table.js";
import type { Tables } from "./tables.js";
import { taskSetFor } from "./task-sets.js";
import { adopt, indexResuming, indexTask, joinAllocation, newAttempt } from "./tasks.js";

/** Whether it names no row but its job's. */
export function standsAlone([, , state, , holders, watches]: KernelRows["objects"]): boolean {
  return state[0] === "pending" && watches.length === 0 && holders.every((holder) => holder === true);
}

/**
 * Builds tables from their stored form: `add` every row, table by table in the order of `tableNames`, then run
 * `link` to its end. Both work in small pieces, so that the caller can renew its lease in between.
 */
export class Loader {
  /** Rows that name rows which may come later. */
  private readonly unlinkedObjects: [ObjectRecord, KernelRows["objects"]][] = [];
  private readonly unlinkedTasks: [Task, inputs: ObjectId[], refs: ObjectId[]][] = [];
  private readonly orphans: [Task, ObjectId][] = [];
  private readonly failedHolders = new Set<string>();

  readonly tableNames: readonly string[];

  constructor(readonly tables: Tables) {
    this.tableNames = tables.features.tableNames;
  }

  add(name: string, id: string, packed: Uint8Array): void {
    // A scan may give a row twice.
    if (!tableOf(this.tables, name).has(id)) this.decode(name, id, packed);
  }

  /** For a row that is not there yet, or a job that a `Preloader` has begun. It may be unpacked already. */
  decode(name: string, id: string, given: Uint8Array | unknown[]): void {
    try {
      const [form, row] = [
        this.tables.features.forms.get(name),
        (Array.isArray(given) ? given : unpackRow(given)) as never,
      ];
      if (form) form.load(this.tables, id, row);
      else this.decoders[name as KernelTable](id as never, row);
    } catch (cause) {
      throw new Error(`Row ${id} of table "${name}" is damaged: ${messageOf(cause)}`, { cause });
    }
  }

  *link(): Generator<void> {
    const { tables } = this;
    for (const job of tables.jobs.values()) for (const id of job.failedHolders) this.failedHolders.add(id);
    for (const [object, row] of this.unlinkedObjects) yield this.linkObject(object, row);
    for (const [task, inputs, refs] of this.unlinkedTasks) yield this.linkTask(task, inputs, refs);

    for (const [task, parent] of this.orphans) yield adopt(need(tables.tasks, parent, "task"), task);

    for (const node of tables.nodes.values()) applySettings(tables, node);
    for (const { load } of tables.features.list) load?.(tables);
  }

  private stateOf(object: ObjectRecord, stored: StoredState): ObjectState {
    const { tables } = this;
    switch (stored[0]) {
      case "pending":
        return PENDING;
      case "uploading":
        return { kind: "uploading", contains: needObjects(this.tables, stored[1]) };
      case "inline":
        return { kind: "inline", bytes: stored[1], contains: needObjects(this.tables, stored[2]) };
      case "blob": {
        const copies = stored[3].flatMap((id) => tables.nodes.get(id) ?? []);
        if (copies.length < stored[3].length) tables.outdated.add(object);
        return {
          kind: "blob",
          blob: stored[1],
          contains: needObjects(this.tables, stored[2]),
          copies,
          home: stored[4],
        };
      }
      case "packed":
        return { kind: "packed", pack: need(tables.objects, stored[1], "object"), range: stored[2] };
      case "list":
        // Unsettled until its members have been counted again.
        return { kind: "list", members: needObjects(this.tables, stored[1]), missing: 1 };
      case "alias":
        return aliasOf(need(tables.objects, need(tables.aliases, object.id, "alias").target, "object"));
      case "failed":
        return { kind: "failed", failure: need(tables.failures, stored[1], "failure") };
    }
  }

  private linkObject(object: ObjectRecord, [, , state, , holders, watches]: KernelRows["objects"]): void {
    const { tables } = this;
    inMemory(object).state = this.stateOf(object, state);
    account(tables, object, 1);
    // An attempt's row goes before all its holds have been dropped.
    const find = (stored: StoredHolder, wantsValue = false): Holder | undefined => {
      const id = stored === true ? object.job : stored;
      const holder = tables.jobs.get(id as JobId) ?? tables.attempts.get(id as AttemptId);
      if (holder) return holder;
      tables.outdated.add(object);
      if (wantsValue || this.failedHolders.has(id)) inMemory(object).excused = true;
      return undefined;
    };
    for (const holder of holders.map((id) => find(id))) if (holder) linkHolder(holder, object);
    for (const [id, wantsValue] of watches) {
      const holder = find(id, wantsValue);
      if (holder) linkWatch(holder, object, wantsValue);
    }
  }

  private addObject(id: ObjectId, row: KernelRows["objects"]): void {
    const { tables } = this;
    const [job, creator, , attempt, , , flags, keyOwner, key = null, digest = null] = row;
    // The job's own string, so that a million rows share it.
    const object = tables.objects.restore(
      newObject(id, tables.jobs.get(job)?.id ?? job, creator === true ? id : creator),
    );
    object.attempt = attempt;
    object.digest = digest;
    object.keyed = (flags & KEYED) === 0 ? null : { owner: keyOwner, key };
    indexKeyed(tables, object);
    object.excused = (flags & EXCUSED) !== 0;
    indexObject(tables, object);
    if (standsAlone(row)) this.linkObject(object, row);
    else this.unlinkedObjects.push([object, row]);
  }

  private outputsOf({ id, spec: { job, task } }: Task, isRoot: boolean): readonly ObjectRecord[] {
    const { tables } = this;
    const ids = outputIds(id, task.returns);
    if (!isRoot || job.owner !== "driver") return needObjects(this.tables, ids);
    return mapList(ids, (output) => tables.objects.get(output) ?? tables.objects.addDriverOutput(job, output, id));
  }

  private linkTask(task: Editable<Task>, inputs: ObjectId[], refs: ObjectId[]): void {
    task.inputs = needObjects(this.tables, inputs);
    task.refs = needObjects(this.tables, refs);
    for (const objects of [task.inputs, task.refs]) for (const object of objects) object.pins++;
  }

  private addTask(id: ObjectId, row: KernelRows["tasks"]): void {
    const { tables } = this;
    const [spec, serial, parent, depth, args, inputs, refs, state, tries, cancelling, usesKeys, ...optional] = row;
    const [caller = null, trace = null, inRetry = null, rerun = null, outlives = false, terms = null] = optional;
    const task = tables.tasks.restore(
      newTask(tables.objects.get(id)?.id ?? id, need(tables.specs, spec, "spec"), serial, depth),
    );
    task.args = args;
    if (inputs.length + refs.length > 0) this.unlinkedTasks.push([task, inputs, refs]);
    task.tries = tries ?? task.tries;
    task.cancelling = cancelling;
    task.usesKeys = usesKeys;
    task.caller = caller;
    task.trace = trace;
    task.inRetry = inRetry;
    task.rerun = rerun;
    task.outlives = outlives;
    task.terms = terms;
    if (state === "finished") task.state = { kind: "finished", stopping: null };
    else task.outputs = this.outputsOf(task, parent === null);
    if (typeof state === "number") {
      task.state = { kind: "delayed", until: state };
      tables.timers.push({ at: state, task, state: task.state });
    }
    if (parent) this.orphans.push([task, parent]);
    tables.nextSerial = Math.max(tables.nextSerial, serial + 1, cancelling?.below ?? 0);
    indexTask(tables, task);
  }

  private addAttempt(
    id: AttemptId,
    [taskId, nodeId, frame, allocation, phase, progress, host, charge = null, isEarly = false]: KernelRows["attempts"],
  ): void {
    const { tables } = this;
    const task = need(tables.tasks, taskId, "task");
    const node = need(tables.nodes, nodeId, "node");
    const attempt = tables.attempts.restore(newAttempt(id, task, node, frame, Infinity));
    attempt.phase = phase;
    attempt.progress = progress;
    attempt.charge = charge;
    attempt.isEarly = isEarly;

    if (allocation) joinAllocation(attempt, need(tables.allocations, allocation, "allocation"));
    if (attempt.allocation && phase === "resuming") indexResuming(tables, attempt, attempt.allocation);
    if (host) attempt.host = { member: host[0], life: host[1] };
    tables.hooks.accountAttempt(tables, attempt, 1);
    if (task.state.kind === "finished") return void (task.state.stopping = attempt);
    tables.taskCounts[task.state.kind]--;
    tables.taskCounts.assigned++;
    inMemory(task).state = { kind: "assigned", attempt };
  }

  private addAttemptList(id: AttemptId, row: KernelRows["attemptLists"]): void {
    const [node, frame, allocation, host, attempts, tasks] = row;
    const list = this.tables.attemptLists.restore({ id, attempts: [], left: 0 });
    attempts.forEach((attempt, index) => {
      this.addAttempt(attempt, [tasks[index] as ObjectId, node, frame, allocation, "sent", null, host]);
      joinList(list, need(this.tables.attempts, attempt, "attempt"));
    });
  }

  private readonly decoders: { [Name in KernelTable]: (id: never, row: KernelRows[Name]) => void } = {
    totals: (
      id: "totals",
      [finished, failed, transfers, transferBytes, peerTransfers = 0, peerBytes = 0, cancelled = 0],
    ) => {
      this.tables.totals.restore({
        id,
        finished,
        failed,
        transfers,
        transferBytes,
        peerTransfers,
        peerBytes,
        cancelled,
      });
    },
    senders: (id: SenderId, [address, heartbeat, handled, sent, stored, sentEpoch = ""]) => {
      const timeout = stored ?? heartbeat * this.tables.policy.missedHeartbeats;
      const sender = this.tables.senders.restore(
        newSender({ id, address, heartbeat, timeout, handled, sent, sentEpoch }),
      );
      sender.isOutdated = !stored;
      this.tables.addresses.set(address, sender);
    },
    departures: (id: SenderId, [at, error]) => void this.tables.departures.restore({ id, at, error }),
    code: (id: string, [blob, layers = [], releasedAt = 0, reaches = null]) => {
      this.tables.code.restore({ id, blob, layers, releasedAt, reaches, jobs: 0 });
      this.tables.blobs.add(blob.key);
    },
    jobs: (id: JobId, row) => restoreJob(this.tables, id, row),
    nodeSettings: (id: string, [isDrained, capacity, foreign]) =>
      void this.tables.nodeSettings.restore({ id, isDrained, capacity, foreign }),
    nodes: (id: SenderId, [profile, joined, state]) => {
      this.tables.nodes.restore(newNode(id, profile, joined)).state = state;
      this.tables.nextSerial = Math.max(this.tables.nextSerial, joined + 1);
    },
    specs: (id: SpecId, [job, task]) => {
      const spec = this.tables.specs.restore(newSpec(this.tables, id, need(this.tables.jobs, job, "job"), task));
      spec.job.specs.set(spec.key, spec);
    },
    failures: (id: FailureId, [job, error, observed]) => {
      this.tables.failures.restore({ id, job, error, observed, objects: 0 });
    },
    aliases: (id: ObjectId, [target]) => void this.tables.aliases.restore({ id, target }),
    objects: (id: ObjectId, row) => this.addObject(id, row),
    tasks: (id: ObjectId, row) => this.addTask(id, row),
    watchLists: (id: string, [job, wantsValue, objects]) =>
      this.tables.objects.restoreWatchList({
        id,
        job: need(this.tables.jobs, job, "job"),
        wantsValue,
        objects,
        left: 0,
      }),
    allocations: (id: AllocationId, row) => restoreAllocation(this.tables, id, row),
    attempts: (id: AttemptId, row) => this.addAttempt(id, row),
    attemptLists: (id: AttemptId, row) => this.addAttemptList(id, row),
    trash: (id: string) => void this.tables.trash.restore({ id }),
  };
}

function restoreJob(tables: Tables, id: JobId, row: KernelRows["jobs"]): void {
  const [{ isClerk, ...rest }, phase, code, unobserved, warned, owner, fate = null, serial = 0, isAdmitted = true] =
    row;
  const profile: JobProfile = isClerk ? { ...rest, isControlOnly: true } : rest;
  const stored = { phase, code: new Set(code), unobserved, warned: new Set(warned), fate, serial, isAdmitted };
  const later = {
    started: row[9] ?? null,
    isPrivate: row[10] ?? false,
    admissionSerial: row[11] ?? 0,
    failedHolders: new Set(row[12]),
  };
  const begun = tables.jobs.get(id) ?? newJob(id, profile, owner);
  const job = tables.jobs.restore(Object.assign(begun, { profile }, stored, later));
  if (owner === "queue" && phase === "running") tables.standingJobs.set(queueJobId(profile), job);
  if (!isAdmitted && !profile.isControlOnly) tables.waitingJobs.add(job);
  for (const hash of code) need(tables.code, hash, "code").jobs++;
  tables.nextSerial = Math.max(tables.nextSerial, serial + 1, job.admissionSerial + 1);
}

function restoreAllocation(tables: Tables, id: AllocationId, row: KernelRows["allocations"]): void {
  const [nodeId, job, shape, lent, place, serial = 0, isPreempted = false] = row;
  const taskSet = taskSetFor(need(tables.jobs, job, "job"), shapeFor(tables, JSON.parse(shape) as Needs));
  const node = need(tables.nodes, nodeId, "node");
  const bundle = place ? bundleOwnerAt(tables, place[0])?.bundles[place[1]] : null;
  if (bundle === undefined) throw new Error(`A row names group ${place?.[0]}, which has no row.`);
  tables.nextSerial = Math.max(tables.nextSerial, serial + 1);
  // Nobody knows any more how long its queue is.
  const load = taskSet.shape.concurrency > 1 ? 0 : Infinity;
  const allocation = Object.assign(newAllocation({ id, node, bundle, taskSet, serial }), { lent, isPreempted, load });
  charge(tables, tables.allocations.restore(allocation));
}
