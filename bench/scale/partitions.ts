// The same number of tasks over one, two and four partitions, each with a node and a driver of its own.
import { Redis } from "ioredis";
import { claimFolder } from "../../src/cluster/services/folder.js";
import { beside, heddleRun, runProgram, startNode, withStack } from "../programs.js";
import { usageOf } from "../usage.js";
import type { Row } from "./index.js";

const TASKS = 120_000;

function measure(count: number): Promise<Row> {
  return withStack({ nodes: 0, cpus: 1 }, async ({ env, pids }) => {
    const folder = claimFolder(undefined, "bench");
    const redis = new Redis(env.HEDDLE_REDIS_URL!);
    const names = Array.from({ length: count }, (_, index) => (index === 0 ? "default" : `p${index}`));
    const nodes = names.map((name) => startNode(name, ["--partition", name], folder.path, env));
    const redisPid = Number(/process_id:(\d+)/.exec(await redis.info("server"))![1]);
    const cpuSeconds = () => [pids.schedulers[0]!, redisPid].map((pid) => usageOf(pid).cpuSeconds);
    const run = (tasks: number) =>
      Promise.all(
        names.map((name) =>
          runProgram("A driver", heddleRun([beside("scale/partition-driver.ts"), name, `${tasks / count}`], env)),
        ),
      );
    try {
      await run(40_000);
      const before = cpuSeconds();
      await run(TASKS);
      const [replica, store] = cpuSeconds().map((now, index) => ((1e6 * (now - before[index]!)) / TASKS).toFixed(0));
      return [`CPU time for each task, with ${count}`, `${replica} µs of the replica, ${store} µs of Redis`];
    } finally {
      redis.disconnect();
      await Promise.all(nodes.map((node) => node.stop()));
      await folder.release();
    }
  });
}

export async function partitions(): Promise<Row[]> {
  return [await measure(1), await measure(2), await measure(4)];
}
