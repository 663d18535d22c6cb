import type { Batcher } from "../../link/batcher.js";
import type { Millis } from "../../protocol/ids.js";
import { USAGE_INTERVAL } from "../../protocol/usage.js";
import type { NodeConfig } from "./config.js";
import type { Pool } from "./executors/pool.js";
import type { Cache } from "./objects/cache.js";
import { Machine } from "./resources/machine.js";

/** Long enough for the rates to mean something. */
const FIRST_REPORT: Millis = 250;

/** Tells the core again and again what the node uses, and expires old logs. Gives a function that ends it. */
export function reportUsage(config: NodeConfig, pool: Pool, cache: Cache, batcher: Batcher): () => void {
  const machine = new Machine(config.folder, config.cgroup);
  let timer = setTimeout(report, FIRST_REPORT).unref();
  function report(): void {
    timer = setTimeout(report, USAGE_INTERVAL).unref();
    config.logs.expire();
    const executors = pool.measureAll();
    // During an outage they would only pile up.
    if (batcher.waited > USAGE_INTERVAL / 2) return;
    const usage = { ...machine.measure(), cache: { used: cache.size, total: cache.capacity }, executors };
    batcher.push({ type: "usage", usage });
  }
  return () => clearTimeout(timer);
}
