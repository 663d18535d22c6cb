// When a producer's AMQP message may be acknowledged.
import { createHash } from "node:crypto";
import type { ConsumeMessage } from "amqplib";
import type { Delivery } from "../../broker/amqp-consumer.js";
import type { Millis } from "../../protocol/ids.js";
import type { Fsync } from "../../store/durability.js";
import type { GivenId, UnacknowledgedIds } from "../../store/unacknowledged.js";
import { pause } from "../../support/time.js";
import type { Gateway } from "./gateway.js";
import type { Incoming } from "./incoming.js";

const RETRY_DELAY: Millis = 500;

type Read = (message: ConsumeMessage) => Incoming | Promise<Incoming>;

/** Without the headers, to which a redelivery adds. */
function digestOf({ content, properties: { replyTo, correlationId, userId, timestamp } }: ConsumeMessage): string {
  const address = JSON.stringify([replyTo, correlationId, userId, timestamp]);
  return createHash("sha256").update(address).update(content).digest("base64url");
}

export class AmqpAdmission {
  /** The given ids of the messages in hand. */
  private readonly inHand = new Map<string, Delivery>();

  constructor(
    private readonly gateway: Gateway,
    private readonly fsync: Fsync,
    private readonly ids: UnacknowledgedIds,
  ) {}

  /** Resolves once Redis, its replicas and its disk have the message. */
  async admit(message: ConsumeMessage, delivery: Delivery, wasHeld: boolean, read: Read): Promise<void> {
    const incoming = await read(message);
    if (message.properties.messageId || incoming.key !== incoming.original.messageId)
      return this.store(incoming, delivery, wasHeld);

    // It has neither a key nor an id, so `read` has made one up, which a redelivery has to find again.
    const digest = digestOf(message);
    let given = await this.ids.give(message.fields.redelivered ? "pick" : "add", digest, incoming.key);
    const giveNew = async (): Promise<GivenId> => this.ids.give("add", digest, (await read(message)).key);
    if (this.inHand.get(given.id)?.signal.aborted === false) given = await giveNew();
    for (; ; given = await giveNew()) {
      const { id: messageId } = given;
      const properties = { ...message.properties, messageId };
      this.inHand.set(messageId, delivery);
      try {
        const named = messageId === incoming.key ? incoming : await read({ ...message, properties });
        await this.store(named, delivery, wasHeld);
        delivery.signal.throwIfAborted();
        if (await given.remove()) return;
      } finally {
        if (this.inHand.get(messageId) === delivery) this.inHand.delete(messageId);
      }
    }
  }

  private async store(incoming: Incoming, { signal, onStored }: Delivery, wasHeld: boolean): Promise<void> {
    for (; ; await pause(RETRY_DELAY)) {
      const { keys } = await this.gateway.admit(incoming, wasHeld, signal);
      onStored();
      if (await (keys ? this.fsync.of(keys) : this.fsync).wait()) return;
    }
  }
}
