import { lastEvents } from "../../client/events.js";
import type { Topic } from "../../protocol/events.js";
import { readRow } from "../../store/deployments.js";
import { readEvents } from "../../store/events.js";
import { PartitionKeys } from "../../store/keys.js";
import { printOutcome } from "../output.js";
import { checkPartition, withSession } from "../../cluster/admin/session.js";
import { formatTable } from "../table.js";

interface HistoryFlags {
  limit: number;
  partition: string;
  json?: boolean;
}

/** It reads Redis alone, so it also works while no scheduler runs. */
export function history(topic: Topic, { limit, partition, json }: HistoryFlags): Promise<void> {
  return withSession(async (session) => {
    const { redis, cluster } = session;
    await checkPartition(session, partition);
    const keys = new PartitionKeys(cluster, partition);
    const [last = 0] = (await readRow(redis, keys, "topics", topic)) ?? [];
    const source = { events: (_: Topic, after: number) => readEvents(redis, keys, topic, after) };
    const events = await lastEvents(source, topic, limit, last);
    const rows = events.map(({ at, type, cursor, ...details }) => [
      cursor,
      at.toISOString(),
      type,
      Object.entries(details)
        .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
        .join(" "),
    ]);
    printOutcome(json, events, () => formatTable(["CURSOR", "TIME", "EVENT", "DETAILS"], rows, "No events."));
  });
}
