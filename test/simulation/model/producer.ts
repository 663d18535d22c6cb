import assert from "node:assert/strict";
import { canonical } from "../../../src/state/objects.js";
import { checkKeyedStart } from "../checks.js";
import { CODE, DEPLOYMENT } from "../programs/deploying.js";
import { Fault } from "../programs/fault.js";
import { start, specOf } from "../programs/scripts.js";
import { encode } from "./client.js";
import { Driver } from "./driver.js";

/** Long enough for every copy to come through any fault. */
const TTL = 30_000;
const REDELIVERY = 700;

/** A producer behind a broker, which delivers each copy until a replica has stored it. */
export class Producer {
  /** By copy, whether it has been answered; and by key, what with. */
  private readonly copies = new Map();
  private readonly outcomes = new Map();
  private hasBegun = false;
  private clerk = null;

  constructor(private readonly world) {
    this.tend();
  }

  unfinished() {
    const copies = [...this.copies].flatMap(([copy, isAnswered]) => (isAnswered ? [] : `message ${copy}`));
    return this.hasBegun ? (this.world.rolledBack ? [] : copies) : ["the producer"];
  }

  take({ key, to, error, objects }) {
    const { world, outcomes } = this;
    // A copy that the network has doubled may come after the deployment has gone.
    if (error?.code === "REJECTED") return assert.deepEqual(this.unfinished(), [], error.message);
    // The attempt that made a value is a part of it.
    const outcome = error?.message ?? canonical(objects[0]).state.bytes.toString();
    if (outcomes.has(key)) world.count("keys answered again");
    assert.ok(world.rolledBack || outcome === (outcomes.get(key) ?? outcome), `Key ${key} has two answers.`);
    outcomes.set(key, outcome);
    this.copies.set(to.correlationId, true);
  }

  /** Again and again, since a deploy may die with its driver, and a rollback may undo anything. */
  private tend() {
    const { world } = this;
    const isDeployed = world.store.rows.get("deployments").has(DEPLOYMENT);
    if (isDeployed && !this.hasBegun) this.begin();
    const isWanted = this.unfinished().length > 0;
    if (isDeployed !== isWanted && !world.drivers.includes(this.clerk)) {
      const program = { code: CODE, operations: [{ kind: isWanted ? "deploy" : "undeploy" }] };
      this.clerk = new Driver(world, "deploying", program, { priority: 0, isControlOnly: true });
    }
    world.clock.after(200, () => this.tend());
  }

  private begin() {
    const { random, clock } = this.world;
    this.hasBegun = true;
    for (let number = random.int(2, 5); number > 0; number--) {
      const message = this.compose(`key ${number}`);
      for (let count = random.int(1, 3); count > 0; count--) {
        const copy = `${number}.${count}`;
        this.copies.set(copy, false);
        clock.after(random.pick([0, 30, 1500, 4000]), () => this.deliver(message, copy));
      }
    }
  }

  private compose(key) {
    const { random, sites, nextId } = this.world;
    const [id, ending] = [nextId(), random.pick(["value", "value", "throw", "ref"])];
    function* value({ client }) {
      yield client.timer(random.pick([0, 20, 300]));
      return [{ value: { text: `${key} by ${client.id}`, refs: [] } }];
    }
    function* script(frame) {
      if (ending === "ref") return [{ target: start(frame, specOf(CODE), value) }];
      checkKeyedStart(frame.client, key);
      if (ending === "throw") throw new Fault({ id, fault: { kind: "throw" } });
      return yield* value(frame);
    }
    sites.set(id, { id, parent: null, script });
    const steps = [{ path: "", task: "script", options: null, args: encode({ site: id }), inputs: [] }];
    return {
      deployment: DEPLOYMENT,
      version: null,
      key,
      hash: key,
      fingerprint: key,
      ttl: TTL,
      retry: false,
      steps,
      result: 0,
    };
  }

  private deliver(message, copy) {
    const { network, clock } = this.world;
    const replyTo = { broker: "amqp", queue: "answers", correlationId: copy };
    const original = { broker: "bullmq", body: Buffer.of(), messageId: copy, replyTo };
    let isStored = false;
    const envelope = { kind: "produced", submissions: [{ ...message, original }], refusals: [] };
    network.submit(this, envelope, () => (isStored = true));
    clock.after(REDELIVERY, () => isStored || this.deliver(message, copy));
  }
}
