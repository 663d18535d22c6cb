import Denque from "denque";
import { type ObjectId, outputIds } from "../protocol/ids.js";
import { BATCH_BYTES } from "../protocol/limits.js";
import type { Message } from "../protocol/messages.js";
import type { TaskSpec } from "../protocol/options.js";
import { weigh } from "../protocol/wire/weight.js";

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

/** The objects that a message makes, waits for or acts on. */
function subjectsOf(message: Message): ObjectId[] {
  if (message.type === "hold" || message.type === "release") return [];
  if (message.type !== "submit") return "ids" in message ? message.ids : "id" in message ? [message.id] : [];
  return message.calls.flatMap(({ id }) => outputIds(id, message.spec.returns));
}

function handlesIn({ method, group }: TaskSpec): ObjectId[] {
  return [method?.actor, group?.id].filter((id) => id !== undefined);
}

/** The objects that only have to exist when it is handled. */
function neededBy(message: Message): ObjectId[] {
  switch (message.type) {
    case "submit":
      return [...handlesIn(message.spec), ...message.calls.flatMap(({ inputs, refs }) => [...inputs, ...refs])];
    case "actor":
      return [...handlesIn(message.spec), ...message.call.inputs, ...message.call.refs];
    case "request": {
      const { body } = message;
      return "call" in body
        ? [...handlesIn(body.spec), ...body.call.inputs, ...body.call.refs]
        : "id" in body && body.op !== "send"
          ? [body.id]
          : [];
    }
    case "put":
      return message.value.refs;
    case "upload":
      return message.refs;
    case "all":
      return message.members;
    case "hold":
    case "release":
      return message.ids;
    default:
      return [];
  }
}

function count(counts: Map<ObjectId, number>, ids: ObjectId[], sign: 1 | -1): void {
  for (const id of ids) {
    const total = (counts.get(id) ?? 0) + sign;
    if (total > 0) counts.set(id, total);
    else counts.delete(id);
  }
}

/**
 * What a sender has yet to say. Without credit, new tasks are parked, and with them whatever names their outputs or
 * lets go of their inputs. All else overtakes them: releases, cancels and uploads are what brings credit back.
 */
export class MessageQueue {
  weight = 0;
  private readonly fresh = new Denque<Item>();
  private readonly parked = new Denque<Item>();
  private readonly parkedSubjects = new Map<ObjectId, number>();
  private readonly parkedNeeds = new Map<ObjectId, number>();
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
    this.parkedSubjects.clear();
    this.parkedNeeds.clear();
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
      const changesHolds = message.type === "hold" || message.type === "release";
      const isParked = (id: ObjectId): boolean =>
        this.parkedSubjects.has(id) || (changesHolds && this.parkedNeeds.has(id));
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
      } else if (this.mustWait(message) || subjectsOf(message).some(isParked) || neededBy(message).some(isParked)) {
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
    count(this.parkedSubjects, subjectsOf(message), sign);
    count(this.parkedNeeds, neededBy(message), sign);
  }
}
