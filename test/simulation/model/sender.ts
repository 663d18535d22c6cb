import assert from "node:assert/strict";
import { PROTOCOL_VERSION } from "../../../src/protocol/messages.js";
import { unpack } from "../../../src/protocol/wire/wire.js";

/** One life of a driver or a node: its hello, its numbered batches and its reply stream. */
export abstract class Sender {
  readonly address;
  id = null;
  alive = true;
  /** The last frame that it has applied. */
  confirmed = 0;

  protected blobPrefix = "";
  protected seq = 0;
  protected inFlight = null;
  private pending = [];
  private minted = 0;
  private lastLetter = 0;
  private cutOffUntil = 0;

  constructor(
    readonly world,
    readonly profile,
  ) {
    this.address = `${profile.name}-${++world.lives}`;
    world.network.peers.set(this.address, this);
    const hello = { kind: "hello", protocol: PROTOCOL_VERSION, address: this.address, profile };
    this.repeat(
      () => !this.id,
      () => world.network.submit(this, hello),
    );
  }

  protected abstract onWelcome(): void;
  protected abstract onGone(error): void;
  protected abstract beat(): void;
  protected abstract transmit(batch): void;
  protected onReplies(frame) {
    assert.fail(`${this.address} has no use for a "${frame.type}" frame.`);
  }

  get isCutOff() {
    return this.world.clock.now < this.cutOffUntil;
  }

  cutOff(millis) {
    this.cutOffUntil = Math.max(this.cutOffUntil, this.world.clock.now + millis);
    this.after(millis, () => this.read());
  }

  die() {
    this.alive = false;
    this.world.network.peers.delete(this.address);
  }

  after(millis, action) {
    this.world.clock.after(millis, () => this.alive && action());
  }

  mint() {
    return `${this.id}.${++this.minted}`;
  }

  /** Names a blob, which is in the blob store once `world.blobs` has it. */
  newBlob() {
    return { key: `${this.blobPrefix}${++this.minted}`, size: this.world.random.pick([2e5, 3e6, 2e7]), crc32: 0 };
  }

  send(message) {
    if (this.pending.push(message) === 1) this.after(this.world.random.int(0, 1), () => this.flush());
  }

  read() {
    for (const { id, packed } of this.world.store.streams.get(this.address) ?? []) {
      if (id <= this.lastLetter || !this.alive || this.isCutOff) continue;
      this.lastLetter = id;
      const frame = unpack(packed);
      if (frame.type === "welcome") this.welcome(frame);
      else if (frame.type === "gone") this.giveUp(frame.error);
      else if (frame.type === "orders") this.onOrders(frame);
      else this.onReplies(frame);
    }
  }

  protected acknowledge(seq) {
    if (!(this.inFlight?.seq <= seq)) return;
    this.inFlight = null;
    this.flush();
  }

  protected get header() {
    return { sender: this.id, address: this.address, confirmed: this.confirmed };
  }

  protected giveUp(error) {
    const { world } = this;
    const isRollback = /rolled back/.test(error.message);
    const hasCause = world.rolledBack || (!isRollback && (world.weather.drop > 0 || this.cutOffUntil > 0));
    assert.ok(hasCause, `${this.address} is healthy, but was told: ${error.message}`);
    world.count(isRollback ? "senders told of a rollback" : "living senders given up");
    this.onGone(error);
  }

  private welcome({ sender, heartbeat, blobPrefix }) {
    if (this.id) return;
    this.id = sender;
    this.blobPrefix = blobPrefix;
    const beat = () => {
      this.beat();
      this.after(heartbeat, beat);
    };
    this.after(heartbeat, beat);
    this.onWelcome();
  }

  private flush() {
    if (this.inFlight || this.pending.length === 0 || !this.alive) return;
    const messages = this.pending.splice(0, this.world.random.pick([1, 5, 1000, 1000]));
    const batch = (this.inFlight = {
      kind: "batch",

      ...this.header,
      seq: ++this.seq,
      messages,
    });
    this.repeat(
      () => this.inFlight === batch,
      () => this.transmit(batch),
    );
  }

  private repeat(isNeeded, action) {
    if (!isNeeded()) return;
    action();
    this.after(this.world.policy.heartbeat / 3, () => this.repeat(isNeeded, action));
  }
}
