import { expect, test } from "vitest";
import { amounts } from "../support/callers.js";
import { join, open, operate, running, tenants, turnOver } from "../support/tenants.js";

const FILE = open("name: a");
const DRAIN = { op: "drain", isDrained: true };
const UNDO = { op: "drain", isDrained: false };
const foreign = (cpu) => ({ op: "foreign", id: "backup", amounts: amounts({ cpu }) });
const resize = (cpu) => ({ op: "resize", capacity: amounts({ cpu }) });
const loads = (sim) => Object.values(sim.nodes).map(({ attempts }) => attempts.size);

test.each([
  ["binpacking", [0, 4]],
  ["fair", [2, 2]],
])("under %s four tasks on two nodes land %j", (type, expected) => {
  const sim = tenants(`${FILE}nodesortpolicy: {type: ${type}}`, [4, 4]);
  const job = join(sim, "a");
  job.submitMany(2);
  sim.reload();
  job.submitMany(2);
  expect(loads(sim).sort()).toEqual(expected);
});

test("locality comes before binpacking", () => {
  const sim = tenants(`${FILE}nodesortpolicy: {type: binpacking}`, [4, 4]);
  sim.driver = join(sim, "a");
  const emptier = sim.nodeOf(sim.submit()) === "n1" ? "n2" : "n1";
  expect(sim.nodeOf(sim.submit({ inputs: [sim.object("100Mi", emptier)] }))).toBe(emptier);
});

test("a foreign allocation of 3 on 8 CPUs leaves 5, until it is removed", () => {
  const sim = tenants(FILE, [8]);
  operate(sim, "n1", foreign(1));
  operate(sim, "n1", foreign(3));
  sim.reload();
  const tasks = join(sim, "a").submitMany(10);
  expect(running(sim, tasks)).toEqual([5]);
  operate(sim, "n1", foreign(0));
  expect(running(sim, tasks)).toEqual([8]);
});

test("a node that joins drained takes nothing until an operator opens it", () => {
  const sim = tenants(FILE, []);
  sim.node("n1", { isDrained: true });
  const job = join(sim, "a");
  const task = job.submit();
  expect(job.notices).toEqual([expect.stringContaining("every node is drained")]);
  operate(sim, "n1", UNDO);
  expect(sim.nodeOf(task)).toBe("n1");
});

test("a drained node finishes what it has, and takes more only after the undo", () => {
  const sim = tenants(FILE, [2]);
  const tasks = join(sim, "a").submitMany(1000);
  turnOver(sim, tasks, 1);
  expect(operate(sim, "n1", DRAIN)).toBe(1);
  turnOver(sim, tasks, 1);
  sim.reload();
  sim.pass(1000);
  expect(running(sim, tasks)).toEqual([0]);
  operate(sim, "n1", UNDO);
  expect(sim.tables.allocations.size).toBe(2);
  const recorded = sim.history.filter(({ topic }) => topic === "nodes");
  expect(recorded.map(({ type }) => type)).toEqual(["joined", "drained", "undrained"]);
});

test("a resized node grows at once, and shrinks as its tasks end", () => {
  const sim = tenants(FILE, [2]);
  const tasks = join(sim, "a").submitMany(10);
  operate(sim, "n1", resize(4));
  expect(running(sim, tasks)).toEqual([4]);
  operate(sim, "n1", resize(1));
  sim.reload();
  expect(running(sim, tasks)).toEqual([4]);
  turnOver(sim, tasks);
  expect(running(sim, tasks)).toEqual([1]);
});

test("a node that is started again is still drained, but has its own size", () => {
  const sim = tenants(FILE, [2]);
  for (const command of [DRAIN, resize(4)]) operate(sim, "n1", command);
  sim.nodes.n1.send({ type: "leave" });
  sim.node("n1", { cpu: 2 });
  const tasks = join(sim, "a").submitMany(4);
  expect(running(sim, tasks)).toEqual([0]);
  operate(sim, "n1", UNDO);
  expect(running(sim, tasks)).toEqual([2]);
});

test("a decommissioned node is told to go, and is forgotten", () => {
  const sim = tenants(FILE, [2]);
  for (const command of [DRAIN, foreign(1), { op: "decommission" }]) operate(sim, "n1", command);
  expect(sim.nodes.n1.orders.at(-1)).toEqual({ type: "decommission" });
  sim.nodes.n1.send({ type: "drain" }, { type: "leave", isForGood: true });
  sim.node("n1", { cpu: 2 });
  expect(running(sim, join(sim, "a").submitMany(4))).toEqual([2]);
});

test("a command for a name that no node has changes nothing", () => {
  const sim = tenants(FILE);
  expect(operate(sim, "n2", DRAIN)).toBe(0);
  expect(sim.tables.nodeSettings.size).toBe(0);
});
