/** What a cluster keeps with no driver and no node. Only what users put in `kv` is unbounded. */
const LASTING =
  /^[^:]+:(cluster|generations|secret|config|check|partitions|replicas|reply-queues|(batches|submit):[a-z-]+|\{.+\}:(lock|meta|inbox|departures|totals|config|tenants|nodeSettings|topics|buckets|closedRecords|segments|kv|events:[a-z]+))$/;

/** The keys that belong to some driver, node or job, and will not expire by themselves. */
export async function strayKeys(redis, cluster) {
  const keys = (await redis.keys(`${cluster}:*`)).filter((key) => !LASTING.test(key));
  const lives = await Promise.all(keys.map((key) => redis.pttl(key)));
  return keys.filter((_, index) => lives[index] === -1);
}
