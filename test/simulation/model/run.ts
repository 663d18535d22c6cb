// A workflow's side of its journal, one thing after the other.
import assert from "node:assert/strict";
import { CANCEL_ENTRY } from "../../../src/protocol/workflows.js";
import { stillCounts } from "../checks.js";
import { Fatal } from "../programs/fault.js";
import { Thrown } from "./client.js";

export const SUSPENDED = Symbol("suspended");
export const cancelled = () => new Fatal({ code: "CANCELLED", message: "The run was cancelled." });

export class Run {
  private readonly entries = new Map();

  /** `known` has what earlier attempts found in the journal, by name. */
  constructor(
    private readonly client,
    private readonly known,
  ) {}

  *open() {
    const { client, entries, known } = this;
    for (let page = client.assignment.run; ; page = yield* client.ask({ op: "journal", from: page.next })) {
      for (const entry of page.entries) entries.set(entry.name, entry);
      if (page.next === null) break;
      client.world.count("journals read in pages");
    }
    if (client.world.rolledBack || !stillCounts(client.world, client)) return;
    for (const [name, text] of known)
      assert.equal(`${entries.get(name)?.bytes}`, text, `The journal has lost "${name}".`);
    for (const { name, bytes } of entries.values()) if (/^(step|receive)/.test(name)) known.set(name, `${bytes}`);
  }

  *step(name, size = 0) {
    if (this.entries.has(name)) return this.client.world.count("steps replayed");
    yield this.client.timer(this.client.world.random.pick([0, 5, 150]));
    this.record(name, `by ${this.client.id}`.padEnd(size));
  }

  call(name, spec, makeCall) {
    const [known] = this.entries.get(name)?.refs ?? [];
    if (known) return this.client.hold(known);
    const call = makeCall();
    this.record(name, null, { kind: "call", refs: [call.id] }, { submit: { spec, calls: [call] } });
    return call.id;
  }

  *get(name, id) {
    const { client } = this;
    if (!this.entries.has(name)) {
      this.throwCancel();
      if (!(yield* client.watch(id, false, 50))) this.suspend({ objects: [id] });
    }
    try {
      yield* client.get(id);
      if (!this.entries.has(name)) this.record(name, "");
    } catch (thrown) {
      if (!(thrown instanceof Thrown)) throw thrown;
      this.throwCancel();
      if (!this.entries.has(name)) this.record(name, "", { kind: "error", refs: [id] });
      client.send({ type: "blame", name });
      throw thrown;
    }
  }

  sleep(name, millis) {
    const { now } = this.client.world.clock;
    if (this.entries.has(`${name} end`)) return;
    this.throwCancel();
    const until = Number(this.entries.get(name)?.bytes ?? this.record(name, `${now + millis}`));
    if (now < until) this.suspend({ wait: until - now });
    this.record(`${name} end`, "");
  }

  *receive(name) {
    const { client } = this;
    const { mail } = client.assignment.run;
    if (this.entries.has(name)) return `${this.entries.get(name).bytes}`;
    const isLate = client.timer(client.world.random.pick([0, 100]));
    yield () => mail.length > 0 || isLate();
    this.throwCancel();
    if (mail.length === 0) this.suspend({ mail: ["word"] });
    const { id, bytes } = mail.shift();
    client.world.count("messages received");
    return this.record(name, `${bytes}`, {}, { takes: id });
  }

  private throwCancel() {
    if (!this.entries.has(CANCEL_ENTRY)) {
      if (this.client.assignment.run.cancel === null) return;
      this.record(CANCEL_ENTRY, "", { kind: "cancel" });
    }
    throw cancelled();
  }

  private suspend(waits) {
    this.client.world.count("runs suspended");
    this.client.send({ type: "suspend", waits: { wait: null, objects: [], mail: [], ...waits } });
    throw SUSPENDED;
  }

  private record(name, text, fields = {}, rest = {}) {
    const entry = { name, kind: "value", bytes: text === null ? null : Buffer.from(text), refs: [], ...fields };
    this.entries.set(name, entry);
    this.client.send({ type: "record", entry, ...rest });
    return text;
  }
}
