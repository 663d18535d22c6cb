// Ended keys that have moved to S3. Redis keeps six bytes of each, which say in which archive to look.
import { hash } from "node:crypto";
import type { KeyedInput } from "../../handlers/inputs.js";
import type { ErrorRecord } from "../../protocol/errors.js";
import type { JobId, Millis, ObjectId, TaskId } from "../../protocol/ids.js";
import type { Blob, Range } from "../../protocol/messages.js";
import type { SubmissionTables, Ticket } from "./state.js";

const HASH_BYTES = 6;

export interface Archive {
  readonly kind: "archive";
  readonly id: string;
  /** A list of `ArchivedTicket` as MessagePack. */
  readonly blob: Blob;
  /** Of the ids of the tickets that have not come back. */
  readonly hashes: Uint8Array;
  /** The keys of their large values. */
  readonly blobs: readonly string[];
  /** When the last of them expires. */
  readonly due: Millis;
}

export type ArchivedValue =
  | ["inline", bytes: Uint8Array, contains: ObjectId[]]
  | ["blob", blob: Blob, contains: ObjectId[]]
  | ["packed", pack: ObjectId, range: Range]
  | ["list", members: ObjectId[]]
  | ["alias", target: ObjectId]
  | ["failed", error: ErrorRecord];

export interface ArchivedTicket extends Pick<Ticket, "id" | "job" | "fingerprint" | "use" | "run" | "ttl" | "user"> {
  due: Millis;
  /** The result, and then what it has `exported`. */
  roots: ObjectId[];
  /** Each comes before those that it names. */
  objects: [id: ObjectId, job: JobId, creator: TaskId | null, attempt: number, value: ArchivedValue][];
}

/** An input that waits for its ticket to come back from an archive. */
export interface Recall {
  readonly id: string;
  readonly ticket: string;
  readonly input: KeyedInput;
}

export function ticketHash(id: string): number {
  return hash("sha256", id, "buffer").readUIntBE(0, HASH_BYTES);
}

export function packHashes(hashes: number[]): Uint8Array {
  const bytes = Buffer.alloc(HASH_BYTES * hashes.length);
  hashes.forEach((each, index) => bytes.writeUIntBE(each, HASH_BYTES * index, HASH_BYTES));
  return bytes;
}

export function unpackHashes(packed: Uint8Array): number[] {
  const bytes = Buffer.from(packed.buffer, packed.byteOffset, packed.length);
  return Array.from({ length: bytes.length / HASH_BYTES }, (_, index) =>
    bytes.readUIntBE(HASH_BYTES * index, HASH_BYTES),
  );
}

/** Which archive has each hash, and which blobs archives keep. */
export class ArchiveIndex {
  /** Several, since one Map takes only 2^24 entries. */
  private readonly shards: Map<number, Archive>[] = [];
  readonly blobs = new Set<string>();

  find(hash: number): Archive | undefined {
    return this.shardOf(hash).get(hash);
  }

  set(hash: number, archive: Archive | undefined): void {
    if (archive) this.shardOf(hash).set(hash, archive);
    else this.shardOf(hash).delete(hash);
  }

  private shardOf(hash: number): Map<number, Archive> {
    return (this.shards[hash % 64] ??= new Map());
  }
}

/** Enters (1) or withdraws (-1) an archive in the indexes. */
export function accountArchive(tables: SubmissionTables, archive: Archive, sign: 1 | -1): void {
  const { archived, expiries } = tables;
  for (const each of unpackHashes(archive.hashes)) archived.set(each, sign === 1 ? archive : undefined);
  for (const key of [archive.blob.key, ...archive.blobs]) archived.blobs[sign === 1 ? "add" : "delete"](key);
  if (sign === 1) expiries.add(archive);
}

/** The archive in which a ticket may be. Another id may have the same hash. */
export function archiveOf(tables: SubmissionTables, id: string): Archive | undefined {
  return tables.archives.size > 0 && !tables.tickets.has(id) ? tables.archived.find(ticketHash(id)) : undefined;
}
