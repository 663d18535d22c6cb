import type { Redis } from "ioredis";
import type { EventPage, Topic } from "../protocol/events.js";
import type { Frame } from "../protocol/frames.js";
import type { Address } from "../protocol/ids.js";
import type { Blob, NodeRequest } from "../protocol/messages.js";
import type { Asked } from "../protocol/questions.js";
import type { Patience } from "../store/ask.js";
import type { Settings } from "../config/settings.js";
import type { S3Blobs } from "../store/s3/blobs.js";

/** A cluster as its operators reach it, on the services or embedded. */
export interface Source {
  readonly cluster: string;
  partitions(): Promise<string[]>;
  /** The answer of a partition's leader. Undefined if it has none. */
  ask(
    partition: string,
    envelope: (address: Address) => Asked | NodeRequest,
    patience?: Patience,
  ): Promise<{ frame: Frame; holder: string } | undefined>;
  /** The first few pages that have events past the one numbered `after`. */
  eventsAfter(partition: string, topic: Topic, after: number): Promise<EventPage[]>;
  /** Pages that have events before the one numbered `before`, newest first. Those that nowhere have `text` may be left out. */
  eventsBefore(partition: string, topic: Topic, before: number, text?: string): AsyncIterable<EventPage>;
  readBlob(blob: Blob): Promise<Uint8Array>;
  /** Undefined for an embedded cluster, which has no producers and no tokens. */
  readonly services: { redis: Redis; settings: Settings; blobs(): Promise<S3Blobs> } | undefined;
}
