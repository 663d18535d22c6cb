// Every metric, with its type and meaning.
import { AggregatorRegistry, type Registry } from "prom-client";
import { BUCKET_MILLIS, type Histogram } from "../../protocol/views.js";

export const FAMILIES = {
  heddle_replica_info: ["gauge", "1, with the version of the replica."],
  heddle_replica_memory_bytes: ["gauge", "The resident memory of the replica."],
  heddle_replica_cpu_seconds_total: ["counter", "The CPU time of the replica."],
  heddle_partition_has_holder: ["gauge", "Whether any replica holds the partition. Every replica says so."],
  heddle_partition_answering: ["gauge", "Whether the holder answered in time; 0 while it loads the partition."],
  heddle_takeovers_total: ["counter", "How often the lock of the partition was taken after the first time."],
  heddle_tasks: ["gauge", "Unfinished tasks, by state."],
  heddle_tasks_ended_total: ["counter", "Tasks that have ended, by outcome."],
  heddle_task_wait_seconds: ["histogram", "From ready to sent to a node."],
  heddle_task_run_seconds: ["histogram", "How long finished tasks ran."],
  heddle_inbox_lag_seconds: ["gauge", "How long the last input had been in the inbox."],
  heddle_commit_seconds: ["histogram", "How long commits to Redis took."],
  heddle_scheduling_seconds: ["histogram", "How long the steps took in which the leader decides."],
  heddle_handler_seconds_total: ["counter", "The time of those steps, by the kind of message or the phase."],
  heddle_event_loop_lag_seconds: ["histogram", "How late the timers of the leader were."],
  heddle_run_records_dropped_total: ["counter", "Records of runs that S3 did not take in time."],
  heddle_locality_hits_total: ["counter", "Large inputs that were on the node of their task."],
  heddle_locality_misses_total: ["counter", "Large inputs that were not on the node of their task."],
  heddle_transfers_total: ["counter", "Fetches of large objects by nodes, by source."],
  heddle_transfer_bytes_total: ["counter", "Bytes that nodes have fetched, by source."],
  heddle_objects: ["gauge", "Objects, with those that tasks have yet to make."],
  heddle_object_bytes: ["gauge", "The size of all objects."],
  heddle_redis_memory_bytes: ["gauge", "The memory that Redis uses."],
  heddle_redis_limit_bytes: ["gauge", "The limit on the memory of Redis that heddle keeps to."],
  heddle_deployments_paused: ["gauge", "Deployments whose new messages wait in their broker, by cause."],
  heddle_cleanup_failures_total: ["counter", "How often S3 did not delete or list blobs."],
  heddle_jobs: ["gauge", "Jobs, by state."],
  heddle_actors: ["gauge", "Actors, by state."],
  heddle_nodes: ["gauge", "Nodes, by state."],
  heddle_nodes_idle: ["gauge", "Nodes with no task, actor or bundle that are not leaving."],
  heddle_node_capacity: ["gauge", "What a node offers."],
  heddle_node_allocated: ["gauge", "What is allocated on a node."],
  heddle_node_measured: ["gauge", "The CPUs, memory and disk that the machine of a node uses."],
  heddle_placement_groups: ["gauge", "Placement groups, by state."],
  heddle_resource_capacity: ["gauge", "What the nodes offer."],
  heddle_resource_used: ["gauge", "What is in use on the nodes."],
  heddle_tenant_queues: ["gauge", "Tenant queues, by state."],
  heddle_tenant_used: ["gauge", "What a tenant queue and those below it use."],
  heddle_tenant_guaranteed: ["gauge", "The guarantee of a tenant queue."],
  heddle_tenant_max: ["gauge", "The max of a tenant queue."],
  heddle_demand_unmet: ["gauge", "What the tasks and groups need that more nodes would let run."],
  heddle_demand_unmet_shapes: ["gauge", "How many allocations of a shape are unmet, for the most wanted shapes."],
  heddle_demand_minimum: ["gauge", "What users want the nodes to be able to hold."],
  heddle_demand_wanted: ["gauge", "The larger of the minimum, and what is in use plus what is unmet."],
} as const satisfies Record<`heddle_${string}`, readonly ["gauge" | "counter" | "histogram", string]>;

type Family = keyof typeof FAMILIES;
type Labels = Record<string, string>;

/** The samples of one scrape. Those with the same labels are added up. */
export class Samples {
  constructor(
    private readonly common: Labels = {},
    private readonly values = new Map<Family, { metricName: string; labels: Labels; value: number }[]>(),
  ) {}

  /** Adds to the same samples, each with these labels too. */
  with(labels: Labels): Samples {
    return new Samples({ ...this.common, ...labels }, this.values);
  }

  add(family: Family, value: number, labels: Labels = {}, suffix = ""): void {
    const sample = { metricName: family + suffix, labels: { ...this.common, ...labels }, value };
    if (!this.values.get(family)?.push(sample)) this.values.set(family, [sample]);
  }

  /** A state that no row is in is there too, as 0. */
  countStates(family: Family, states: readonly string[] = [], rows: { state: string }[]): void {
    for (const state of states) this.add(family, rows.filter((row) => row.state === state).length, { state });
  }

  addHistogram(family: Family, { counts, sum }: Histogram): void {
    let count = 0;
    for (const [index, inBucket] of counts.entries()) {
      const bound = BUCKET_MILLIS[index];
      this.add(family, (count += inBucket), { le: bound === undefined ? "+Inf" : `${bound / 1000}` }, "_bucket");
    }
    this.add(family, sum / 1000, {}, "_sum");
    this.add(family, count, {}, "_count");
  }

  /** The figures are counted elsewhere, and this is how prom-client takes such: its histograms cannot be set. */
  toRegistry(): Registry {
    const metrics = [...this.values].map(([name, values]) => {
      const [type, help] = FAMILIES[name];
      return { name, type, help, values, aggregator: "sum" };
    });
    return AggregatorRegistry.aggregate([metrics]);
  }
}
