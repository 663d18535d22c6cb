import assert from "node:assert/strict";
import { Attempt } from "./attempt.js";
import { Cache } from "./cache.js";
import { Sender } from "./sender.js";

/** One life of a node. `restart` begins the next. */
export class Node extends Sender {
  readonly attempts = new Map();
  readonly cache = new Cache(this);
  private readonly allocations = new Map();
  /** Frames that came before their turn. */
  private readonly early = new Map();
  private readonly store = this.world.store;
  private isDraining = false;
  private hasLeft = false;

  restart(delay) {
    const { world, profile } = this;
    this.die();
    world.clock.after(delay, () => world.isClosing || new Node(world, profile));
  }

  /** Takes no more work, and goes after `deadline` with whatever it still has. */
  drain(deadline) {
    if (!this.id || this.isDraining) return;
    this.isDraining = true;
    this.send({ type: "drain" });
    this.after(deadline, () => {
      for (const attempt of this.attempts.values()) attempt.forget();
      this.hasLeft = true;
      this.send({ type: "leave" });
      this.after(200, () => this.restart(1));
    });
  }

  onOrders(frame) {
    if (frame.seq > this.confirmed) this.early.set(frame.seq, frame);
    while (this.id && !this.hasLeft && this.early.has(this.confirmed + 1)) {
      const { orders, epoch } = this.early.get(++this.confirmed);
      this.applied.set(epoch, this.confirmed);
      this.early.delete(this.confirmed);
      for (const order of orders) this.apply(order);
    }
  }

  read() {
    if (!this.hasLeft) super.read();
  }

  /** The attempt waits in `get`: its CPU and all that is queued behind it go back. */
  lend(attempt) {
    const { allocation } = attempt;
    allocation.isLent = true;
    this.giveBack(allocation.queue.splice(0));
    this.send({ type: "blocked", attempt: attempt.id });
  }

  /** The attempt needs its allocation no more. */
  vacate(attempt) {
    const { allocation } = attempt;
    allocation.queue = allocation.queue.filter((each) => each !== attempt);
    if (allocation.current === attempt) allocation.current = null;
    this.after(0, () => this.advance(allocation));
  }

  checkCapacity() {
    // Until it hears of a rollback, it has work from two histories.
    if (this.store !== this.world.store) return;
    const used = new Map();
    for (const { current, isLent } of this.allocations.values()) {
      for (const [name, amount] of current?.order.spec.demand ?? []) {
        if (name !== "cpu" || !isLent) used.set(name, (used.get(name) ?? 0) + amount);
      }
    }
    const capacity = new Map(this.profile.capacity);
    for (const [name, amount] of used) {
      assert.ok(amount <= (capacity.get(name) ?? 0), `${this.address} uses more ${name} than it has.`);
    }
  }

  protected onWelcome() {
    this.send({ type: "join" });
  }

  protected onGone() {
    this.restart(1);
  }

  protected beat() {
    const ids = (started) => [...this.attempts.values()].filter((a) => a.hasStarted === started).map(({ id }) => id);
    this.send({ type: "heartbeat", applied: this.confirmed, started: ids(true), unstarted: ids(false) });
  }

  protected transmit(batch) {
    this.world.network.submit(this, batch, () => this.acknowledge(batch.seq));
  }

  private apply(order) {
    switch (order.type) {
      case "run":
        return this.accept(order);
      case "reply":
        return this.attempts.get(order.attempt)?.onReply(order.reply);
      case "resumed":
        return this.onResumed(order);
      case "stop":
        return this.attempts.get(order.attempt)?.stop(order.force);
      case "drop":
        return order.keys.forEach((key) => this.cache.copies.delete(key));
    }
  }

  private accept(order) {
    const { labels } = this.profile;
    assert.ok(
      order.spec.labels.every(([name, value]) => new Map(labels).get(name) === value),
      `${this.address} lacks a label of its task.`,
    );
    if (!this.allocations.has(order.allocation)) {
      this.allocations.set(order.allocation, { current: null, queue: [], isLent: false });
    }
    const allocation = this.allocations.get(order.allocation);
    const attempts = order.assignments.map((assignment) => new Attempt(this, order, assignment, allocation));
    if (allocation.isLent) return this.giveBack(attempts);
    for (const attempt of attempts) {
      assert.ok(!this.attempts.has(attempt.id), `Attempt ${attempt.id} came twice.`);
      if (allocation.current) this.world.count("attempts queued behind another");
      this.attempts.set(attempt.id, attempt);
      allocation.queue.push(attempt);
      this.advance(allocation);
    }
  }

  private onResumed(order) {
    const allocation = this.allocations.get(order.allocation);
    const isAwaited = allocation?.isLent || this.store !== this.world.store;
    assert.ok(isAwaited, `Attempt ${order.attempt} was resumed unasked.`);
    if (allocation) allocation.isLent = false;
    this.checkCapacity();
    this.attempts.get(order.attempt)?.poke();
  }

  private giveBack(attempts) {
    if (attempts.length === 0) return;
    for (const attempt of attempts) attempt.forget();
    this.world.count("attempts returned", attempts.length);
    this.send({ type: "returned", attempts: attempts.map(({ id }) => id) });
  }

  private advance(allocation) {
    if (allocation.current || allocation.queue.length === 0) return;
    allocation.current = allocation.queue.shift();
    this.checkCapacity();
    allocation.current.start();
  }
}
