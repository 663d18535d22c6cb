// The lists of the kernel's own rows.
import type { Lister } from "../../handlers/listers.js";
import type { Rows } from "../../protocol/lists.js";
import type { ExecutorRow } from "../../protocol/views.js";
import { NONE } from "../../state/lists.js";
import type { Attempt, Job, Node, ObjectRecord, Task } from "../../state/records.js";
import { holdersOf, nodeStatus, objectRow, objectStateOf, taskRow, taskStateOf } from "../../state/views.js";
import type { InspectTables } from "./state.js";
import { jobStatus } from "./status.js";

function* tasksOf(attempts: Iterable<Attempt>): Generator<Task> {
  for (const { task } of attempts) yield task;
}

function* executorsOf(tables: InspectTables): Generator<ExecutorRow> {
  for (const { usage, profile } of tables.nodes.values())
    for (const each of usage?.executors ?? []) yield { ...each, node: profile.name };
}

export const jobList: Lister<InspectTables, Job, Rows["jobs"]> = {
  items: (tables) => tables.jobs.values(),
  row: jobStatus,
  facets: (tables, job) => ({ id: job.id, name: job.profile.name, state: jobStatus(tables, job).state, job }),
};

export const taskList: Lister<InspectTables, Task, Rows["tasks"]> = {
  items: (tables, { state, node }, job) =>
    state === "running" || node !== undefined
      ? tasksOf(job?.attempts ?? tables.attempts.values())
      : (job?.tasks ?? tables.tasks.values()),
  row: (_, task) => taskRow(task),
  facets: (_, task) => {
    const { id, spec, state } = task;
    const nodes = state.kind === "assigned" ? [state.attempt.node.profile.name] : NONE;
    return state.kind === "finished"
      ? undefined
      : { id, name: spec.task.name, state: taskStateOf(task), nodes, job: spec.job };
  },
};

export const objectList: Lister<InspectTables, ObjectRecord, Rows["objects"]> = {
  items: (tables, _, job) => job?.objects ?? tables.objects.values(),
  row: (_, object) => objectRow(object),
  facets: (tables, object) => {
    const { id, madeBy, job } = object;
    const nodes = holdersOf(object);
    return { id, name: madeBy ?? "", state: objectStateOf(object), nodes, job: tables.jobs.get(job) };
  },
};

export const nodeList: Lister<InspectTables, Node, Rows["nodes"]> = {
  items: (tables) => tables.nodes.values(),
  // Its executors are a list of their own, since they are their owners' to see.
  row: (tables, node) => ({
    ...nodeStatus(node, tables.setup.partition),
    usage: node.usage && { ...node.usage, executors: [] },
  }),
  facets: (_, node) => {
    const { id, name, state } = nodeStatus(node, "");
    return node.state === "joining" ? undefined : { id, name, state, nodes: [name] };
  },
};

export const executorList: Lister<InspectTables, ExecutorRow, Rows["executors"]> = {
  items: executorsOf,
  row: (_, row) => row,
  facets: (tables, { pid, node, job, running }) => ({
    id: `${node} ${pid}`,
    name: `${pid}`,
    state: running > 0 ? "busy" : "idle",
    nodes: [node],
    job: tables.jobs.get(job),
  }),
};
