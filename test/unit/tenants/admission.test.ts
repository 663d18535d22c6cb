import { describe, expect, test } from "vitest";
import { question } from "../support/questions.js";
import { inline, scenario } from "../support/scenario.js";
import {
  configure,
  join,
  open,
  placement,
  queueOf,
  queuePaths,
  running,
  tenants,
  turnOver,
} from "../support/tenants.js";
import { ask, callActor, createActor, createGroup } from "../support/handles.js";

describe("maxapplications", () => {
  const ONE = open("name: a, maxapplications: 1");

  test("keeps a job waiting, says why, and admits by priority and then arrival, across a takeover", () => {
    const sim = tenants(ONE);
    const jobs = [0, 0, 0, 1].map((priority) => join(sim, "a", { priority }));
    const tasks = jobs.map((job) => job.submit());
    expect(jobs[1].notices).toEqual([expect.stringContaining("queue root.a runs 1 already")]);
    for (const index of [0, 3, 1, 2]) {
      sim.reload();
      expect(sim.placed(tasks)).toEqual([tasks[index]]);
      sim.finish(tasks[index]);
      jobs[index].finish();
    }
  });

  test("of a parent counts the jobs of all its children", () => {
    const children = "queues: [{name: x, maxapplications: 1}, {name: y, maxapplications: 1}]";
    const sim = tenants(open(`name: a, maxapplications: 1, ${children}`));
    expect(running(sim, [join(sim, "a.x").submit()], [join(sim, "a.y").submit()])).toEqual([1, 0]);
  });

  test("frees no place when a waiting job leaves, and admits when it is raised", () => {
    const sim = tenants(ONE);
    const [, leaver, last] = [join(sim, "a"), join(sim, "a"), join(sim, "a")];
    const task = last.submit();
    leaver.submit();
    leaver.finish({ cancel: true });
    expect(sim.nodeOf(task)).toBeUndefined();
    configure(sim, open("name: a, maxapplications: 2"));
    expect(sim.nodeOf(task)).toBe("n1");
  });

  function twoJobs() {
    const sim = tenants(ONE);
    return [sim, ...["first", "second"].map((name) => sim.job(name, { asked: "a" }))];
  }

  test.each([false, true])(
    "a waiting job's cached call holds up no running job, and then hits (takeover: %s)",
    (reloads) => {
      const [sim, first, second] = twoJobs();
      const cache = { ttl: null, version: null };
      const [later, call] = [second.submit({ cache }), first.submit({ cache })];
      if (reloads) sim.reload();
      expect(sim.placed([later, call])).toEqual([call]);
      expect(question(sim, { op: "explain", id: later }).reason.kind).toBe("admission");
      sim.finish(call, inline("made"));
      first.finish();
      expect(second.get(later)).toBe("made");
    },
  );

  test("a waiting job's calls reach another job's actor only once it is admitted", () => {
    const [sim, first, second] = twoJobs();
    const actor = createActor(first, { name: "shared", detached: true });
    sim.report(actor, "born");
    const [later, call] = [callActor(second, actor), callActor(first, actor)];
    expect(sim.placed([later, call])).toEqual([call]);
    sim.finish(call);
    sim.reload();
    expect(sim.placed([later])).toEqual([]);
    first.finish();
    expect(sim.placed([later])).toEqual([later]);
  });

  test("a waiting job's calls take their turns in a serial when it is admitted, also across a takeover", () => {
    const [sim, first, second] = twoJobs();
    const submit = (job, serial = "ann") => job.submit({ terms: { serial } });
    const later = [submit(second), submit(second)];
    const alone = submit(second, "bob");
    const earlier = [submit(first), submit(first)];
    expect(sim.placed([...later, alone, ...earlier])).toEqual([earlier[0]]);
    configure(sim, open("name: a, maxapplications: 2"));
    expect(sim.placed([...later, alone])).toEqual([alone]);
    const calls = [...earlier, ...later, submit(first)];
    for (const call of calls) {
      sim.reload();
      expect(sim.placed(calls)).toEqual([call]);
      sim.finish(call);
    }
  });

  function keptResult(owner) {
    const id = owner.submit({ inputs: [owner.submit()] });
    ask(owner, { op: "keep", name: "shared", id });
    return id;
  }

  test.each([
    ["actor", (owner) => createActor(owner, { name: "shared" }), (user, actor) => callActor(user, actor)],
    [
      "group",
      (driver) => createGroup({ driver }, "pack", [1], { name: "shared" }),
      (user, id) => user.submit({ group: { id, bundle: null } }),
    ],
    [
      "group's readiness",
      (driver) => createGroup({ driver }, "pack", [1], { name: "shared" }),
      (user, id) => user.watch(id),
    ],
    ["kept result", keptResult, (user, id) => user.watch(id)],
    ["kept result, as an argument", keptResult, (user, id) => user.submit({ inputs: [id] })],
    ["kept result, in a list", keptResult, (user, id) => user.watch(user.all([id]))],
  ])("a waiting job starts beyond it only if a running job waits for its %s", (_, create, use) => {
    const [sim, first, second] = twoJobs();
    const [shared, task] = [create(second), second.submit()];
    use(second, shared);
    use(join(sim, "a"), shared);
    sim.pass(5000);
    expect(sim.nodeOf(task)).toBeUndefined();
    use(first, shared);
    sim.pass(5000);
    expect(sim.nodeOf(task)).toBe("n1");
  });
});

describe("limits", () => {
  const limited = (...limits) =>
    tenants(
      open(`name: a, queues: [{name: x}, {name: y}], limits: [${limits.map((l) => `{limit: l, ${l}}`).join()}]`),
      [20],
    );
  const load = (sim, queue, user, groups = undefined) => join(sim, queue, { user, groups }).submitMany(4);

  test("a user's covers all its jobs below the queue, and * gives each other user one", () => {
    const sim = limited("users: [ann], maxresources: {vcore: 5}", 'users: ["*"], maxresources: {vcore: 1}');
    const lists = [load(sim, "a.x", "ann"), load(sim, "a.y", "ann"), load(sim, "a.x", "bo"), load(sim, "a.x", "cy")];
    sim.reload();
    sim.pass(1000);
    expect(running(sim, ...lists)).toEqual([4, 1, 1, 1]);
  });

  test("a group's is shared by its members, and * by all other groups", () => {
    const sim = limited("groups: [dev], maxresources: {vcore: 5}", 'groups: ["*"], maxresources: {vcore: 2}');
    const dev = ["ann", "bo"].map((user) => load(sim, "a.x", user, ["other", "dev"]));
    const rest = ["cy", "di"].map((user) => load(sim, "a.x", user, [user]));
    expect(running(sim, ...dev, ...rest)).toEqual([4, 1, 2, 0]);
  });

  test("a user's maxapplications does not hold up other users", () => {
    const sim = limited("users: [ann], maxapplications: 1");
    const first = join(sim, "a.x", { user: "ann" });
    const lists = [load(sim, "a.y", "ann"), load(sim, "a.y", "bo")];
    expect(running(sim, ...lists)).toEqual([0, 4]);
    first.finish();
    expect(running(sim, ...lists)).toEqual([4, 4]);
  });
});

describe("a gang", () => {
  /** Another job has two of the four CPUs. */
  function crowded(gang) {
    const sim = tenants(open("name: a", "name: b"));
    const others = join(sim, "b").submitMany(2);
    const job = join(sim, "a", { gang });
    return { sim, others, job, members: job.submitMany(3) };
  }

  test("starts only when all its members fit", () => {
    const { sim, others, members } = crowded({ members: 3 });
    expect(running(sim, members)).toEqual([0]);
    sim.finish(others[0]);
    expect(running(sim, members)).toEqual([3]);
  });

  test("still starts work that is kept once its driver has gone", () => {
    const { sim, others, job, members } = crowded({ members: 3 });
    ask(job, { op: "keep", name: "n", id: job.put("box", members) });
    job.finish({ cancel: true });
    sim.finish(others[0]);
    expect(running(sim, members)).toEqual([3]);
  });

  test("holds placeholders that its tasks replace, across a takeover, until its timeout", () => {
    const sim = tenants(open("name: a", "name: b"));
    const job = join(sim, "a", { gang: { members: 3 } });
    const others = join(sim, "b").submitMany(4);
    const members = [job.submit()];
    sim.reload();
    members.push(job.submit());
    expect(running(sim, members, others)).toEqual([2, 1]);
    expect(queueOf(sim, "root.a").used).toEqual({ cpu: 3 });
    sim.pass(11_000);
    expect(running(sim, members, others)).toEqual([2, 2]);
  });

  test("keeps its placeholders from a task that asks for nothing", () => {
    const sim = tenants(open("name: a", "name: b"));
    const job = join(sim, "a", { gang: { members: 3 } });
    const others = join(sim, "b").submitMany(4);
    const watcher = job.submit({ cpu: 0 });
    expect(running(sim, [watcher], others)).toEqual([1, 1]);
    expect(queueOf(sim, "root.a").used).toEqual({ cpu: 3 });
  });

  test("that is hard fails on its timeout, which a takeover does not restart", () => {
    const { sim, job } = crowded({ members: 3, style: "hard" });
    sim.pass(6000);
    sim.reload();
    sim.pass(5000);
    expect(job.peer.gone).toMatchObject({ code: "TIMEOUT", message: expect.stringContaining("3 of cpu=1") });
    expect(sim.tables.jobs.has(job.jobId)).toBe(false);
  });

  test("that is soft goes on as an ordinary job", () => {
    const { sim, job, members } = crowded({ members: 3, style: "soft" });
    sim.pass(11_000);
    expect(job.notices).toEqual([expect.stringContaining("goes on as an ordinary job")]);
    expect(running(sim, members)).toEqual([2]);
  });

  test("gives its placeholders back when its job ends", () => {
    const sim = tenants(open("name: a", "name: b"));
    const job = join(sim, "a", { gang: { members: 2, cpu: 2 } });
    const others = join(sim, "b").submitMany(4);
    job.finish();
    expect(running(sim, others)).toEqual([4]);
  });

  test("may fill its queue's max, and is rejected if it is larger", () => {
    const sim = tenants(open("name: a, resources: {max: {vcore: 2}}"));
    expect(placement(sim, "a", { gang: { members: 3 } })).toContain("its gang is too large: it needs cpu=3");
    expect(running(sim, join(sim, "a", { gang: { members: 2 } }).submitMany(3))).toEqual([2]);
  });

  test("is not timed while its job waits to be admitted", () => {
    const sim = tenants(open("name: a, maxapplications: 1"));
    const first = join(sim, "a");
    const members = join(sim, "a", { gang: { members: 2 } }).submitMany(2);
    sim.pass(15_000);
    first.finish();
    expect(running(sim, members)).toEqual([2]);
  });
});

describe("a new file", () => {
  const BOTH = open("name: a", "name: b");

  test("drains a removed queue: its jobs finish, it takes no more, and then it goes", () => {
    const sim = tenants(BOTH, [1]);
    const job = join(sim, "a");
    const tasks = job.submitMany(2);
    configure(sim, open("name: b"));
    sim.reload();
    expect(placement(sim, "a")).toContain("queue root.a has been removed, and is draining");
    turnOver(sim, tasks);
    turnOver(sim, tasks);
    expect(job.finish()).toBeDefined();
    expect(queueOf(sim, "root.a")).toBeUndefined();
  });

  test("reopens a draining queue that it has again", () => {
    const sim = tenants(BOTH);
    join(sim, "a");
    configure(sim, open("name: b"));
    configure(sim, BOTH);
    expect(placement(sim, "a")).toBe("root.a");
  });

  test("drains a partition that it does not have", () => {
    const sim = tenants(BOTH);
    const job = join(sim, "a");
    configure(sim, BOTH, { name: "other" });
    expect(placement(sim, "b")).toContain('the tenant file has no partition "p"');
    const task = job.submit();
    sim.finish(task);
    job.finish();
    expect(sim.tables.tenants.size).toBe(0);
  });

  test("lets the jobs of a leaf that becomes a parent go on", () => {
    const sim = tenants(BOTH);
    const old = join(sim, "a");
    configure(sim, open("name: a, queues: [{name: x}]"));
    expect(running(sim, old.submitMany(2), join(sim, "a.x").submitMany(2))).toEqual([2, 2]);
  });

  test("charges jobs that were there before any file", () => {
    const sim = scenario({ nodes: { n1: { cpu: 4 } } });
    const tasks = sim.driver.submitMany(8);
    configure(sim, open("name: default, resources: {max: {vcore: 2}}"));
    turnOver(sim, tasks);
    expect(running(sim, tasks)).toEqual([2]);
  });

  test("is not undone by an older one, even after a takeover", () => {
    const sim = tenants(BOTH);
    configure(sim, open("name: c"), { serial: 5 });
    sim.reload();
    configure(sim, BOTH, { serial: 4 });
    expect(queuePaths(sim)).toEqual(["root", "root.c"]);
  });
});
