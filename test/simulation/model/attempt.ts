import { blobsIn } from "../../../src/protocol/frames.js";
import { outputId } from "../../../src/protocol/ids.js";
import { causeOf } from "../programs/meanings.js";
import { Fault, runTask } from "../programs/run.js";
import { Client, encode, Thrown } from "./client.js";

/** One try at a task, on its node. */
export class Attempt extends Client {
  readonly id;
  hasStarted = false;
  /** Keys of uploads that no message has named yet. */
  private unreported = [];

  constructor(
    private readonly node,
    readonly order,
    readonly assignment,
    readonly allocation,
  ) {
    super(node.world, node, order.job);
    this.id = assignment.attempt;
  }

  send(message) {
    this.node.send({ ...message, by: this.id });
  }

  /** For the messages that are about the attempt rather than from its code. */
  report(message) {
    this.node.send({ ...message, attempt: this.id });
  }

  start() {
    this.hasStarted = true;
    this.world.count("attempts");
    this.run(this.main());
  }

  stop(force) {
    const grace = force || !this.hasStarted ? 0 : this.world.random.int(0, 60);
    this.node.after(grace, () => this.fail("stopped", { code: "CANCELLED", message: "Stopped." }));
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
    node.vacate(this);
    node.cache.disown(blobsIn(this.assignment.inputs));
    for (const key of this.unreported.splice(0)) node.send({ type: "discard", key });
  }

  *block(isOver) {
    const { allocation, world } = this;
    // A quick answer may come before the node gives the CPU away.
    const isDue = this.timer(world.random.pick([0, 0, 10]));
    yield () => isOver() || isDue();
    if (isOver()) return;
    world.count("CPUs lent");
    this.node.lend(this);
    yield isOver;
    if (allocation.isLent) this.report({ type: "resume" });
    yield () => !allocation.isLent;
  }

  *fetch(content) {
    let result;
    this.node.cache.fetch(content, (bytes) => {
      result = { bytes };
      this.poke();
    });
    yield () => result;
    return result.bytes;
  }

  *upload(id, value) {
    const stored = yield* this.store(value);
    this.send({ type: "put", id, value: stored });
    this.keep(id, stored);
  }

  private *store(value) {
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

  private *main() {
    const { world } = this;
    const began = world.clock.now;
    try {
      const results = yield* runTask(this, this.assignment);
      yield* this.finish(results, world.clock.now - began);
    } catch (thrown) {
      if (thrown instanceof Fault) return this.fail(thrown.kind, thrown.error, thrown.names);
      if (!(thrown instanceof Thrown)) throw thrown;
      this.fail("error", { code: "TASK_FAILED", message: causeOf(thrown.error) }, ["TaskError"]);
    }
  }

  private *finish(results, millis) {
    if (results.some(({ large }) => large)) {
      this.report({ type: "computed" });
      this.node.vacate(this);
    }
    const outputs = [];
    for (const { target, value, large } of results) {
      if (target) outputs.push({ kind: "alias", target });
      else outputs.push(large ? yield* this.store(value) : { kind: "inline", bytes: encode(value), refs: value.refs });
    }
    this.report({ type: "finished", millis, outputs });
    outputs.forEach((output, index) => output.blob && this.keep(outputId(this.assignment.task, index), output));
    this.forget();
  }
}
