import type { NewPage } from "../protocol/events.js";
import type { ClientReply, Frame, Order, OrderFrame, Reply } from "../protocol/frames.js";
import type { Address, NodeId } from "../protocol/ids.js";
import { RECORD_WEIGHT } from "../protocol/weight.js";
import { hasCredit } from "../state/credit.js";
import type { Answer } from "../state/durable.js";
import { takeNews } from "../state/events.js";
import type { Holder, Job, Node, Sender } from "../state/records.js";
import type { Tables } from "../state/tables.js";

/** A frame for a reply stream. After a `last` one the stream expires, since its reader may never come. */
export interface Letter {
  address: Address;
  frame: Frame;
  last: boolean;
}

/** What a step wants done outside the tables. None of it may happen before the step is committed. */
export interface Effects {
  letters: Letter[];
  orders: { address: Address; frame: OrderFrame }[];
  /** Senders that are gone. A dead one's stream is deleted before any letter is added. */
  departed: { id: NodeId; address: Address; role: "driver" | "node"; dead: boolean }[];
  /** New rows of the answers table. */
  answers: Answer[];
  history: NewPage[];
  /** Whether there is new trash. */
  trashed: boolean;
  events: { level: "info" | "warn"; text: string }[];
}

interface Draft<Item> {
  items: Item[];
  weight: number;
}

export function outboxId(node: NodeId, seq: number): string {
  return `${node}/${seq}`;
}

function noEffects(): Effects {
  return { letters: [], orders: [], departed: [], answers: [], history: [], trashed: false, events: [] };
}

/** Collects what a step says, and makes one frame of it for each sender. */
export class Outbox {
  effects = noEffects();
  /** An estimate of the size of the step's commit. */
  weight = 0;
  private readonly replies = new Map<Sender, Draft<Reply>>();
  private readonly orders = new Map<Sender, Draft<Order>>();

  constructor(private readonly tables: Tables) {}

  event(level: "info" | "warn", text: string): void {
    this.effects.events.push({ level, text });
  }

  post(address: Address, frame: Frame, last: boolean): void {
    this.effects.letters.push({ address, frame, last });
  }

  /** Makes sure that the driver gets a frame, which carries its acknowledgement and credit. */
  acknowledge(job: Job): void {
    this.draft(this.replies, job, 0);
  }

  reply(job: Job, reply: Reply, weight = RECORD_WEIGHT): void {
    this.draft(this.replies, job, weight)?.items.push(reply);
  }

  order(node: Node, order: Order, weight = RECORD_WEIGHT): void {
    this.draft(this.orders, node, weight)?.items.push(order);
  }

  orderAll(order: Order): void {
    for (const node of this.tables.nodes.values()) if (node.state !== "joining") this.order(node, order);
  }

  /** The node's latest order, for a caller that adds `weight` to it or after it. */
  lastOrder(node: Node, weight: number): Order | undefined {
    return this.draft(this.orders, node, weight)?.items.at(-1);
  }

  answer(holder: Holder, reply: ClientReply, weight = RECORD_WEIGHT): void {
    if (holder.kind === "job") this.reply(holder, reply, weight);
    else this.order(holder.node, { type: "reply", attempt: holder.id, reply }, weight);
  }

  /** Forgets what was to be said to a dead sender. */
  cancel(sender: Sender): void {
    this.replies.delete(sender);
    this.orders.delete(sender);
  }

  /** Ends the step, and is then ready for the next. */
  close(): Effects {
    for (const [sender, draft] of this.replies) this.sendReplies(sender, draft, this.number(sender, draft.weight));
    for (const [sender, { items, weight }] of this.orders) this.sendOrders(sender, items, this.number(sender, weight));
    const { effects } = this;
    effects.history = takeNews(this.tables);
    this.effects = noEffects();
    this.weight = 0;
    this.replies.clear();
    this.orders.clear();
    return effects;
  }

  private draft<Item>(drafts: Map<Sender, Draft<Item>>, to: Job | Node, weight: number): Draft<Item> | undefined {
    const sender = this.tables.senders.get(to.id);
    if (!sender) return undefined;
    let draft = drafts.get(sender);
    if (!draft) drafts.set(sender, (draft = { items: [], weight: 0 }));
    draft.weight += weight;
    sender.unreadWeight += weight;
    this.weight += weight;
    return draft;
  }

  private number(sender: Sender, weight: number): number {
    sender.unread.push({ seq: ++sender.sent, weight });
    if (this.tables.senders.holds(sender)) this.tables.senders.touch(sender);
    return sender.sent;
  }

  private sendReplies({ id, address, handled }: Sender, { items: replies, weight }: Draft<Reply>, seq: number): void {
    const job = this.tables.jobs.get(id);
    const credit = !job || hasCredit(this.tables, job);
    if (!credit) this.tables.throttled.add(job);
    this.post(address, { type: "replies", seq, handled, credit, weight, replies }, !job);
  }

  private sendOrders({ id, address }: Sender, orders: Order[], seq: number): void {
    const { tables } = this;
    const node = tables.nodes.get(id) as Node;
    const frame: OrderFrame = { type: "orders", seq, epoch: tables.setup.epoch, orders };
    if (node.outbox.isEmpty()) node.stalledSince = tables.now;
    node.outbox.push(tables.outbox.add({ id: outboxId(id, seq), node: id, frame }));
    this.effects.orders.push({ address, frame });
  }
}
