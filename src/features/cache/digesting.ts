// The core cannot read a blob, a file or a program's binary, so a task on a node hashes those. Each is hashed once.
import type { Caller } from "../../handlers/callers.js";
import { excuse } from "../../handlers/failures.js";
import { startTask } from "../../handlers/standing.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { builtInName } from "../../protocol/built-in.js";
import type { Millis, TaskId } from "../../protocol/ids.js";
import type { MessageOf } from "../../protocol/messages.js";
import { parseTaskOptions } from "../../protocol/options.js";
import { CPU, ONE } from "../../protocol/resources.js";
import { NONE } from "../../state/lists.js";
import type { ObjectRecord, Task } from "../../state/records.js";
import type { CacheTables } from "./state.js";

/** How long it is believed what a program's binary is. */
const FILES_LIFE: Millis = 5000;
const MOST_PROGRAMS = 1000;
const MOST_INPUTS = 1000;
const NO_ARGUMENTS = new Uint8Array(0);

function start(tables: CacheTables, task: Task, inputs: ObjectRecord[], files: string | null, out: StepOutput): TaskId {
  const { job, task: of } = task.spec;
  // With its task's own shape it uses the same executors. A group may have taken all CPUs.
  const cpu = of.group ? 0 : Math.min(1, (of.demand.find(([name]) => name === CPU)?.[1] ?? 0) / ONE);
  const spec = { ...parseTaskOptions(builtInName("digest"), { cpu, priority: of.priority }), code: of.code };
  if (files !== null) Object.assign(spec, { labels: of.labels, cache: of.cache });
  const [output] = startTask(tables, job, spec, { args: NO_ARGUMENTS, inputs, refs: NONE, until: null }, out) as [
    ObjectRecord,
  ];
  // If it fails, its calls run, and meet the cause themselves.
  excuse(tables, output);
  tables.digesting.set(output.id, { waiting: [task], files });
  for (const input of inputs) tables.digestingOf.set(input, output.id);
  return output.id;
}

function join(tables: CacheTables, id: TaskId | undefined, task: Task): boolean {
  return id !== undefined && !!tables.digesting.get(id)?.waiting.push(task);
}

export function awaitDigests(tables: CacheTables, task: Task, objects: Iterable<ObjectRecord>, out: StepOutput): void {
  const all = [...objects];
  const fresh = all.filter((object) => !tables.digesting.has(tables.digestingOf.get(object) as TaskId));
  if (fresh.length > 0) start(tables, task, fresh.slice(0, MOST_INPUTS), null, out);
  else join(tables, tables.digestingOf.get(all[0] as ObjectRecord), task);
}

/** False if it is known what the task's program is, or it has none. */
export function awaitFiles(tables: CacheTables, task: Task, out: StepOutput): boolean {
  const { job, task: spec } = task.spec;
  if (!spec.cache?.files || tables.filesOfTask.has(task)) return false;
  const key = JSON.stringify([spec.cache.files, spec.cache.path, spec.labels, spec.code]);
  const programs = tables.programFiles.get(job) ?? new Map();
  tables.programFiles.set(job, programs);
  const known = programs.get(key) as { hash: string; at: Millis } | TaskId | undefined;
  if (typeof known === "string" && join(tables, known, task)) return true;
  if (typeof known === "object" && tables.now - known.at < FILES_LIFE) {
    tables.filesOfTask.set(task, known.hash);
    return false;
  }
  if (programs.size >= MOST_PROGRAMS) programs.clear();
  programs.set(key, start(tables, task, [], key, out));
  return true;
}

export function onDigests(tables: CacheTables, { task, job }: Caller, { hashes, files }: MessageOf<"digests">): void {
  if (task?.spec.task.name !== builtInName("digest")) return;
  task.inputs.forEach((input, index) => (tables.objects.edit(input).digest ??= hashes[index] ?? null));
  const digesting = tables.digesting.get(task.id);
  tables.digesting.delete(task.id);
  if (digesting?.files && files) tables.programFiles.get(job)?.set(digesting.files, { hash: files, at: tables.now });
  for (const waiting of digesting?.waiting ?? NONE) {
    if (digesting?.files && files) tables.filesOfTask.set(waiting, files);
    tables.lookups.add(waiting);
  }
}

/** It has ended without a word. Those of another job start one of their own. */
export function endDigesting(tables: CacheTables, { id, spec }: Task): void {
  for (const task of tables.digesting.get(id)?.waiting ?? NONE) {
    if (task.spec.job === spec.job) tables.misses.set(task, "its inputs could not be hashed");
    tables.lookups.add(task);
  }
  tables.digesting.delete(id);
}
