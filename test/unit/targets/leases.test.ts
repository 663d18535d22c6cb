import { expect, test } from "vitest";
import { withTargets, on } from "../support/targets.js";

const ONE_AT_A_TIME = { db: { limits: { concurrency: 1 } } };

test("a node is told which attempts count against a limit, also one further up", () => {
  const { sim } = withTargets({ ...ONE_AT_A_TIME, "db/table": {}, open: {}, api: { rate: { max: 5, per: "1s" } } });
  const isLimited = (path) => sim.attempt(sim.submit(on(path))).charged.isLimited;
  expect(["db/table", "open", "api"].map(isLimited)).toEqual([true, false, false]);
});

test("a lease is renewed for a member, and not for a node that was given up", () => {
  const { sim } = withTargets();
  const { a } = sim.nodes;
  a.send({ type: "renew", at: 1 });
  sim.kill(a);
  a.send({ type: "renew", at: 2 });
  expect(a.frames.filter(({ type }) => type === "renewed")).toEqual([{ type: "renewed", at: 1 }]);
});

test("a node that leaves in the step of its renewal is told nothing, since that stream would never expire", () => {
  const { a } = withTargets().sim.nodes;
  a.send({ type: "renew", at: 1 }, { type: "leave" });
  expect(a.frames.map(({ type }) => type)).toEqual(["welcome"]);
});

test("a node keeps the timeout that it was told, when a replica with a shorter one takes over", () => {
  const { sim } = withTargets(ONE_AT_A_TIME);
  const task = sim.submit(on("db"));
  sim.node("b");
  sim.policy = { ...sim.policy, missedHeartbeats: 2 };
  sim.reload();
  sim.nodes.a.beats = false;
  sim.pass(14_000);
  expect([sim.nodes.a.frames[0].timeout, sim.nodeOf(task)]).toEqual([15_000, "a"]);
});

test("a node that takes no orders is told to go a whole timeout before its room is given away", () => {
  const { sim } = withTargets(ONE_AT_A_TIME);
  sim.nodes.a.reads = false;
  const task = sim.submit(on("db"));
  sim.node("b");
  sim.pass(46_000);
  expect(sim.nodes.a.gone.message).toMatch(/took no orders/);
  sim.pass(14_000);
  expect(sim.nodeOf(task)).toBe("a");
  sim.pass(1000);
  expect(sim.nodeOf(task)).toBe("b");
});
