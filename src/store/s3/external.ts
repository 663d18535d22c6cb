import { createWriteStream } from "node:fs";
import { stat } from "node:fs/promises";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { GetObjectCommand, HeadObjectCommand, paginateListObjectsV2, type S3Client } from "@aws-sdk/client-s3";
import { ObjectLostError, RejectedError } from "../../protocol/errors.js";
import { parseS3 } from "../../protocol/values/files.js";
import type { External } from "../../support/blobs.js";
import { isRefusal, regionRemedy } from "./errors.js";
import { sendObject, type Upload } from "./upload.js";

/** Users' own objects, with this process's access. Nothing here deletes one. */
export class S3External implements External {
  constructor(
    private readonly client: S3Client,
    private readonly translate: Upload["call"],
  ) {}

  describe(url: string): Promise<{ tag: string; size: number }> {
    const [Bucket, Key] = parseS3(url, "A file's address");
    return this.call(url, "read", async () => {
      const { ETag, ContentLength = 0 } = await this.client.send(new HeadObjectCommand({ Bucket, Key }));
      return { tag: `${ETag}`, size: ContentLength };
    });
  }

  download(url: string, path: string, abortSignal?: AbortSignal): Promise<void> {
    const [Bucket, Key] = parseS3(url, "A file's address");
    return this.call(url, "read", async () => {
      const { Body } = await this.client.send(new GetObjectCommand({ Bucket, Key }), { abortSignal });
      await pipeline(Body as Readable, createWriteStream(path));
    });
  }

  async upload(url: string, source: string, signal?: AbortSignal): Promise<void> {
    const [Bucket, Key] = parseS3(url, "A file's address");
    const call: Upload["call"] = (request) => this.call(url, "written", request);
    const { size } = await stat(source);
    await sendObject({
      client: this.client,
      place: { Bucket, Key },
      source,
      size,
      signal,
      call,
      onLate: async () => {},
    });
  }

  list(url: string, abortSignal?: AbortSignal): Promise<string[]> {
    const [Bucket, Prefix] = parseS3(url, "A folder's address", true);
    return this.call(url, "listed", async () => {
      const names: string[] = [];
      for await (const page of paginateListObjectsV2({ client: this.client }, { Bucket, Prefix }, { abortSignal }))
        for (const { Key = "" } of page.Contents ?? []) names.push(Key.slice(Prefix.length));
      return names;
    });
  }

  /** A refusal is final, unlike an outage. */
  private call<T>(url: string, done: string, request: () => Promise<T>): Promise<T> {
    const judge = (error: Error): never => {
      if (!isRefusal(error)) throw error;
      const Refusal = done === "written" ? RejectedError : ObjectLostError;
      const remedy = regionRemedy(error) ?? "check the address, and that these S3 credentials reach it";
      throw new Refusal(`${url} cannot be ${done} (${error.name}): ${remedy}.`);
    };
    return this.translate(() => request().catch(judge));
  }
}
