import { describe, expect, test } from "vitest";
import { alias, inline, scenario } from "../support/kernel.js";
import { refused, remote, running } from "../support/keys.js";
import { encode } from "../support/values.js";

const roomy = () => scenario({ nodes: { a: { cpu: 16 } } });

describe("a keyed call", () => {
  test("may differ in its options, but not in how many results it has", () => {
    const sim = roomy();
    const first = remote(sim, null, "k");
    expect(remote(sim, null, "k", "same", { retries: 9, code: "ab" })).toBe(first);
    expect(sim.get(remote(sim, null, "k", "same", { returns: 2 }))).toEqual(refused(/returns: 1, .* returns: 2/));
  });

  test("compares refs by their values, and by their ids until they have one", () => {
    const sim = roomy();
    const put = (value) => sim.driver.put(encode(value).bytes);
    const pending = sim.submit();
    const call = (...inputs) => remote(sim, null, "k", "same", { inputs });
    const first = call(pending, put({ a: 1, b: 2 }));
    expect(sim.get(call(sim.submit(), put({ a: 1, b: 2 })))).toEqual(refused(/other refs/));
    sim.finish(pending);
    sim.finish(first, inline("once"));
    expect(sim.get(call(pending, put({ b: 2, a: 1 })))).toBe("once");
    expect(sim.get(call(pending, put({ a: 1, b: 3 })))).toEqual(refused(/other refs/));
  });

  test("that has failed stays failed for the attempt that made it", () => {
    const sim = roomy();
    const parent = sim.submit();
    sim.fail(remote(sim, parent, "k"));
    expect(sim.inside(parent).get(remote(sim, parent, "k")).code).toBe("TASK_FAILED");
  });
});

describe("a parent's retry", () => {
  test.each([0, 1, 3])(
    "keeps finished keyed work %i tasks down, whatever its arguments, and runs failures",
    (depth) => {
      const sim = roomy();
      const parent = sim.submit();
      const descend = () => Array.from({ length: depth }).reduce((task) => sim.inside(task).submit(), parent);
      const before = descend();
      sim.finish(remote(sim, before, "charge", "at noon"), inline("receipt"));
      const failed = remote(sim, before, "ship", "at noon");
      sim.fail(failed);
      sim.fail(parent, "crash");
      sim.reload();
      const after = descend();
      const charge = remote(sim, after, "charge", "at one");
      expect([sim.nodeOf(charge), sim.inside(after).get(charge)]).toEqual([undefined, "receipt"]);
      expect(sim.inside(after).inspect(charge).attempt).toBe(1);
      const ship = remote(sim, after, "ship", "at one");
      sim.finish(ship, inline("shipped"));
      expect([sim.inside(after).get(ship), sim.get(failed).code]).toEqual(["shipped", "TASK_FAILED"]);
      sim.reload();
      expect(sim.inside(after).get(remote(sim, after, "charge", "at two"))).toEqual(refused(/other arguments/));
    },
  );

  test("joins a keyed child that still runs, and can cancel it", () => {
    const sim = roomy();
    const parent = sim.submit();
    const child = remote(sim, parent, "k");
    sim.fail(parent, "crash");
    sim.inside(parent).cancel(remote(sim, parent, "k"));
    expect([running(sim).length, sim.ordersFor(child, "stop").length]).toEqual([2, 1]);
  });

  test("runs a child again whose returned ref has failed", () => {
    const sim = roomy();
    const parent = sim.submit();
    const child = remote(sim, parent, "k");
    const inner = sim.inside(child).submit();
    sim.finish(child, alias(inner));
    sim.fail(inner);
    sim.fail(parent, "crash");
    expect(sim.nodeOf(remote(sim, parent, "k"))).toBe("a");
  });

  test("gets neither another task's result, nor that of another parent's call", () => {
    const sim = roomy();
    const root = sim.submit();
    const [one, two] = sim.inside(root).submitMany(2);
    sim.finish(remote(sim, one, "k", "order 1"));
    for (const parent of [one, two]) sim.fail(parent, "crash");
    expect(sim.inside(two).get(remote(sim, two, "k", "order 2"))).toEqual(refused(/other arguments/));
    expect(sim.inside(one).get(remote(sim, one, "k", "order 1", { name: "g" }))).toEqual(refused(/task "g"/));
  });

  test("mends a shared child for those who call it later", () => {
    const sim = roomy();
    const [one, two] = sim.driver.submitMany(2);
    const failed = remote(sim, one, "k");
    sim.fail(failed);
    sim.fail(one, "fatal");
    sim.fail(two, "crash");
    sim.finish(remote(sim, two, "k"), inline("mended"));
    expect(sim.get(remote(sim, null, "k"))).toBe("mended");
  });
});
