import type { NewPage } from "../protocol/events.js";
import type { ClientReply, Frame, Order, Reply } from "../protocol/frames.js";
import type { Address, NodeId } from "../protocol/ids.js";
import { RECORD_WEIGHT } from "../protocol/wire/weight.js";
import { hasCredit } from "../state/credit.js";
import type { Holder, Job, Node, Sender } from "../state/records.js";
import { inMemory } from "../state/table.js";
import type { Tables } from "../state/tables.js";

/** A frame for a reply stream. After a `last` one the stream expires, since its reader may never come. */
interface Letter {
  address: Address;
  frame: Frame;
  last: boolean;
}

/** What a step wants done outside the tables. None of it may happen before the step is committed. */
export interface Effects {
  letters: Letter[];
  /** Senders that are gone. A dead one's stream is deleted before any letter is added. */
  departed: { id: NodeId; address: Address; role: "driver" | "node"; dead: boolean }[];
  /** The ids of new rows of the answers table. */
  answers: string[];
  history: NewPage[];
  /** Whether there is new trash. */
  trashed: boolean;
  /** Lines for the replica's log. */
  logs: { level: "info" | "warn"; text: string }[];
}

interface Draft<Item> {
  items: Item[];
  weight: number;
}

function noEffects(): Effects {
  return { letters: [], departed: [], answers: [], history: [], trashed: false, logs: [] };
}

/** Collects what a step says, and makes one frame of it for each sender. */
export class StepOutput {
  effects = noEffects();
  /** An estimate of the size of the step's commit. */
  weight = 0;
  private readonly replies = new Map<Sender, Draft<Reply>>();
  private readonly orders = new Map<Sender, Draft<Order>>();

  constructor(private readonly tables: Tables) {}

  log(level: "info" | "warn", text: string): void {
    this.effects.logs.push({ level, text });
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
    // Only a last letter has its stream expire.
    this.effects.letters = this.effects.letters.filter(({ address, last }) => last || address !== sender.address);
  }

  /** Ends the step, and is then ready for the next. */
  close(): Effects {
    for (const [sender, { items, weight }] of this.orders) this.sendOrders(sender, items, this.number(sender, weight));
    for (const [sender, draft] of this.replies) this.sendReplies(sender, draft, this.number(sender, draft.weight));
    const { effects } = this;
    // A beat right behind a driver's last batch is answered `gone`, after which the driver reads nothing.
    if (effects.letters.length > 1)
      effects.letters.sort((a, b) => Number(a.frame.type === "gone") - Number(b.frame.type === "gone"));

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
    const { senders } = this.tables;
    const row = senders.holds(sender) ? senders.edit(sender) : inMemory(sender);
    if (sender.confirmed === sender.sent) sender.stalledSince = this.tables.now;
    sender.unread.push({ seq: ++row.sent, weight });
    return sender.sent;
  }

  private sendReplies({ id, address, handled }: Sender, { items: replies, weight }: Draft<Reply>, seq: number): void {
    // A job may go on without its driver.
    const job = this.tables.senders.has(id) ? this.tables.jobs.get(id) : undefined;
    const credit = !job || hasCredit(this.tables, job);
    if (!credit) this.tables.throttled.add(job);
    this.post(address, { type: "replies", seq, handled, credit, weight, replies }, !job);
  }

  private sendOrders(sender: Sender, orders: Order[], seq: number): void {
    const { epoch } = this.tables.setup;
    this.post(sender.address, { type: "orders", seq, epoch, follows: sender.sentEpoch, orders }, false);
    this.tables.senders.edit(sender).sentEpoch = epoch;
  }
}
