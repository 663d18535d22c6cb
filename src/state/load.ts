import { messageOf } from "../protocol/errors.js";
import type { Topic } from "../protocol/events.js";
import type { OrderFrame } from "../protocol/frames.js";
import { outputIds } from "../protocol/ids.js";
import type { AllocationId, AttemptId, FailureId, JobId, ObjectId, SenderId, SpecId } from "../protocol/ids.js";
import { unpack, unpackRow } from "../protocol/wire.js";
import { accountCall, isAlive } from "./actors.js";
import { joinList } from "./attempt-lists.js";
import { accountCharge, expireStarts } from "./charges.js";
import { accountPinning, indexKeyed, setDue } from "./durable.js";
import type { Pinning } from "./durable.js";
import { indexEntry } from "./kv.js";
import { applySettings } from "./ledger.js";
import { mapList } from "./lists.js";
import { account, implyOutput, indexObject, linkHolder, linkWatch } from "./objects.js";
import { PENDING } from "./records.js";
import type { Holder, ObjectRecord, ObjectState, Task } from "./records.js";
import {
  restoreActor,
  restoreAllocation,
  restoreGroup,
  restoreJob,
  restoreProgress,
  restoreRun,
  restoreStream,
  restoreSweep,
  restoreTally,
  restoreWatchList,
} from "./restore.js";
import { newNode, newObject, newSender, newSpec, newTask } from "./rows.js";
import { EXCUSED, KEYED } from "./stored.js";
import type { StoredHolder, StoredRows, StoredState, TableName } from "./stored.js";
import { need } from "./table.js";
import type { Table } from "./table.js";
import { Tables } from "./tables.js";
import type { Setup } from "./tables.js";
import { accountEntry } from "./targets.js";
import { adopt, indexResuming, indexTask, joinAllocation, newAttempt } from "./tasks.js";
import { newTenant, relinkTenants } from "./tenants.js";

/**
 * Builds tables from their stored form: `add` every row, table by table in the order of `TABLE_NAMES`, then run
 * `link` to its end. Both work in small pieces, so that the caller can renew its lease in between.
 */
export class Loader {
  readonly tables: Tables;
  /** Rows that name rows which may come later. */
  private readonly unlinkedObjects: [ObjectRecord, StoredRows["objects"]][] = [];
  private readonly unlinkedTasks: [Task, inputs: ObjectId[], refs: ObjectId[]][] = [];
  private readonly orphans: [Task, ObjectId][] = [];

  constructor(setup: Setup) {
    this.tables = new Tables(setup);
  }

  add(name: TableName, id: string, packed: Uint8Array): void {
    // A scan may give a row twice.
    if ((this.tables[name] as Table<string, { id: string }>).has(id)) return;
    try {
      (this.decoders[name] as (id: string, row: unknown) => void)(id, unpackRow(packed));
    } catch (cause) {
      throw new Error(`Row ${id} of table "${name}" is damaged: ${messageOf(cause)}`, { cause });
    }
  }

  *link(): Generator<void> {
    const { tables } = this;
    for (const [object, row] of this.unlinkedObjects) yield this.linkObject(object, row);
    for (const [task, inputs, refs] of this.unlinkedTasks) yield this.linkTask(task, inputs, refs);
    // A dead actor's name may be another's by now, and only its handle says that it is dead.
    for (const actor of tables.actors.values()) if (actor.name && isAlive(actor)) tables.named.set(actor.name, actor);
    for (const [task, parent] of this.orphans) yield adopt(need(tables.tasks, parent, "task"), task);
    for (const entry of [...tables.outbox.values()].sort((a, b) => a.frame.seq - b.frame.seq)) {
      need(tables.nodes, entry.node, "node").outbox.push(entry);
    }
    for (const node of tables.nodes.values()) applySettings(tables, node);
    relinkTenants(tables);
  }

  private objectsOf(ids: ObjectId[]): readonly ObjectRecord[] {
    return mapList(ids, (id) => need(this.tables.objects, id, "object"));
  }

  private stateOf(object: ObjectRecord, stored: StoredState): ObjectState {
    const { tables } = this;
    switch (stored[0]) {
      case "pending":
        return PENDING;
      case "uploading":
        return { kind: "uploading", contains: this.objectsOf(stored[1]) };
      case "inline":
        return { kind: "inline", bytes: stored[1], contains: this.objectsOf(stored[2]) };
      case "blob": {
        const copies = stored[3].flatMap((id) => tables.nodes.get(id) ?? []);
        if (copies.length < stored[3].length) tables.outdated.add(object);
        return { kind: "blob", blob: stored[1], contains: this.objectsOf(stored[2]), copies, home: stored[4] };
      }
      case "list":
        // Unsettled until its members have been counted again.
        return { kind: "list", members: this.objectsOf(stored[1]), missing: 1 };
      case "alias": {
        const target = need(tables.objects, need(tables.aliases, object.id, "alias").target, "object");
        return { kind: "alias", target, shortcut: target };
      }
      case "failed":
        return { kind: "failed", failure: need(tables.failures, stored[1], "failure") };
    }
  }

  private linkObject(object: ObjectRecord, [, , state, , holders, watches]: StoredRows["objects"]): void {
    const { tables } = this;
    object.state = this.stateOf(object, state);
    account(tables, object, 1);
    // An attempt's row goes before all its holds have been dropped.
    const find = (stored: StoredHolder): Holder | undefined => {
      const id = stored === true ? object.job : stored;
      const holder = tables.jobs.get(id as JobId) ?? tables.attempts.get(id as AttemptId);
      if (!holder) tables.outdated.add(object);
      return holder;
    };
    for (const holder of holders.map(find)) if (holder) linkHolder(holder, object);
    for (const [id, wantsValue] of watches) {
      const holder = find(id);
      if (holder) linkWatch(holder, object, wantsValue);
    }
  }

  private addObject(id: ObjectId, row: StoredRows["objects"]): void {
    const { tables } = this;
    const [job, creator, state, attempt, holders, watches, flags, keyOwner] = row;
    // The job's own string, so that a million rows share it.
    const object = newObject(id, tables.jobs.get(job)?.id ?? job, creator === true ? id : creator);
    object.attempt = attempt;
    object.keyed = (flags & KEYED) !== 0;
    object.keyOwner = keyOwner;
    indexKeyed(tables, object);
    object.excused = (flags & EXCUSED) !== 0;
    indexObject(tables, tables.objects.restore(object));
    const standsAlone = state[0] === "pending" && watches.length === 0 && holders.every((holder) => holder === true);
    if (standsAlone) this.linkObject(object, row);
    else this.unlinkedObjects.push([object, row]);
  }

  private outputsOf({ id, spec: { job, task } }: Task, isRoot: boolean): readonly ObjectRecord[] {
    const { tables } = this;
    const ids = outputIds(id, task.returns);
    if (!isRoot || job.owner !== "driver") return this.objectsOf(ids);
    return mapList(ids, (output) => tables.objects.get(output) ?? implyOutput(tables, job, output, id));
  }

  private linkTask(task: Task, inputs: ObjectId[], refs: ObjectId[]): void {
    task.inputs = this.objectsOf(inputs);
    task.refs = this.objectsOf(refs);
    for (const objects of [task.inputs, task.refs]) for (const object of objects) object.pins++;
  }

  private addTask(id: ObjectId, row: StoredRows["tasks"]): void {
    const { tables } = this;
    const [spec, serial, parent, depth, args, inputs, refs, state, tries, cancelling, usesKeys, caller, trace] = row;
    const task = newTask(tables.objects.get(id)?.id ?? id, need(tables.specs, spec, "spec"), serial, depth);
    task.args = args;
    if (inputs.length + refs.length > 0) this.unlinkedTasks.push([task, inputs, refs]);
    task.tries = tries ?? task.tries;
    task.cancelling = cancelling;
    task.usesKeys = usesKeys;
    task.caller = caller ?? null;
    task.trace = trace ?? null;
    if (state === "finished") task.state = { kind: "finished", stopping: null };
    else task.outputs = this.outputsOf(task, parent === null);
    if (typeof state === "number") {
      task.state = { kind: "delayed", until: state };
      tables.timers.push({ at: state, task, state: task.state });
    }
    if (parent) this.orphans.push([task, parent]);
    tables.nextSerial = Math.max(tables.nextSerial, serial + 1, cancelling?.below ?? 0);
    indexTask(tables, tables.tasks.restore(task));
  }

  private addAttempt(
    id: AttemptId,
    [taskId, nodeId, frame, allocation, phase, progress, host, charge = null, isEarly = false]: StoredRows["attempts"],
  ): void {
    const { tables } = this;
    const task = need(tables.tasks, taskId, "task");
    const node = need(tables.nodes, nodeId, "node");
    const attempt = tables.attempts.restore(newAttempt(id, task, node, frame, Infinity));
    attempt.phase = phase;
    attempt.progress = progress;
    attempt.charge = charge;
    attempt.isEarly = isEarly;
    if (charge) accountCharge(tables, attempt, charge, 1);
    if (allocation) joinAllocation(attempt, need(tables.allocations, allocation, "allocation"));
    if (attempt.allocation && phase === "resuming") indexResuming(tables, attempt, attempt.allocation);
    if (host) attempt.host = { member: host[0], life: host[1] };
    accountCall(tables, attempt, 1);
    if (task.state.kind === "finished") return void (task.state.stopping = attempt);
    tables.taskCounts[task.state.kind]--;
    tables.taskCounts.assigned++;
    task.state = { kind: "assigned", attempt };
  }

  private addAttemptList(id: AttemptId, row: StoredRows["attemptLists"]): void {
    const [node, frame, allocation, host, attempts, tasks] = row;
    const list = this.tables.attemptLists.restore({ id, attempts: [], left: 0 });
    attempts.forEach((attempt, index) => {
      this.addAttempt(attempt, [tasks[index] as ObjectId, node, frame, allocation, "sent", null, host]);
      joinList(list, need(this.tables.attempts, attempt, "attempt"));
    });
  }

  private addPinning(row: Pinning): void {
    accountPinning(this.tables, row, 1);
    if ("due" in row && row.kind !== "sweep") setDue(this.tables, row, row.due);
  }

  private readonly decoders: { [Name in TableName]: (id: never, row: StoredRows[Name]) => void } = {
    totals: (id: "totals", [finished, failed, transfers, transferBytes, peerTransfers = 0, peerBytes = 0]) => {
      this.tables.totals.restore({ id, finished, failed, transfers, transferBytes, peerTransfers, peerBytes });
    },
    senders: (id: SenderId, [address, heartbeat, handled, sent]) => {
      const sender = this.tables.senders.restore(newSender({ id, address, heartbeat, handled, sent }));
      this.tables.addresses.set(address, sender);
    },
    departures: (id: SenderId, [at, error]) => void this.tables.departures.restore({ id, at, error }),
    code: (id: string, [blob]) => {
      this.tables.code.restore({ id, blob, jobs: 0 });
      this.tables.blobs.add(blob.key);
    },
    jobs: (id: JobId, row) => restoreJob(this.tables, id, row),
    tallies: (id: string, row) => restoreTally(this.tables, id, row),
    minimums: (id: string, [bundles]) => void this.tables.minimums.restore({ id, bundles }),
    config: (id: "config", [serial, checksum, policy]) =>
      void this.tables.config.restore({ id, serial, checksum, policy }),
    tenants: (id: string, [state, settings]) => void this.tables.tenants.restore(newTenant(id, state, settings)),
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
    watchLists: (id: string, row) => restoreWatchList(this.tables, id, row),
    actors: (id: ObjectId, row) => restoreActor(this.tables, id, row),
    groups: (id: ObjectId, row) => restoreGroup(this.tables, id, row),
    streams: (id: ObjectId, row) => restoreStream(this.tables, id, row),
    kv: (id: string, [bytes]) => indexEntry(this.tables, this.tables.kv.restore({ id, bytes }), 1),
    topics: (id: Topic, [count]) => void this.tables.topics.restore({ id, count }),
    allocations: (id: AllocationId, row) => restoreAllocation(this.tables, id, row),
    attempts: (id: AttemptId, row) => this.addAttempt(id, row),
    attemptLists: (id: AttemptId, row) => this.addAttemptList(id, row),
    outbox: (id: string, [node, frame]) =>
      void this.tables.outbox.restore({ id, node, frame: unpack(frame) as OrderFrame }),
    trash: (id: string) => void this.tables.trash.restore({ id }),
    deployments: (id: string, [job, versions]) => {
      this.tables.deployments.restore({ id, job: need(this.tables.jobs, job, "job"), versions });
    },
    throttles: (id: string) => void this.tables.throttles.restore({ id }),
    tickets: (id: string, [job, fingerprint, resultId, exportIds, ttl, due, waiting]) => {
      const [result, ...exported] = this.objectsOf([resultId, ...exportIds]) as [ObjectRecord];
      this.addPinning(
        this.tables.tickets.restore({ kind: "ticket", id, job, fingerprint, result, exported, ttl, due, waiting }),
      );
    },
    answers: (id: string, [key, to, objects, error, original, expires]) => {
      this.addPinning(
        this.tables.answers.restore({ id, key, to, objects: this.objectsOf(objects), error, original, expires }),
      );
    },
    names: (id: string, [object]) => {
      this.addPinning(this.tables.names.restore({ id, object: need(this.tables.objects, object, "object") }));
    },
    schedules: (id: string, [jobId, timetable, spec, args, inputs, refs, due, last]) => {
      const job = need(this.tables.jobs, jobId, "job");
      const named = { inputs: this.objectsOf(inputs), refs: this.objectsOf(refs) };
      this.addPinning(
        this.tables.schedules.restore({ kind: "schedule", id, job, timetable, spec, args, ...named, due, last }),
      );
    },
    targets: (id: string, [lists, own, isOwn]) =>
      accountEntry(this.tables, this.tables.targets.restore({ id, lists, own, isOwn }), 1),
    paces: (id: string, [starts]) => {
      for (const [until] of this.tables.paces.restore({ id, starts }).starts) expireStarts(this.tables, id, until);
    },
    sweeps: (id: string, row) => restoreSweep(this.tables, id, row),
    sweepRules: (id: "rules", [policy]) => void this.tables.sweepRules.restore({ id, policy }),
    runs: (id: ObjectId, row) => restoreRun(this.tables, id, row),
    progress: (id: string, row) => restoreProgress(this.tables, id, row),
  };
}
