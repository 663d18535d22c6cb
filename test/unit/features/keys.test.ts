import { createHash } from "node:crypto";
import { describe, expect, test } from "vitest";
import { keyPrefix } from "../../../src/protocol/ids.js";
import { parseMessage } from "../../../src/protocol/producers/producer.js";
import { packRow } from "../../../src/protocol/wire/wire.js";
import { submissionOf } from "../../../src/replica/producers/submission.js";
import { CODE } from "../support/callers.js";
import { inline, scenario, specOf } from "../support/scenario.js";
import { ask } from "../support/handles.js";
import { refused, remote, running } from "../support/keys.js";

const TTL = 5000;
const roomy = () => scenario({ nodes: { a: { cpu: 16 } } });

function submit(caller, args = "same", { retry = false, ...options } = {}) {
  const call = { id: caller.peer.mint(), args: Buffer.from(args), inputs: [], refs: [] };
  call.key = { name: "k", hash: args, refs: [] };
  return ask(caller, { op: "submit", spec: specOf(options), call, key: "k", ttl: TTL, retry });
}

function deploy(sim) {
  ask(sim.driver, { op: "deploy", name: "d", hash: CODE, tasks: ["f", "g"].map((name) => [name, {}]), keep: 1 });
}

/** Sends a message under the key "k", and gives its refusal if it has one. */
function produce(sim, fields) {
  const message = parseMessage({ deployment: "d", ttl: TTL, ...fields });
  const original = { broker: "amqp", body: Buffer.from("{}"), messageId: null, replyTo: null };
  sim.deliver({ kind: "produced", submissions: [submissionOf(message, "k", message.steps, original)] });
  const letters = [...sim.tables.answers.values()];
  sim.find({ kind: "answered", ids: letters.map(({ id }) => id) });
  return letters[0]?.error;
}

/** Each makes a call under the key "k", and gives its refusal if it has one. */
const WAYS = {
  remote: (sim, name, args) => sim.driver.inspect(remote(sim, null, "k", args, { name })).error ?? undefined,
  submit: (sim, name, args) => [submit(sim.driver, args, { name })].find((answer) => answer.code),
  message: (sim, task, args) => produce(sim, { task, args: [args] }),
};

test.each(Object.keys(WAYS))("%s: a key names one call, before and after it has finished", (way) => {
  const sim = roomy();
  deploy(sim);
  const call = (name, args) => WAYS[way](sim, name, args);
  expect(call("f", "one")).toBeUndefined();
  for (const tasks of [1, 0]) {
    sim.reload();
    expect(call("f", "one")).toBeUndefined();
    expect(call("g", "one")).toEqual(refused(/"k" has been used with task "f", and this call is of task "g".*new key/));
    expect(call("f", "two")).toEqual(refused(/"k" has been used with task "f", .* other arguments.*new key/));
    expect(running(sim)).toHaveLength(tasks);
    for (const task of running(sim)) sim.finish(task);
  }
});

test("a parent's retry treats what it has submitted under a key like any keyed child", () => {
  const sim = roomy();
  const parent = sim.submit();
  sim.fail(submit(sim.inside(parent), "at noon"));
  sim.fail(parent, "crash");
  const second = submit(sim.inside(parent), "at one");
  sim.finish(second);
  sim.fail(parent, "crash");
  sim.reload();
  expect([1, 2].map(() => submit(sim.inside(parent), "at two"))).toEqual([second, second]);
  expect(submit(sim.driver, "at three")).toEqual(refused(/other arguments/));
});

describe.each(["submit", "message"])("retry: true of a %s", (way) => {
  /** A checkout that has charged, through a keyed child of its own, and has failed to ship. */
  function failedCheckout() {
    const sim = roomy();
    deploy(sim);
    const send = (args = "order", retry = true) =>
      way === "submit" ? submit(sim.driver, args, { retry }) : produce(sim, { task: "f", args: [args], retry });
    send("order", false);
    const [root] = running(sim);
    const child = remote(sim, root, "fulfil", "at noon");
    sim.finish(remote(sim, child, "charge", "at noon"), inline("receipt"));
    sim.fail(child);
    sim.fail(root);
    sim.reload();
    return { sim, send };
  }
  const remains = ({ driver, tables }) => {
    driver.release(...[...tables.objects.values()].map(({ id }) => id));
    return [tables.objects.size, tables.keys.size + tables.keyedUnder.size + tables.retainedKeys.size];
  };

  test("keeps finished keyed grandchildren through each run, and only the result once it has succeeded", () => {
    const { sim, send } = failedCheckout();
    for (const end of ["fail", "finish"]) {
      send();
      sim.reload();
      const [root] = running(sim);
      const child = remote(sim, root, "fulfil", `before it will ${end}`);
      expect(sim.inside(child).get(remote(sim, child, "charge", end))).toBe("receipt");
      for (const task of [child, root]) sim[end](task);
    }
    expect(remains(sim)).toEqual([1, 0]);
  });

  test("is refused for another call, and leaves nothing once the key has expired", () => {
    const { sim, send } = failedCheckout();
    expect(send("another order")).toEqual(refused(/other arguments/));
    sim.pass(TTL);
    expect(remains(sim)).toEqual([0, 0]);
  });
});

test("retry: true by another user of the queue keeps the children too", () => {
  const sim = roomy();
  const root = submit(sim.driver);
  sim.finish(remote(sim, root, "charge"), inline("receipt"));
  sim.fail(root);
  const peer = sim.peer({ ...sim.driver.peer.profile, user: "bob" }).hello();
  peer.send({ type: "findCode", hash: CODE });
  const again = submit(new sim.driver.constructor(peer, peer.id), "same", { retry: true });
  sim.reload();
  expect(sim.tables.jobs.has(sim.tables.objects.get(root).job)).toBe(false);
  expect(sim.inside(again).get(remote(sim, again, "charge"))).toBe("receipt");
});

test("each task of a graph finds its own keyed children, in whatever order the retry lists them", () => {
  const sim = roomy();
  deploy(sim);
  const [a, b] = [{ task: "f" }, { task: "g" }];
  const named = (name) => running(sim).find((task) => sim.attempt(task).spec.name === name);
  produce(sim, { tasks: { a, b }, result: "b" });
  for (const name of ["f", "g"]) sim.finish(remote(sim, named(name), "c", "same", { name: "c" }), inline(name));
  for (const task of running(sim)) sim.fail(task);
  produce(sim, { tasks: { b, a }, result: "b", retry: true });
  const childOf = (task) => sim.inside(task).get(remote(sim, task, "c", "same", { name: "c" }));
  expect([childOf(named("f")), childOf(named("g"))]).toEqual(["f", "g"]);
});

describe("what release 0.1 stored", () => {
  const sha = (text, encoding) => createHash("sha256").update(text, encoding).digest("base64url").slice(0, 22);
  function asStored(sim, id, fingerprint) {
    const [job, , ...rest] = sim.store.row("tickets", id);
    sim.store.rows.get("tickets").set(id, packRow([job, fingerprint, ...rest.slice(0, 5)]));
    sim.reload();
    // It is compared with the tables, which have the later fields.
    sim.tables.tickets.edit(sim.tables.tickets.get(id));
  }

  test("a message's key takes the same message, and no other", () => {
    const sim = roomy();
    deploy(sim);
    produce(sim, { task: "f", args: [{ a: 1, b: 2 }] });
    asStored(sim, "@d k", sha('["",{"":["f",[{"a":1,"b":2}]]}]', "utf8"));
    expect([produce(sim, { task: "f", args: [{ b: 2, a: 1 }] }), running(sim).length]).toEqual([undefined, 1]);
    expect(produce(sim, { task: "f", args: [3] })).toEqual(refused(/another task or other arguments/));
  });

  test("a submitted key knows only its task", () => {
    const sim = roomy();
    const first = submit(sim.driver);
    asStored(sim, "root.default k", "f");
    expect(submit(sim.driver, "any")).toBe(first);
    expect(submit(sim.driver, "any", { name: "g" })).toEqual(refused(/task "f", and this call is of task "g"/));
  });

  test("a submitted task finds the keyed child that it had finished", () => {
    const sim = roomy();
    const root = submit(sim.driver);
    const child = sim.inside(root).submit({ key: sha(`${root} charge`, "utf16le") });
    expect(child).toContain(keyPrefix(sim.attempt(root).job));
    sim.finish(child, inline("receipt"));
    sim.fail(root, "crash");
    sim.reload();
    expect(sim.inside(root).get(remote(sim, root, "charge"))).toBe("receipt");
  });
});
