import { randomUUID } from "node:crypto";
import type { Redis } from "ioredis";
import type { Original } from "../protocol/durable.js";
import type { Blob } from "../protocol/messages.js";
import { KIB } from "../protocol/units.js";
import { packRow, unpackRow } from "../protocol/wire.js";
import { describeBytes } from "../support/blobs.js";
import type { Blobs } from "../support/blobs.js";
import { identify } from "./cluster.js";
import { clusterKeys } from "./keys.js";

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
    private readonly blobs: Blobs,
    private readonly cluster: string,
    private readonly kept = KEPT_LETTERS,
  ) {
    this.key = clusterKeys(cluster).deadLetters;
  }

  async add(original: Original, key: string | null, reason: string): Promise<void> {
    const { redis, cluster } = this;
    let body: DeadLetter["body"] = original.body;
    if (body.length > LARGEST_IN_REDIS) {
      body = describeBytes(`${cluster}/${await identify(redis, cluster)}/.dead-letters/${randomUUID()}`, body);
      await this.blobs.put(body, original.body);
    }
    await redis.xadd(this.key, "*", "letter", packRow({ ...original, key, reason, body }));
    // One trim at a time, or many would remove the same few. The last to come sees every letter.
    this.trimmed = this.trimmed.catch(() => {}).then(() => this.trim());
    await this.trimmed;
  }

  /** Oldest first, up to the newest that is there now. */
  async *all(): AsyncGenerator<DeadLetter> {
    const last = (await this.redis.xrevrange(this.key, "+", "-", "COUNT", 1))[0]?.[0];
    let page = last ? await this.page("-", PAGE, last) : [];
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
    await this.blobs.delete(letters.flatMap(({ body }) => (body instanceof Uint8Array ? [] : [body.key])));
    await this.redis.xdel(this.key, ...letters.map(({ id }) => id));
  }

  private async trim(): Promise<void> {
    const excess = (await this.redis.xlen(this.key)) - this.kept;
    if (excess > 0) await this.remove(await this.page("-", excess));
  }
}
