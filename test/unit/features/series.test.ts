import { expect, test } from "vitest";
import { pointsOf } from "../../../src/protocol/series.js";
import { question } from "../support/questions.js";
import { scenario } from "../support/scenario.js";

const points = (sim, filter, grants) => pointsOf(filter.range, [question(sim, { op: "series", filter }, grants)]);

function busy() {
  const sim = scenario({ missedHeartbeats: Infinity });
  sim.now = 3_599_000;
  sim.pass(1000);
  const [first, second] = sim.job("web", { queue: "root.web" }).submitMany(2);
  sim.pass(6000);
  sim.finish(first);
  sim.pass(9000);
  sim.fail(second);
  sim.pass(15_000);
  sim.reload();
  return sim;
}

test("the load is kept for the cluster, each node and each tenant, through a failover", () => {
  const sim = busy();
  const first = { at: 3_600_000, finished: 1 / 15, failed: 0, waiting: 6 / 15, timeToStart: 3000, cpu: 1 };
  expect(points(sim, { range: "hour" }).slice(-2)).toMatchObject([first, { failed: 1 / 15, cpu: 0 }]);
  expect(points(sim, { range: "hour", queue: "root.web" }).at(-2)).toEqual(first);
  expect(points(sim, { range: "hour", node: "a" }).at(-2)).toEqual({ ...first, waiting: 0 });
  expect(points(sim, { range: "hour", queue: "root.other" }).at(-2)).toMatchObject({ finished: 0, timeToStart: null });
  expect(points(sim, { range: "week" }).at(-1)).toMatchObject({ finished: 1 / 30, failed: 1 / 30 });
});

test("a tenant's load is its own to see", () => {
  const grants = { user: "bob", see: ["root.batch"], submit: [], act: [] };
  expect(() => points(busy(), { range: "day", queue: "root.web" }, grants)).toThrow(/another tenant/);
});

test("an idle cluster writes no points, and old points go", () => {
  const sim = busy();
  const before = new Map(sim.store.rows.get("buckets"));
  sim.pass(40_000);
  expect(sim.store.rows.get("buckets")).toEqual(before);
  sim.now += 2 * 86_400_000;
  sim.finish(sim.submit());
  sim.pass(1000);
  expect([...sim.tables.buckets.values()].filter(({ start }) => start < 86_400_000)).toMatchObject([{ range: "week" }]);
});
