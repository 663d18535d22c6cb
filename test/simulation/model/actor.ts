// An actor's process. Its state is the list of the calls that it has run, and the refs that it was told to keep.
import assert from "node:assert/strict";
import { stillCounts } from "../checks.js";
import { Attempt } from "./attempt.js";
import { encode } from "./client.js";

const DEATH = { code: "ACTOR_DIED", message: "Its process died." };

export class Life extends Attempt {
  state = { ran: [], refs: [] };
  readonly calls = new Set();
  private sinceSnapshot = 0;

  accept(order) {
    for (const assignment of order.assignments) {
      const call = new Call(this, order, assignment);
      this.node.attempts.set(call.id, call);
      this.calls.add(call);
    }
    this.advance();
  }

  advance() {
    const { node, calls } = this;
    if (node.isDraining && calls.size === 0) return this.fail("stopped", { code: "CANCELLED", message: "Draining." });
    const running = [...calls].filter(({ hasStarted }) => hasStarted);
    // Later calls do not start before one that is still fetching.
    if (running.length >= (this.order.spec.concurrency ?? 1) || running.some(({ hasBegun }) => !hasBegun)) return;
    [...calls].find(({ hasStarted }) => !hasStarted)?.start();
  }

  /** Its calls speak through it, so that their refs can stay in its state. */
  onReply(reply) {
    super.onReply(reply);
    for (const call of [...this.calls]) call.onReply(reply);
  }

  fail(kind, error, names = []) {
    if (!this.node.attempts.has(this.id)) return;
    if (kind === "bumped" || this.node.isDraining) this.world.hasLostWork = true;
    const unbegun = [...this.calls].filter(({ hasBegun }) => !hasBegun);
    this.world.count("calls handed back", unbegun.length);
    this.node.giveBack(unbegun);
    for (const call of this.calls) call.fail("fatal", DEATH);
    super.fail(kind, error, names);
  }

  forget() {
    for (const call of this.calls) call.forget();
    super.forget();
  }

  /** An actor keeps its resources. */
  *block(isOver) {
    yield isOver;
  }

  /** Gives the id of a snapshot, if one is due. */
  record(task) {
    const { state, order } = this;
    const every = order.spec.life.snapshotEvery;
    state.ran.push(task);
    if (every === 0 || ++this.sinceSnapshot < every) return undefined;
    this.sinceSnapshot = 0;
    const id = this.own(this.sender.mint());
    this.send({ type: "put", id, value: { kind: "inline", bytes: encode(state), refs: state.refs } });
    return id;
  }

  protected *finish() {
    const { world, assignment } = this;
    if (assignment.number > 1) world.count("actors restarted");
    if (assignment.snapshot) {
      this.state = yield* this.read(assignment.snapshot);
      for (const id of this.state.refs) this.hold(id);
      world.count("snapshots restored");
    }
    if (!world.rolledBack && stillCounts(world, this)) this.checkSnapshot();
    this.report({ type: "born" });
  }

  /** Only a call that was cancelled as it ended may be in it without a result. */
  private checkSnapshot() {
    const { world, order, assignment, state } = this;
    const every = order.spec.life.snapshotEvery;
    if (every === 0) return;
    const own = [...world.calls].filter(([, { member }]) => member === assignment.task).map(([task]) => task);
    const stored = own.filter((task) => world.ends.get(task) === "finished");
    const missing = stored.filter((task) => !state.ran.includes(task));
    const isCovered = missing.length <= (every - 1) * (assignment.number - 1);
    assert.ok(isCovered, `A snapshot does not cover the stored calls ${missing}.`);
    for (const task of state.ran)
      assert.notEqual(world.ends.get(task), "failed", `A snapshot covers the failed call ${task}.`);
  }
}

class Call extends Attempt {
  hasBegun = false;

  constructor(
    readonly life,
    order,
    assignment,
  ) {
    super(life.node, { ...order, job: life.job }, assignment, null);
  }

  send(message) {
    this.life.send(message);
  }

  own(id) {
    return this.life.own(id);
  }

  hold(id) {
    return this.life.hold(id);
  }

  release(id) {
    this.life.release(id);
  }

  *block(isOver) {
    yield isOver;
  }

  /** `number` is its place among the calls of `caller`, who is null where no order is kept. */
  begin(caller, number) {
    const { world, life, assignment, node } = this;
    this.hasBegun = true;
    node.after(0, () => life.advance());
    world.count("calls begun");
    if (world.rolledBack) return;
    assert.ok(!world.calls.has(assignment.task), `Call ${assignment.task} ran twice.`);
    // A node that has been given up may still run calls that were reported as lost.
    const isCurrent = world.store.row("attempts", this.id) !== undefined;
    for (const [task, other] of world.calls) {
      const isLater = caller !== null && other.caller === caller && other.number > number;
      assert.ok(!isLater || (!isCurrent && other.life !== life), `Call ${task} has overtaken ${assignment.task}.`);
    }
    world.calls.set(assignment.task, { member: life.assignment.task, life, caller, number });
  }

  protected kill() {
    this.life.fail("crash", { code: "CRASHED", message: "A call went on using its target." });
  }

  protected vacate() {
    this.life.calls.delete(this);
    this.node.after(0, () => this.life.advance());
  }

  protected finish([{ value }], millis) {
    const snapshot = this.life.record(this.assignment.task);
    const outputs = [{ kind: "inline", bytes: encode(value), refs: value.refs }];
    this.report({ type: "finished", millis, outputs, snapshot });
    if (snapshot) this.release(snapshot);
    this.forget();
    return [];
  }
}
