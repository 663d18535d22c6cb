import { pack } from "../../../src/protocol/wire/wire.js";

/** Carries envelopes, and while the storm lasts drops, doubles and delays them. */
export class Network {
  /** The living senders, by address. */
  readonly peers = new Map();

  constructor(private readonly world) {}

  /** `onStored` is called if the sender learns that the envelope is in the inbox. */
  submit(peer, envelope, onStored = () => {}) {
    const { world } = this;
    const packed = pack(envelope);
    if (peer.isCutOff) return;
    this.carry(world.policy.heartbeat, () => {
      if (world.clock.now < world.storeAwayUntil) return;
      world.store.inbox.push({ at: world.clock.now, packed });
      world.replica.wake();
      this.carry(world.policy.heartbeat / 4, onStored);
    });
  }

  /** A reply stream loses nothing, but its reader may be slow. */
  notify(address) {
    this.world.clock.after(this.latency(this.world.policy.heartbeat), () => this.peers.get(address)?.read());
  }

  private latency(longest) {
    const { world } = this;
    if (!world.strikes(world.weather.delay)) return world.random.int(1, 3);
    world.count("messages delayed");
    return world.random.int(1, world.random.pick([30, longest]));
  }

  private carry(longest, deliver) {
    const { world } = this;
    if (world.strikes(world.weather.drop)) return world.count("messages dropped");
    world.clock.after(this.latency(longest), deliver);
    if (!world.strikes(world.weather.double)) return;
    world.count("messages doubled");
    world.clock.after(world.random.int(1, 2 * longest), deliver);
  }
}
