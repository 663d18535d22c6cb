import { expect, test } from "vitest";
import { scenario } from "../support/scenario.js";
import { createGroup, lendCpu, nodesOf } from "../support/handles.js";

const withCpus = (cpus) => scenario({ nodes: Object.fromEntries(cpus.map((cpu, index) => ["abc"[index], { cpu }])) });

test.each([
  { strategy: "pack", cpus: [1, 3], bundles: [1, 1], nodes: ["b", "b"] },
  { strategy: "pack", cpus: [2, 2, 2], bundles: [1, 1, 1], nodes: ["a", "a", "b"] },
  { strategy: "pack", cpus: [4, 3], bundles: [3, 2, 2], nodes: ["b", "a", "a"] },
  { strategy: "spread", cpus: [4, 3], bundles: [3, 2, 2], nodes: ["b", "a", "a"] },
  { strategy: "spread", cpus: [3, 3], bundles: [1, 1], nodes: ["a", "b"] },
  { strategy: "spread", cpus: [3, 3], bundles: [1, 1, 1], nodes: ["a", "b", "a"] },
  { strategy: "strict-pack", cpus: [2, 3], bundles: [1, 2], nodes: ["b", "b"] },
  { strategy: "strict-pack", cpus: [2, 2], bundles: [1, 2], nodes: [null, null] },
  { strategy: "strict-spread", cpus: [3, 1], bundles: [1, 2], nodes: ["b", "a"] },
  { strategy: "strict-spread", cpus: [3, 3], bundles: [1, 1, 1], nodes: [null, null, null] },
])("$strategy puts bundles of $bundles CPUs, among nodes of $cpus, on $nodes", ({ strategy, cpus, bundles, nodes }) => {
  const sim = withCpus(cpus);
  expect(nodesOf(sim, createGroup(sim, strategy, bundles))).toEqual(nodes);
});

test("strict-spread moves a bundle aside for one that fits nowhere else", () => {
  const sim = scenario({ nodes: { a: { cpu: 2, resources: { gpu: 1 } }, b: { cpu: 2, resources: { tpu: 1 } } } });
  const group = createGroup(sim, "strict-spread", [2, { cpu: 0, resources: { gpu: 1 } }]);
  expect(nodesOf(sim, group)).toEqual(["b", "a"]);
});

test("a dead node's bundle is placed again, apart from the others, and its task runs there", () => {
  const sim = withCpus([2, 2]);
  const group = createGroup(sim, "strict-spread", [1, 1]);
  const task = sim.submit({ group: { id: group, bundle: 1 } });
  sim.kill(sim.nodes.b);
  sim.reload();
  expect(nodesOf(sim, group)).toEqual(["a", null]);
  sim.node("c");
  expect(nodesOf(sim, group)).toEqual(["a", "c"]);
  expect(sim.nodeOf(task)).toBe("c");
});

test("a bundle does not take a CPU that is only lent", () => {
  const sim = scenario();
  const task = sim.submit();
  lendCpu(sim, task);
  const group = createGroup(sim, "pack", [1]);
  expect(nodesOf(sim, group)).toEqual([null]);
  sim.finish(task);
  expect(nodesOf(sim, group)).toEqual(["a"]);
});
