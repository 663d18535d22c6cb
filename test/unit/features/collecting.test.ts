// When work may be waiting for a handle that its program has forgotten, the core asks for a garbage collection.
import { expect, test } from "vitest";
import { inline, scenario } from "../support/scenario.js";
import { bornActor, callActor, createActor, createGroup } from "../support/handles.js";

/** Those of the next `seconds` in which the driver is asked. */
function requests(sim, seconds) {
  const count = () => sim.driver.replies.filter(({ type }) => type === "collect").length;
  return Array.from({ length: seconds }, (_, second) => second).filter(() => {
    const before = count();
    sim.pass(1000);
    return count() > before;
  });
}

function fillWindow(sim, stream) {
  sim.inside(stream).send({ type: "yield", position: 0, item: inline() });
  sim.report(stream, "blocked", { idle: true });
}

test("it asks ever more rarely, down to twice a minute, and stops with the stall", () => {
  const sim = scenario();
  const actor = bornActor(sim, { cpu: 1 });
  sim.submit();
  const seconds = requests(sim, 130);
  const gaps = seconds.slice(1).map((second, index) => second - seconds[index]);
  expect(gaps).toEqual(gaps.toSorted((a, b) => a - b));
  expect(gaps[0]).toBeLessThanOrEqual(2);
  expect(gaps.slice(-2)).toEqual([30, 30]);
  expect(sim.nodes.a.orders.filter(({ type }) => type === "collect")).toHaveLength(seconds.length);
  sim.driver.release(actor);
  expect(requests(sim, 40)).toEqual([]);
});

test("it does not ask while work waits for something that no handle holds", () => {
  const sim = scenario();
  bornActor(sim);
  sim.driver.submitMany(2);
  expect(requests(sim, 5)).toEqual([]);
});

test("it asks when an actor's calls wait behind a stream that nobody reads", () => {
  const sim = scenario();
  const actor = bornActor(sim);
  fillWindow(sim, callActor(sim.driver, actor, { window: 1 }));
  expect(requests(sim, 5)).toEqual([]);
  callActor(sim.driver, actor);
  expect(requests(sim, 5)).not.toEqual([]);
  expect(sim.driver.notices).toEqual([expect.stringMatching(/waiting behind the stream .* higher concurrency/)]);
});

test.each([
  ["a detached actor", (sim) => createActor(sim.driver, { cpu: 1, name: "kept", detached: true })],
  ["a detached group", (sim) => createGroup(sim, "pack", [1], { name: "kept", detached: true })],
])("it asks when %s needs the CPU that a paused stream has lent", (_, start) => {
  const sim = scenario();
  fillWindow(sim, sim.submit({ window: 1 }));
  expect(requests(sim, 5)).toEqual([]);
  start(sim);
  expect(requests(sim, 5)).not.toEqual([]);
});
