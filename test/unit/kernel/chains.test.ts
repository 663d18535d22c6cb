// Short tasks that are sent ahead of their inputs.
import { expect, test } from "vitest";
import { inline, scenario } from "../support/kernel.js";

/** A chain of calls that are known to be short, whose first is running. */
function chain(length, options = {}) {
  const sim = scenario(options);
  sim.finish(sim.submit(), inline(), 0.01);
  const links = [sim.submit()];
  while (links.length < length) links.push(sim.submit({ inputs: [links.at(-1)] }));
  return { sim, links };
}

test("a chain queues behind its first link, and each names the attempt that feeds it", () => {
  const { sim, links } = chain(4, { nodes: ["a", "b"] });
  const attempts = links.map((link) => sim.attempt(link));
  expect(new Set(attempts.map(({ allocation }) => allocation)).size).toBe(1);
  expect(attempts.slice(1).map(({ after }) => after)).toEqual(
    attempts.slice(0, -1).map(({ attempt }) => [[attempt, 0]]),
  );
  sim.reload();
  for (const link of links) sim.finish(link, inline(link), 0.01);
  expect(sim.get(links[3])).toBe(links[3]);
});

test("a result counts only if the one that fed it does", () => {
  const { sim, links } = chain(3);
  sim.driver.cancel(links[0]);
  for (const link of links) sim.finish(link);
  expect(links.map((link) => sim.get(link).code)).toEqual(["CANCELLED", "CANCELLED", "CANCELLED"]);
});

test("what was fed by an attempt that the core has given up runs again, on the result that counts", () => {
  const { sim, links } = chain(2);
  const stale = sim.attempt(links[1]).attempt;
  sim.nodes.a.attempts.delete(links[0]);
  sim.nodes.a.beat();
  sim.reload();
  sim.finish(links[1], inline("from the first attempt"));
  sim.finish(links[0], inline("second"));
  expect(sim.attempt(links[1])).toMatchObject({ number: 2, inputs: [{ bytes: Buffer.from("second") }] });
  expect(sim.attempt(links[1]).attempt).not.toBe(stale);
});

test("links that are handed back wait for their inputs, uncharged", () => {
  const { sim, links } = chain(3);
  sim.fail(links[0], "crash");
  for (const link of links.slice(1)) sim.report(link, "returned");
  sim.pass(1);
  expect(sim.placed(links)).toEqual([links[0]]);
  sim.finish(links[0], inline(), 0.01);
  expect(links.slice(1).map((link) => sim.attempt(link).number)).toEqual([1, 1]);
});

test("nothing is sent ahead that is long, has a long sibling, or would keep another job from the room", () => {
  const { sim, links } = chain(1);
  const slow = sim.submit({ name: "unknown", inputs: links });
  const sibling = sim.submit({ inputs: links });
  expect(sim.placed([slow, sibling])).toEqual([]);

  const busy = chain(1);
  busy.sim.job("other").submit();
  expect(busy.sim.placed([busy.sim.submit({ inputs: busy.links })])).toEqual([]);
});

test("a task whose inputs come from two queues of one node waits behind the longer", () => {
  const sim = scenario({ nodes: { a: { cpu: 2 } } });
  sim.finish(sim.submit(), inline(), 0.01);
  const leaves = sim.driver.submitMany(3);
  const sum = sim.submit({ inputs: leaves });
  const attempts = leaves.map((leaf) => sim.attempt(leaf));
  expect(new Set(attempts.map(({ allocation }) => allocation)).size).toBe(2);
  expect(sim.attempt(sum)).toMatchObject({
    allocation: attempts[2].allocation,
    after: attempts.map(({ attempt }) => [attempt, 0]),
  });
  for (const task of [...leaves, sum]) sim.finish(task, inline(task), 0.01);
  expect(sim.get(sum)).toBe(sum);
});

test("a task whose inputs come from two nodes waits for them as usual", () => {
  const sim = scenario({ nodes: ["a", "b"] });
  sim.finish(sim.submit(), inline(), 0.01);
  const leaves = sim.driver.submitMany(2);
  expect(leaves.map((leaf) => sim.nodeOf(leaf)).sort()).toEqual(["a", "b"]);
  expect(sim.placed([sim.submit({ inputs: leaves })])).toEqual([]);
});

test("what was fed by a result that did not count does not count either, though that is made again first", () => {
  const { sim, links } = chain(3, { nodes: { a: { cpu: 2 } } });
  const late = sim.attempt(links[2]).attempt;
  sim.nodes.a.attempts.delete(links[0]);
  sim.nodes.a.beat();
  sim.finish(links[1], inline("from the lost attempt"));
  for (const link of links.slice(0, 2)) sim.finish(link, inline("again"));
  expect(sim.attempt(links[2]).attempt).toBe(late);
  sim.finish(links[2], inline("from what did not count"));
  expect(sim.attempt(links[2]).inputs).toMatchObject([{ bytes: Buffer.from("again") }]);
});

test("the reader of a large result, however long, takes its maker's CPU while that uploads", () => {
  const sim = scenario();
  const [maker, other] = sim.driver.submitMany(2);
  const reader = sim.submit({ name: "read", inputs: [maker] });
  const { attempt, allocation } = sim.attempt(maker);
  sim.report(maker, "computed");
  expect([sim.attempt(reader), sim.nodeOf(other)]).toMatchObject([{ allocation, after: [[attempt, 0]] }, undefined]);
  sim.reload();
  sim.finish(maker, sim.nodes.a.blob("1Mi"));
  sim.finish(reader, inline("read"));
  expect(sim.get(reader)).toBe("read");
});
