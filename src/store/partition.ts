// A partition's tables in Redis: reading them, and the one call that changes them.
import type { Redis } from "ioredis";
import type { Effects } from "../handlers/step-output.js";
import { pack } from "../protocol/wire/wire.js";
import type { TableChanges } from "../state/stored.js";
import { pageOperands } from "./events.js";
import type { PartitionKeys } from "./keys.js";
import { LEASE, type Lease } from "./lease.js";
import { joinOperands, type Operand } from "./operands.js";
import { runScript } from "./redis.js";
import { shardOf } from "./shards.js";

const SLICE_ROWS = 2000;
/** How many entries an inbox takes from senders while it has no leader. */
const MOST_UNREAD = 20_000;
/** How long a last letter waits for its reader. */
const LAST_LETTER_MILLIS = 60_000;

export interface Position {
  commit: number;
  /** The id of the last inbox entry that is in the tables. */
  cursor: string;
}

export interface RowReader {
  /** In the order in which it wants them. */
  readonly tableNames: readonly string[];
  add(table: string, id: string, row: Buffer): void;
}

export function appendToInbox(redis: Redis, keys: PartitionKeys, envelope: Buffer): Promise<string> {
  return runScript(redis, "append", [keys.inbox], [envelope]);
}

/** For senders, which say again what is refused. */
export function sendToInbox(redis: Redis, keys: PartitionKeys, envelope: Buffer, most = MOST_UNREAD): Promise<string> {
  return runScript(redis, "send", [keys.inbox, keys.lock], [envelope, most]);
}

export async function readPosition(redis: Redis, keys: PartitionKeys): Promise<Position> {
  const [commit, cursor] = await redis.hmget(keys.meta, "commit", "cursor");
  return { commit: Number(commit ?? 0), cursor: cursor ?? "0-0" };
}

/** Reads in slices, between which the lease is renewed. Only the leader sees a consistent whole. */
export async function scanTables(
  redis: Redis,
  keys: PartitionKeys,
  reader: RowReader,
  signal: AbortSignal,
): Promise<void> {
  for (const table of reader.tableNames) {
    const scan = (cursor: string): Promise<[Buffer, Buffer[]]> =>
      redis.hscanBuffer(keys.table(table), cursor, "COUNT", SLICE_ROWS);
    for (let next: ReturnType<typeof scan> | null = scan("0"); next;) {
      const [cursor, rows]: [Buffer, Buffer[]] = await next;
      signal.throwIfAborted();
      // Redis reads the next slice while this one is decoded, which may throw.
      next = cursor.toString() === "0" ? null : scan(cursor.toString());
      next?.catch(() => {});
      for (let i = 0; i < rows.length; i += 2) reader.add(table, (rows[i] as Buffer).toString(), rows[i + 1] as Buffer);
    }
  }
}

/** Reads in one transaction, which needs no lock but keeps Redis busy for as long as it takes. */
export async function snapshotTables(redis: Redis, keys: PartitionKeys, reader: RowReader): Promise<void> {
  const transaction = shardOf(redis, keys).multi();
  for (const table of reader.tableNames) transaction.hgetallBuffer(keys.table(table));
  const replies = (await transaction.exec()) ?? [];
  reader.tableNames.forEach((table, index) => {
    const [error, rows] = replies[index] ?? [new Error("The transaction was aborted.")];
    if (error) throw error;
    for (const [id, row] of Object.entries(rows as Record<string, Buffer>)) reader.add(table, id, row);
  });
}

/** Throws if the lock or the position is not this replica's. After any error the outcome is unknown: load again. */
export async function commit(
  redis: Redis,
  { keys, token }: Pick<Lease, "keys" | "token">,
  from: Position,
  cursor: string,
  changes: TableChanges[],
  { letters, departed, history }: Pick<Effects, "letters" | "departed" | "history">,
): Promise<Position> {
  const names = [keys.lock, keys.meta, keys.inbox];
  const args: (string | number | Buffer)[] = [token, from.commit, from.cursor, cursor, LEASE];
  const add = (command: string, key: string, operands: Operand[]): void => {
    names.push(key);
    args.push(command, joinOperands(operands));
  };
  for (const { table, written, deleted } of changes) {
    if (written.length > 0) add("HSET", keys.table(table), written);
    if (deleted.length > 0) add("HDEL", keys.table(table), deleted);
  }
  for (const { address, dead } of departed) if (dead) add("DEL", keys.replies(address), []);
  for (const { address, frame, last } of letters) {
    add("XADD", keys.replies(address), ["*", "f", pack(frame)]);
    if (last) add("PEXPIRE", keys.replies(address), [`${LAST_LETTER_MILLIS}`]);
  }
  for (const each of history) add("HISTORY", keys.events(each.page.topic), pageOperands(each));
  if (names.length === 3 && cursor === from.cursor) return from;
  return { commit: await runScript<number>(redis, "commit", names, args), cursor };
}
