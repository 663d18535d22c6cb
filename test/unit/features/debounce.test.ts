import { expect, test } from "vitest";
import { range } from "../../support/range.js";
import { recorded, value } from "../support/runs.js";
import { inline, scenario } from "../support/scenario.js";

const debounced = (key, more = {}) => ({ terms: { debounce: { key, wait: 5000, max: 12_000 } }, ...more });
const wide = () => scenario({ nodes: { a: { cpu: 8 } } });

test("only the last call runs, and all get its result, through a failover", () => {
  const sim = wide();
  const calls = [sim.submit(debounced("k"))];
  sim.pass(3000);
  sim.reload();
  calls.push(sim.submit(debounced("k")), sim.submit(debounced("k")));
  const others = [sim.submit(debounced("other")), sim.submit(debounced("k", { name: "g" }))];
  sim.pass(4999);
  expect(sim.placed([...calls, ...others])).toEqual([]);
  sim.pass(1);
  expect(sim.placed([...calls, ...others])).toEqual([calls[2], ...others]);
  const late = sim.submit(debounced("k"));
  sim.finish(calls[2], inline("last"));
  expect([...calls, late].map((call) => sim.get(call))).toEqual(["last", "last", "last", undefined]);
});

test("calls that never pause run after their max", () => {
  const sim = wide();
  const calls = range(4).map(() => [sim.submit(debounced("k")), sim.pass(3000), sim.reload()][0]);
  expect(sim.placed(calls)).toEqual([calls[3]]);
});

test("a call that reads the earlier one's result does not replace it", () => {
  const sim = wide();
  const first = sim.submit(debounced("k"));
  const second = sim.submit(debounced("k", { inputs: [first] }));
  sim.pass(5000);
  sim.finish(first);
  expect(sim.placed([second])).toEqual([second]);
});

test("a cancel of the last caller does not take the call from an earlier one", () => {
  const sim = wide();
  const parents = [sim.submit(), sim.submit()];
  const [first, last] = parents.map((parent) => sim.inside(parent).submit(debounced("k")));
  sim.driver.cancel(parents[1]);
  sim.pass(5000);
  sim.finish(last, inline("done"));
  expect(sim.inside(parents[0]).get(first)).toBe("done");
});

test("each message is answered, and has a record", async () => {
  const { sim, produce, running, find, deliverAnswers } = recorded();
  const options = { debounce: { key: "k", wait: "2s" } };
  produce("a", { key: "a", options });
  produce("b", { key: "b", tasks: { x: { task: "f", options }, y: { task: "f", options } }, result: "x" });
  sim.pass(2000);
  expect(running()).toHaveLength(1);
  sim.finish(running()[0], value("done"));
  expect(deliverAnswers()).toHaveLength(2);
  expect((await find()).map(({ state }) => state)).toEqual(["finished", "finished"]);
});
