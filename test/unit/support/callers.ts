// The senders of a scenario. Each call is one batch, handled at once.
import { keyPrefix, outputId } from "../../../src/protocol/ids.js";
import { byName, parseAmount } from "../../../src/protocol/resources.js";

export const CODE = "c0de";

export function amounts({ cpu = 1, memory = 0, resources = {} }) {
  const given = Object.entries({ cpu, memory, ...resources }).filter(([, amount]) => amount !== 0);
  return byName(given.map(([name, amount]) => [name, parseAmount(name, amount, name)]));
}

export function specOf({ name = "f", cpu, memory, resources, labels = {}, ...rest } = {}) {
  return {
    name,
    code: CODE,
    demand: amounts({ cpu, memory, resources }),
    labels: Object.entries(labels),
    returns: 1,
    retries: 3,
    retryOn: false,
    backoff: { initial: 0, max: 0 },
    timeout: null,
    priority: 0,
    readonly: false,
    ...rest,
  };
}

export function inline(text = "value", refs = []) {
  return { kind: "inline", bytes: Buffer.from(text), refs };
}

export function alias(target) {
  return { kind: "alias", target };
}

function valueOf(delivery) {
  if (delivery.kind === "list") return delivery.members.map(valueOf);
  return delivery.kind === "inline" ? delivery.bytes.toString() : (delivery.error ?? delivery);
}

/** User code: a driver's, or that of an attempt. */
export class Caller {
  constructor(
    readonly peer,
    readonly jobId,
    private readonly by = undefined,
  ) {}

  get replies() {
    if (!this.by) return this.peer.frames.flatMap(({ replies = [] }) => replies);
    return this.peer.orders.filter(({ attempt, reply }) => reply && attempt === this.by).map(({ reply }) => reply);
  }

  send(...messages) {
    this.peer.send(...messages.map((message) => ({ ...message, by: this.by })));
  }

  submit(options = {}) {
    return this.submitMany(1, options)[0];
  }

  submitMany(count, { inputs = [], refs = [], args = "", key = null, terms = undefined, ...options } = {}) {
    const mint = () => (key ? keyPrefix(this.jobId) + key : this.peer.mint());
    const calls = Array.from({ length: count }, () => ({ id: mint(), args: Buffer.from(args), inputs, refs, terms }));
    const spec = specOf(options);
    this.send({ type: "submit", spec, calls });
    return calls.map(({ id }) => id);
  }

  /** The refs of a task with several returns. */
  submitTuple(returns, options = {}) {
    const task = this.submit({ ...options, returns });
    return Array.from({ length: returns }, (_, index) => outputId(task, index));
  }

  put(text = "value", refs = []) {
    const id = this.peer.mint();
    this.send({ type: "put", id, value: inline(text, refs) });
    return id;
  }

  all(members) {
    const id = this.peer.mint();
    this.send({ type: "all", id, members });
    return id;
  }

  hold(...ids) {
    this.send({ type: "hold", ids });
  }

  release(...ids) {
    this.send({ type: "release", ids });
  }

  cancel(id, force = false) {
    this.send({ type: "cancel", ids: [id], force });
  }

  watch(...ids) {
    this.send({ type: "watch", ids, values: true });
  }

  /** The text, array or error that was delivered for it; undefined if none was. */
  received(id) {
    const reply = this.replies.findLast((each) => each.type === "delivery" && each.id === id);
    return reply && valueOf(reply.delivery);
  }

  get(id) {
    this.watch(id);
    return this.received(id);
  }

  inspect(id) {
    this.send({ type: "inspect", request: 1, ids: [id] });
    return this.replies.at(-1).inspections[0];
  }
}

export class Driver extends Caller {
  get notices() {
    return this.replies.filter(({ type }) => type === "notice").map(({ text }) => text);
  }

  get credit() {
    return this.peer.frames.findLast(({ type }) => type === "replies").credit;
  }

  get ended() {
    return this.replies.find(({ type }) => type === "ended");
  }

  finish({ cancel = false } = {}) {
    this.send({ type: "finish", cancel });
    return this.ended;
  }
}
