// The rows of `heddle list`. Most lists are asked of the leaders, as the HTTP API does. Those that are read whole
// come from Redis or from the status, so they need no leader; only targets do.
import { listTargets } from "../../client/targets.js";
import { hasName, isInQueue } from "../../features/inspect/filters.js";
import { gatherRows, type ListQuery } from "../../http/inspect/lists.js";
import { formatTime } from "../../protocol/format.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import { ALL_LISTS, type AnyListName, type ListName, LISTS } from "../../protocol/lists.js";
import type { Filter, Page, StoredDeadLetter, StoredDeployment, StoredSchedule } from "../../protocol/views.js";
import { clusterStatus } from "./status.js";
import { unscoped } from "../../state/scopes.js";
import { readRow, readRows } from "../../store/deployments.js";
import { checkPartition, inPartition, type Session, withDeadLetters, withInspector, withSession } from "./session.js";
import { hasServices } from "../../config/settings.js";

const DEFAULT_LIMIT = 100;

/** `pattern` is for targets. */
type Query = Omit<ListQuery, "limit"> & { limit?: number | undefined; pattern?: string | undefined };

/** Keeps a connection while `use` runs, and gives it a function that reads once. */
export type Reader<Data> = (use: (read: () => Promise<Data>) => Promise<void>) => Promise<void>;

async function* deployments({ redis, cluster }: Session): AsyncGenerator<StoredDeployment> {
  for await (const { keys, id: name, row } of readRows(redis, cluster, "deployments")) {
    const [job, stored, allowFile, isPaused = false] = row;
    const versions = stored.map(({ hash, deployedAt, tasks }) => ({
      version: hash,
      deployedAt: formatTime(deployedAt),
      tasks: tasks.map(([task]) => task),
    }));
    yield {
      name,
      partition: keys.partition,
      queue: (await readRow(redis, keys, "jobs", job))?.[0].queue ?? "",
      hasCredit: !(await readRow(redis, keys, "throttles", name)),
      isPaused,
      version: versions[0]?.version,
      versions,
      allowFile: allowFile ?? [],
    };
  }
}

async function* schedules({ redis, cluster }: Session): AsyncGenerator<StoredSchedule> {
  for await (const { keys, id, row } of readRows(redis, cluster, "schedules")) {
    const [queue, name] = unscoped(id);
    const [, { cron, tz, overlap }, spec, , , , due, last] = row;
    const [next, lastKey] = [due === null ? null : formatTime(due), last && unscoped(last)[1]];
    yield { name, task: spec.name, cron, tz, overlap, next, partition: keys.partition, queue, lastKey };
  }
}

function deadLetters(session: Session): Promise<StoredDeadLetter[]> {
  return withDeadLetters(session, async (letters) =>
    (await arrayOf(letters.all())).map(({ id, broker, key, reason, body }) => {
      const content =
        body instanceof Uint8Array ? { message: Buffer.from(body).toString() } : { blob: body.key, size: body.size };
      return { id, time: formatTime(Number.parseInt(id)), broker, key, reason, ...content };
    }),
  );
}

async function arrayOf<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = [];
  for await (const item of items) all.push(item);
  return all;
}

type Filterable = Filter & { partition?: string; id?: string };

const WHOLE_LISTS = {
  sweeps: async ({ settings }, partition) => (await clusterStatus(settings, partition)).sweeps,
  orphans: async ({ settings }, partition) => (await clusterStatus(settings, partition)).targets.orphans,
  deployments: (session) => arrayOf(deployments(session)),
  schedules: (session) => arrayOf(schedules(session)),
  "dead-letters": deadLetters,
} satisfies Record<string, (session: Session, partition?: string) => Promise<Filterable[]>>;

function wholeReader(list: AnyListName, query: Query): Reader<object[]> {
  const { partition, pattern, name, state, queue } = query;
  // Targets come through the SDK, which gives them sorted.
  if (list === "targets") {
    const isMatch = ({ path, enabled }: { path: string; enabled: boolean }): boolean =>
      hasName(name, path, true) && (!state || enabled === (state === "enabled"));
    const read = async (): Promise<object[]> => (await listTargets(pattern)).filter(isMatch);
    return (use) => inPartition({ partition: partition ?? DEFAULT_PARTITION }, () => use(read));
  }
  const readAll = WHOLE_LISTS[list as keyof typeof WHOLE_LISTS];
  const isMatch = (row: Filterable): boolean =>
    hasName(name, row.name ?? "") &&
    isInQueue(queue, row.queue) &&
    (["job", "node", "state", "partition"] as const).every((by) => !query[by] || !row[by] || query[by] === row[by]);
  return (use) =>
    withSession(async (session) => {
      if (partition) await checkPartition(session, partition);
      await use(async () => (await readAll(session, partition)).filter(isMatch));
    });
}

const collator = new Intl.Collator("en", { numeric: true });

function compare(a: string, b: string): number {
  return collator.compare(a, b) || Number(a > b) - Number(a < b);
}

/** The cursor is a row's key, so it holds even when that row has gone. */
function pageBy<Row>(rows: Row[], keyOf: (row: Row) => string, { limit = Infinity, after }: Query): Page<Row> {
  if (limit === Infinity && after === undefined) return { rows, next: null };
  const rest = rows
    .filter((row) => after === undefined || compare(keyOf(row), after) > 0)
    .sort((a, b) => compare(keyOf(a), keyOf(b)));
  const page = rest.slice(0, limit);
  return { rows: page, next: page.length < rest.length ? keyOf(page.at(-1) as Row) : null };
}

export function listReader(list: AnyListName, query: Query): Reader<Page<object>> {
  // An embedded cluster has no Redis to read.
  const whole = hasServices(process.env) || !(list in LISTS) ? ALL_LISTS[list].whole : undefined;
  const paged = { ...query, limit: query.limit ?? DEFAULT_LIMIT };
  return (use) =>
    whole
      ? wholeReader(list, query)((read) => use(async () => pageBy((await read()) as never[], whole.keyOf, query)))
      : withInspector((inspector) => use(() => gatherRows(inspector, list as ListName, paged)));
}
