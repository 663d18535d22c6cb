// Reads a recorded workflow in WfFormat 1.5, the format of WfCommons.
import { readFileSync } from "node:fs";
import { UsageError } from "heddle";

export interface TraceFile {
  id: string;
  bytes: number;
  /** Undefined for an input of the whole workflow. */
  writer?: TraceTask;
}

export interface TraceTask {
  id: string;
  seconds: number;
  /** The parents that it names, and the writers of its inputs. */
  parents: Set<TraceTask>;
  inputs: TraceFile[];
  outputs: TraceFile[];
}

export interface Trace {
  /** Each task comes after its parents. */
  tasks: TraceTask[];
  /** Those that a task reads or writes. */
  files: TraceFile[];
}

type Entry = Record<string, unknown>;

class Malformed extends Error {}

const at = (value: unknown, key: string): unknown => (value as Entry | null | undefined)?.[key];

/** The list at a dotted path, by the ids of its entries. */
function entriesAt(json: unknown, path: string, ifMissing?: []): Map<string, Entry> {
  const list = path.split(".").reduce(at, json) ?? ifMissing;
  if (!Array.isArray(list)) throw new Malformed(`it has no list ${path}`);
  const entries = new Map<string, Entry>();
  for (const [position, entry] of list.entries()) {
    const id = at(entry, "id");
    if (typeof id !== "string") throw new Malformed(`${path}[${position}] has no text as its id`);
    if (entries.has(id)) throw new Malformed(`${path} has "${id}" twice`);
    entries.set(id, entry);
  }
  return entries;
}

function amount(entry: Entry | undefined, key: string, owner: string): number {
  const value = entry?.[key];
  if (typeof value === "number" && Number.isFinite(value) && value >= 0) return value;
  throw new Malformed(`${owner} needs a number, 0 or more, as its ${key}`);
}

/** What a task names under `key`. */
function named<T>(task: Entry, key: string, known: Map<string, T>): T[] {
  const ids = task[key] ?? [];
  if (!Array.isArray(ids)) throw new Malformed(`the ${key} of task "${task.id}" are not a list`);
  return [...new Set(ids)].map((id) => {
    const found = known.get(id);
    if (!found) throw new Malformed(`task "${task.id}" has the unknown ${JSON.stringify(id)} among its ${key}`);
    return found;
  });
}

function parentsFirst(tasks: TraceTask[]): TraceTask[] {
  const children = new Map(tasks.map((task) => [task, [] as TraceTask[]]));
  const missing = new Map(tasks.map((task) => [task, task.parents.size]));
  for (const task of tasks) for (const parent of task.parents) children.get(parent)!.push(task);

  const sorted = tasks.filter((task) => task.parents.size === 0);
  for (const task of sorted) {
    for (const child of children.get(task)!) {
      missing.set(child, missing.get(child)! - 1);
      if (missing.get(child) === 0) sorted.push(child);
    }
  }
  const stuck = tasks.find((task) => missing.get(task)! > 0);
  if (stuck) throw new Malformed(`task "${stuck.id}" waits for a cycle of tasks`);
  return sorted;
}

function parseTrace(json: unknown): Trace {
  const specified = entriesAt(json, "workflow.specification.tasks");
  const executed = entriesAt(json, "workflow.execution.tasks");
  const files = new Map<string, TraceFile>();
  for (const [id, entry] of entriesAt(json, "workflow.specification.files", [])) {
    files.set(id, { id, bytes: amount(entry, "sizeInBytes", `file "${id}"`) });
  }

  const tasks = new Map<string, TraceTask>();
  for (const [id, entry] of specified) {
    const task: TraceTask = {
      id,
      seconds: amount(executed.get(id), "runtimeInSeconds", `task "${id}" in workflow.execution.tasks`),
      parents: new Set(),
      inputs: named(entry, "inputFiles", files),
      outputs: named(entry, "outputFiles", files),
    };
    for (const file of task.outputs) {
      if (file.writer) throw new Malformed(`tasks "${file.writer.id}" and "${id}" both write "${file.id}"`);
      file.writer = task;
    }
    tasks.set(id, task);
  }
  for (const task of tasks.values()) {
    const writers = task.inputs.flatMap((file) => file.writer ?? []);
    task.parents = new Set([...named(specified.get(task.id)!, "parents", tasks), ...writers]);
  }

  const sorted = parentsFirst([...tasks.values()]);
  return { tasks: sorted, files: [...new Set(sorted.flatMap((task) => [...task.inputs, ...task.outputs]))] };
}

function readJson(path: string): unknown {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw new UsageError(`Cannot read the trace ${path} (${(error as NodeJS.ErrnoException).code}): check the path.`);
  }
  // The decoder drops a byte order mark, which JSON.parse would refuse.
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  try {
    return JSON.parse(new TextDecoder(encoding).decode(bytes));
  } catch (error) {
    throw new Malformed(`it is not JSON (${(error as Error).message.replace(/[\s\p{Cc}]+/gu, " ")})`);
  }
}

export function readTrace(path: string): Trace {
  try {
    return parseTrace(readJson(path));
  } catch (error) {
    throw error instanceof Malformed ? new UsageError(`${path} is not a WfFormat 1.5 trace: ${error.message}.`) : error;
  }
}
