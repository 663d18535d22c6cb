import { expect, test } from "vitest";
import { parseScalingFile } from "../../../src/autoscaler/file.js";
import { plan } from "../../../src/autoscaler/plan.js";
import { reportDemand } from "../../../src/http/inspect/demand.js";

const TYPES = `
start: boot {flags}
idle: 1m
types:
  gpu: { cpus: 8, resources: { gpu: 2 }, max: 2 }
  python: { cpus: 2, executors: { python: python3 tasks.py }, max: 2 }
  large: { cpus: 8, memory: 32Gi, max: 2 }
  small: { cpus: 2, memory: 4Gi, max: 4 }
`;
const ONLY = (type) => `start: boot\nidle: 1m\ntypes: { small: { cpus: 2, ${type} } }`;

const shape = (count, resources, more = {}) => ({ count, resources, labels: {}, ...more });
const group = (strategy, count, bundle, nodes = []) => ({ strategy, bundles: Array(count).fill(bundle), nodes });
const own = (name, phase = "running") => ({ name, type: name.split("-")[0], phase });
const node = (name, { cpus = 2, used = 0, ...more } = {}) => ({
  ...{ id: name, name, state: "alive", labels: {}, slots: 0, actors: 0, lent: 0, idleFor: used ? null : 0 },
  resources: { cpu: { total: cpus, used } },
  ...more,
});
const IDLE = { idleFor: 60_000 };
const NOTHING = { partition: "default", unmet: [], groups: [], minimum: [], nodes: [] };

function planFor({ file = TYPES, members = [], failing = [], ...demand }) {
  return plan(parseScalingFile(Buffer.from(file)), { ...NOTHING, ...demand }, members, new Set(failing));
}

test.each([
  ["the smallest type that takes it all", [shape(2, { cpu: 1 })], ["small"]],
  ["large nodes, and a small one for the rest", [shape(10, { cpu: 1 })], ["large", "small"]],
  ["by memory", [shape(1, { cpu: 1, memory: 5 * 2 ** 30 })], ["large"]],
  ["CPU work beside GPU work", [shape(6, { cpu: 1 }), shape(2, { cpu: 1, gpu: 1 })], ["gpu"]],
  ["by executor type", [shape(1, { cpu: 1 }, { labels: { ":executor/python": "" } })], ["python"]],
  ["tasks without a CPU, four to a CPU", [shape(8, {})], ["small"]],
  ["one more of those", [shape(9, {})], ["large"]],
  ["actors, which take no slots", [shape(60, {}, { isActor: true })], ["small"]],
  ["fractions, exactly", [shape(20, { cpu: 0.1 })], ["small"]],
])("it starts %s", (_, unmet, start) => {
  expect(planFor({ unmet })).toEqual({ start, stop: [], unfit: [] });
  const members = start.map((type, index) => own(`${type}-${index}`, "starting"));
  expect(planFor({ unmet, members }).start).toEqual([]);
});

test("GPU nodes take CPU work only once all plainer types are at their max, and every bound holds", () => {
  expect(planFor({ unmet: [shape(28, { cpu: 1 })] }).start).not.toContain("gpu");
  const unmet = [shape(1e6, { cpu: 1 })];
  expect(planFor({ unmet }).start.join()).toBe("large,large,small,small,small,small,python,python,gpu,gpu");
  expect(planFor({ unmet, file: `${TYPES}max: 3`, members: [own("small-1", "leaving")] }).start).toHaveLength(2);
});

test("a failing type gives way to another plain one, but not to GPUs", () => {
  const unmet = [shape(1, { cpu: 1 })];
  expect(planFor({ unmet, failing: ["small"] }).start).toEqual(["large"]);
  expect(planFor({ unmet, failing: ["small", "large", "python"] })).toEqual({ start: [], stop: [], unfit: [] });
});

test("room on existing nodes counts, unless it is drained, out of slots, or only lent and wanted for good", () => {
  const starts = (unmet, more) => planFor({ unmet: [unmet], nodes: [node("theirs", more)] }).start.length;
  expect([starts(shape(2, { cpu: 1 })), starts(shape(2, { cpu: 1 }), { state: "drained" })]).toEqual([0, 1]);
  expect([starts(shape(1, {}), { slots: 7 }), starts(shape(1, {}), { slots: 8 })]).toEqual([0, 1]);
  const lent = { lent: 2 };
  expect([starts(shape(1, { cpu: 1 }), lent), starts(shape(1, { cpu: 1 }, { isActor: true }), lent)]).toEqual([0, 1]);
});

test("groups are placed by their strategy, whole or not at all", () => {
  const startFor = (each, more) => planFor({ groups: [each], ...more }).start;
  expect(startFor(group("strict-spread", 3, { cpu: 0.5 }))).toEqual(["small", "small", "small"]);
  expect(startFor(group("pack", 3, { cpu: 0.5 }))).toEqual(["small"]);
  const nodes = [node("a"), node("b")];
  expect(startFor(group("spread", 3, { cpu: 1 }), { nodes })).toEqual([]);
  expect(startFor(group("strict-pack", 3, { cpu: 1 }), { nodes })).toEqual(["large"]);
  expect(startFor(group("strict-spread", 2, { cpu: 1 }, ["a"]), { nodes })).toEqual(["small"]);
  expect(planFor({ groups: [group("pack", 5, { cpu: 1, gpu: 1 })] })).toEqual({
    start: [],
    stop: [],
    unfit: ["a pack group of 5 bundles (cpu=1 gpu=1)"],
  });
});

test("what fits no type is named, unless it only waits for another's node", () => {
  const unmet = [shape(3, { cpu: 16 }), shape(1, { cpu: 1 }, { labels: { zone: "\u001b[2J" } })];
  expect(planFor({ unmet }).unfit).toEqual(["cpu=16", "cpu=1, label zone=\\u001b[2J"]);
  expect(planFor({ unmet, nodes: [node("theirs", { cpus: 16, used: 16 })] }).unfit).toHaveLength(1);
});

test("only its own nodes are stopped, and only when they have been idle for long enough", () => {
  const nodes = [node("theirs", IDLE), node("small-1", IDLE), node("small-2", { idleFor: 59_000 })];
  expect(planFor({ nodes, members: [own("small-1"), own("small-2")] }).stop).toEqual(["small-1"]);
});

test("a draining node is had back when work has raced in or waits for it, but an operator's drain stays", () => {
  const situation = (phase, more, unmet = []) =>
    planFor({
      file: ONLY("max: 2"),
      unmet,
      members: [own("small-1", phase)],
      nodes: [node("small-1", { state: "drained", ...more })],
    });
  expect(situation("draining", IDLE).stop).toEqual(["small-1"]);
  expect(situation("draining", { used: 1 }).stop).toEqual([]);
  expect(situation("draining", IDLE, [shape(1, { cpu: 1 })])).toMatchObject({ start: [], stop: [] });
  expect(situation("running", IDLE, [shape(1, { cpu: 1 })])).toMatchObject({ start: ["small"], stop: ["small-1"] });
});

test("a type's min and users' minimums start nodes and keep them, and count room that is in use", () => {
  const members = [own("small-1"), own("small-2"), own("small-3")];
  const nodes = [node("small-1", IDLE), node("small-2", { used: 2 }), node("small-3", IDLE)];
  expect(planFor({ file: ONLY("min: 2, max: 3") }).start).toHaveLength(2);
  expect(planFor({ file: ONLY("min: 2, max: 3"), members, nodes }).stop).toHaveLength(1);
  const file = ONLY("max: 9");
  const minimum = (count) => [shape(count, { cpu: 1 }, { user: "ann" })];
  expect(planFor({ file, minimum: minimum(4), unmet: [shape(4, { cpu: 1 })] }).start).toHaveLength(2);
  expect(planFor({ file, minimum: minimum(2), members, nodes })).toMatchObject({ stop: ["small-1", "small-3"] });
  expect(planFor({ file, minimum: minimum(7), members, nodes })).toMatchObject({ start: ["small"], stop: [] });
});

test("above a lowered bound, idle nodes go first, and then busy ones", () => {
  const cluster = {
    members: [own("small-1"), own("small-2")],
    nodes: [node("small-1"), node("small-2", { used: 1 })],
  };
  expect(planFor({ file: ONLY("max: 1"), ...cluster }).stop).toEqual(["small-1"]);
  expect(planFor({ file: ONLY("max: 0"), ...cluster }).stop).toHaveLength(2);
});

test("the sums for a scaler count work without a CPU, and other users' names are for admins", () => {
  const demand = {
    ...NOTHING,
    unmet: [shape(3, { cpu: 0.1, gpu: 1 }), shape(2, {})],
    groups: [group("pack", 2, { cpu: 1 })],
    minimum: [shape(1, { cpu: 1, gpu: 5 }, { user: "ann" }), shape(1, { cpu: 1 }, { user: "bob" })],
    nodes: [node("a", { used: 2 }), node("b", { slots: 4 })],
  };
  const { unmet, wanted, minimum } = reportDemand(demand, "bob", ["tpu"]);
  expect(unmet).toEqual({ cpu: 2.8, memory: 0, gpu: 3, tpu: 0 });
  expect(wanted).toEqual({ cpu: 5.8, memory: 0, gpu: 5, tpu: 0 });
  expect(minimum.map(({ user }) => user)).toEqual([null, "bob"]);
  expect(reportDemand(demand, null).minimum.map(({ user }) => user)).toEqual(["ann", "bob"]);
});
