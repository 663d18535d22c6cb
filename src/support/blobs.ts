import { crc32 } from "node:zlib";
import { ConnectionError, ObjectLostError } from "../protocol/errors.js";
import type { Millis } from "../protocol/ids.js";
import type { Blob } from "../protocol/messages.js";
import { pause } from "./time.js";

/** How long an upload or a fetch outlasts an outage of the blob store. */
const PATIENCE: Millis = 10 * 60_000;

export interface ListedBlob {
  key: string;
  size: number;
  modified: Millis;
}

/** Where large values live. A `ConnectionError` may pass; an `ObjectLostError` will not. */
export interface Blobs {
  /** Stores the bytes, or the file at that path. Nothing is left of a put that is aborted. */
  put(blob: Blob, source: Uint8Array | string, signal?: AbortSignal): Promise<void>;
  get(blob: Blob, signal?: AbortSignal): Promise<Uint8Array>;
  download(blob: Blob, path: string, signal?: AbortSignal): Promise<void>;
  /** Copies a user's own `s3://` object to a file. */
  downloadExternal(url: string, path: string, signal?: AbortSignal): Promise<void>;
  delete(keys: string[]): Promise<void>;
  list(prefix: string): AsyncIterable<ListedBlob[]>;
  close(): void;
}

export function describeBytes(key: string, bytes: Uint8Array): Blob {
  return { key, size: bytes.length, crc32: crc32(bytes) };
}

export function verify(blob: Blob, size: number, checksum: number): void {
  if (size === blob.size && checksum === blob.crc32) return;
  throw new ObjectLostError(`Blob ${blob.key} is damaged: its size or checksum is not what was stored.`);
}

/** Tries a transfer again until the store is back. `onWait` hears of the first failure. */
export async function patiently<T>(
  transfer: () => Promise<T>,
  signal?: AbortSignal,
  onWait?: (error: ConnectionError) => void,
): Promise<T> {
  const deadline = performance.now() + PATIENCE;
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
