import { describe, expect, test } from "vitest";
import { ingressUploader } from "../../../src/protocol/submissions.js";
import { parseMessage } from "../../../src/protocol/producers/producer.js";
import { CODE, specOf } from "../support/callers.js";
import { inline, scenario } from "../support/scenario.js";
import { ask } from "../support/handles.js";

const MINUTE = 60_000;

const call = (sim) => ({ id: sim.driver.peer.mint(), args: Buffer.from(""), inputs: [], refs: [] });
const running = (sim) => [...sim.nodes.a.attempts.keys()];

describe("a schedule", () => {
  function scheduled(overlap = "allow") {
    const sim = scenario({ nodes: { a: { cpu: 8 } } });
    const timetable = { cron: "* * * * *", tz: "UTC", overlap, ttl: 0 };
    const set = () => ask(sim.driver, { op: "schedule", name: "s", timetable, spec: specOf(), call: call(sim) });
    sim.pass(set() - sim.now - 1000);
    return { sim, set };
  }

  test("fires once for each tick, however often the lock moves, and after its driver has gone", () => {
    const { sim } = scheduled();
    sim.driver.finish();
    for (let second = 0; second < 150; second++) {
      sim.reload();
      sim.pass(1000);
    }
    expect(running(sim)).toHaveLength(3);
  });

  test("fires once for all the ticks that were missed", () => {
    const { sim } = scheduled();
    sim.now += 10 * MINUTE + 5000;
    sim.reload();
    sim.pass(1000);
    expect(running(sim)).toHaveLength(1);
  });

  test("keeps a tick that is due when it is set again", () => {
    const { sim, set } = scheduled();
    sim.now += 2000;
    set();
    expect(running(sim)).toHaveLength(1);
  });

  test("with overlap skip, leaves out ticks while its last run goes on", () => {
    const { sim } = scheduled("skip");
    sim.pass(3 * MINUTE);
    expect(running(sim)).toHaveLength(1);
    sim.finish(running(sim)[0]);
    sim.pass(MINUTE);
    expect(running(sim)).toHaveLength(1);
  });
});

test("keys and names belong to a tenant queue, and outlive their job", () => {
  const sim = scenario();
  const other = sim.job("other", { queue: "root.other" });
  const id = ask(sim.driver, { op: "submit", spec: specOf(), call: call(sim), key: "k", ttl: MINUTE, retry: false });
  ask(sim.driver, { op: "keep", name: "n", id: sim.driver.put("kept") });
  sim.driver.finish({ cancel: true });
  sim.reload();
  sim.finish(id, inline("done"));
  const later = sim.job("later");
  const found = (driver) => ["k", "n"].map((key) => ask(driver, { op: "lookup", key, deployment: null }));
  expect(found(other)).toEqual([null, null]);
  expect(found(later).map((each) => later.get(each))).toEqual(["done", "kept"]);
});

describe("a producer's message", () => {
  function deployed(policy = {}) {
    const sim = scenario(policy);
    ask(sim.driver, { op: "deploy", name: "d", hash: CODE, tasks: [["f", {}]], keep: 1 });
    sim.driver.finish();
    const produce = (key, more = {}) => {
      const message = parseMessage({ deployment: "d", task: "f", ttl: "10s", ...more });
      const replyTo = { broker: "amqp", queue: "q", correlationId: null };
      const original = { broker: "amqp", body: Buffer.from("{}"), messageId: null, replyTo };
      sim.deliver({ kind: "produced", submissions: [{ ...message, key, fingerprint: message.identity, original }] });
    };
    const deliverAnswers = () => {
      const answers = [...sim.tables.answers.values()];
      sim.find({ kind: "answered", ids: answers.map(({ id }) => id) });
      return answers;
    };
    return { sim, produce, deliverAnswers };
  }

  test("with a short key has an answer that outlasts a restart of its broker", () => {
    const { sim, produce, deliverAnswers } = deployed();
    produce("k");
    sim.finish(running(sim)[0]);
    expect(deliverAnswers().map(({ expires }) => expires - sim.now)).toEqual([15 * 60_000]);
  });

  test("is answered while another job's long cascade is under way", () => {
    const { sim, produce, deliverAnswers } = deployed({ stepWeight: 4096 });
    produce("k");
    const [task] = running(sim);
    const other = sim.job("large");
    other.submitMany(2000);
    sim.settles = false;
    other.send({ type: "finish", cancel: true });
    sim.finish(task);
    for (let step = 0; step < 20; step++) sim.find({ kind: "quiet" });
    expect([deliverAnswers().length, sim.tables.cascades.isEmpty]).toEqual([1, false]);
  });

  test("is answered for each copy, across takeovers, and then leaves nothing", () => {
    const { sim, produce, deliverAnswers } = deployed();
    produce("k");
    produce("k");
    sim.reload();
    sim.finish(running(sim)[0]);
    sim.reload();
    produce("k");
    expect([deliverAnswers().map(({ key }) => key), running(sim)]).toEqual([["k", "k", "k"], []]);
    sim.pass(9000);
    expect(sim.tables.tickets.size).toBe(1);
    sim.reload();
    sim.pass(1000);
    expect([sim.tables.tickets.size, sim.tables.objects.size]).toEqual([0, 0]);
  });

  test("is answered even with a ttl of 0", () => {
    const { sim, produce, deliverAnswers } = deployed();
    produce("k", { ttl: 0 });
    sim.finish(running(sim)[0]);
    expect([deliverAnswers().length, sim.tables.objects.size]).toEqual([1, 0]);
  });

  test("starts nothing if any of its tasks is wrong", () => {
    const { sim, produce, deliverAnswers } = deployed();
    produce("k", { args: [{ $object: "absent" }] });
    expect([sim.tables.tasks.size, deliverAnswers().map(({ to }) => to?.queue)]).toEqual([0, [undefined, "q"]]);
  });

  test("keeps its keyed children until its own tree has ended", () => {
    const { sim, produce, deliverAnswers } = deployed({ nodes: { a: { cpu: 2 } } });
    produce("k", { ttl: 0 });
    const [parent] = running(sim);
    const child = sim.inside(parent).submit({ key: "c" });
    sim.finish(child);
    sim.fail(parent, "crash");
    sim.reload();
    sim.pass(1000);
    expect(sim.exists(child)).toBe(true);
    sim.finish(parent);
    deliverAnswers();
    expect(sim.tables.objects.size).toBe(0);
  });

  test("takes its deployment's credit, which comes back as work ends", () => {
    const { sim, produce } = deployed({ deploymentCredit: 2 });
    produce("a");
    expect(sim.tables.throttles.size).toBe(0);
    produce("b");
    sim.reload();
    expect(sim.tables.throttles.size).toBe(1);
    sim.finish(running(sim)[0]);
    expect(sim.tables.throttles.size).toBe(0);
  });

  test("has its upload swept only once it can no longer arrive", () => {
    const { sim } = deployed();
    const { blobPrefix, partition } = sim.tables.setup;
    const [fresh, old] = [0, 16 * MINUTE].map((age) => `${blobPrefix}${ingressUploader(partition, sim.now - age)}/x`);
    sim.find({ kind: "listed", keys: [fresh, old] });
    expect(sim.trash).toEqual([old]);
  });
});
