// What takes entries away: their ttl, the budgets, a lost blob, and operators.
import type { QuestionOf } from "../../handlers/feature.js";
import { Forbidden } from "../../handlers/questions.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { Grants } from "../../protocol/access.js";
import type { JobId } from "../../protocol/ids.js";
import { budgetOf } from "../../state/credit.js";
import { namedBy } from "../../state/objects.js";
import type { ObjectRecord } from "../../state/records.js";
import { unscoped } from "../../state/scopes.js";
import { dropEntry } from "./entries.js";
import type { CacheTables, Entry, QueueCache } from "./state.js";

/** How many entries that are in use one step passes over. */
const MOST_SKIPPED = 1000;
/** Its cascades take their turns as a job's do. */
const CACHE = "cache" as JobId;

function isInUse({ objects }: Entry): boolean {
  return objects.some(({ pins, holders, watches }) => pins > 1 || holders.length + watches.length > 0);
}

/** Files go first: one costs only an upload, and a result costs its work. Gives false if the step has no more room. */
function trim(
  tables: CacheTables,
  orders: Set<Entry>[],
  isOver: () => boolean,
  out: StepOutput,
  spend: () => boolean,
): boolean {
  for (const order of orders) {
    let skips = Math.min(MOST_SKIPPED, order.size);
    for (const entry of order) {
      if (!isOver() || skips === 0) break;
      if (isInUse(entry)) {
        skips--;
        order.delete(entry);
        order.add(entry);
      } else if (spend()) dropEntry(tables, entry, out);
      else return false;
    }
  }
  return true;
}

export function evict(tables: CacheTables, out: StepOutput, spend: () => boolean): void {
  const { cacheTotals: totals, queueCaches, policy } = tables;
  for (const entry of tables.cacheExpiries.takeDue(tables.now, spend)) dropEntry(tables, entry, out);
  if (!totals.mayBeOver) return;
  const isFull = (): boolean => totals.inRedis > budgetOf(tables, "cache");
  const isOver = (cache: QueueCache) => (): boolean =>
    // Redis's room is taken from those that have more than their share of it.
    cache.bytes > policy.cacheBudget || (isFull() && cache.inRedis * queueCaches.size >= totals.inRedis);
  totals.mayBeOver = ![...queueCaches.values()].every((cache) =>
    trim(tables, [cache.files, cache.results], isOver(cache), out, spend),
  );
}

function reaches({ objects }: Entry, wanted: ObjectRecord): boolean {
  const reached = new Set(objects);
  for (const { state } of reached) for (const named of namedBy(state)) reached.add(named);
  return reached.has(wanted);
}

function* dropEach(
  tables: CacheTables,
  entries: Entry[],
  isDropped: (entry: Entry) => boolean,
  out: StepOutput,
): Generator<void> {
  for (const entry of entries) yield isDropped(entry) ? dropEntry(tables, entry, out) : undefined;
}

/** A reader has found one of these blobs missing, so the next equal call must run. */
export function forgetLost(tables: CacheTables, blobs: readonly ObjectRecord[], out: StepOutput): void {
  const stored = blobs.filter(({ state }) => state.kind === "blob" && !state.home);
  if (stored.length === 0 || tables.cache.size === 0) return;
  const isLost = (entry: Entry): boolean => stored.some((blob) => reaches(entry, blob));
  tables.cascades.add(CACHE, dropEach(tables, [...tables.cache.values()], isLost, out));
}

export function onClear(
  tables: CacheTables,
  { task, queue }: QuestionOf<"clearCache">,
  grants: Grants | null,
  out: StepOutput,
): number {
  if (grants) throw new Forbidden("Only an administrator may clear the cache.");
  const isMeant = ({ id, call }: Entry): boolean =>
    (task === null || call?.name === task) && (queue === null || unscoped(id)[0] === queue);
  const entries = [...tables.cache.values()].filter(isMeant);
  // At once, so that no call gets one of them after the answer.
  for (const entry of entries) dropEntry(tables, entry, out);
  return entries.filter(({ call }) => call).length;
}
