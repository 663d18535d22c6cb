import { blobsIn } from "../../../src/protocol/frames.js";
import { outputId } from "../../../src/protocol/ids.js";
import { addToState, isForRun } from "../../../src/protocol/workflows.js";
import { Replay } from "../../../src/workers/executor/replay.js";
import { Fatal, Fault } from "../programs/fault.js";
import { causeOf } from "../programs/meanings.js";
import { runTask } from "../programs/run.js";
import { Client, encode, Thrown } from "./client.js";
import { REMADE } from "./locals.js";

const STOPPED = { code: "CANCELLED", message: "Stopped." };

/** One try at a task, on its node. */
export class Attempt extends Client {
  readonly id;
  hasStarted = false;
  hasCpu = true;
  private waited = 0;
  /** For a stream, the position at which it pauses. */
  private allowed;
  private readonly replay;
  /** Keys of uploads that no message has named yet. */
  private unreported = [];

  constructor(
    readonly node,
    readonly order,
    readonly assignment,
    public allocation,
  ) {
    super(node.world, node, order.job);
    this.id = assignment.attempt;
    this.allowed = assignment.positions?.upTo;
    this.replay = assignment.positions && new Replay(assignment.positions);
  }

  send(message) {
    this.node.send({ ...message, by: this.id });
  }

  /** For the messages that are about the attempt rather than from its code. */
  report(message) {
    this.node.send({ ...message, attempt: this.id });
  }

  onReply(reply) {
    if (isForRun(reply)) addToState(this.assignment.run, reply);
    else if (reply.type === "allowed") this.allowed = reply.upTo;
    else return super.onReply(reply);
    this.poke();
  }

  start() {
    this.hasStarted = true;
    this.world.count("attempts");
    this.run(this.main());
  }

  /** An executor may take long to start, which must not let starts bunch up. */
  *beginOnTargets() {
    const { world } = this;
    yield this.timer(world.random.pick([0, 0, 0, 5, 100]));
    if (this.assignment.charged.isPaced) this.report({ type: "started" });
    world.keeper.meter.begin(this);
  }

  stop(force) {
    const { world, node } = this;
    // One that ignores its signal goes on using its targets, and is reported only once its process has been killed.
    if (this.assignment.charged && this.hasStarted && world.random.chance(0.6)) {
      world.count("charged attempts slow to stop");
      return node.after(200, () => node.attempts.has(this.id) && this.kill());
    }
    const grace = force || !this.hasStarted ? 0 : world.random.int(0, 60);
    node.after(grace, () => this.fail("stopped", STOPPED));
  }

  protected kill() {
    this.fail("stopped", STOPPED);
  }

  fail(kind, error, names = []) {
    if (!this.node.attempts.has(this.id)) return;
    this.world.count(`attempts failed: ${error.code === "TIMEOUT" ? "timeout" : kind}`);
    this.report({ type: "failed", failure: { kind, error, names } });
    this.forget();
  }

  /** Ends it on the node, and says nothing of how. */
  forget() {
    const { node } = this;
    this.halt();
    node.attempts.delete(this.id);
    this.world.keeper?.meter.end(this);
    this.vacate();
    node.cache.disown(blobsIn(this.assignment.inputs));
    for (const key of this.unreported.splice(0)) node.send({ type: "discard", key });
  }

  protected vacate() {
    this.node.vacate(this);
  }

  /** Sends a stream's item, unless an earlier attempt has, and pauses where the core says. */
  *emit(value, large) {
    const { count: position, isBehind } = this.replay;
    if (!this.replay.add(value.text)) throw this.mismatch();
    if (isBehind) return this.world.count("items not made again");
    yield* this.untilAllowed(position);
    const target = large && this.own(this.sender.mint());
    if (target) yield* this.upload(target, value);
    const item = target ? { kind: "alias", target } : { kind: "inline", bytes: encode(value), refs: value.refs };
    this.node.send({ type: "yield", by: this.id, position, item, hash: this.replay.hash });
    if (target) this.release(target);
    yield* this.untilAllowed(position + 1);
  }

  endItems() {
    if (this.replay.isBehind) throw this.mismatch();
  }

  private mismatch() {
    this.world.count("retried streams that differed");
    return new Fatal(this.replay.mismatch(this.order.spec.name));
  }

  private *untilAllowed(position) {
    if (position < this.allowed) return;
    this.world.count("streams paused");
    yield* this.block(() => position < this.allowed, true);
  }

  *block(isOver, isIdle = false) {
    const { world } = this;
    // A quick answer may come before the node gives the CPU away.
    const isDue = this.timer(world.random.pick([0, 0, 10]));
    yield () => isOver() || isDue();
    if (isOver()) return;
    world.count("CPUs lent");
    this.node.lend(this, isIdle);
    const since = world.clock.now;
    yield isOver;
    if (!this.hasCpu) this.report({ type: "resume" });
    yield () => this.hasCpu;
    this.waited += world.clock.now - since;
  }

  *fetch(content) {
    let result;
    this.node[content.isLocal ? "locals" : "cache"].fetch(content, (bytes) => {
      result = { bytes };
      this.poke();
    });
    yield () => result;
    if (result.bytes === REMADE) throw REMADE;
    return result.bytes;
  }

  *upload(id, value) {
    const stored = yield* this.store(value);
    this.send({ type: "put", id, value: stored });
    this.keep(id, stored);
  }

  private *store(value) {
    if (this.order.spec.durable === false)
      return { kind: "blob", blob: this.node.locals.add(encode(value)), refs: [], isLocal: true };
    const blob = this.node.newBlob();
    this.unreported.push(blob.key);
    this.world.blobs.set(blob.key, encode(value));
    yield this.timer(this.world.random.int(1, 40));
    return { kind: "blob", blob, refs: value.refs };
  }

  private keep(id, { blob }) {
    this.unreported = this.unreported.filter((key) => key !== blob.key);
    this.node.cache.add(id, blob.key, this.world.blobs.get(blob.key));
  }

  /** Gives its results. */
  protected perform() {
    return runTask(this, this.assignment);
  }

  private *main() {
    const { world } = this;
    const began = world.clock.now;
    try {
      const results = yield* this.perform();
      yield* this.finish(results, world.clock.now - began);
    } catch (thrown) {
      if (thrown === REMADE) return this.fail("stopped", STOPPED);
      if (thrown instanceof Fatal) return this.fail("fatal", thrown.error);
      if (thrown instanceof Fault) return this.fail(thrown.kind, thrown.error, thrown.names);
      if (!(thrown instanceof Thrown)) throw thrown;
      this.fail("error", { code: "TASK_FAILED", message: causeOf(thrown.error) }, ["TaskError"]);
    }
  }

  /** Puts those of several results that have no refs in one blob. Here a range counts values, and not bytes. */
  private *pack(results) {
    const packed = results.filter(({ value, bytes }) => value?.refs.length === 0 && !bytes);
    if (packed.length < 2 || !packed.some(({ large }) => large)) return results;
    const pack = this.sender.mint();
    this.world.count("packs");
    yield* this.upload(pack, { refs: [], values: packed.map(({ value }) => value) });
    const rangeOf = (result) => [packed.indexOf(result), 1];
    return results.map((each) =>
      packed.includes(each) ? { output: { kind: "packed", pack, range: rangeOf(each) } } : each,
    );
  }

  protected *finish(given, millis) {
    const results = yield* this.pack(given);
    if (results.some(({ large }) => large)) {
      this.report({ type: "computed" });
      this.node.vacate(this);
    }
    const outputs = [];
    for (const { output, target, value, large, bytes = value && encode(value) } of results) {
      if (output) outputs.push(output);
      else if (target) outputs.push({ kind: "alias", target });
      else outputs.push(large ? yield* this.store(value) : { kind: "inline", bytes, refs: value.refs });
    }
    this.report({ type: "finished", millis, waited: this.waited, outputs });
    if (this.allocation) this.node.results.add(this.id, { task: this.assignment.task, outputs });
    outputs.forEach(
      (output, index) => output.blob && !output.isLocal && this.keep(outputId(this.assignment.task, index), output),
    );
    this.forget();
  }
}
