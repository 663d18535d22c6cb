import { crc32 } from "node:zlib";
import { ConnectionError, ObjectLostError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Blob } from "../protocol/messages.js";
import { piecesOf } from "./files.js";
import { pause } from "./time.js";

/** How long an upload or a fetch outlasts an outage of the blob store. */
const PATIENCE: Millis = 10 * 60_000;

export interface ListedBlob {
  key: string;
  size: number;
  modified: Millis;
}

export interface External {
  /** `tag` changes with the object's content. */
  describe(url: string): Promise<{ tag: string; size: number }>;
  download(url: string, path: string, signal?: AbortSignal): Promise<void>;
  upload(url: string, path: string, signal?: AbortSignal): Promise<void>;
  /** The rest of each key that starts as the address does. */
  list(url: string, signal?: AbortSignal): Promise<string[]>;
}

/** Where large values live. A `ConnectionError` may pass; any other will not. */
export interface Blobs {
  /** Stores the bytes, or the file at that path. Nothing is left of a put that is aborted. */
  put(blob: Blob, source: Uint8Array | string, signal?: AbortSignal): Promise<void>;
  get(blob: Blob, signal?: AbortSignal): Promise<Uint8Array>;
  download(blob: Blob, path: string, signal?: AbortSignal): Promise<void>;
  /** Users' own `s3://` objects. */
  readonly external: External;
  delete(keys: string[]): Promise<void>;
}

export function describeBytes(key: string, bytes: Uint8Array): Blob {
  return { key, size: bytes.length, crc32: crc32(bytes) };
}

export function verify(blob: Blob, size: number, checksum: number): void {
  if (size === blob.size && checksum === blob.crc32) return;
  throw new ObjectLostError(`Blob ${blob.key} is damaged: its size or checksum is not what was stored.`);
}

export async function describeFile(path: string, signal?: AbortSignal): Promise<Pick<Blob, "size" | "crc32">> {
  const found = { size: 0, crc32: 0 };
  for await (const piece of piecesOf(path)) {
    signal?.throwIfAborted();
    found.size += piece.length;
    found.crc32 = crc32(piece, found.crc32);
  }
  return found;
}

/** Passes a blob's chunks on, and throws at their end unless they are what was stored. */
export async function* verified(blob: Blob, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let size = 0;
  let checksum = 0;
  for await (const chunk of chunks) {
    size += chunk.length;
    if (size > blob.size) break;
    checksum = crc32(chunk, checksum);
    yield chunk;
  }
  verify(blob, size, checksum);
}

/** Tries a transfer again until the store is back. `onWait` hears of the first failure. */
export async function patiently<T>(
  transfer: () => Promise<T>,
  signal?: AbortSignal,
  onWait?: (error: ConnectionError) => void,
  patience = PATIENCE,
): Promise<T> {
  const deadline = performance.now() + patience;
  for (let tries = 0; ; tries++) {
    signal?.throwIfAborted();
    try {
      return await transfer();
    } catch (error) {
      signal?.throwIfAborted();
      if (!(error instanceof ConnectionError) || performance.now() > deadline) throw error;
      if (tries === 0) onWait?.(error);
      await pause(Math.min(2000, 100 * 2 ** tries), signal);
    }
  }
}
