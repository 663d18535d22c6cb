import { PROTOCOL_VERSION } from "../../../src/protocol/messages.js";
import { parseSize } from "../../../src/protocol/units.js";

/** A driver's or a node's end of the protocol. */
export class Peer {
  id;
  /** All that it was sent on its reply stream, and the order frames, each once. */
  readonly frames = [];
  readonly orderFrames = [];
  /** How many order frames it was sent again. */

  seq = 0;
  /** Whether it sends heartbeats as time passes, and whether it confirms what it is sent. */
  beats = true;
  reads = true;
  /** A node's attempts, from their order to its report of their end. */
  readonly attempts = new Map();
  private lastFrame = 0;
  private lastRead = 0;
  private minted = 0;

  constructor(
    private readonly sim,
    readonly address,
    readonly profile,
  ) {}

  get orders() {
    return this.orderFrames.flatMap(({ orders }) => orders);
  }

  get gone() {
    return this.frames.find(({ type }) => type === "gone")?.error;
  }

  get header() {
    if (this.reads) this.lastRead = this.lastFrame;
    return { sender: this.id, address: this.address, confirmed: this.lastRead };
  }

  hello() {
    this.sim.deliver({ kind: "hello", protocol: PROTOCOL_VERSION, address: this.address, profile: this.profile });
    this.id = this.frames.findLast(({ type }) => type === "welcome").sender;
    return this;
  }

  mint() {
    return `${this.id}.${++this.minted}`;
  }

  blob(size, refs = []) {
    const key = `${this.frames[0].blobPrefix}${++this.minted}`;
    return { kind: "blob", blob: { key, size: parseSize(size, "size"), crc32: 0 }, refs };
  }

  batch(...messages) {
    return { kind: "batch", ...this.header, seq: ++this.seq, messages };
  }

  send(...messages) {
    this.sim.deliver(this.batch(...messages));
  }

  beat() {
    const { header } = this;
    if (this.profile.role === "driver") return this.sim.deliver({ kind: "beat", ...header, handled: this.seq });
    const unstarted = [...this.attempts.values()].filter(({ frame }) => frame <= header.confirmed);
    this.send({
      type: "heartbeat",
      applied: header.confirmed,
      started: [],
      unstarted: unstarted.map((a) => a.attempt),
    });
  }

  receive(frame) {
    if (frame.type !== "orders") this.frames.push(frame);
    else this.orderFrames.push(frame);
    this.lastFrame = frame.seq ?? this.lastFrame;
    for (const { assignments = [], ...order } of frame.orders ?? []) {
      for (const each of assignments) this.attempts.set(each.task, { ...order, ...each, frame: frame.seq, node: this });
    }
  }
}
