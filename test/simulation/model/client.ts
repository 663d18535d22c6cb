import assert from "node:assert/strict";

/** A failed `get`, as user code sees it. */
export class Thrown {
  constructor(readonly error) {}
}

/**
 * The SDK under one piece of user code, in a driver or in a task. That code is a generator, which yields the
 * condition on which it goes on.
 */
export abstract class Client {
  private code = null;
  private condition = null;
  private readonly handles = new Map();
  private awaited = null;
  private unsettled = new Set();
  private asked = null;
  /** Handles that the code has dropped, which stay held until garbage is collected. */
  private readonly garbage = [];

  constructor(
    readonly world,
    readonly sender,
    readonly job,
  ) {}

  abstract send(message): void;
  /** Makes a large object. */
  abstract upload(id, value, failure?): Iterable<unknown>;
  /** The bytes of a blob, or undefined if it is gone. */
  abstract fetch(content): Iterable<unknown>;

  /** Waits until new work may be sent. */
  admit(): Iterable<unknown> {
    return [];
  }

  /** Waits for the core. */
  *block(isOver, _isIdle = false) {
    yield isOver;
  }

  run(code) {
    this.code = code;
    this.condition = () => true;
    this.poke();
  }

  halt() {
    this.code = null;
  }

  poke() {
    while (this.code && this.condition?.()) {
      this.condition = null;
      this.condition = this.code.next().value;
    }
  }

  /** A condition that holds after `millis`. */
  timer(millis) {
    let isDue = false;
    this.sender.after(millis, () => {
      isDue = true;
      this.poke();
    });
    return () => isDue;
  }

  /** Counts a handle on an object that the core already holds for this code. */
  own(id) {
    this.handles.set(id, (this.handles.get(id) ?? 0) + 1);
    return id;
  }

  hold(id) {
    if (!this.handles.get(id)) this.send({ type: "hold", ids: [id] });
    return this.own(id);
  }

  release(id) {
    this.handles.set(id, this.handles.get(id) - 1);
    if (this.handles.get(id) === 0) this.send({ type: "release", ids: [id] });
  }

  drop(id) {
    this.garbage.push(id);
  }

  collect() {
    this.world.count("handles collected on request", this.garbage.length);
    for (const id of this.garbage.splice(0)) this.release(id);
  }

  /** The core's response. Only the wait for a stream's items is long enough to lend a CPU. */
  *ask(body) {
    const asked = (this.asked = { request: this.world.nextId(), reply: null });
    this.send({ type: "request", request: asked.request, body });
    if (body.op === "next") yield* this.block(() => asked.reply, true);
    else yield () => asked.reply;
    if (asked.reply.error) throw new Thrown(asked.reply.error);
    return asked.reply.response;
  }

  *get(id) {
    return yield* this.read(yield* this.watch(id, true));
  }

  onReply(reply) {
    const { awaited, asked } = this;
    if (reply.type === "collect") return this.collect();
    if (reply.type === "response" && reply.request === asked?.request) {
      asked.reply = reply;
      return this.poke();
    }
    if (reply.type === "delivery" && this.unsettled.delete(reply.id)) this.poke();
    if (reply.type !== "delivery" || reply.id !== awaited?.id) return;
    // The answer to a `wait` that was given up is no answer to a `get`.
    if (awaited.values && reply.delivery.kind === "settled") return;
    awaited.delivery = reply.delivery;
    this.poke();
  }

  *waitForAll(ids) {
    const unsettled = (this.unsettled = new Set(ids));
    this.send({ type: "watch", ids, values: false });
    yield* this.block(() => unsettled.size === 0);
  }

  /** The delivery, or undefined after `timeout`. */
  *watch(id, values, timeout = null) {
    const awaited = (this.awaited = { id, values, delivery: undefined });
    this.send({ type: "watch", ids: [id], values });
    if (timeout !== null) {
      this.sender.after(timeout, () => {
        if (this.awaited !== awaited || awaited.delivery || !this.code) return;
        this.awaited = null;
        this.send({ type: "unwatch", ids: [id] });
        this.poke();
      });
    }
    yield* this.block(() => awaited.delivery || this.awaited !== awaited);
    this.awaited = null;
    return awaited.delivery;
  }

  /** The value in a delivery or an input. */
  *read(content) {
    if (content.kind === "failed") throw new Thrown(content.error);
    if (content.kind === "deferred") return yield* this.get(content.id);
    if (content.kind === "list") {
      const texts = [];
      for (const member of content.members) texts.push((yield* this.read(member)).text);
      return { text: `[${texts}]`, refs: [] };
    }
    const bytes = content.kind === "inline" ? content.bytes : yield* this.fetch(content);
    if (!bytes) throw new Thrown({ code: "OBJECT_LOST", message: `Blob ${content.blob.key} is gone.` });
    const whole = JSON.parse(bytes.toString());
    const value = content.range ? whole.values[content.range[0]] : whole;
    assert.deepEqual(content.refs, value.refs, "A value came with other refs than it has.");
    return value;
  }
}

export function encode(value) {
  return Buffer.from(JSON.stringify(value));
}
