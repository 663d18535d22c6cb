import { hasName, isInQueue } from "../../handlers/views/filters.js";
import { clip } from "../../protocol/thrown.js";
import { unscoped } from "../../state/durable.js";
import { readRow, readRows } from "../../store/deployments.js";
import { formatTime } from "../format.js";
import type { ListFlags } from "../inspect/lists.js";
import { pageBy, printPage } from "../inspect/paging.js";
import { checkPartition } from "../partition.js";
import { withDeadLetters, withStore } from "../session.js";
import type { Store } from "../session.js";
import { formatTable } from "../table.js";

/** One thing that is listed, as JSON and as rows of the table. */
interface Entry {
  key: string;
  data: { name?: string; partition?: string; queue?: string } & Record<string, unknown>;
  rows: (string | number)[][];
}

export function shortVersion(hash: string): string {
  return hash.slice(0, 12);
}

async function deployments({ redis, cluster }: Store): Promise<Entry[]> {
  const entries: Entry[] = [];
  for await (const { keys, id: name, row } of readRows(redis, cluster, "deployments")) {
    const { partition } = keys;
    const queue = (await readRow(redis, keys, "jobs", row[0]))?.[0].queue ?? "";
    const hasCredit = !(await readRow(redis, keys, "throttles", name));
    const versions = row[1].map(({ hash, deployedAt, tasks }) => ({
      version: hash,
      deployedAt: formatTime(deployedAt),
      tasks: tasks.map(([task]) => task),
    }));
    const data = { name, partition, queue, hasCredit, version: versions[0]?.version, versions };
    const rows = versions.map(({ version, deployedAt, tasks }, index) => {
      const state = index > 0 ? "" : hasCredit ? "current" : "current, out of credit";
      return [name, shortVersion(version), state, deployedAt, partition, queue, clip(tasks.join(", "), 60)];
    });
    entries.push({ key: `${partition}/${name}`, data, rows });
  }
  return entries;
}

async function schedules({ redis, cluster }: Store): Promise<Entry[]> {
  const entries: Entry[] = [];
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
    entries.push({
      key: `${keys.partition}/${queue}/${name}`,
      data: { ...shown, lastKey: last && unscoped(last)[1] },
      rows: [Object.values(shown).map((cell) => cell ?? "never")],
    });
  }
  return entries;
}

function deadLetters(store: Store): Promise<Entry[]> {
  return withDeadLetters(store, async (letters) => {
    const entries: Entry[] = [];
    for await (const { id, broker, key, reason, body } of letters.all()) {
      const at = formatTime(Number.parseInt(id));
      const content =
        body instanceof Uint8Array ? { message: Buffer.from(body).toString() } : { blob: body.key, size: body.size };
      entries.push({
        key: id,
        data: { id, time: at, broker, key, reason, ...content },
        rows: [[id, at, broker, clip(key ?? "", 40), reason]],
      });
    }
    return entries;
  });
}

const LISTS = {
  deployments: { read: deployments, header: ["NAME", "VERSION", "", "DEPLOYED", "PARTITION", "QUEUE", "TASKS"] },
  schedules: { read: schedules, header: ["NAME", "TASK", "CRON", "ZONE", "OVERLAP", "NEXT", "PARTITION", "QUEUE"] },
  "dead-letters": { read: deadLetters, header: ["ID", "TIME", "BROKER", "KEY", "REASON"] },
};

/** It reads Redis alone, so it also works while no scheduler runs. */
export function list(what: keyof typeof LISTS, flags: ListFlags): Promise<number> {
  const { read, header } = LISTS[what];
  const { name, queue, partition } = flags;
  const isMatch = ({ data }: Entry): boolean =>
    hasName(name, data.name ?? "") && isInQueue(queue, data.queue) && (!partition || partition === data.partition);
  return printPage<Entry>(
    (use) =>
      withStore(async (store) => {
        if (partition) await checkPartition(store, partition);
        await use(async () => pageBy((await read(store)).filter(isMatch), ({ key }) => key, flags));
      }),
    flags,
    (entries) =>
      formatTable(
        header,
        entries.flatMap(({ rows }) => rows),
        `No ${what.replace("-", " ")}.`,
      ),
    ({ rows }) => rows.map(({ data }) => data),
  );
}
