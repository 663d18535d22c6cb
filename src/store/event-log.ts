import Denque from "denque";
import type { EventPage, NewPage, Topic } from "../protocol/events.js";
import { pack, unpack } from "../protocol/wire/wire.js";

/** History in memory, for an embedded cluster. Pages are packed, so that readers get copies as they do from Redis. */
export class EventLog {
  private readonly topics = new Map<Topic, Denque<{ last: number; packed: Buffer }>>();

  add({ page, keep }: NewPage): void {
    const pages = this.topics.get(page.topic) ?? new Denque();
    this.topics.set(page.topic, pages);
    // A copy, or it would keep the encoder's whole buffer.
    pages.push({ last: page.last, packed: Buffer.from(new Uint8Array(pack(page)).buffer) });
    while ((pages.peekFront()?.last ?? Infinity) <= page.last - keep) pages.shift();
  }

  /** Newest first. */
  *readBefore(topic: Topic, text?: string): Generator<EventPage> {
    for (const { packed } of this.topics.get(topic)?.toArray().reverse() ?? [])
      if (text === undefined || packed.includes(text)) yield unpack(packed) as EventPage;
  }

  read(topic: Topic, after: number): EventPage[] {
    const pages = this.topics.get(topic) ?? new Denque();
    let first = pages.length;
    while (first > 0 && (pages.peekAt(first - 1)?.last ?? 0) > after) first--;
    return Array.from(
      { length: pages.length - first },
      (_, index) => unpack(pages.peekAt(first + index)?.packed as Buffer) as EventPage,
    );
  }
}
