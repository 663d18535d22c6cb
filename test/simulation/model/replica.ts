import assert from "node:assert/strict";
import { parseEnvelope } from "../../../src/protocol/wire/envelopes.js";
import { pack } from "../../../src/protocol/wire/wire.js";
import { checkCommit } from "../checks.js";
import { checkStep, noteBooks } from "../tenants/checks.js";
import { countStep } from "../tenants/counts.js";
import { Archivist } from "./archivist.js";

/** Whichever replica holds the lock. When it dies, the next one starts from the store. */
export class Replica {
  private core = null;
  private archivist;
  private findings = [];
  private wakeAt = Infinity;
  private deaths = 0;
  private loads = 0;
  private lastLetter = 0;

  constructor(private readonly world) {
    this.takeOver();
  }

  kill(absence = this.world.random.pick([1, 1, 20, 20, 500, 7000])) {
    if (this.core && !this.core.tables.cascades.isEmpty) this.world.count("cascades cut by a reload");
    this.world.count("replica deaths");
    this.core = null;
    const death = ++this.deaths;
    const { clock, storeAwayUntil } = this.world;
    clock.after(Math.max(absence, storeAwayUntil - clock.now), () => death === this.deaths && this.takeOver());
  }

  wake(delay = this.world.random.int(0, 3)) {
    const { clock } = this.world;
    const at = clock.now + delay;
    if (at >= this.wakeAt) return;
    this.wakeAt = at;
    clock.after(delay, () => {
      if (this.wakeAt !== at) return;
      this.wakeAt = Infinity;
      if (this.core) this.turn();
    });
  }

  sweep() {
    this.find({ kind: "listed", keys: [...this.world.blobs.keys()] });
  }

  private find(body) {
    this.findings.push({ at: 0, body });
    this.wake();
  }

  private takeOver() {
    const { store, policy, clock, random } = this.world;
    // A scan has no order, and may give a row twice.
    const scan = (rows) => random.shuffle([...rows, ...random.some(rows, 1)]);
    this.world.count("tasks preloaded by a standby", store.preloaded);
    this.core = store.load(`e${++this.loads}`, policy, clock.now, scan);
    if (this.loads % 2 === 1) store.follow(policy);
    for (const name of ["watchLists", "attemptLists"]) this.world.count(`${name} loaded`, this.core.tables[name].size);
    this.findings = [];
    this.archivist = new Archivist(this.world, this.core.tables, (body) => this.later(() => this.find(body)));
    this.post([...this.core.tables.answers.values()]);
    this.emptyTrash();
    this.wake();
  }

  /** Unless this holder dies first. */
  private later(action) {
    const { world, core } = this;
    world.clock.after(world.random.pick([1, 10, 200]), () => this.core === core && action());
  }

  private post(answers) {
    if (answers.length === 0) return;
    this.later(() => {
      for (const answer of answers) this.world.producer.take(answer);
      this.find({ kind: "answered", ids: answers.map(({ id }) => id) });
    });
  }

  private emptyTrash() {
    const { world, core } = this;
    const keys = [...world.store.rows.get("trash").keys()];
    world.clock.after(world.random.int(1, 50), () => {
      if (this.core !== core || keys.length === 0) return;
      for (const key of keys) world.blobs.delete(key);
      this.find({ kind: "deleted", keys });
    });
  }

  private dies(when) {
    const { world } = this;
    if (!world.strikes(world.weather.replicaDeath)) return false;
    world.count(`replica deaths ${when}`);
    this.kill(world.random.pick([1, 1, 5, 50]));
    return true;
  }

  private turn() {
    const { world, core, findings } = this;
    const { store, clock, random } = world;
    const entries = store.inbox.slice(0, random.pick([1, 4, 100, 100]));
    const inputs = [...findings, ...entries.map(({ at, packed }) => ({ at, body: parseEnvelope(packed) }))];
    if (store.inbox.length === 0) inputs.push({ at: clock.now, body: { kind: "quiet" } });
    for (const { body } of inputs) {
      for (const message of body.messages ?? []) assert.notEqual(message.type, "invalid", message.reason);
      world.trace?.("in", body);
    }
    const [before, singly] = [noteBooks(core.tables), random.chance(0.02)];
    const outcome = core.step(inputs, clock.now, singly);
    world.count("steps");
    if (this.dies("before a commit")) return;

    store.inbox.splice(0, Math.max(0, outcome.consumed - findings.length));
    findings.splice(0, outcome.consumed);
    this.commit(outcome);
    checkCommit(world, core.tables, outcome);
    const handled = inputs.slice(0, outcome.consumed).map(({ body }) => body);
    for (const { kind, blob } of handled) if (kind === "archived" || kind === "filed") world.reported.add(blob.key);
    checkStep(world, core.tables, before, handled, singly);
    world.keeper?.meter.checkStep(core.tables, outcome, handled, singly);
    countStep(world, core.tables, before, handled, outcome);
    if (this.dies("after a commit")) return;

    this.post(outcome.answers.map((id) => core.tables.answers.get(id)));
    this.archivist.tend();
    if (outcome.trashed) this.emptyTrash();
    this.wake(store.inbox.length > 0 ? 1 : Math.max(1, Math.ceil(outcome.wakeAt - clock.now)));
  }

  private commit({ departed, letters, logs }) {
    const { world } = this;
    const { store } = world;
    store.write(this.core.tables);
    for (const { address, dead, role } of departed) {
      if (dead) store.streams.delete(address);
      if (role === "node") world.hasLostWork = true;
    }
    for (const { address, frame } of letters) {
      if (!store.streams.has(address)) store.streams.set(address, []);
      store.streams.get(address).push({ id: ++this.lastLetter, packed: pack(frame) });
      world.network.notify(address);
    }
    if (world.trace) for (const effect of [...logs, ...letters]) world.trace("out", effect);
  }
}
