import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import type { Original } from "../protocol/submissions.js";
import { generationOf, uploadFolder } from "../protocol/ids.js";
import type { Blob } from "../protocol/messages.js";
import { KIB } from "../protocol/units.js";
import { packRow, unpackRow } from "../protocol/wire/wire.js";
import { describeBytes } from "../support/blobs.js";
import { identify } from "./cluster.js";
import { readLineage, readOwnership } from "./generations.js";
import { clusterKeys } from "./keys.js";
import { runScript } from "./redis.js";
import type { S3Blobs } from "./s3/blobs.js";

/** With this many, of which only small bodies are in Redis, a broken producer cannot fill it. */
const KEPT_LETTERS = 10_000;
const LARGEST_IN_REDIS = 2 * KIB;
const PAGE = 500;

export interface DeadLetter extends Omit<Original, "body"> {
  /** Its id in the stream, which starts with its time. */
  id: string;
  key: string | null;
  reason: string;
  body: Uint8Array | Blob;
}

/** The cluster's dead-letter queue: a Redis stream of refused messages, from either broker, each with its reason. */
export class DeadLetters {
  private readonly key: string;
  private trimmed = Promise.resolve();

  constructor(
    private readonly redis: Redis,
    private readonly blobs: S3Blobs,
    private readonly cluster: string,
    private readonly kept = KEPT_LETTERS,
  ) {
    this.key = clusterKeys(redis, cluster).deadLetters;
  }

  async add(original: Original, key: string | null, reason: string): Promise<void> {
    const { redis, cluster } = this;
    let body: DeadLetter["body"] = original.body;
    if (body.length > LARGEST_IN_REDIS) {
      const folder = uploadFolder(".dead-letters", (await readLineage(redis, cluster)).current);
      body = describeBytes(`${cluster}/${await identify(redis, cluster)}/${folder}${randomUUID()}`, body);
      await this.blobs.put(body, original.body);
    }
    await runScript(redis, "append", [this.key], [packRow({ ...original, key, reason, body })]);
    // One trim at a time, or many would remove the same few. The last to come sees every letter.
    this.trimmed = this.trimmed.catch(() => {}).then(() => this.trim());
    await this.trimmed;
  }

  /** Oldest first, up to the newest that is there now. */
  async *all(after?: string): AsyncGenerator<DeadLetter> {
    const last = (await this.redis.xrevrange(this.key, "+", "-", "COUNT", 1))[0]?.[0];
    let page = last ? await this.page(after ? `(${after}` : "-", PAGE, last) : [];
    for (; page.length > 0; page = page.at(-1)?.id === last ? [] : await this.page(`(${page.at(-1)?.id}`, PAGE, last))
      yield* page;
  }

  /** Oldest first, between two bounds as XRANGE takes them. */
  async page(from: string, count: number, to = "+"): Promise<DeadLetter[]> {
    const entries = await this.redis.xrangeBuffer(this.key, from, to, "COUNT", count);
    return entries.map(([id, fields]) => ({ ...(unpackRow(fields[1] as Buffer) as DeadLetter), id: id.toString() }));
  }

  async bodyOf({ body }: DeadLetter): Promise<Uint8Array> {
    return body instanceof Uint8Array ? body : this.blobs.get(body);
  }

  async remove(letters: DeadLetter[]): Promise<void> {
    if (letters.length === 0) return;
    const keys = letters.flatMap(({ body }) => (body instanceof Uint8Array ? [] : [body.key]));
    if (keys.length > 0) await this.blobs.delete(await this.ownAmong(keys));
    await this.redis.xdel(this.key, ...letters.map(({ id }) => id));
  }

  private async ownAmong(keys: string[]): Promise<string[]> {
    const { redis, blobs, cluster } = this;
    const { current } = await readLineage(redis, cluster);
    if (keys.every((key) => generationOf(key) === current)) return keys;
    const ownership = await readOwnership(redis, blobs, cluster);
    return keys.filter((key) => ownership.claimTo(generationOf(key)) === "own");
  }

  private async trim(): Promise<void> {
    const excess = (await this.redis.xlen(this.key)) - this.kept;
    if (excess > 0) await this.remove(await this.page("-", excess));
  }
}
