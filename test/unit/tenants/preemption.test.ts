import { describe, expect, test } from "vitest";
import { configure, join, open, running, stopVictims, tenants, victims } from "../support/tenants.js";
import { createActor, createGroup, nodesOf } from "../support/handles.js";

const owed = (name, cpus, properties = "") =>
  `name: ${name}, resources: {guaranteed: {vcore: ${cpus}}}, properties: {${properties}}`;
const HALVES = open(owed("a", 5), owed("b", 5));

/** The holder has all 10 CPUs when the claimant asks for as many. */
function contend(file, holder = "a", claimant = "b", cpus = [10]) {
  const sim = tenants(file, cpus);
  return { sim, a: join(sim, holder).submitMany(10, { retries: 0 }), b: join(sim, claimant).submitMany(10) };
}

function victimsAfter(millis, ...contest) {
  const { sim, a } = contend(...contest);
  sim.pass(millis);
  return victims(sim, a).length;
}

describe("a queue under its guarantee", () => {
  test("preempts exactly the 5 newest after 30 s, and nothing is preempted back", () => {
    const { sim, a, b } = contend(HALVES);
    sim.pass(29_000);
    expect(victims(sim, a)).toEqual([]);
    sim.pass(3000);
    expect(victims(sim, a)).toEqual(a.slice(5));
    expect(sim.ordersFor(a[9], "stop")).toMatchObject([{ force: false, isPreempted: true }]);
    stopVictims(sim, a);
    sim.pass(70_000);
    expect(running(sim, a, b)).toEqual([5, 5]);
    expect(victims(sim, [...a, ...b])).toEqual([]);
  });

  test("does not cost its victims a retry", () => {
    const { sim, a } = contend(HALVES);
    sim.pass(30_000);
    stopVictims(sim, a);
    sim.node("n2", { cpu: 10 });
    expect(running(sim, a)).toEqual([10]);
    expect(sim.tables.tasks.get(a[9]).tries).toMatchObject({ made: 1, charged: 0 });
  });

  test("has its own delay", () => {
    expect(victimsAfter(5000, open(owed("a", 5), owed("b", 5, "preemption.delay: 5s")))).toBe(5);
  });

  test("takes no more than its guarantee, and leaves the other its own", () => {
    expect(victimsAfter(35_000, open(owed("a", 1), owed("b", 3)))).toBe(3);
    expect(victimsAfter(35_000, open(owed("a", 8), owed("b", 5)))).toBe(2);
  });

  test("takes from a sibling when their parent's max is what is short", () => {
    const file = open(`name: p, resources: {max: {vcore: 10}}, queues: [{${owed("a", 5)}}, {${owed("b", 5)}}]`);
    const { sim, a, b } = contend(file, "p.a", "p.b", [20]);
    sim.pass(35_000);
    stopVictims(sim, a);
    expect(running(sim, a, b)).toEqual([5, 5]);
  });

  test("takes one large victim in place of several newer small ones", () => {
    const sim = tenants(open("name: a", owed("b", 3)), [6]);
    const job = join(sim, "a");
    const a = [job.submit({ cpu: 3 }), ...job.submitMany(3)];
    join(sim, "b").submit({ cpu: 3 });
    sim.pass(35_000);
    expect(victims(sim, a)).toEqual([a[0]]);
  });

  test("takes the newest of all nodes", () => {
    const { sim, a } = contend(HALVES, "a", "b", [5, 5]);
    sim.pass(35_000);
    expect(victims(sim, a)).toEqual(a.slice(5));
  });

  test("takes no victims for the sake of another's reservation", () => {
    const sim = tenants(open("name: a", owed("b", 2, "preemption.delay: 5s")), [6]);
    const job = join(sim, "a");
    const a = job.submitMany(12);
    job.submit({ cpu: 4 });
    sim.pass(2000);
    sim.finish(a[0]);
    const claim = join(sim, "b").submit({ cpu: 2 });
    sim.pass(6000);
    expect(victims(sim, a)).toEqual([a[5]]);
    stopVictims(sim, a);
    expect(sim.nodeOf(claim)).toBe("n1");
  });

  test("stops nothing if that would not make enough room", () => {
    const sim = tenants(open(owed("a", 8), owed("b", 5)), [10]);
    const a = join(sim, "a").submitMany(10);
    join(sim, "b").submit({ cpu: 3 });
    sim.pass(35_000);
    expect(victims(sim, a)).toEqual([]);
  });
});

describe("nothing is preempted", () => {
  test.each([
    ["for a queue with no guarantee", open("name: a", "name: b")],
    ["when the partition says so", `${HALVES}preemption: {enabled: false}`],
    ["from a queue that has it disabled", open(owed("a", 5, "preemption.policy: disabled"), owed("b", 5))],
    ["for a queue that is fenced in", open(owed("a", 5), owed("b", 5, "preemption.policy: fence"))],
    ["from a higher priority", open(owed("a", 5, 'priority.offset: "1"'), owed("b", 5))],
  ])("%s", (_, file) => {
    expect(victimsAfter(35_000, file)).toBe(0);
  });

  test("out through a parent's fence, though it is within it and into it", () => {
    const inner = `queues: [{name: a}, {${owed("b", 5)}}]`;
    const file = open(`name: p, properties: {preemption.policy: fence}, ${inner}`, owed("c", 2));
    expect(victimsAfter(30_000, file, "c", "p.b")).toBe(0);
    expect(victimsAfter(30_000, file, "p.a", "p.b")).toBe(5);
    expect(victimsAfter(30_000, file, "p.a", "c")).toBe(2);
  });

  test("from the same queue", () => {
    expect(victimsAfter(35_000, open(owed("a", 20)), "a", "a")).toBe(0);
  });

  test("from actors and bundles", () => {
    const sim = tenants(open("name: a", owed("b", 4)));
    const driver = join(sim, "a");
    const actor = createActor(driver, { cpu: 2 });
    const id = createGroup({ driver }, "pack", [2]);
    const inBundle = driver.submit({ group: { id, bundle: null } });
    const b = join(sim, "b").submitMany(4);
    sim.pass(35_000);
    expect(running(sim, [actor, inBundle], b)).toEqual([2, 0]);
    expect([victims(sim, [actor, inBundle]), nodesOf(sim, id)]).toEqual([[], ["n1"]]);
  });
});

describe.each([
  ["a takeover", (sim) => sim.reload()],
  ["a new file", (sim) => configure(sim, open("name: a", owed("b", 5)))],
  ["a long wait", (sim) => sim.pass(35_000)],
])("%s while the victims are stopping", (_, interrupt) => {
  test("takes no more of them, and the room goes to the claimant", () => {
    const sim = tenants(open("name: a", owed("b", 5)), [3, 3]);
    const a = join(sim, "a").submitMany(6);
    const b = join(sim, "b").submitMany(4);
    sim.pass(30_000);
    const first = victims(sim, a);
    interrupt(sim);
    sim.pass(35_000);
    expect(victims(sim, a)).toEqual(first);
    stopVictims(sim, a);
    expect(running(sim, a, b)).toEqual([2, 4]);
  });
});

describe("a lowered max", () => {
  const ENABLED = "preemption: {quotapreemptionenabled: true}";
  const DELAY = "properties: {quota.preemption.delay: 5s}";
  const LOWER = "name: a, resources: {max: {vcore: 1}}";

  function lower(file) {
    const sim = tenants(open("name: a"));
    const a = join(sim, "a").submitMany(4);
    configure(sim, file);
    return { sim, a };
  }

  test("preempts the newest after its delay", () => {
    const { sim, a } = lower(open(`${LOWER}, ${DELAY}`) + ENABLED);
    sim.pass(4000);
    expect(victims(sim, a)).toEqual([]);
    sim.pass(4000);
    expect(victims(sim, a)).toEqual(a.slice(1));
    stopVictims(sim, a);
    expect(sim.placed(a)).toEqual([a[0]]);
  });

  test.each([
    ["the partition's consent", open(`${LOWER}, ${DELAY}`)],
    ["a delay", open(LOWER) + ENABLED],
  ])("lets what runs finish without %s", (_, file) => {
    const { sim, a } = lower(file);
    sim.pass(35_000);
    expect([victims(sim, a), running(sim, a)]).toEqual([[], [4]]);
  });

  test("counts a child's victims towards its parent's excess", () => {
    const sim = tenants(open("name: p, queues: [{name: a}, {name: b}]"), [8]);
    const [a, b] = ["p.a", "p.b"].map((queue) => join(sim, queue).submitMany(4));
    const children = "queues: [{name: a, resources: {max: {vcore: 2}}}, {name: b}]";
    configure(sim, open(`name: p, resources: {max: {vcore: 6}}, ${DELAY}, ${children}`) + ENABLED);
    sim.pass(8000);
    expect(victims(sim, [...a, ...b])).toEqual(a.slice(2));
  });
});
