import type { Redis } from "ioredis";
import { DeadLetters } from "../store/dead-letters.js";
import type { S3Blobs } from "../store/s3.js";
import type { Settings } from "../support/settings.js";
import { NotFound } from "./errors.js";
import type { Source } from "./source.js";

/** What the producers' routes need besides a holder. S3 is opened on first use, so that the others work without it. */
export class Services {
  private opening: Promise<S3Blobs> | undefined;

  constructor(private readonly source: Source) {}

  get store(): { redis: Redis; settings: Settings } {
    if (this.source.services) return this.source.services;
    throw new NotFound(`An embedded cluster has no producers: start one that has with "heddle up".`);
  }

  blobs(): Promise<S3Blobs> {
    const { s3 } = this.store.settings;
    return (this.opening ??= import("../store/s3.js")
      .then(({ S3Blobs }) => S3Blobs.open(s3))
      .catch((error: unknown) => {
        this.opening = undefined;
        throw error;
      }));
  }

  async deadLetters(): Promise<DeadLetters> {
    return new DeadLetters(this.store.redis, await this.blobs(), this.source.cluster);
  }

  async close(): Promise<void> {
    (await this.opening?.catch(() => undefined))?.close();
  }
}
