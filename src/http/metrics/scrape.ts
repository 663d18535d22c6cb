import type { Registry } from "prom-client";
import type { Millis } from "../../protocol/ids.js";
import { describeProcess } from "../../replica/dumps/describe.js";
import { PartitionKeys } from "../../store/keys.js";
import { leaderOf } from "../../store/lease.js";
import { within } from "../../support/time.js";
import type { Inspector } from "../inspect/inspector.js";
import { Samples } from "./families.js";
import { addFigures } from "./figures.js";
import { LabelValues } from "./label-values.js";

/** Half of Prometheus's own timeout, so that one partition that loads does not cost the others their samples. */
const TIMEOUT: Millis = 5000;

const labelValues = new Map<string, LabelValues>();

/** A partition's leader, and how often its lock has been taken. */
async function lockOf({ source }: Inspector, partition: string): Promise<[leader: string | null, terms: number]> {
  if (!source.services) return [source.cluster, 1];
  const { redis } = source.services;
  const keys = new PartitionKeys(source.cluster, partition);
  return Promise.all([leaderOf(redis, keys), redis.hget(keys.meta, "fence").then(Number)]);
}

async function addPartition(
  samples: Samples,
  inspector: Inspector,
  partition: string,
  replica: string | undefined,
): Promise<void> {
  const [leader, terms] = await lockOf(inspector, partition);
  samples.add("heddle_partition_has_holder", Number(leader !== null));
  if (leader === null || leader !== (replica ?? leader)) return;
  const answers = await within(
    TIMEOUT,
    Promise.all([
      inspector.tryAsk(partition, { op: "meters" }, null),
      inspector.tryAsk(partition, { op: "status" }, null),
      inspector.tryAsk(partition, { op: "demand" }, null),
    ]),
  );
  // It has been handed over meanwhile.
  if (answers?.some((asked) => asked?.leader !== leader)) return;
  samples.add("heddle_takeovers_total", Math.max(0, terms - 1));
  samples.add("heddle_partition_answering", Number(answers !== undefined));
  const [meters, status, demand] = answers ?? [];
  if (!meters || !status || !demand) return;
  const values = labelValues.get(partition) ?? new LabelValues();
  labelValues.set(partition, values);
  addFigures(samples, { meters: meters.answer, status: status.answer, demand: demand.answer }, values);
}

/** A replica gives only the partitions that it holds, so that sums over replicas are right. What is no replica gives all. */
export async function scrape(inspector: Inspector, replica: string | undefined): Promise<Registry> {
  const samples = new Samples();
  const { version, memory, cpu } = describeProcess();
  samples.add("heddle_replica_info", 1, { version });
  samples.add("heddle_replica_memory_bytes", memory.rss);
  samples.add("heddle_replica_cpu_seconds_total", cpu / 1000);
  const partitions = await inspector.source.partitions();
  await Promise.all(
    partitions.map((partition) => addPartition(samples.with({ partition }), inspector, partition, replica)),
  );
  return samples.toRegistry();
}
