import { createWriteStream } from "node:fs";
import { pipeline } from "node:stream/promises";
import {
  AbortMultipartUploadCommand,
  CreateBucketCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  HeadBucketCommand,
  ListMultipartUploadsCommand,
  paginateListObjectsV2,
  S3Client,
} from "@aws-sdk/client-s3";
import type { BucketLocationConstraint } from "@aws-sdk/client-s3";
import { ConnectionError, HeddleError, messageOf, ObjectLostError } from "../protocol/errors.js";
import type { Blob } from "../protocol/messages.js";
import { MIB, show } from "../protocol/units.js";
import { verified } from "../support/blobs.js";
import type { Blobs, External, ListedBlob } from "../support/blobs.js";
import { isDiskError } from "../support/files.js";
import { SILENT } from "../support/log.js";
import { publicAddress } from "../support/settings.js";
import type { S3Settings } from "../support/settings.js";
import { usesTls } from "../support/tls-files.js";
import { explainFailure, secureContext } from "../support/tls.js";
import { S3External, statusOf } from "./s3-external.js";
import { sendObject } from "./s3-upload.js";

const KEYS_PER_DELETE = 1000;
const OPEN_TIMEOUT = 10_000;

/** The SDK's words for silence, and for an answer without a body, say nothing. */
function causeOf(error: unknown): unknown {
  if ((error as Error).name === "AbortError") return new Error("it does not answer");
  const status = statusOf(error);
  return status && /^Unknown/.test(messageOf(error)) ? new Error(`HTTP ${status}`) : error;
}

/** Blobs in a bucket. */
export class S3Blobs implements Blobs {
  readonly external: External;
  private readonly client: S3Client;
  /** The uploads in parts that the last listing found unfinished, by key. Deleting a key aborts them. */
  private readonly unfinished = new Map<string, string[]>();
  private readonly bucket: { Bucket: string };

  private constructor(private readonly settings: S3Settings) {
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
    const { endpoint, region, credentials, bucket, tls = {} } = settings;
    const httpsAgent = !endpoint || usesTls(endpoint) ? { secureContext: secureContext(tls) } : undefined;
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
      requestHandler: { connectionTimeout: 5000, socketTimeout: 20_000, httpsAgent },
    });
    this.external = new S3External(this.client, this.call);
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
      throw new ConnectionError(
        `${blobs.unreachable} ${explainFailure(causeOf(error), "HEDDLE_S3_ENDPOINT", remedy)}.`,
      );
    }
  }

  put({ key, size }: Blob, source: Uint8Array | string, signal?: AbortSignal): Promise<void> {
    const { client, bucket, call } = this;
    return sendObject({
      client,
      place: { ...bucket, Key: key },
      source,
      size,
      signal,
      call,
      onLate: () => this.delete([key]),
    });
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

  /** An address at which anybody can read the blob for the next `seconds`. */
  async signedUrl({ key }: Blob, contentType: string, seconds: number): Promise<string> {
    const { getSignedUrl } = await import("@aws-sdk/s3-request-presigner");
    const command = new GetObjectCommand({ ...this.bucket, Key: key, ResponseContentType: contentType });
    return getSignedUrl(this.client, command, { expiresIn: seconds });
  }

  async delete(keys: string[]): Promise<void> {
    for (const key of keys) if (this.unfinished.has(key)) await this.abortUploads(key);
    for (let first = 0; first < keys.length; first += KEYS_PER_DELETE) {
      const Objects = keys.slice(first, first + KEYS_PER_DELETE).map((Key) => ({ Key }));
      await this.call(async () => {
        const command = new DeleteObjectsCommand({ ...this.bucket, Delete: { Objects, Quiet: true } });
        const failed = (await this.client.send(command)).Errors?.find(({ Code }) => Code !== "NoSuchKey");
        if (failed) throw new Error(`${failed.Code} for ${failed.Key}`);
      });
    }
  }

  /** Unfinished uploads come first, with no size. */
  async *list(prefix: string): AsyncIterable<ListedBlob[]> {
    const unfinished = await this.call(() => this.listUploads(prefix));
    if (unfinished.length > 0) yield unfinished;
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
    yield* verified(blob, Body as AsyncIterable<Buffer>);
  }

  /** MinIO takes a prefix for a whole key, so the bucket's uploads are sifted here. */
  private async listUploads(prefix: string): Promise<ListedBlob[]> {
    const found: ListedBlob[] = [];
    for (const key of this.unfinished.keys()) if (key.startsWith(prefix)) this.unfinished.delete(key);
    for (let markers = {}, isMore = true; isMore;) {
      const command = new ListMultipartUploadsCommand({ ...this.bucket, ...markers });
      const page = await this.client.send(command).catch((error: unknown) => {
        // Without the right to list them, they are left to the bucket's own rules.
        if (![403, 501].includes(statusOf(error) ?? 0)) throw error;
      });
      for (const { Key: key = "", UploadId = "", Initiated } of page?.Uploads ?? []) {
        if (!key.startsWith(prefix)) continue;
        this.unfinished.set(key, [...(this.unfinished.get(key) ?? []), UploadId]);
        found.push({ key, size: 0, modified: Initiated?.getTime() ?? 0 });
      }
      isMore = page?.IsTruncated === true;
      markers = { KeyMarker: page?.NextKeyMarker, UploadIdMarker: page?.NextUploadIdMarker };
    }
    return found;
  }

  private async abortUploads(Key: string): Promise<void> {
    for (const UploadId of this.unfinished.get(Key) ?? []) {
      const abort = new AbortMultipartUploadCommand({ ...this.bucket, Key, UploadId });
      await this.call(() =>
        this.client.send(abort).catch((error: unknown) => {
          if (statusOf(error) !== 404) throw error;
        }),
      );
    }
    this.unfinished.delete(Key);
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

  private get unreachable(): string {
    const { endpoint, bucket } = this.settings;
    return `Cannot reach bucket ${show(bucket)} of S3 at ${endpoint ? publicAddress(endpoint) : "AWS"}`;
  }

  private readonly call = async <T>(request: () => Promise<T>): Promise<T> => {
    try {
      return await request();
    } catch (error) {
      throw error instanceof HeddleError || isDiskError(error)
        ? error
        : new ConnectionError(`${this.unreachable} (${messageOf(causeOf(error)).replace(/\.$/, "")}).`);
    }
  };
}
