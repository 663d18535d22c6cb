// How features are joined to the kernel.
import { expect, test } from "vitest";
import { ALL_FEATURES } from "../../../src/core.js";
import { FeatureSet } from "../../../src/handlers/feature-set.js";
import { LIST_NAMES } from "../../../src/protocol/lists.js";
import { Table } from "../../../src/state/table.js";
import { ask } from "../support/handles.js";
import { scenario } from "../support/scenario.js";

const feature = (name, more = {}) => ({ name, needs: [], state: () => ({}), tables: {}, ...more });
const scenarioWith = (...list) => scenario({ features: new FeatureSet(list) });

test("a feature's rows are committed as they are edited, and a new leader has them", () => {
  const sim = scenarioWith(
    feature("counter", {
      state: () => ({ counts: new Table() }),
      tables: {
        counts: { store: ({ count }) => [count], load: ({ counts }, id, [count]) => counts.restore({ id, count }) },
      },
      hooks: {
        taskAdded: ({ counts }) => counts.edit(counts.get("tasks") ?? counts.add({ id: "tasks", count: 0 })).count++,
      },
    }),
  );
  sim.submit();
  sim.submit();
  sim.reload();
  expect(sim.tables.counts.get("tasks").count).toBe(2);
});

test("the last feature is asked first, and the first answer decides", () => {
  const refusing = (name, task) =>
    feature(name, { hooks: { checkCall: (_, spec) => (task.test(spec.name) ? `Refused by ${name}.` : undefined) } });
  const sim = scenarioWith(refusing("first", /a|b/), refusing("last", /a/));
  const [a, b, c] = ["a", "b", "c"].map((name) => sim.submit({ name }));
  expect([sim.get(a).message, sim.get(b).message, sim.nodeOf(c)]).toEqual([
    "Refused by last.",
    "Refused by first.",
    "a",
  ]);
});

test("a request that no feature handles is refused by name", () => {
  const answer = ask(scenarioWith().driver, { op: "kvGet", namespace: "n", key: "k" });
  expect(answer).toMatchObject({ code: "REJECTED", message: expect.stringContaining('handles "kvGet"') });
});

test("a list is refused if a need is missing, or a name is taken", () => {
  expect(() => scenarioWith(feature("b", { needs: ["a"] }), feature("a"))).toThrow(/"b" needs "a" before it/);
  expect(() => scenarioWith(feature("a", { state: () => ({ tasks: [] }) }))).toThrow(/"tasks" is defined twice/);
});

test("every list has a feature that finds its rows", () => {
  expect([...ALL_FEATURES.lists.keys()].sort()).toEqual([...LIST_NAMES].sort());
});
