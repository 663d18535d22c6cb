// The report of the last `heddle check`.
import type { Redis } from "ioredis";
import type { CheckReport } from "../protocol/status.js";
import { clusterKeys } from "./keys.js";

const KEPT_BREACHES = 100;

/** A full Redis refuses it, and a check is wanted most just then. So that costs only the copy. */
export async function saveCheck(redis: Redis, cluster: string, report: CheckReport): Promise<void> {
  const kept = { ...report, breaches: report.breaches.slice(0, KEPT_BREACHES) };
  await redis.set(clusterKeys(redis, cluster).check, JSON.stringify(kept)).catch((error: Error) => {
    if (!error.message.startsWith("OOM")) throw error;
  });
}

export async function lastCheck(redis: Redis, cluster: string): Promise<CheckReport | null> {
  return JSON.parse((await redis.get(clusterKeys(redis, cluster).check)) ?? "null") as CheckReport | null;
}
