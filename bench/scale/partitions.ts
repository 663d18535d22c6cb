// The same tasks over one to eight partitions of a Redis Cluster, each partition with a node and a driver of its own.
import { claimFolder } from "../../src/cluster/services/folder.js";
import { startStack } from "../../src/cluster/stack.js";
import { startRedisCluster } from "../../test/support/redis-cluster.js";
import { beside, heddleRun, runProgram, startNode } from "../programs.js";
import { usageOf } from "../usage.js";
import type { Row } from "./index.js";

const TASKS = 160_000;
const WARM_UP = 80_000;

async function measure(count: number): Promise<Row> {
  const shards = await startRedisCluster({ replicas: 0 });
  const names = Array.from({ length: count }, (_, index) => (index === 0 ? "default" : `p${index}`));
  // The first shard also has the shared keys.
  await shards.moveSlot("_shared", shards.nodes[0]!);
  for (const [index, name] of names.entries()) await shards.moveSlot(name, shards.nodes[index % 3]!);
  const stack = await startStack({ nodes: 0, schedulers: Math.min(2, count), env: { ...process.env, ...shards.env } });
  const { env, pids } = stack;
  const folder = claimFolder(undefined, "bench");
  const nodes = names.map((name) => startNode(name, ["--partition", name], folder.path, env));
  const groups = [pids.schedulers, ...shards.nodes.map(({ server }) => [server.pid])];
  const cpuSeconds = () => groups.map((group) => group.reduce((sum, pid) => sum + usageOf(pid).cpuSeconds, 0));
  const run = (tasks: number) =>
    Promise.all(
      names.map((name) =>
        runProgram("A driver", heddleRun([beside("scale/partition-driver.ts"), name, `${tasks / count}`], env)),
      ),
    );
  try {
    await run(WARM_UP);
    const before = cpuSeconds();
    await run(TASKS);
    const [replicas = 0, ...stores] = cpuSeconds().map((now, index) => (1e6 * (now - before[index]!)) / TASKS);
    const shares = stores.map((_, shard) => names.filter((_, index) => index % 3 === shard).length / count);
    const each = stores.flatMap((micros, shard) => (shares[shard] ? [(micros / shares[shard]).toFixed(0)] : []));
    return [
      `CPU time for each task, with ${count}`,
      `${replicas.toFixed(0)} µs of the replicas; ${each.join(", ")} µs of its shard`,
    ];
  } finally {
    await Promise.all(nodes.map((node) => node.stop()));
    await stack.stop();
    await Promise.all([shards.stop(), folder.release()]);
  }
}

export async function partitions(): Promise<Row[]> {
  return [await measure(1), await measure(2), await measure(4), await measure(8)];
}
