import { describe, expect, test } from "vitest";
import { keyPrefix } from "../../../src/protocol/ids.js";
import { statusOf } from "../../../src/features/inspect/status.js";
import { pageOperands } from "../../../src/store/events.js";
import { specOf } from "../support/callers.js";
import { deployed } from "../support/messages.js";
import { alias, inline, scenario } from "../support/kernel.js";

const MINUTE = 60_000;

describe("a task that returns a ref to its next turn", () => {
  function looped(turns, sim = scenario()) {
    const first = sim.submit();
    sim.driver.watch(first);
    let turn = first;
    for (let count = 0; count < turns; count++) {
      const next = sim.inside(turn).submit();
      sim.finish(turn, alias(next));
      turn = next;
      if (count % 7 === 0) sim.reload();
    }
    return { sim, first, turn };
  }
  const rows = ({ tables }) => [tables.tasks.size, tables.objects.size, tables.aliases.size];

  test("keeps no row of the turns in between, and gives the last one's value", () => {
    const { sim, first, turn } = looped(30);
    expect(rows(sim)).toEqual([2, 2, 1]);
    sim.finish(turn, inline("last"));
    expect(sim.driver.received(first)).toBe("last");
  });

  test("is cancelled by its first ref, and leaves nothing", () => {
    const { sim, first, turn } = looped(30);
    const next = sim.inside(turn).submit();
    sim.driver.cancel(first);
    expect(sim.driver.received(first)).toMatchObject({ code: "CANCELLED" });
    sim.finish(turn, alias(next));
    sim.driver.release(first);
    expect(rows(sim)).toEqual([0, 0, 0]);
  });

  test("keeps a turn that something else holds, until that lets go", () => {
    const { sim, turn: held } = looped(2);
    sim.driver.hold(held);
    const next = sim.inside(held).submit();
    sim.finish(held, alias(next));
    expect(rows(sim)).toEqual([3, 3, 2]);
    sim.driver.release(held);
    expect(rows(sim)).toEqual([2, 2, 1]);
  });
});

describe("a driver's key", () => {
  function call(sim, caller = sim.driver, returns = 1) {
    const id = `${keyPrefix(sim.driver.jobId)}k`;
    const key = { name: "k", hash: "h", refs: [], ttl: 10_000 };
    caller.send({
      type: "submit",
      spec: specOf({ returns }),
      calls: [{ id, args: Buffer.from(""), inputs: [], refs: [], key }],
    });
    return id;
  }

  test("lasts its ttl after its call has ended, across a takeover, and then runs anew", () => {
    const sim = scenario();
    const id = call(sim);
    sim.driver.release(id);
    sim.pass(MINUTE);
    sim.finish(id);
    sim.pass(8000);
    sim.reload();
    expect(sim.exists(id)).toBe(true);
    sim.pass(5000);
    expect(sim.tables.objects.size).toBe(0);
    expect(sim.placed([call(sim)])).toEqual([id]);
  });

  test("stays while any of its outputs is held, or while its caller may be retried", () => {
    const sim = scenario({ nodes: { a: { cpu: 2 } } });
    const parent = sim.submit();
    const code = sim.inside(parent);
    const id = call(sim, code, 2);
    sim.finish(id, [inline(), inline()]);
    code.release(id, `${id}:1`);
    sim.pass(MINUTE);
    sim.driver.hold(`${id}:1`);
    sim.finish(parent);
    sim.pass(MINUTE);
    expect(sim.exists(id)).toBe(true);
    sim.driver.release(`${id}:1`, parent);
    sim.pass(2000);
    expect(sim.tables.objects.size).toBe(0);
  });
});

describe("a message without a key", () => {
  test("is remembered until it is answered, and five minutes more", () => {
    const { sim, produce, running, deliverAnswers } = deployed();
    for (const fields of [{}, { ttl: "1d" }, { key: "named" }]) {
      produce(fields.key ?? fields.ttl ?? "made up", fields);
      sim.finish(running()[0]);
    }
    sim.pass(6 * MINUTE);
    sim.reload();
    expect(deliverAnswers()).toHaveLength(3);
    sim.pass(4 * MINUTE);
    produce("made up", {});
    expect([deliverAnswers(), running()]).toEqual([["value"], []]);
    sim.pass(MINUTE);
    expect([...sim.tables.tickets.values()].map(({ id }) => id)).toEqual(["@d 1d", "@d named"]);
  });

  test("is still known when it comes again after an hour without a replica", () => {
    const { sim, produce, running, deliverAnswers } = deployed();
    produce("made up", {});
    sim.finish(running()[0]);
    deliverAnswers();
    sim.now += 60 * MINUTE;
    sim.reload();
    sim.pass(10_000);
    produce("made up", {});
    expect([deliverAnswers(), running()]).toEqual([["value"], []]);
  });
});

describe("a deployment in a Redis that its backlog fills", () => {
  test("says why it is paused, lets BullMQ drain, and may still call tasks", () => {
    const { sim, produce, running } = deployed();
    sim.find({ kind: "memory", used: 101e6, limit: 100e6 });
    produce("a");
    expect([...sim.tables.throttles.values()]).toEqual([{ id: "d", cause: "memory", drains: true }]);
    expect(statusOf(sim.tables).paused).toMatchObject([{ deployment: "d", cause: "memory" }]);
    expect(sim.events.at(-1)).toMatch(/deployment "d" wait in their broker. Redis is short of memory/);
    const code = sim.inside(running()[0]);
    expect(code.inspect(code.submit()).state).toBe("ready");
    expect(sim.get(sim.submit())).toMatchObject({ code: "REJECTED" });
    sim.find({ kind: "memory", used: 10e6, limit: 100e6 });
    expect(statusOf(sim.tables).paused).toEqual([]);
  });

  test("takes no more tasks than a tenth of Redis holds", () => {
    const { sim, produce } = deployed();
    sim.find({ kind: "memory", used: 30_000, limit: 30_720 });
    for (const key of ["a", "b", "c"]) produce(key);
    expect([...sim.tables.throttles.values()]).toEqual([{ id: "d", cause: "tasks", drains: false }]);
  });
});

test("a topic keeps fewer events when they are large", () => {
  const oldestKept = (text) => {
    const page = { topic: "logs", at: 0, last: 50_000, events: [{ text }] };
    return Number(pageOperands({ page, keep: 10_000, room: 2e6 })[0]);
  };
  expect(oldestKept("short")).toBe(40_001);
  expect(oldestKept("x".repeat(2000))).toBeGreaterThan(49_000);
});
