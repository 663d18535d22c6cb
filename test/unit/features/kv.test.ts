import { expect, test } from "vitest";
import { ask } from "../support/handles.js";
import { scenario } from "../support/scenario.js";

const set = (caller, key, text, ifAbsent = false) =>
  ask(caller, { op: "kvSet", namespace: "n", key, bytes: Buffer.from(text), ifAbsent });
const get = (caller, key) => ask(caller, { op: "kvGet", namespace: "n", key })?.toString();

test("a value outlives its job and its leader, and belongs to its tenant queue", () => {
  const sim = scenario();
  set(sim.driver, "k", "first");
  sim.driver.finish();
  sim.reload();
  const [same, other] = [sim.job("same"), sim.job("other", { queue: "root.other" })];
  expect([get(same, "k"), get(other, "k")]).toEqual(["first", undefined]);
  expect(ask(same, { op: "kvKeys", namespace: "n", prefix: "" })).toEqual(["k"]);
});

test("of two writers that set a key if it is absent, the first wins", () => {
  const { driver } = scenario();
  expect([set(driver, "k", "first", true), set(driver, "k", "second", true), get(driver, "k")]).toEqual([
    true,
    false,
    "first",
  ]);
});
