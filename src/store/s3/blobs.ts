import { createWriteStream } from "node:fs";
import { createRequire } from "node:module";
import { pipeline } from "node:stream/promises";
import type * as Presigner from "@aws-sdk/s3-request-presigner";
import {
  AbortMultipartUploadCommand,
  CreateBucketCommand,
  DeleteObjectCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  HeadBucketCommand,
  ListMultipartUploadsCommand,
  paginateListObjectsV2,
  S3Client,
} from "@aws-sdk/client-s3";
import type { BucketLocationConstraint } from "@aws-sdk/client-s3";
import { loadConfig, NODE_REGION_CONFIG_FILE_OPTIONS, NODE_REGION_CONFIG_OPTIONS } from "@smithy/core/config";
import pLimit from "p-limit";
import { ConnectionError, HeddleError, messageOf, ObjectLostError, RejectedError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import type { Blob } from "../../protocol/messages.js";
import { MIB, show } from "../../protocol/units.js";
import { type Blobs, type External, type ListedBlob, verified } from "../../support/blobs.js";
import { isDiskError } from "../../support/files.js";
import { SILENT } from "../../support/log.js";
import { publicAddress, type S3Settings } from "../../config/settings.js";
import { pause } from "../../support/time.js";
import { usesTls } from "../../config/tls-files.js";
import { explainFailure, secureContext } from "../../config/tls.js";
import { causeOf, isRefusal, regionRemedy, statusOf } from "./errors.js";
import { S3External } from "./external.js";
import { sendObject } from "./upload.js";

const KEYS_PER_DELETE = 1000;
const DELETES_AT_ONCE = 16;
const OPEN_TIMEOUT: Millis = 10_000;
/** S3 takes no longer signature. */
const LONGEST_URL: Millis = 7 * 24 * 3_600_000;

/** The SDK's own choice would end by asking a metadata service. */
function regionOfProfile(): () => Promise<string> {
  return loadConfig({ ...NODE_REGION_CONFIG_OPTIONS, default: "us-east-1" }, NODE_REGION_CONFIG_FILE_OPTIONS);
}

/** Blobs in a bucket. */
export class S3Blobs implements Blobs {
  readonly external: External;
  private readonly client: S3Client;
  /** The uploads in parts that the last listing found unfinished, by key. Deleting a key aborts them. */
  private readonly unfinished = new Map<string, string[]>();
  private readonly bucket: { Bucket: string };
  private deletesInBatches = true;

  private constructor(private readonly settings: S3Settings) {
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= "true";
    const { endpoint, region, credentials, bucket, tls = {} } = settings;
    const httpsAgent = !endpoint || usesTls(endpoint) ? { secureContext: secureContext(tls) } : undefined;
    this.bucket = { Bucket: bucket };
    this.client = new S3Client({
      endpoint,
      region: region ?? regionOfProfile(),
      credentials: credentials && { ...credentials },
      forcePathStyle: endpoint !== undefined,
      // Uploads have checksums of their own, and some servers get the SDK's checksums wrong.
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
      await blobs.waitForBucket();
      return blobs;
    } catch (error) {
      blobs.close();
      const refused = [401, 403].includes(statusOf(error) ?? 0);
      const remedy = refused
        ? "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and that the bucket exists and they have s3:ListBucket on it"
        : (regionRemedy(error) ?? "start it, or correct HEDDLE_S3_ENDPOINT and HEDDLE_S3_BUCKET");
      throw new ConnectionError(
        `${blobs.unreachable} ${explainFailure(causeOf(error), "HEDDLE_S3_ENDPOINT", remedy)}.`,
      );
    }
  }

  put({ key, size, crc32 }: Blob, source: Uint8Array | string, signal?: AbortSignal): Promise<void> {
    const { client, bucket } = this;
    return sendObject({
      client,
      place: { ...bucket, Key: key },
      source,
      size,
      crc32,
      signal,
      call: (request) => this.call(request, "s3:PutObject"),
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

  /** An address at which anybody can read the blob. It ends after `lasts`, or with the credentials that sign it. */
  signedUrl({ key }: Blob, contentType: string, lasts: Millis): Promise<{ url: string; expires: Date }> {
    return this.call(async () => {
      const { getSignedUrl } = createRequire(import.meta.url)(
        "#vendor/aws-sdk-s3-request-presigner.cjs",
      ) as typeof Presigner;
      const { expiration } = await this.client.config.credentials();
      // A signature counts whole seconds.
      const start = Math.floor(Date.now() / 1000) * 1000;
      const left = (expiration?.getTime() ?? Infinity) - start;
      if (left < 1000) throw new Error("the credentials have expired");
      const expiresIn = Math.min(Math.max(1, Math.ceil(lasts / 1000)), Math.floor(Math.min(LONGEST_URL, left) / 1000));
      const command = new GetObjectCommand({ ...this.bucket, Key: key, ResponseContentType: contentType });
      const url = await getSignedUrl(this.client, command, { expiresIn, signingDate: new Date(start) });
      return { url, expires: new Date(start + 1000 * expiresIn) };
    });
  }

  /** A small object whose size and checksum are not known. Undefined if it is not there. */
  readText(Key: string): Promise<string | undefined> {
    return this.call(async () => {
      const found = await this.client.send(new GetObjectCommand({ ...this.bucket, Key })).catch((error: Error) => {
        if (error.name !== "NoSuchKey") throw error;
      });
      return found?.Body?.transformToString();
    });
  }

  async delete(keys: string[]): Promise<void> {
    for (const key of keys) if (this.unfinished.has(key)) await this.abortUploads(key);
    for (let first = 0; first < keys.length; first += KEYS_PER_DELETE)
      await this.call(() => this.deleteSome(keys.slice(first, first + KEYS_PER_DELETE)), "s3:DeleteObject");
  }

  /** Unfinished uploads come first, with no size. */
  async *list(prefix: string): AsyncIterable<ListedBlob[]> {
    const unfinished = await this.call(() => this.listUploads(prefix));
    if (unfinished.length > 0) yield unfinished;
    yield* this.listObjects(prefix);
  }

  async *listObjects(prefix: string): AsyncIterable<ListedBlob[]> {
    const pages = paginateListObjectsV2({ client: this.client }, { ...this.bucket, Prefix: prefix });
    const next = (): ReturnType<typeof pages.next> => this.call(() => pages.next(), "s3:ListBucket");
    for (let page = await next(); !page.done; page = await next()) {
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
      // Whoever may not list the bucket is not told that a key is missing.
      if (error.name === "AccessDenied")
        throw new ObjectLostError(
          `Blob ${blob.key} cannot be read from bucket ${show(this.settings.bucket)} (AccessDenied): it was deleted, or these credentials lack s3:GetObject. With s3:ListBucket, S3 says which.`,
        );
      if (error.name !== "NoSuchKey") throw error;
      throw new ObjectLostError(
        `Blob ${blob.key} is not in bucket ${show(this.settings.bucket)}: it was deleted, or its maker uses another bucket.`,
      );
    });
    yield* verified(blob, Body as AsyncIterable<Buffer>);
  }

  /** Google's S3 interface has no DeleteObjects, and older servers refuse the checksum that the SDK gives it. */
  private async deleteSome(keys: string[]): Promise<void> {
    if (this.deletesInBatches) {
      const Objects = keys.map((Key) => ({ Key }));
      const command = new DeleteObjectsCommand({ ...this.bucket, Delete: { Objects, Quiet: true } });
      const answer = await this.client.send(command).catch((error: unknown) => {
        if (!isRefusal(error)) throw error;
      });
      const failed = answer?.Errors?.find(({ Code }) => Code !== "NoSuchKey");
      if (answer && !failed) return;
      // Deleting it alone gives the error with its status.
      if (failed?.Key) await this.deleteOne(failed.Key);
      if (failed) throw new Error(`${failed.Code} for ${failed.Key}`);
    }
    const limit = pLimit(DELETES_AT_ONCE);
    await Promise.all(keys.map((key) => limit(() => this.deleteOne(key)))).finally(limit.clearQueue);
    this.deletesInBatches = false;
  }

  private async deleteOne(Key: string): Promise<void> {
    await this.client.send(new DeleteObjectCommand({ ...this.bucket, Key })).catch((error: Error) => {
      if (error.name !== "NoSuchKey") throw error;
    });
  }

  /** MinIO takes a prefix for a whole key, so the bucket's uploads are sifted here. */
  private async listUploads(prefix: string): Promise<ListedBlob[]> {
    const found: ListedBlob[] = [];
    for (const key of this.unfinished.keys()) if (key.startsWith(prefix)) this.unfinished.delete(key);
    for (let markers = {}, isMore = true; isMore;) {
      const command = new ListMultipartUploadsCommand({ ...this.bucket, ...markers });
      const page = await this.client.send(command).catch((error: unknown) => {
        // Where they cannot be listed, they are left to the bucket's own rules.
        if (!isRefusal(error)) throw error;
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
      await this.call(
        () =>
          this.client.send(abort).catch((error: unknown) => {
            if (statusOf(error) !== 404) throw error;
          }),
        "s3:AbortMultipartUpload",
      );
    }
    this.unfinished.delete(Key);
  }

  /** A server that is starting or busy says so. One that is not there fails at once. */
  private async waitForBucket(): Promise<void> {
    const abortSignal = AbortSignal.timeout(OPEN_TIMEOUT);
    for (let tries = 0; ; tries++) {
      try {
        return await this.ensureBucket({ abortSignal });
      } catch (error) {
        if (statusOf(error) === undefined || isRefusal(error)) throw error;
        await pause(Math.min(1000, 100 * 2 ** tries), abortSignal);
        if (abortSignal.aborted) throw error;
      }
    }
  }

  private async ensureBucket(options: { abortSignal: AbortSignal }): Promise<void> {
    try {
      await this.client.send(new HeadBucketCommand(this.bucket), options);
    } catch (error) {
      if (statusOf(error) !== 404) throw error;
      const region = await this.client.config.region();
      const located = !this.settings.endpoint && region !== "us-east-1";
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

  /** `action` is what an IAM policy must allow for the request. */
  private readonly call = async <T>(request: () => Promise<T>, action = "s3:GetObject"): Promise<T> => {
    try {
      return await request();
    } catch (error) {
      if (error instanceof HeddleError || isDiskError(error)) throw error;
      const cause = messageOf(causeOf(error)).replace(/\.$/, "");
      if (!isRefusal(error)) throw new ConnectionError(`${this.unreachable} (${cause}).`);
      const remedy =
        regionRemedy(error) ?? `check that the bucket exists, and that these credentials have ${action} on it`;
      throw new RejectedError(`S3 refuses a request for bucket ${show(this.settings.bucket)} (${cause}): ${remedy}.`);
    }
  };
}
