import { describe, expect, test } from "vitest";
import { inline } from "../support/scenario.js";
import { join, open, operate, running, tenants } from "../support/tenants.js";
import { createActor, createGroup, nodesOf } from "../support/handles.js";

/** Each second the oldest task of the flow ends, so that there is never much room at once. */
function flowFor(sim, flow, seconds) {
  for (let second = 0; second < seconds; second++) {
    sim.pass(1000);
    for (const task of sim.placed(flow).slice(0, 1)) sim.finish(task, inline());
  }
}

describe.each([
  ["in another queue", open("name: a", "name: b"), "b", 4],
  ["under fair", open("name: a, properties: {application.sort.policy: fair}"), "a", 4],
  ["under fifo", open("name: a"), "a", 4],
  ["within a queue's max", open("name: a, resources: {max: {vcore: 4}}"), "a", 16],
  ["within a max that is the node's size", open("name: a, resources: {max: {vcore: 4}}"), "a", 4],
])("beside an endless flow of one-CPU tasks, %s", (_, file, queue, cpus) => {
  function start() {
    const sim = tenants(file, [cpus]);
    const owner = join(sim, "a");
    return { sim, owner, flow: owner.submitMany(40), job: join(sim, queue) };
  }

  test("a four-CPU task runs, and then the flow goes on", () => {
    const { sim, flow, job } = start();
    const large = job.submit({ cpu: 4 });
    flowFor(sim, flow, 7);
    expect(running(sim, [large], flow)).toEqual([1, 0]);
    sim.finish(large);
    expect(running(sim, flow)).toEqual([4]);
  });

  test("with reservations off, the flow keeps a four-CPU task waiting", () => {
    const { sim, flow, job } = start();
    sim.tables.policy.reserves = false;
    const large = job.submit({ cpu: 4 });
    flowFor(sim, flow, 7);
    expect(running(sim, [large], flow)).toEqual([0, 4]);
  });

  test("a four-CPU task runs although the flow's tasks end all at once", () => {
    const { sim, flow, job } = start();
    const large = job.submit({ cpu: 4 });
    for (let round = 0; round < 4; round++) {
      sim.pass(1000);
      const ended = sim.placed(flow).map((task) => sim.attempt(task));
      for (const { task } of ended) sim.nodes.n1.attempts.delete(task);
      sim.nodes.n1.send(
        ...ended.map(({ attempt }) => ({ type: "finished", attempt, outputs: [inline()], millis: 1000 })),
      );
    }
    expect(sim.nodeOf(large)).toBe("n1");
  });

  test("the flow's own four-CPU task runs", () => {
    const { sim, flow, owner } = start();
    const large = owner.submit({ cpu: 4 });
    flowFor(sim, flow, 7);
    expect(sim.nodeOf(large)).toBe("n1");
  });

  test("a four-CPU task runs although its job has another that needs no CPU", () => {
    const { sim, flow, job } = start();
    const tasks = [job.submit({ cpu: 0 }), job.submit({ cpu: 4 })];
    flowFor(sim, flow, 7);
    expect(sim.placed(tasks)).toEqual(tasks);
  });

  test("a group of four CPUs is placed", () => {
    const { sim, flow, job } = start();
    const id = createGroup({ driver: job }, "pack", [2, 2]);
    flowFor(sim, flow, 7);
    expect(nodesOf(sim, id)).toEqual(["n1", "n1"]);
  });

  test("a gang of four CPUs is placed", () => {
    const { sim, flow } = start();
    const members = join(sim, queue, { gang: { members: 4 } }).submitMany(4);
    flowFor(sim, flow, 7);
    expect(running(sim, members)).toEqual([4]);
  });
});

describe("a reservation", () => {
  /** A four-CPU task keeps the one CPU that three long tasks leave. */
  function reserved() {
    const sim = tenants(open("name: a", "name: b"));
    const flow = join(sim, "a").submitMany(20);
    const job = join(sim, "b");
    const large = job.submit({ cpu: 4 });
    flowFor(sim, flow, 1);
    expect(running(sim, flow)).toEqual([4]);
    flowFor(sim, flow, 1);
    expect(running(sim, flow)).toEqual([3]);
    return { sim, flow, job, large };
  }

  test("lapses when what it waits for does not end, and is made again", () => {
    const { sim, flow, large } = reserved();
    sim.pass(29_000);
    expect(running(sim, flow)).toEqual([3]);
    sim.pass(1000);
    expect(running(sim, flow)).toEqual([4]);
    flowFor(sim, flow, 7);
    expect(sim.nodeOf(large)).toBe("n1");
  });

  test("ends when its task is cancelled", () => {
    const { sim, flow, job, large } = reserved();
    job.cancel(large);
    expect(running(sim, flow)).toEqual([4]);
  });

  test("ends when its task runs elsewhere", () => {
    const { sim, flow, large } = reserved();
    sim.node("n2", { cpu: 4 });
    expect([sim.nodeOf(large), ...running(sim, flow)]).toEqual(["n2", 4]);
  });

  test("does not count against its own task under a max", () => {
    const sim = tenants(open("name: a, resources: {max: {vcore: 8}}"));
    const job = join(sim, "a");
    const flow = job.submitMany(7);
    const large = job.submit({ cpu: 4 });
    flowFor(sim, flow, 3);
    sim.node("n2", { cpu: 4 });
    expect(sim.nodeOf(large)).toBe("n2");
  });

  test("of a group that its max holds back keeps no node from other tenants", () => {
    const sim = tenants(open("name: a, resources: {max: {vcore: 2}}", "name: b"));
    const driver = join(sim, "a");
    driver.submit();
    createGroup({ driver }, "pack", [2]);
    sim.pass(5000);
    expect(running(sim, join(sim, "b").submitMany(4))).toEqual([3]);
  });

  test.each([
    ["task", (driver) => driver.submit({ cpu: 2 })],
    ["group", (driver) => createGroup({ driver }, "pack", [2])],
  ])("is not made for a %s that could not fit in its max beside an actor", (_, askForAll) => {
    const sim = tenants(open("name: a, resources: {max: {vcore: 2}}"));
    const driver = join(sim, "a");
    sim.report(createActor(driver, { cpu: 0.5 }), "born");
    askForAll(driver);
    sim.pass(5000);
    expect(running(sim, [join(sim, "a").submit()])).toEqual([1]);
  });

  test("ends when its node becomes too small", () => {
    const { sim, flow } = reserved();
    operate(sim, "n1", { op: "resize", capacity: [["cpu", 3000]] });
    flowFor(sim, flow, 1);
    expect(running(sim, flow)).toEqual([3]);
  });

  test("is made again after a takeover", () => {
    const { sim, flow, large } = reserved();
    sim.reload();
    flowFor(sim, flow, 7);
    expect(sim.nodeOf(large)).toBe("n1");
  });
});
