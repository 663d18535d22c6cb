import { describe, expect, test } from "vitest";
import { StepError } from "../../../src/handlers/step.js";
import { parseEnvelope } from "../../../src/protocol/wire/envelopes.js";
import { pack } from "../../../src/protocol/wire/wire.js";
import { inline, scenario, specOf } from "../support/kernel.js";

const rejected = (pattern) => ({ code: "REJECTED", message: expect.stringMatching(pattern) });

describe("a malformed message", () => {
  test("is rejected alone, and each object that it would have made says why", () => {
    const sim = scenario();
    const [before, bad, after] = [1, 2, 3].map(() => sim.driver.peer.mint());
    const spec = { ...specOf({ returns: 2 }), demand: [["cpu", -1]] };
    sim.driver.send(
      { type: "put", id: before, value: inline("before") },
      { type: "submit", spec, calls: [{ id: bad, args: Buffer.alloc(0), inputs: [], refs: [] }] },
      { type: "put", id: after, value: inline("after") },
    );
    const error = rejected(/malformed \(spec\.demand\[0\]\[1\]/);
    expect([before, bad, `${bad}:1`, after].map((id) => sim.get(id))).toEqual(["before", error, error, "after"]);
  });

  test.each([null, 7, "put", [], { type: "nonsense" }, { type: "join" }, { type: "put", id: "not.mine" }])(
    "that makes nothing, such as %j, gets a notice",
    (message) => {
      const sim = scenario();
      sim.driver.peer.send(message);
      expect(sim.driver.notices).toEqual([expect.stringMatching(/^A message was rejected because/)]);
    },
  );

  test("about an upload fails its object, which would otherwise wait for ever", () => {
    const sim = scenario();
    const id = sim.driver.peer.mint();
    sim.driver.send({ type: "upload", id, refs: [] }, { type: "uploaded", id, blob: { key: 7 } });
    expect(sim.get(id)).toEqual(rejected(/malformed \(blob\.key/));
  });

  test("from a task fails that task's call", () => {
    const sim = scenario();
    const code = sim.inside(sim.submit());
    expect(code.get(code.submit({ retries: "many" }))).toEqual(rejected(/spec\.retries/));
  });

  test("in place of a result has the task run again after the next heartbeat", () => {
    const sim = scenario();
    const task = sim.submit();
    sim.finish(task, { kind: "nonsense" });
    sim.nodes.a.beat();
    expect(sim.attempt(task).number).toBe(2);
  });
});

test.each([
  ["is not MessagePack", Buffer.from([0xdc, 0xff])],
  ["is malformed", pack(null)],
  ["is malformed (seq", pack({ kind: "batch", sender: "p.1", address: "x", confirmed: 0, seq: -1, messages: [] })],
  ["is larger than 64 MiB", Buffer.alloc(64 * 1024 * 1024 + 1)],
])("an envelope that %s is refused whole", (reason, bytes) => {
  expect(() => parseEnvelope(bytes)).toThrow(`The envelope ${reason}`);
});

describe("a call is rejected", () => {
  test("for a ref of another partition, as is a get of it", () => {
    const sim = scenario();
    const foreign = "elsewhere.e1-1.1";
    const asks = [foreign, sim.submit({ inputs: [foreign] }), sim.submit({ refs: [foreign] })];
    for (const id of [...asks, sim.driver.all([foreign]), sim.driver.put("box", [foreign])]) {
      expect(sim.get(id)).toEqual(rejected(/belongs to partition "elsewhere", and cannot be used in "p"/));
    }
  });

  test("for code that its job has not shipped", () => {
    const sim = scenario();
    expect(sim.get(sim.submit({ code: "bad" }))).toEqual(rejected(/has not shipped/));
  });
});

test("a sender cannot make an object under another's id, or replace one", () => {
  const sim = scenario();
  const other = sim.job("other");
  const [taken, unused] = [sim.driver.put("mine"), sim.driver.peer.mint()];
  other.send({ type: "put", id: unused, value: inline() });
  sim.driver.send({ type: "put", id: taken, value: inline("again") });
  expect([sim.get(taken), sim.exists(unused)]).toEqual(["mine", false]);
});

test("a node that reports too few results fails the rest", () => {
  const sim = scenario();
  const refs = sim.driver.submitTuple(2);
  sim.finish(refs[0], inline("one"));
  expect(refs.map((ref) => sim.get(ref))).toEqual(["one", rejected(/too few results/)]);
});

test("another protocol version is refused by name, whatever its hello holds", () => {
  const sim = scenario();
  const peer = sim.peer(null);
  sim.deliver({ kind: "hello", protocol: 99, address: peer.address, profile: "of a later shape" });
  expect(peer.gone).toEqual(rejected(/speaks protocol 99, and the scheduler protocol 2/));
  expect(sim.tables.jobs.size).toBe(1);
});

test("a step that throws names the input and the message that it was handling", () => {
  const sim = scenario();
  const { peer } = sim.driver;
  const bodies = [peer.batch(), peer.batch({ type: "hold", ids: [] }, { type: "hold", ids: null })];
  const inputs = bodies.map((body) => ({ at: sim.now, body }));
  const step = () => sim.core.step(inputs, sim.now, true);
  expect(step).toThrow(expect.objectContaining({ constructor: StepError, culprit: { input: 1, message: 1 } }));
});
