import fc from "fast-check";
import { expect, test } from "vitest";
import { range } from "../../support/range.js";
import { batched, batchesOf, endBatch, thrown } from "../support/batches.js";
import { scenario } from "../support/scenario.js";
import { on, withTargets } from "../support/targets.js";

const wide = () => scenario({ nodes: { a: { cpu: 8 } } });

test("a batch starts when it is full or has waited, and a failover runs none of its calls again", () => {
  const sim = wide();
  const calls = sim.driver.submitMany(5, batched(3));
  expect(batchesOf(sim)).toEqual([calls.slice(0, 3)]);
  sim.reload();
  sim.pass(1000);
  expect(batchesOf(sim)).toEqual([calls.slice(0, 3), calls.slice(3)]);
  for (const batch of batchesOf(sim)) endBatch(sim, batch);
  expect(calls.map((call) => sim.get(call))).toEqual(calls);
  expect(sim.tables.batchQueues.size + sim.tables.batchOf.size).toBe(0);
});

test("a target counts a batch once, and calls that wait for it make the next batch fuller", () => {
  const { sim } = withTargets({ api: { limits: { concurrency: 1 } } });
  const submit = () => [sim.submit(batched(10, on("api"))), sim.pass(1000)][0];
  const [first, ...rest] = range(4).map(submit);
  expect(batchesOf(sim)).toEqual([[first]]);
  endBatch(sim, [first]);
  expect(batchesOf(sim)).toEqual([rest]);
});

test("an item's own error fails its call alone, or is retried by its rules", () => {
  const sim = wide();
  const calls = sim.driver.submitMany(3, batched(3, { retryOn: ["Flaky"] }));
  endBatch(sim, calls, { [calls[0]]: thrown(), [calls[2]]: thrown({ names: ["Flaky"] }) });
  sim.pass(1000);
  expect(calls.map((call) => sim.get(call))).toEqual([
    expect.objectContaining({ message: "bad" }),
    calls[1],
    undefined,
  ]);
  expect(batchesOf(sim)).toEqual([[calls[2]]]);
});

test.each(["error", "crash"])("a batch that ends in an %s is halved, at no cost to the others", (kind) => {
  const sim = wide();
  const calls = sim.driver.submitMany(8, batched(8, { retries: 0 }));
  const sizes = [];
  for (let batch; (batch = batchesOf(sim)[0]);) {
    sizes.push(batch.length);
    if (batch.includes(calls[5])) sim.fail(batch[0], kind);
    else endBatch(sim, batch);
    sim.pass(1000);
  }
  expect(sizes).toEqual([8, 4, 4, 2, 2, 1, 1]);
  expect(calls.filter((call) => sim.get(call) !== call)).toEqual([calls[5]]);
});

test("RetryAfter holds all calls back, and keeps their batch whole", () => {
  const sim = wide();
  const calls = sim.driver.submitMany(4, batched(4));
  sim.report(calls[0], "failed", { failure: thrown({ retryAfter: 5000 }) });
  sim.pass(4000);
  expect(batchesOf(sim)).toEqual([]);
  sim.pass(1000);
  expect(batchesOf(sim)).toEqual([calls]);
});

test("a serial call that is cancelled keeps its turn until its batch has ended", () => {
  const sim = wide();
  const [first, cancelled, next] = ["a", "b", "b"].map((serial) => sim.submit(batched(2, { terms: { serial } })));
  sim.driver.cancel(cancelled);
  sim.pass(1000);
  expect(batchesOf(sim)).toEqual([[first, cancelled]]);
  sim.fail(first, "crash");
  sim.pass(5000);
  expect(sim.get(cancelled)).toMatchObject({ code: "CANCELLED" });
  expect(batchesOf(sim).flat().sort()).toEqual([first, next].sort());
});

test("under any mix of faults, each call ends with its own result, and those of one serial in order", () => {
  const act = fc.tuple(
    fc.constantFrom(
      "call",
      "call",
      "call",
      "serial",
      "serial",
      "debounce",
      "end",
      "end",
      "crash",
      "wait",
      "return",
      "cancel",
      "pass",
      "reload",
    ),
    fc.nat(50),
  );
  const check = (acts) => {
    const sim = scenario({ nodes: { a: { cpu: 2 } } });
    const [calls, cancelled, debounced, lines, ended] = [[], new Set(), [], [[], []], []];
    const submit = (terms) => calls[calls.push(sim.submit(batched(3, { retries: 1000, terms }))) - 1];
    const end = (batch) => (ended.push(...batch), endBatch(sim, batch));
    for (const [what, pick] of acts) {
      const batch = batchesOf(sim)[pick % batchesOf(sim).length];
      if (what === "call") submit();
      else if (what === "serial") lines[pick % 2].push(submit({ serial: `${pick % 2}` }));
      else if (what === "debounce") debounced.push(submit({ debounce: { key: "k", wait: 1500, max: 3000 } }));
      else if (what === "pass") sim.pass(1000);
      else if (what === "reload") sim.reload();
      else if (what === "cancel" && calls.length > 0 && !debounced.includes(calls[pick % calls.length]))
        sim.driver.cancel([...cancelled.add(calls[pick % calls.length])].at(-1));
      else if (batch && what === "end") end(batch);
      else if (batch && what === "crash") sim.fail(batch[0], "crash");
      else if (batch && what === "return") sim.report(batch[0], "returned");
      else if (batch && what === "wait") sim.report(batch[0], "failed", { failure: thrown({ retryAfter: 700 }) });
      for (const line of lines)
        expect(
          batchesOf(sim)
            .flat()
            .filter((call) => line.includes(call)).length,
        ).toBeLessThan(2);
    }
    for (let round = 0; sim.tables.tasks.size > 0; round++) {
      expect(round).toBeLessThan(100);
      batchesOf(sim).forEach(end);
      sim.pass(1000);
    }
    for (const call of calls.filter((each) => !cancelled.has(each)))
      expect(debounced.includes(call) ? debounced.slice(debounced.indexOf(call)) : [call]).toContain(sim.get(call));
    for (const line of lines.map((all) => all.filter((call) => !cancelled.has(call))))
      expect([...new Set(ended)].filter((call) => line.includes(call))).toEqual(line);
  };
  fc.assert(fc.property(fc.array(act, { minLength: 10, maxLength: 40 }), check), {
    seed: 1,
    numRuns: 60,
  });
});
