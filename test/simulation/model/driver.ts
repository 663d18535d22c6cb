import assert from "node:assert/strict";
import { checkUnobserved } from "../checks.js";
import { runMain } from "../programs/run.js";
import { Client, encode } from "./client.js";
import { Sender } from "./sender.js";

class DriverClient extends Client {
  uploads = 0;

  send(message) {
    this.sender.send(message);
  }

  *admit() {
    if (!this.sender.credit) this.world.count("waits for credit");
    yield () => this.sender.credit;
  }

  upload(id, value, failure) {
    const { world, sender } = this;
    this.send({ type: "upload", id, refs: value.refs });
    this.uploads++;
    sender.after(world.random.int(1, 80), () => {
      const blob = sender.newBlob();
      if (!failure) world.blobs.set(blob.key, encode(value));
      this.send(failure ? { type: "uploadFailed", id, error: failure } : { type: "uploaded", id, blob });
      this.uploads--;
      this.poke();
    });
    return [];
  }

  *fetch({ blob }) {
    yield this.timer(this.world.random.int(1, 20));
    return this.world.blobs.get(blob.key);
  }
}

export class Driver extends Sender {
  credit = true;
  private handled = 0;
  private client = null;
  private hasFinished = false;

  constructor(
    world,
    name,
    private readonly program,
    terms,
  ) {
    super(world, { role: "driver", name, tags: [], ...terms });
  }

  protected onWelcome() {
    const { world, program } = this;
    const blob = this.newBlob();
    world.blobs.set(blob.key, Buffer.from("code"));
    this.send({ type: "code", hash: program.code, blob, reaches: [["", { hash: program.code, parts: [] }]] });
    this.client = new DriverClient(world, this, this.id);
    this.client.run(this.main());
  }

  private *main() {
    yield* runMain(this.client, this.program);
    const cancel = this.world.random.chance(0.15);
    yield () => cancel || this.client.uploads === 0;
    this.hasFinished = true;
    this.send({ type: "finish", cancel });
  }

  protected onReplies({ seq, handled, credit, replies }) {
    if (seq !== this.confirmed + 1) {
      assert.ok(this.world.rolledBack, `${this.address} read frame ${seq} after frame ${this.confirmed}.`);
      this.world.count("senders told of a rollback");
      return this.die();
    }
    this.confirmed = seq;
    this.handled = handled;
    this.credit = credit;
    for (const reply of replies) {
      if (reply.type === "ended") return this.onEnded(reply);
      this.client.onReply(reply);
    }
    this.acknowledge(handled);
    this.client.poke();
  }

  private onEnded({ unobserved }) {
    assert.ok(this.hasFinished, `The job of ${this.address} ended unasked.`);
    checkUnobserved(this.world, unobserved);
    this.world.count("jobs run to their end");
    this.die();
  }

  /** A rejection and a hard gang's timeout are ends that a healthy job may come to. */
  protected giveUp(error) {
    const { world, profile } = this;
    if (error.code === "REJECTED" && world.operator.hasFile && !profile.isControlOnly) world.count("jobs rejected");
    else if (error.code === "TIMEOUT" && profile.gang?.style === "hard") world.count("hard gangs timed out");
    else return super.giveUp(error);
    this.die();
  }

  protected onGone() {
    this.die();
  }

  protected beat() {
    this.world.network.submit(this, { kind: "beat", ...this.header, handled: this.handled });
  }

  protected transmit(batch) {
    this.world.network.submit(this, batch);
  }
}
