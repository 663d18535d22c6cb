import { clip } from "../../protocol/thrown.js";
import { unscoped } from "../../state/durable.js";
import { readRow, readRows } from "../../store/deployments.js";
import { withDeadLetters, withStore } from "../session.js";
import type { Store } from "../session.js";
import { formatTable, formatTime } from "../table.js";

interface Listing {
  data: object[];
  header: string[];
  rows: (string | number)[][];
}

export function shortVersion(hash: string): string {
  return hash.slice(0, 12);
}

async function deployments({ redis, cluster }: Store): Promise<Listing> {
  const listing: Listing = {
    data: [],
    header: ["NAME", "VERSION", "", "DEPLOYED", "PARTITION", "QUEUE", "TASKS"],
    rows: [],
  };
  for await (const { keys, id: name, row } of readRows(redis, cluster, "deployments")) {
    const { partition } = keys;
    const queue = (await readRow(redis, keys, "jobs", row[0]))?.[0].queue ?? "";
    const hasCredit = !(await readRow(redis, keys, "throttles", name));
    const versions = row[1].map(({ hash, deployedAt, tasks }) => ({
      version: hash,
      deployedAt: formatTime(deployedAt),
      tasks: tasks.map(([task]) => task),
    }));
    listing.data.push({ name, partition, queue, hasCredit, version: versions[0]?.version, versions });
    versions.forEach(({ version, deployedAt, tasks }, index) => {
      const state = index > 0 ? "" : hasCredit ? "current" : "current, out of credit";
      listing.rows.push([name, shortVersion(version), state, deployedAt, partition, queue, clip(tasks.join(", "), 60)]);
    });
  }
  return listing;
}

async function schedules({ redis, cluster }: Store): Promise<Listing> {
  const listing: Listing = {
    data: [],
    header: ["NAME", "TASK", "CRON", "ZONE", "OVERLAP", "NEXT", "PARTITION", "QUEUE"],
    rows: [],
  };
  for await (const { keys, id, row } of readRows(redis, cluster, "schedules")) {
    const [queue, name] = unscoped(id);
    const [, { cron, tz, overlap }, spec, , , , due, last] = row;
    const shown = {
      name,
      task: spec.name,
      cron,
      tz,
      overlap,
      next: due === null ? null : formatTime(due),
      partition: keys.partition,
      queue,
    };
    listing.data.push({ ...shown, lastKey: last && unscoped(last)[1] });
    listing.rows.push(Object.values(shown).map((cell) => cell ?? "never"));
  }
  return listing;
}

function deadLetters(store: Store): Promise<Listing> {
  return withDeadLetters(store, async (letters) => {
    const listing: Listing = { data: [], header: ["ID", "TIME", "BROKER", "KEY", "REASON"], rows: [] };
    for await (const { id, broker, key, reason, body } of letters.all()) {
      const at = formatTime(Number.parseInt(id));
      const content =
        body instanceof Uint8Array ? { message: Buffer.from(body).toString() } : { blob: body.key, size: body.size };
      listing.data.push({ id, time: at, broker, key, reason, ...content });
      listing.rows.push([id, at, broker, clip(key ?? "", 40), reason]);
    }
    return listing;
  });
}

const LISTS = { deployments, schedules, "dead-letters": deadLetters };

export async function list(what: keyof typeof LISTS, { json }: { json?: boolean }): Promise<number> {
  const { data, header, rows } = await withStore(LISTS[what]);
  console.log(json ? JSON.stringify(data, null, 2) : formatTable(header, rows, `No ${what.replace("-", " ")}.`));
  return 0;
}
