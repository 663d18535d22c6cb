// A standby's copy of a partition's rows. A backlog is mostly tasks that name no other task or object, so those are loaded
// ahead of a takeover, and unloaded if their rows change. All other rows wait as bytes.
import type { JobId, TaskId } from "../protocol/ids.js";
import { packRow, unpackRow } from "../protocol/wire/wire.js";
import { type Loader, standsAlone } from "./load.js";
import { removeObject } from "./objects.js";
import type { ObjectRecord, Task } from "./records.js";
import { newJob } from "./rows.js";
import { encoderOf, KEYED, type KernelRows, type KernelTable } from "./stored.js";
import type { Tables } from "./tables.js";
import { accountUnfinished, removeTask } from "./tasks.js";

/** Bytes, one in each character. A million buffers would take several times the memory. */
type Packed = string;

function isPlain([, , parent, , , inputs, refs, state, , cancelling, , , , , rerun]: KernelRows["tasks"]): boolean {
  const isQueued = state !== "finished" && typeof state !== "number";
  return isQueued && !parent && !cancelling && !rerun && inputs.length + refs.length === 0;
}

export class Preloader {
  private readonly tables: Tables;
  /** By table. A loaded task and its output are not here. */
  private readonly rows = new Map<string, Map<string, Packed>>();
  /** The tasks that have changed since the last `advance`, and in the time before it. */
  private young = new Set<string>();
  private old = new Set<string>();

  constructor(private readonly loader: Loader) {
    this.tables = loader.tables;
    for (const name of loader.tableNames) this.rows.set(name, new Map());
  }

  /** With null, the row is deleted. */
  set(table: string, id: string, packed: Buffer | null): void {
    const rows = this.rows.get(table);
    if (packed && table === "tasks") this.young.add(id);
    if (table === "tasks" || table === "objects") this.unload(id as TaskId);
    if (packed) rows?.set(id, packed.toString("latin1"));
    else rows?.delete(id);
  }

  /** Loads the tasks that were there at its last call already. Most are gone by then. It pauses after each. */
  *advance(): Generator<void> {
    const due = this.old;
    [this.old, this.young] = [this.young, new Set()];
    for (const id of due) yield this.preload(id as TaskId);
  }

  /** Loads all the rest, which leaves the loader's `link` to be run. It pauses after each row. */
  *finish(): Generator<void> {
    for (const [table, rows] of this.rows)
      for (const [id, packed] of rows)
        yield this.loader[table === "jobs" ? "decode" : "add"](table, id, Buffer.from(packed, "latin1"));
  }

  private read<Name extends KernelTable>(table: Name, id: string): KernelRows[Name] | undefined {
    const packed = this.rows.get(table)?.get(id);
    return packed === undefined ? undefined : (unpackRow(Buffer.from(packed, "latin1")) as KernelRows[Name]);
  }

  private preload(id: TaskId): void {
    const { tables, loader } = this;
    const task = this.read("tasks", id);
    if (!task || !isPlain(task)) return;
    const [specId] = task;
    const known = tables.specs.get(specId);
    const spec = known ? ([known.job.id, known.task] as const) : this.read("specs", specId);
    if (!spec || spec[1].returns !== 1 || spec[1].method || spec[1].group) return;
    const [jobId] = spec;
    const stored = known ? undefined : this.read("jobs", jobId);
    const job = tables.jobs.get(jobId) ?? (stored && newJob(jobId, stored[0], stored[5]));
    const output = this.read("objects", id);
    if (!job || !(output ? this.isPlainOutput(output, jobId) : job.owner === "driver")) return;

    if (!known) {
      tables.jobs.restore(job);
      loader.decode("specs", specId, [...spec]);
    }
    if (output) loader.decode("objects", id, output);
    loader.decode("tasks", id, task);
    for (const table of ["tasks", "objects"]) this.rows.get(table)?.delete(id);
  }

  private isPlainOutput(output: KernelRows["objects"], job: JobId): boolean {
    return standsAlone(output) && output[0] === job && (output[6] & KEYED) === 0;
  }

  private unload(id: TaskId): void {
    const { tables } = this;
    const task = tables.tasks.get(id);
    if (!task) return;
    const [output] = task.outputs as [ObjectRecord];
    for (const table of output.implied ? ["tasks"] : ["tasks", "objects"])
      this.rows.get(table)?.set(id, packRow(encoderOf(tables, table)(id)).toString("latin1"));
    this.remove(task, output);
    this.young.add(id);
  }

  private remove(task: Task, output: ObjectRecord): void {
    const { tables } = this;
    const { job } = task.spec;
    accountUnfinished(task, -1);
    tables.taskCounts.waiting--;
    tables.taskCounts.finished++;
    removeTask(tables, task);
    removeObject(tables, output);
    job.held?.delete(output);
    if (job.specs.size === 0) tables.jobs.delete(job);
    // None of that has happened in the store.
    tables.dirtyJobs.clear();
    for (const table of [tables.tasks, tables.objects, tables.specs, tables.jobs]) table.takeChanged();
  }
}
