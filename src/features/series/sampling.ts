// Counts what tasks do, and adds that to each range's current bucket.
import type { QuestionOf } from "../../handlers/feature.js";
import { forbidden } from "../../handlers/questions.js";
import { covers, type Grants } from "../../protocol/access.js";
import { CPU, plainAmount } from "../../protocol/resources.js";
import { addSums, noSums, RANGE_NAMES, RANGES, type SeriesPart, type Sums } from "../../protocol/series.js";
import type { Attempt, Task } from "../../state/records.js";
import type { SeriesTables } from "./state.js";

export const [FINISHED, FAILED, STARTED, WAITED, READY, CPU_TIME] = [0, 1, 2, 3, 4, 5] as const;
/** Further nodes, or queues, of one bucket are counted together. */
const MOST_NAMES = 100;
const OTHERS = "(others)";
/** After a longer gap between samples, no leader was there to measure. */
const LONGEST_SAMPLE = 10_000;

function add(to: Map<string, Sums>, name: string, field: number, amount: number): void {
  let sums = to.get(name);
  if (!sums) to.set(name, (sums = noSums()));
  (sums[field] as number) += amount;
}

export function count(tables: SeriesTables, task: Task, attempt: Attempt | undefined, field: number, amount = 1): void {
  add(tables.unsampled.queues, task.spec.job.profile.queue, field, amount);
  if (attempt) add(tables.unsampled.nodes, attempt.node.profile.name, field, amount);
}

function measureLevels({ unsampled, now, jobs, nodes }: SeriesTables): void {
  const millis = now - unsampled.since > LONGEST_SAMPLE ? 0 : now - unsampled.since;
  const integrate = (to: Map<string, Sums>, name: string, field: number, level: number): void =>
    level * millis > 0 ? add(to, name, field, Math.round(level * millis)) : undefined;
  for (const { profile, taskSets, own } of jobs.values()) {
    for (const { ready } of taskSets.values()) integrate(unsampled.queues, profile.queue, READY, ready);
    integrate(unsampled.queues, profile.queue, CPU_TIME, plainAmount(CPU, own.used.get(CPU) ?? 0));
  }
  for (const { profile, used } of nodes.values())
    integrate(unsampled.nodes, profile.name, CPU_TIME, plainAmount(CPU, used.get(CPU) ?? 0));
}

function merge(to: Map<string, Sums>, from: Map<string, Sums>): void {
  for (const [given, sums] of from) {
    const name = to.size < MOST_NAMES || to.has(given) ? given : OTHERS;
    to.set(name, addSums(sums, to.get(name) ?? noSums()));
  }
}

/** An idle cluster writes nothing. */
export function sample(tables: SeriesTables): void {
  const { unsampled, buckets, now } = tables;
  measureLevels(tables);
  unsampled.since = now;
  if (unsampled.nodes.size + unsampled.queues.size === 0) return;
  for (const range of RANGE_NAMES) {
    const start = Math.ceil(now / RANGES[range].step - 1) * RANGES[range].step;
    const id = `${range} ${start}`;
    if (!buckets.has(id))
      for (const old of buckets.values()) if (old.start + RANGES[old.range].length < now) buckets.delete(old);
    const bucket = buckets.edit(
      buckets.get(id) ?? buckets.add({ id, range, start, nodes: new Map(), queues: new Map() }),
    );
    merge(bucket.nodes, unsampled.nodes);
    merge(bucket.queues, unsampled.queues);
  }
  unsampled.nodes.clear();
  unsampled.queues.clear();
}

export function readSeries(tables: SeriesTables, { filter }: QuestionOf<"series">, grants: Grants | null): SeriesPart {
  const { range, node, queue } = filter;
  if (queue !== undefined && grants && !covers(grants.see, queue)) throw forbidden("see", `Queue ${queue}`);
  const isWanted = (name: string): boolean =>
    node !== undefined ? name === node : queue === undefined || covers([queue], name);
  const points = [...tables.buckets.values()]
    .filter((bucket) => bucket.range === range)
    .map(({ start, nodes, queues }): SeriesPart["points"][number] => [
      start,
      [...(node === undefined ? queues : nodes)].reduce(
        (sum, [name, sums]) => (isWanted(name) ? addSums(sum, sums) : sum),
        noSums(),
      ),
    ]);
  return { until: tables.unsampled.since || tables.now, points };
}
