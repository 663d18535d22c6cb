import Denque from "denque";
import { outputId } from "../protocol/ids.js";
import type { ObjectId } from "../protocol/ids.js";
import { BATCH_BYTES } from "../protocol/limits.js";
import type { Message } from "../protocol/messages.js";
import { weigh } from "../protocol/weight.js";

/** Neighbours of one kind are merged up to this weight. */
const MERGED_WEIGHT = BATCH_BYTES / 4;

interface Item {
  message: Message;
  weight: number;
}

function merge(into: Message, next: Message): boolean {
  if (into.type === "submit" && next.type === "submit") {
    return into.spec === next.spec && into.by === next.by && into.calls.push(...next.calls) > 0;
  }
  if (into.type !== "hold" && into.type !== "release" && into.type !== "watch") return false;
  const other = next as typeof into;
  if (other.type !== into.type || other.by !== into.by) return false;
  return Reflect.get(into, "values") === Reflect.get(other, "values") && into.ids.push(...other.ids) > 0;
}

function namedIn(message: Message): ObjectId[] {
  switch (message.type) {
    case "submit":
      return message.calls.flatMap(({ id, inputs, refs }) => [
        ...Array.from({ length: message.spec.returns }, (_, index) => outputId(id, index)),
        ...inputs,
        ...refs,
      ]);
    case "put":
      return [message.id, ...message.value.refs];
    case "upload":
      return [message.id, ...message.refs];
    case "all":
      return [message.id, ...message.members];
    default:
      return "ids" in message ? message.ids : "id" in message ? [message.id] : [];
  }
}

/**
 * What a sender has yet to say. Without credit, new tasks are parked, and with them whatever names their objects.
 * All else overtakes them: releases and cancels are what brings credit back.
 */
export class MessageQueue {
  weight = 0;
  private readonly fresh = new Denque<Item>();
  private readonly parked = new Denque<Item>();
  private readonly parkedNames = new Map<ObjectId, number>();
  private parkedHolds = 0;

  get isEmpty(): boolean {
    return this.fresh.isEmpty() && this.parked.isEmpty();
  }

  /** The message is the queue's from now on. */
  push(message: Message): void {
    const weight = weigh(message);
    const last = this.fresh.peekBack();
    this.weight += weight;
    if (last && last.weight + weight <= MERGED_WEIGHT && merge(last.message, message)) last.weight += weight;
    else this.fresh.push({ message, weight });
  }

  clear(): void {
    this.fresh.clear();
    this.parked.clear();
    this.parkedNames.clear();
    this.parkedHolds = this.weight = 0;
  }

  /** The next batch's messages. */
  take(credit = true): Message[] {
    const messages: Message[] = [];
    for (let taken = 0; taken < BATCH_BYTES;) {
      const item = credit ? (this.unpark() ?? this.fresh.shift()) : this.nextWithoutCredit();
      if (!item) break;
      messages.push(item.message);
      taken += item.weight;
      this.weight -= item.weight;
    }
    return messages;
  }

  private nextWithoutCredit(): Item | undefined {
    for (let item = this.fresh.shift(); item; item = this.fresh.shift()) {
      const { message } = item;
      const isParked = (id: ObjectId): boolean => this.parkedNames.has(id);
      if ("ids" in message && message.type !== "inspect" && !(message.type === "release" && this.parkedHolds > 0)) {
        const behind = message.ids.filter(isParked);
        if (behind.length === 0) return item;
        this.weight -= item.weight;
        const [parked, passing] = [behind, message.ids.filter((id) => !isParked(id))].map((ids) => {
          const part = { ...message, ids };
          return { message: part, weight: ids.length > 0 ? weigh(part) : 0 };
        }) as [Item, Item];
        this.weight += parked.weight + passing.weight;
        this.park(parked);
        if (passing.weight > 0) return passing;
      } else if (this.mustWait(message) || namedIn(message).some(isParked)) {
        this.park(item);
      } else {
        return item;
      }
    }
    return undefined;
  }

  private mustWait(message: Message): boolean {
    // A release must not overtake a hold: its object may be what keeps the other alive.
    if (message.type === "submit" || message.type === "release") return true;
    return message.type === "finish" && !message.cancel && !this.parked.isEmpty();
  }

  private park(item: Item): void {
    this.parked.push(item);
    this.countNames(item.message, 1);
  }

  private unpark(): Item | undefined {
    const item = this.parked.shift();
    if (item) this.countNames(item.message, -1);
    return item;
  }

  private countNames(message: Message, sign: 1 | -1): void {
    if (message.type === "hold") this.parkedHolds += sign;
    for (const id of namedIn(message)) {
      const count = (this.parkedNames.get(id) ?? 0) + sign;
      if (count > 0) this.parkedNames.set(id, count);
      else this.parkedNames.delete(id);
    }
  }
}
