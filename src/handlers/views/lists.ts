// Pages of the tables. Each looks at a bounded number of rows, and starts from an index where the filter has one.
import { may } from "../../protocol/access.js";
import type { Grants } from "../../protocol/access.js";
import type { JobId, Millis } from "../../protocol/ids.js";
import type { Question } from "../../protocol/questions.js";
import type { ExecutorRow, Filter, ListName, Page, Rows } from "../../protocol/views.js";
import { isAlive } from "../../state/actors.js";
import { unscoped } from "../../state/durable.js";
import { sweepStatus, targetStatus } from "../../state/fleet-status.js";
import { NONE } from "../../state/lists.js";
import type { Attempt, Job, Task } from "../../state/records.js";
import { actorStatus, groupStatus, jobStatus, nodeStatus, queueStatus } from "../../state/status.js";
import { Tables } from "../../state/tables.js";
import { isEnabled, isListed } from "../../state/targets.js";
import type { Target } from "../../state/targets.js";
import { hasName, isInQueue } from "./filters.js";
import { objectRow, objectStateOf, ownerOf, taskRow, taskStateOf } from "./rows.js";

const LOOKED_AT = 5000;
/** An iterator keeps every row alive that its table has had since. */
const BOOKMARK_LIFE: Millis = 3000;
const MOST_BOOKMARKS = 64;

/** What a row is filtered by. It is cheap to work out, unlike the row itself. */
interface Facets {
  id: string;
  name: string;
  className?: string;
  state?: string | undefined;
  nodes?: readonly string[];
  /** Rows that have this field are their owner's alone. */
  job?: Job | undefined;
  queue?: string;
}

interface Lister<Item, Row> {
  items(tables: Tables, filter: Filter, job: Job | undefined): Iterable<Item>;
  /** Undefined for what is never listed. */
  facets(tables: Tables, item: Item): Facets | undefined;
  row(tables: Tables, item: Item): Row;
}

function lister<Item, Row>(
  items: Lister<Item, Row>["items"],
  row: Lister<Item, Row>["row"],
  facets: Lister<Item, Row>["facets"],
): Lister<unknown, Row> {
  return { items, row, facets } as Lister<unknown, Row>;
}

function* tasksOf(attempts: Iterable<Attempt>): Generator<Task> {
  for (const { task } of attempts) yield task;
}

function* executorsOf(tables: Tables): Generator<ExecutorRow> {
  for (const { usage, profile } of tables.nodes.values())
    for (const each of usage?.executors ?? []) yield { ...each, node: profile.name };
}

const LISTERS: { [Name in ListName]: Lister<unknown, Rows[Name]> } = {
  jobs: lister(
    (tables) => tables.jobs.values(),
    (tables, job) => jobStatus(job, tables.setup.partition),
    (_, job) => ({ id: job.id, name: job.profile.name, state: jobStatus(job, "").state, job }),
  ),
  tasks: lister(
    (tables, { state, node }, job) =>
      state === "running" || node !== undefined
        ? tasksOf(job?.attempts ?? tables.attempts.values())
        : (job?.tasks ?? tables.tasks.values()),
    (_, task) => taskRow(task),
    (_, task) => {
      const { id, spec, state } = task;
      const nodes = state.kind === "assigned" ? [state.attempt.node.profile.name] : NONE;
      return state.kind === "finished"
        ? undefined
        : { id, name: spec.task.name, state: taskStateOf(task), nodes, job: spec.job };
    },
  ),
  objects: lister(
    (tables, _, job) => job?.objects ?? tables.objects.values(),
    (_, object) => objectRow(object),
    (tables, object) => {
      const { id, maker, state, job } = object;
      const nodes = state.kind === "blob" ? state.copies.map(({ profile }) => profile.name) : NONE;
      return { id, name: maker?.name ?? "", state: objectStateOf(object), nodes, job: tables.jobs.get(job) };
    },
  ),
  nodes: lister(
    (tables) => tables.nodes.values(),
    // Its executors are a list of their own, since they are their owners' to see.
    (tables, node) => ({
      ...nodeStatus(node, tables.setup.partition),
      usage: node.usage && { ...node.usage, executors: [] },
    }),
    (_, node) => {
      const { id, name, state } = nodeStatus(node, "");
      return node.state === "joining" ? undefined : { id, name, state, nodes: [name] };
    },
  ),
  executors: lister(
    executorsOf,
    (_, row) => row,
    (tables, { pid, node, job, running }) => ({
      id: `${node} ${pid}`,
      name: `${pid}`,
      state: running > 0 ? "busy" : "idle",
      nodes: [node],
      job: tables.jobs.get(job),
    }),
  ),
  actors: lister(
    (tables) => tables.actors.values(),
    actorStatus,
    (tables, actor) => {
      const { id, name, state, nodes } = actorStatus(tables, actor);
      return isAlive(actor)
        ? { id, name: name ?? "", className: actor.className, state, nodes, job: tables.jobs.get(actor.handle.job) }
        : undefined;
    },
  ),
  groups: lister(
    (tables) => tables.groups.values(),
    (_, group) => groupStatus(group),
    (tables, group) => {
      const { id, name, state, nodes } = groupStatus(group);
      return {
        id,
        name: name ?? "",
        state,
        nodes: nodes.flatMap((node) => node ?? []),
        job: tables.jobs.get(group.handle.job),
      };
    },
  ),
  queues: lister(
    (tables) => tables.tenants.values(),
    (tables, tenant) => queueStatus(tenant, tables.setup.partition),
    (_, { id, state }) => ({ id, name: id, state, queue: id }),
  ),
  targets: lister(
    (tables) => tables.fleet.targets.values(),
    targetStatus,
    (tables, target) => {
      const { path } = target;
      return isListed(target) || target.used
        ? { id: path, name: path, state: isEnabled(tables, target) ? "enabled" : "disabled" }
        : undefined;
    },
  ),
  sweeps: lister(
    (tables) => tables.sweeps.values(),
    sweepStatus,
    (tables, sweep) => ({
      id: sweep.id,
      name: unscoped(sweep.id)[1],
      state: sweepStatus(tables, sweep).state,
      job: sweep.job,
    }),
  ),
  deployments: lister(
    (tables) => tables.deployments.values(),
    (tables, { id, job, versions }) => ({
      name: id,
      job: job.id,
      queue: job.profile.queue,
      hasCredit: !tables.throttles.has(id),
      versions: versions.map(({ hash, deployedAt, tasks }) => ({
        version: hash,
        deployedAt,
        tasks: tasks.map(([name]) => name),
      })),
    }),
    (_, { id, job }) => ({ id, name: id, job }),
  ),
  schedules: lister(
    (tables) => tables.schedules.values(),
    (_, { id, job, spec, timetable: { cron, tz, overlap }, due }) => ({
      name: unscoped(id)[1],
      job: job.id,
      queue: job.profile.queue,
      task: spec.name,
      cron,
      tz,
      overlap,
      next: due,
    }),
    (_, { id, job }) => ({ id, name: unscoped(id)[1], job }),
  ),
};

function matcher(list: ListName, filter: Filter, grants: Grants | null): (facets: Facets) => boolean {
  const { job, state, node, queue, name } = filter;
  return (facets) =>
    (state === undefined || facets.state === state) &&
    (job === undefined || facets.job?.id === job) &&
    (node === undefined || facets.nodes?.includes(node) === true) &&
    isInQueue(queue, facets.queue ?? facets.job?.profile.queue) &&
    [facets.name, facets.className].some((each) => each !== undefined && hasName(name, each, list === "targets")) &&
    (!grants || !("job" in facets) || may(grants, "see", ownerOf(facets.job)));
}

export function dropBookmarks({ bookmarks, now }: Tables): void {
  for (const [key, { at }] of bookmarks)
    if (now - at > BOOKMARK_LIFE || bookmarks.size > MOST_BOOKMARKS) bookmarks.delete(key);
}

/** A cursor is how many rows were passed, and the id of the last. Rows only ever move towards the front. */
export function pageOf(
  tables: Tables,
  { list, filter, limit, after }: Extract<Question, { op: "list" }>,
  grants: Grants | null,
): Page<Rows[ListName]> {
  const { items, facets, row } = LISTERS[list];
  const job = tables.jobs.get(filter.job as JobId);
  const begin = (): Iterator<unknown> =>
    (filter.job !== undefined && !job ? [] : items(tables, filter, job))[Symbol.iterator]();
  const idOf = (item: unknown): string =>
    (item as { id?: string }).id ?? facets(tables, item)?.id ?? (item as Target).path;
  const keyOf = (cursor: string | null): string => JSON.stringify([list, filter, cursor]);
  const [, count = "0", anchor] = /^(\d+):(.*)$/s.exec(after ?? "") ?? [];
  let passed = Number(count);
  let rest = tables.bookmarks.get(keyOf(after))?.rest;
  tables.bookmarks.delete(keyOf(after));
  if (!rest) {
    rest = begin();
    let isFound = passed === 0;
    let skipped = 0;
    for (let next; !isFound && skipped < passed && !(next = rest.next()).done; skipped++)
      isFound = idOf(next.value) === anchor;
    // Its row has gone, and most of those before it have too.
    [rest, passed] = isFound ? [rest, skipped] : [begin(), 0];
  }
  const isWanted = matcher(list, filter, grants);
  const rows: Rows[ListName][] = [];
  for (let looked = 1, next = rest.next(); !next.done; looked++, next = rest.next()) {
    const found = facets(tables, next.value);
    if (found && isWanted(found)) rows.push(row(tables, next.value));
    if (rows.length < limit && looked < LOOKED_AT) continue;
    const cursor = `${passed + looked}:${idOf(next.value)}`;
    if (passed + looked >= LOOKED_AT) tables.bookmarks.set(keyOf(cursor), { rest, at: tables.now });
    dropBookmarks(tables);
    return { rows, next: cursor };
  }
  return { rows, next: null };
}
