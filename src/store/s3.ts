import { createReadStream, createWriteStream } from "node:fs";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { crc32 } from "node:zlib";
import {
  CreateBucketCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  HeadBucketCommand,
  paginateListObjectsV2,
  PutObjectCommand,
  S3Client,
} from "@aws-sdk/client-s3";
import type { BucketLocationConstraint } from "@aws-sdk/client-s3";
import { codeOf, ConnectionError, HeddleError, messageOf, ObjectLostError } from "../protocol/errors.js";
import type { Blob } from "../protocol/messages.js";
import { MIB, show } from "../protocol/units.js";
import { verify } from "../support/blobs.js";
import type { Blobs, ListedBlob } from "../support/blobs.js";
import { SILENT } from "../support/log.js";
import { publicAddress } from "../support/settings.js";
import type { S3Settings } from "../support/settings.js";
import { deferred } from "../support/time.js";

const KEYS_PER_DELETE = 1000;
const OPEN_TIMEOUT = 10_000;

function statusOf(error: unknown): number | undefined {
  return (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode;
}

/** A failure of this machine's disk is not the store's. */
function isLocal(error: unknown): boolean {
  return ["ENOSPC", "EDQUOT", "EFBIG", "EROFS", "EACCES", "ENOENT", "EIO"].includes(codeOf(error) as string);
}

function* slices(bytes: Uint8Array): Generator<Uint8Array> {
  for (let at = 0; at < bytes.length; at += MIB) yield bytes.subarray(at, at + MIB);
}

/** Blobs in a bucket. Each goes up in one PUT, so an upload that is cut short leaves nothing. */
export class S3Blobs implements Blobs {
  private readonly client: S3Client;
  private readonly bucket: { Bucket: string };

  private constructor(private readonly settings: S3Settings) {
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
    const { endpoint, region, credentials, bucket } = settings;
    this.bucket = { Bucket: bucket };
    this.client = new S3Client({
      endpoint,
      region,
      credentials: credentials && { ...credentials },
      forcePathStyle: endpoint !== undefined,
      // Values carry their own checksum, and some servers get the SDK's wrong.
      requestChecksumCalculation: "WHEN_REQUIRED",
      responseChecksumValidation: "WHEN_REQUIRED",
      expectContinueHeader: false,
      // Callers retry, for longer than the SDK would.
      maxAttempts: 1,
      logger: SILENT,
      requestHandler: { connectionTimeout: 5000, socketTimeout: 20_000 },
    });
  }

  /** Makes the bucket if it is missing. */
  static async open(settings: S3Settings): Promise<S3Blobs> {
    const blobs = new S3Blobs(settings);
    try {
      await blobs.ensureBucket();
      return blobs;
    } catch (error) {
      blobs.close();
      const refused = [401, 403].includes(statusOf(error) ?? 0);
      const remedy = refused
        ? "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        : "start it, or correct HEDDLE_S3_ENDPOINT and HEDDLE_S3_BUCKET";
      throw new ConnectionError(`${blobs.describe(error)}: ${remedy}.`);
    }
  }

  async put({ key, size }: Blob, source: Uint8Array | string, signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    let taken = 0;
    async function* pieces(): AsyncGenerator<Uint8Array> {
      const all = typeof source === "string" ? createReadStream(source, { highWaterMark: MIB }) : slices(source);
      for await (const piece of all as AsyncIterable<Uint8Array>) {
        taken += piece.length;
        yield piece;
      }
    }
    // As a stream, the body is not hashed on this thread.
    const Body = Readable.from(pieces(), { objectMode: false });
    const stop = new AbortController();
    const command = new PutObjectCommand({ ...this.bucket, Key: key, Body, ContentLength: size });
    const sent = this.client.send(command, { abortSignal: stop.signal });
    const hangUp = (): void => (stop.abort(), void Body.destroy());
    const givenUp = deferred<never>();
    const abort = (): void => givenUp.reject(signal?.reason);
    Body.on("error", givenUp.reject);
    signal?.addEventListener("abort", abort);
    try {
      await this.call(() => Promise.race([sent, givenUp.promise]));
    } catch (error) {
      // Hanging up does not stop a body that has left whole, and it might land after the core's deletion.
      if (signal?.aborted && taken === size) sent.then(() => this.delete([key])).catch(hangUp);
      else hangUp();
      throw error;
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  get(blob: Blob, signal?: AbortSignal): Promise<Uint8Array> {
    return this.call(async () => {
      const bytes = Buffer.allocUnsafeSlow(blob.size);
      let at = 0;
      for await (const chunk of this.chunks(blob, signal)) at += chunk.copy(bytes, at);
      return bytes;
    });
  }

  download(blob: Blob, path: string, signal?: AbortSignal): Promise<void> {
    return this.call(() => pipeline(this.chunks(blob, signal), createWriteStream(path, { highWaterMark: 4 * MIB })));
  }

  downloadExternal(url: string, path: string, abortSignal?: AbortSignal): Promise<void> {
    const [, Bucket, Key] = /^s3:\/\/([^/]+)\/(.+)$/s.exec(url) ?? [];
    return this.call(async () => {
      const { Body } = await this.client
        .send(new GetObjectCommand({ Bucket, Key }), { abortSignal })
        .catch((error: Error) => {
          const status = statusOf(error) ?? 500;
          if (status >= 500 || status === 408 || status === 429) throw error;
          throw new ObjectLostError(
            `${url} cannot be read (${error.name}): check the address and the node's access to it.`,
          );
        });
      await pipeline(Body as Readable, createWriteStream(path));
    });
  }

  /** An address at which anybody can read the blob for the next `seconds`. */
  async signedUrl({ key }: Blob, contentType: string, seconds: number): Promise<string> {
    const { getSignedUrl } = await import("@aws-sdk/s3-request-presigner");
    const command = new GetObjectCommand({ ...this.bucket, Key: key, ResponseContentType: contentType });
    return getSignedUrl(this.client, command, { expiresIn: seconds });
  }

  async delete(keys: string[]): Promise<void> {
    for (let first = 0; first < keys.length; first += KEYS_PER_DELETE) {
      const Objects = keys.slice(first, first + KEYS_PER_DELETE).map((Key) => ({ Key }));
      await this.call(async () => {
        const command = new DeleteObjectsCommand({ ...this.bucket, Delete: { Objects, Quiet: true } });
        const failed = (await this.client.send(command)).Errors?.find(({ Code }) => Code !== "NoSuchKey");
        if (failed) throw new Error(`${failed.Code} for ${failed.Key}`);
      });
    }
  }

  async *list(prefix: string): AsyncIterable<ListedBlob[]> {
    const pages = paginateListObjectsV2({ client: this.client }, { ...this.bucket, Prefix: prefix });
    for (let page = await this.call(() => pages.next()); !page.done; page = await this.call(() => pages.next())) {
      yield (page.value.Contents ?? []).map(({ Key = "", Size = 0, LastModified }) => ({
        key: Key,
        size: Size,
        modified: LastModified?.getTime() ?? 0,
      }));
    }
  }

  close(): void {
    this.client.destroy();
  }

  private async *chunks(blob: Blob, abortSignal?: AbortSignal): AsyncGenerator<Buffer> {
    const command = new GetObjectCommand({ ...this.bucket, Key: blob.key });
    const { Body } = await this.client.send(command, { abortSignal }).catch((error: Error) => {
      if (error.name !== "NoSuchKey") throw error;
      throw new ObjectLostError(
        `Blob ${blob.key} is not in bucket ${show(this.settings.bucket)}: it was deleted, or its maker uses another bucket.`,
      );
    });
    let size = 0;
    let checksum = 0;
    for await (const chunk of Body as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > blob.size) break;
      checksum = crc32(chunk, checksum);
      yield chunk;
    }
    verify(blob, size, checksum);
  }

  private async ensureBucket(): Promise<void> {
    const options = { abortSignal: AbortSignal.timeout(OPEN_TIMEOUT) };
    try {
      await this.client.send(new HeadBucketCommand(this.bucket), options);
    } catch (error) {
      if (statusOf(error) !== 404) throw error;
      const { region, endpoint } = this.settings;
      const located = !endpoint && region !== "us-east-1";
      const CreateBucketConfiguration = located
        ? { LocationConstraint: region as BucketLocationConstraint }
        : undefined;
      await this.client
        .send(new CreateBucketCommand({ ...this.bucket, CreateBucketConfiguration }), options)
        .catch((cause) => {
          // Another process was quicker.
          if (statusOf(cause) !== 409) throw cause;
        });
    }
  }

  private describe(error: unknown): string {
    const { endpoint, bucket } = this.settings;
    const status = statusOf(error);
    const reason = (error as Error).name === "AbortError" ? "it does not answer" : messageOf(error).replace(/\.$/, "");
    const detail = status && /^Unknown/.test(reason) ? `HTTP ${status}` : reason;
    return `Cannot reach bucket ${show(bucket)} of S3 at ${endpoint ? publicAddress(endpoint) : "AWS"} (${detail})`;
  }

  private async call<T>(request: () => Promise<T>): Promise<T> {
    try {
      return await request();
    } catch (error) {
      throw error instanceof HeddleError || isLocal(error) ? error : new ConnectionError(`${this.describe(error)}.`);
    }
  }
}
