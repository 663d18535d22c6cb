// An embedded cluster's rows, in LMDB. They are the same as in Redis, and a commit is one transaction.
import { open, type RootDatabase } from "lmdb";
import { UsageError } from "../protocol/errors.js";
import { digest } from "../protocol/values/hash.js";
import { packRow, unpackRow } from "../protocol/wire/wire.js";
import { FORMAT_VERSION, type TableChanges } from "../state/stored.js";
import type { RowReader } from "./partition.js";

const FORMAT = Buffer.from("format");

const LONGEST_PLAIN_ID = 150;

/** LMDB limits a key's length, so a long id is hashed. Plain ones keep a job's rows on few pages. */
function keyOf(table: string, id: string): Buffer {
  return Buffer.from(id.length <= LONGEST_PLAIN_ID ? `${table}:=${id}` : `${table}:#${digest(id)}`);
}

export class DiskStore {
  private readonly db: RootDatabase<Buffer, Buffer>;
  private hasFailed = false;

  /** Only one process may have it at a time. */
  constructor(path: string) {
    this.db = open<Buffer, Buffer>({ path, encoding: "binary", keyEncoding: "binary" });
    const format = Number(this.db.get(FORMAT) ?? FORMAT_VERSION);
    if (format <= FORMAT_VERSION) return;
    void this.close();
    throw new UsageError(
      `${path} has format ${format}, which a later release wrote. Upgrade heddle, or give it another persist.`,
    );
  }

  get isEmpty(): boolean {
    return !this.db.doesExist(FORMAT);
  }

  read(reader: RowReader): void {
    for (const table of reader.tableNames) {
      for (const { value } of this.db.getRange({ start: Buffer.from(`${table}:`), end: Buffer.from(`${table};`) })) {
        const [id, row] = unpackRow(Buffer.from(value)) as [string, Uint8Array];
        reader.add(table, id, Buffer.from(row));
      }
    }
  }

  /** Once it has resolved, the changes outlast the process. If it rejects, none of them is made. */
  async commit(changes: TableChanges[]): Promise<void> {
    const { db } = this;
    const isNew = this.isEmpty;
    const write = (): void => {
      if (isNew) void db.put(FORMAT, Buffer.from(`${FORMAT_VERSION}`));
      for (const { table, written, deleted } of changes) {
        for (const id of deleted) void db.remove(keyOf(table, id));
        for (let at = 0; at < written.length; at += 2) {
          const id = written[at] as string;
          void db.put(keyOf(table, id), packRow([id, packRow(written[at + 1])]));
        }
      }
    };
    // Its own error only says where the cause is.
    await db.batch(write).catch((error: { commitError?: Promise<never> }) => {
      this.hasFailed = true;
      return error.commitError ?? Promise.reject(error);
    });
  }

  async close(): Promise<void> {
    // It would wait for ever for the failed commit to be flushed.
    if (!this.hasFailed) await this.db.close();
  }
}
