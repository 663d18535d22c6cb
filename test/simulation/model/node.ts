import { ROLLED_BACK } from "../../../src/protocol/errors.js";
import { isNextOrder } from "../../../src/protocol/frames.js";
import { stepsAside } from "../../../src/protocol/spec-traits.js";
import { Results } from "../../../src/workers/chaining.js";
import assert from "node:assert/strict";
import { Life } from "./actor.js";
import { Attempt } from "./attempt.js";
import { Cache } from "./cache.js";
import { Locals } from "./locals.js";
import { Sender } from "./sender.js";

const DEADLINE = 100;

/** A shared allocation needs its CPU while any of its attempts runs. Any other is lent until the core says not. */
function isLent({ isShared, running, waiting }) {
  return isShared ? [...running].every(({ id }) => waiting.has(id)) : waiting.size > 0;
}

/** One life of a node. `restart` begins the next. */
export class Node extends Sender {
  readonly attempts = new Map();
  readonly cache = new Cache(this);
  readonly locals = new Locals(this);
  readonly results = new Results();
  private readonly allocations = new Map();
  /** The ids of attempts that have stepped aside, until the core says where they go on. */
  private readonly aside = new Set();
  private readonly unfed = new Set();
  private lastOrders = undefined;
  private readonly store = this.world.store;
  isDraining = false;
  private hasLeft = false;
  private isForGood = false;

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
    for (const attempt of this.attempts.values()) if (attempt instanceof Life) attempt.advance();
    this.after(deadline, () => {
      for (const attempt of this.attempts.values()) attempt.forget();
      this.hasLeft = true;
      this.send({ type: "leave", isForGood: this.isForGood });
      this.after(200, () => this.restart(1));
    });
  }

  protected onOrders(frame) {
    if (!isNextOrder(frame, this.lastOrders)) return this.giveUp(ROLLED_BACK);
    this.lastOrders = frame;
    this.confirmed = frame.seq;
    for (const order of frame.orders) this.apply(order);
  }

  read() {
    if (!this.hasLeft) super.read();
  }

  /** The attempt waits in `get`: its CPU goes back, and unless it steps aside so does all that is queued behind it. */
  lend(attempt, idle) {
    const { allocation } = attempt;
    attempt.hasCpu = false;
    if (stepsAside(attempt.order.spec)) {
      if (allocation.queue.length > 0) this.world.count("attempts that stepped aside");
      this.aside.add(attempt.id);
      this.vacate(attempt);
      return this.send({ type: "blocked", attempt: attempt.id, idle });
    }
    allocation.waiting.add(attempt.id);
    if (allocation.isShared) this.world.count("waits in a shared executor");
    if (attempt.order.spec.group) this.world.count("waits in a bundle");
    this.giveBack(allocation.queue.splice(0));
    this.send({ type: "blocked", attempt: attempt.id, idle });
  }

  /** The attempt needs its allocation no more. */
  vacate(attempt) {
    const { allocation } = attempt;
    allocation.queue = allocation.queue.filter((each) => each !== attempt);
    allocation.resuming = allocation.resuming.filter((each) => each !== attempt);
    allocation.running.delete(attempt);
    this.after(0, () => [allocation, ...this.unfed].forEach((each) => this.advance(each)));
  }

  checkCapacity() {
    // Until it hears of a rollback, it has work from two histories.
    if (this.store !== this.world.store) return;
    const used = new Map();
    for (const allocation of this.allocations.values()) {
      const [current] = allocation.running;
      for (const [name, amount] of current?.order.spec.demand ?? []) {
        if (name !== "cpu" || !isLent(allocation)) used.set(name, (used.get(name) ?? 0) + amount);
      }
    }
    const capacity = new Map(this.profile.capacity);
    capacity.set("cpu", Math.max(capacity.get("cpu"), this.world.operator.grown.get(this.profile.name) ?? 0));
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
      case "call":
        return this.acceptCalls(order);
      case "collect":
        return this.attempts.forEach((attempt) => attempt.collect());
      case "reply":
        return this.attempts.get(order.attempt)?.onReply(order.reply);
      case "resumed":
        return this.onResumed(order);
      case "stop":
        return this.attempts.get(order.attempt)?.stop(order.force);
      case "decommission":
        this.world.count("nodes decommissioned");
        this.isForGood = true;
        return this.drain(this.world.random.pick([0, 1000]));
      case "store":
        return this.locals.store(order);
      case "secured":
        return this.locals.onSecured(order);
      case "drop":
        return order.keys.forEach((key) => (this.cache.copies.delete(key), this.locals.blobs.delete(key)));
    }
  }

  private accept(order) {
    const { labels } = this.profile;
    assert.ok(
      order.spec.labels.every(([name, value]) => new Map(labels).get(name) === value),
      `${this.address} lacks a label of its task.`,
    );
    const { life, concurrency = 1 } = order.spec;
    const allocation = this.open(order.allocation, concurrency > 1 && !life && !order.assignments[0].alone);
    const Kind = life ? Life : Attempt;
    const attempts = order.assignments.map((assignment) => new Kind(this, order, assignment, allocation));
    if (!allocation.isShared && isLent(allocation)) return this.giveBack(attempts);
    for (const attempt of attempts) {
      assert.ok(!this.attempts.has(attempt.id), `Attempt ${attempt.id} came twice.`);
      if (allocation.running.size > 0)
        this.world.count(allocation.isShared ? "attempts beside another" : "attempts queued behind another");
      this.attempts.set(attempt.id, attempt);
      allocation.queue.push(attempt);
      this.advance(allocation);
    }
    assert.ok(allocation.running.size <= concurrency, `${this.address} runs too much in one executor.`);
  }

  private open(id, isShared = false) {
    if (!this.allocations.has(id))
      this.allocations.set(id, { isShared, running: new Set(), queue: [], resuming: [], waiting: new Set() });
    return this.allocations.get(id);
  }

  private acceptCalls(order) {
    const life = this.attempts.get(order.life);
    if (life && !this.isDraining) return life.accept(order);
    this.world.count("calls handed back", order.assignments.length);
    this.send({ type: "returned", attempts: order.assignments.map(({ attempt }) => attempt) });
  }

  private onResumed(order) {
    const attempt = this.attempts.get(order.attempt);
    if (this.aside.delete(order.attempt)) return attempt && this.takeTurn(attempt, this.open(order.allocation));
    const allocation = this.allocations.get(order.allocation);
    const isAwaited = allocation?.waiting.delete(order.attempt) || this.store !== this.world.store;
    assert.ok(isAwaited, `Attempt ${order.attempt} was resumed unasked.`);
    this.checkCapacity();
    if (attempt) attempt.hasCpu = true;
    attempt?.poke();
  }

  private takeTurn(attempt, allocation) {
    attempt.allocation = allocation;
    allocation.resuming.push(attempt);
    this.advance(allocation);
    if (attempt.hasCpu) return;
    this.world.count("attempts that queued to go on");
    this.after(DEADLINE, () => {
      if (!allocation.resuming.includes(attempt)) return;
      this.world.count("attempts late to go on");
      this.aside.add(attempt.id);
      this.vacate(attempt);
      attempt.report({ type: "blocked", isLate: true });
      attempt.report({ type: "resume" });
    });
  }

  giveBack(attempts) {
    if (attempts.length === 0) return;
    for (const attempt of attempts) attempt.forget();
    this.world.count("attempts returned", attempts.length);
    this.send({ type: "returned", attempts: attempts.map(({ id }) => id) });
  }

  private advance(allocation) {
    const { isShared, running, queue, resuming } = allocation;
    this.unfed.delete(allocation);
    if (running.size > 0 && !isShared) return;
    const attempt = resuming.shift() ?? (queue.length > 0 && this.feed(allocation) && queue.shift());
    if (!attempt) return;
    running.add(attempt);
    this.checkCapacity();
    attempt.hasCpu = true;
    if (attempt.hasStarted) attempt.poke();
    else attempt.start();
  }

  /** Whether the first of the queue has its inputs. It waits a while for those that are still being made. */
  private feed(allocation) {
    const [first] = allocation.queue;
    const lacking = this.results.feed(first.assignment, ({ outputs }) =>
      this.world.count(outputs[0].blob ? "large results passed on" : "attempts fed on their node"),
    );
    if (lacking.length === 0) return true;
    const giveBack = () => allocation.queue[0] === first && this.giveBack(allocation.queue.splice(0));
    if (!lacking.every((id) => this.attempts.has(id))) return void giveBack();
    this.unfed.add(allocation);
    this.after(DEADLINE, giveBack);
    return false;
  }
}
