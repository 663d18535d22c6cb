// A partition's tables in Redis: reading them, and the one call that changes them.
import type { Redis } from "ioredis";
import type { Effects } from "../handlers/outbox.js";
import { pack } from "../protocol/wire.js";
import { TABLE_NAMES } from "../state/stored.js";
import type { TableChanges, TableName } from "../state/stored.js";
import { pageOperands } from "./events.js";
import type { PartitionKeys } from "./keys.js";
import { LEASE } from "./lease.js";
import type { Lease } from "./lease.js";
import { joinOperands } from "./operands.js";
import type { Operand } from "./operands.js";
import { runScript } from "./redis.js";

const SLICE_ROWS = 2000;
/** How long a last letter waits for its reader. */
const LAST_LETTER_MILLIS = 60_000;

export interface Position {
  commit: number;
  /** The id of the last inbox entry that is in the tables. */
  cursor: string;
}

export type AddRow = (table: TableName, id: string, row: Buffer) => void;

export function appendToInbox(redis: Redis, keys: PartitionKeys, envelope: Buffer): Promise<string> {
  return runScript(redis, "append", [keys.inbox], [envelope]);
}

export async function readPosition(redis: Redis, keys: PartitionKeys): Promise<Position> {
  const [commit, cursor] = await redis.hmget(keys.meta, "commit", "cursor");
  return { commit: Number(commit ?? 0), cursor: cursor ?? "0-0" };
}

/** Reads in slices, between which the lease is renewed. Only the lock's holder sees a consistent whole. */
export async function scanTables(redis: Redis, keys: PartitionKeys, add: AddRow, signal: AbortSignal): Promise<void> {
  for (const table of TABLE_NAMES) {
    const scan = (cursor: string): Promise<[Buffer, Buffer[]]> =>
      redis.hscanBuffer(keys.table(table), cursor, "COUNT", SLICE_ROWS);
    for (let next: ReturnType<typeof scan> | null = scan("0"); next;) {
      const [cursor, rows]: [Buffer, Buffer[]] = await next;
      signal.throwIfAborted();
      // Redis reads the next slice while this one is decoded, which may throw.
      next = cursor.toString() === "0" ? null : scan(cursor.toString());
      next?.catch(() => {});
      for (let i = 0; i < rows.length; i += 2) add(table, (rows[i] as Buffer).toString(), rows[i + 1] as Buffer);
    }
  }
}

/** Reads in one transaction, which needs no lock but keeps Redis busy for as long as it takes. */
export async function snapshotTables(redis: Redis, keys: PartitionKeys, add: AddRow): Promise<void> {
  const transaction = redis.multi();
  for (const table of TABLE_NAMES) transaction.hgetallBuffer(keys.table(table));
  const replies = (await transaction.exec()) ?? [];
  TABLE_NAMES.forEach((table, index) => {
    const [error, rows] = replies[index] ?? [new Error("The transaction was aborted.")];
    if (error) throw error;
    for (const [id, row] of Object.entries(rows as Record<string, Buffer>)) add(table, id, row);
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
