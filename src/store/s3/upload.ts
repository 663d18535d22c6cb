// Sends one object to S3, from memory or from a file, in one PUT or in parts.
import { createHash } from "node:crypto";
import type { Readable } from "node:stream";
import { setImmediate as nextTurn } from "node:timers/promises";
import {
  AbortMultipartUploadCommand,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  PutObjectCommand,
  UploadPartCommand,
} from "@aws-sdk/client-s3";
import type { S3Client } from "@aws-sdk/client-s3";
import pLimit from "p-limit";
import { ObjectLostError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import { KIB, MIB } from "../../protocol/units.js";
import { patiently } from "../../support/blobs.js";
import { piecesOf } from "../../support/files.js";
import { deferred, tryWithin } from "../../support/time.js";
import { PacedBody } from "./body.js";
import { isRefusal } from "./errors.js";

/** From this size on a failure repeats only one part. S3 takes at most 5 GiB in one PUT. */
export const MULTIPART_FROM = 128 * MIB;
const LEAST_PART = 64 * MIB;
const MOST_PARTS = 10_000;
const PARTS_AT_ONCE = 2;
/** After this long the caller hears of an outage, and starts again. */
const PART_PATIENCE: Millis = 60_000;

export interface Upload {
  client: S3Client;
  place: { Bucket: string | undefined; Key: string | undefined };
  /** The bytes, or a file's path. */
  source: Uint8Array | string;
  size: number;
  /** If it is known, it spares a pass over the bytes. */
  crc32?: number | undefined;
  signal: AbortSignal | undefined;
  /** Makes the errors of a request into heddle's. */
  call<T>(request: () => Promise<T>): Promise<T>;
  /** Hears of an object that has landed although its upload was aborted. */
  onLate(): Promise<void>;
}

function* slices(bytes: Uint8Array): Generator<Uint8Array> {
  for (let at = 0; at < bytes.length; at += MIB) yield bytes.subarray(at, at + MIB);
}

function piecesIn(
  source: Upload["source"],
  start: number,
  length: number,
): AsyncIterable<Uint8Array> | Iterable<Uint8Array> {
  const end = start + length;
  return typeof source === "string" ? piecesOf(source, start, end) : slices(source.subarray(start, end));
}

type Checksum = { ContentMD5: string } | { ChecksumCRC32: string };

/** Those whose server has refused a CRC-32. */
const needMd5 = new WeakSet<S3Client>();

/** Of S3's checksums, only this one is verified by every server that speaks its protocol. */
async function md5Of({ source, signal }: Upload, start: number, length: number): Promise<string> {
  const md5 = createHash("md5");
  for await (const piece of piecesIn(source, start, length)) {
    md5.update(piece);
    if (length > MIB) await nextTurn();
    signal?.throwIfAborted();
  }
  return md5.digest("base64");
}

/** Sends a range of the source as the body of a request. */
async function sendRange<T>(
  upload: Upload,
  start: number,
  length: number,
  send: (
    body: { Body: Readable | Uint8Array; ContentLength: number } & Checksum,
    abortSignal: AbortSignal,
  ) => Promise<T>,
): Promise<T> {
  const { source, crc32, signal, call, onLate } = upload;
  const checksum: Checksum =
    crc32 === undefined
      ? { ContentMD5: await md5Of(upload, start, length) }
      : { ChecksumCRC32: Buffer.from(crc32.toString(16).padStart(8, "0"), "hex").toString("base64") };
  signal?.throwIfAborted();
  let taken = 0;
  async function* pieces(): AsyncGenerator<Uint8Array> {
    for await (const piece of piecesIn(source, start, length)) {
      taken += piece.length;
      yield piece;
    }
    if (taken < length)
      throw new ObjectLostError("The file became shorter while it was read. Store it when it is whole.");
  }
  const body = new PacedBody(pieces());
  const stop = new AbortController();
  const sent = send({ Body: length > 0 ? body : new Uint8Array(0), ContentLength: length, ...checksum }, stop.signal);
  const hangUp = (): void => (stop.abort(), void body.destroy());
  const givenUp = deferred<never>();
  const abort = (): void => givenUp.reject(signal?.reason);
  body.on("error", givenUp.reject);
  signal?.addEventListener("abort", abort);
  try {
    return await call(() => Promise.race([sent, givenUp.promise]));
  } catch (error) {
    // Hanging up does not stop a body that has left whole, and it might land after the core's deletion.
    if (signal?.aborted && taken === length) sent.then(onLate).catch(hangUp);
    else hangUp();
    throw error;
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

async function uploadInParts(upload: Upload): Promise<void> {
  const { client, place, size, call } = upload;
  const { UploadId } = await call(() => client.send(new CreateMultipartUploadCommand(place)));
  const target = { ...place, UploadId };
  const failed = new AbortController();
  const signal = AbortSignal.any([failed.signal, ...(upload.signal ? [upload.signal] : [])]);
  const partSize = Math.max(LEAST_PART, Math.ceil(size / MOST_PARTS));
  const sendPart = async (index: number): Promise<{ PartNumber: number; ETag: string | undefined }> => {
    const [PartNumber, start] = [index + 1, index * partSize];
    const send = (): Promise<{ ETag?: string }> =>
      sendRange(
        { ...upload, crc32: undefined, signal, onLate: async () => {} },
        start,
        Math.min(partSize, size - start),
        (body, abortSignal) => client.send(new UploadPartCommand({ ...target, ...body, PartNumber }), { abortSignal }),
      );
    return { PartNumber, ETag: (await patiently(send, signal, undefined, PART_PATIENCE)).ETag };
  };
  try {
    const limit = pLimit(PARTS_AT_ONCE);
    const Parts = await Promise.all(
      Array.from({ length: Math.ceil(size / partSize) }, (_, index) => limit(sendPart, index)),
    );
    signal.throwIfAborted();
    await call(() => client.send(new CompleteMultipartUploadCommand({ ...target, MultipartUpload: { Parts } })));
  } catch (error) {
    failed.abort();
    // What cannot be aborted now, the janitor finds.
    await tryWithin(2000, client.send(new AbortMultipartUploadCommand(target)));
    throw error;
  }
  if (!signal.aborted) return;
  await tryWithin(2000, upload.onLate());
  signal.throwIfAborted();
}

export async function sendObject(upload: Upload): Promise<void> {
  const { client, place, size } = upload;
  if (size >= MULTIPART_FROM) return uploadInParts(upload);
  let wasRefused = false;
  const put = (crc32: number | undefined): Promise<unknown> =>
    sendRange({ ...upload, crc32 }, 0, size, (body, abortSignal) =>
      client.send(new PutObjectCommand({ ...place, ...body }), { abortSignal }).catch((error: unknown) => {
        wasRefused = isRefusal(error);
        throw error;
      }),
    );
  // An MD5 of less takes no time.
  const crc32 = size < 64 * KIB || needMd5.has(client) ? undefined : upload.crc32;
  try {
    await put(crc32);
  } catch (error) {
    if (crc32 === undefined || !wasRefused) throw error;
    await put(undefined);
    needMd5.add(client);
  }
}
