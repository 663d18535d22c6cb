// Sets up a partition in a line, and plays its senders by hand. Every step goes through the wire and the store.
import { expect } from "vitest";
import { ALL_FEATURES } from "../../../src/core.js";
import { parseEnvelope } from "../../../src/protocol/wire/envelopes.js";
import { pack } from "../../../src/protocol/wire/wire.js";
import { checkInvariants } from "../../../src/state/invariants/index.js";
import { DEFAULT_POLICY } from "../../../src/state/policy.js";
import { Store } from "../../simulation/model/store.js";
import { amounts, Caller, CODE, Driver, inline } from "./callers.js";
import { Peer } from "./peer.js";

export { alias, inline, specOf } from "./callers.js";

const FAILURE_CODES = { error: "TASK_FAILED", fatal: "TASK_FAILED", stopped: "CANCELLED" };

const REACHES = ["", "heddle:"].map((name) => [name, { hash: CODE, parts: [] }]);

class Scenario {
  now = 1_000_000;
  readonly store;
  core;
  readonly driver;
  readonly nodes = {};
  readonly events = [];
  /** What was recorded, of every topic. */
  readonly history = [];
  /** The number of rows in each commit. */
  readonly commits = [];
  /** While false, an input gets one step, and what is left of its cascades waits. */
  settles = true;
  private readonly peers = new Map();
  private loads = 0;

  constructor(
    private readonly policy,
    nodes,
    private readonly checked,
    features,
  ) {
    this.store = new Store(features);
    this.reload();
    for (const [name, options] of Object.entries(nodes)) this.node(name, options);
    this.driver = this.job("main");
  }

  get tables() {
    return this.core.tables;
  }

  get trash() {
    return [...this.store.rows.get("trash").keys()];
  }

  peer(profile) {
    const peer = new Peer(this, `address-${this.peers.size}`, profile);
    this.peers.set(peer.address, peer);
    return peer;
  }

  node(name, { labels = {}, isDrained = undefined, ...capacity } = {}) {
    const peer = this.peer({
      role: "node",
      name,
      capacity: amounts(capacity),
      labels: Object.entries(labels),
      isDrained,
    });
    (this.nodes[name] = peer.hello()).send({ type: "join" });
    return peer;
  }

  job(name, { priority = 0, queue = undefined, ...terms } = {}) {
    const peer = this.peer({ role: "driver", name, queue, tags: [], priority, ...terms }).hello();
    peer.send({ type: "code", hash: CODE, blob: peer.blob(100).blob, reaches: REACHES });
    return new Driver(peer, peer.id);
  }

  submit(options = {}) {
    return this.driver.submit(options);
  }

  get(id) {
    return this.driver.get(id);
  }

  exists(id) {
    return this.tables.objects.has(id);
  }

  /** A large object of the driver's, with a copy on each of the nodes. */
  object(size, ...nodes) {
    const id = this.driver.peer.mint();
    const value = this.driver.peer.blob(size);
    this.driver.send({ type: "put", id, value });
    for (const name of nodes) this.nodes[name].send({ type: "fetched", id, key: value.blob.key, size: 0 });
    return id;
  }

  /** The task's assignment, with its order's fields and its node, if a node that is in the cluster has one. */
  attempt(task) {
    const holder = Object.values(this.nodes).find(({ id, attempts }) => attempts.has(task) && this.isMember(id));
    return holder?.attempts.get(task);
  }

  isMember(id) {
    return this.tables.senders.has(id);
  }

  nodeOf(task) {
    return this.attempt(task)?.node.profile.name;
  }

  /** Those of the tasks that a node has. */
  placed(tasks) {
    return tasks.filter((task) => this.attempt(task));
  }

  /** The orders of this type that name the task's attempt. */
  ordersFor(task, type) {
    const { node, attempt } = this.attempt(task);
    return node.orders.filter((order) => order.type === type && order.attempt === attempt);
  }

  /** The code of a running task. */
  inside(task) {
    const { node, job, attempt } = this.attempt(task);
    return new Caller(node, job, attempt);
  }

  report(task, type, fields = {}) {
    const { node, attempt } = this.attempt(task);
    if (["finished", "failed", "returned"].includes(type)) node.attempts.delete(task);
    node.send(type === "returned" ? { type, attempts: [attempt] } : { type, attempt, ...fields });
  }

  /** By default it took long, so that nothing queues behind its like. */
  finish(task, outputs = inline(), millis = 1000) {
    this.report(task, "finished", { outputs: [outputs].flat(), millis });
  }

  fail(task, kind = "error", { names = ["Error"], code = FAILURE_CODES[kind] ?? "CRASHED", message = "boom" } = {}) {
    this.report(task, "failed", { failure: { kind, error: { code, message }, names } });
  }

  timeOut(task) {
    this.fail(task, "error", { code: "TIMEOUT", names: ["TimeoutError"] });
  }

  /** Lets time pass, with heartbeats from all who still send them. */
  pass(millis) {
    for (const end = this.now + millis; this.now < end;) {
      this.now = Math.min(end, this.now + 1000);
      for (const peer of this.peers.values()) if (peer.beats && this.isMember(peer.id)) peer.beat();
      this.find({ kind: "quiet" });
    }
  }

  /** Silences a sender until the core gives it up. */
  kill(peer) {
    peer.beats = false;
    while (this.isMember(peer.id)) this.pass(1000);
  }

  /** Another replica takes over. */
  reload() {
    this.core = this.store.load(`e${++this.loads}`, this.policy, this.now);
  }

  /** Hands the core envelopes, in one step. */
  deliver(...envelopes) {
    this.find(...envelopes.map((envelope) => parseEnvelope(pack(envelope))));
  }

  find(...bodies) {
    const inputs = bodies.map((body) => ({ at: this.now, body }));
    for (let isDue = true; isDue;) {
      const { consumed, wakeAt } = this.step(inputs);
      inputs.splice(0, consumed);
      isDue = inputs.length > 0 || (this.settles && wakeAt <= this.now);
    }
    if (this.checked) this.check();
  }

  check() {
    expect([...checkInvariants(this.tables), ...this.store.differences(this.tables)]).toEqual([]);
  }

  private step(inputs) {
    const outcome = this.core.step(inputs, this.now);
    this.commits.push(this.store.write(this.tables));
    this.events.push(...outcome.logs.map(({ text }) => text));
    for (const { page } of outcome.history)
      for (const event of page.events) this.history.push({ topic: page.topic, ...event });
    for (const { address, frame } of outcome.letters) this.peers.get(address).receive(frame);
    return outcome;
  }
}

/** `nodes` are names, or options by name. With `checked: false` a large scenario calls `check` when it chooses. */
export function scenario({ nodes = ["a"], checked = true, limits = {}, features = ALL_FEATURES, ...policy } = {}) {
  const byName = Array.isArray(nodes) ? Object.fromEntries(nodes.map((name) => [name, {}])) : nodes;
  return new Scenario(
    { ...DEFAULT_POLICY, codeKeep: 0, ...policy, limits: { ...DEFAULT_POLICY.limits, ...limits } },
    byName,
    checked,
    features,
  );
}
