// Short tasks that are sent ahead of their inputs.
import { expect, test } from "vitest";
import { inline, scenario } from "../support/scenario.js";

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
    attempts.slice(0, -1).map(({ attempt }) => ({ attempt, outputs: [0] })),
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
  expect(sim.attempt(links[1])).toMatchObject({ number: 1, inputs: [{ bytes: Buffer.from("second") }] });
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

test("nothing is sent ahead that is long, has a sibling, or would keep another job from the room", () => {
  const { sim, links } = chain(1);
  const slow = sim.submit({ name: "unknown", inputs: links });
  const sibling = sim.submit({ inputs: links });
  expect(sim.placed([slow, sibling])).toEqual([]);

  const busy = chain(1);
  busy.sim.job("other").submit();
  expect(busy.sim.placed([busy.sim.submit({ inputs: busy.links })])).toEqual([]);
});
