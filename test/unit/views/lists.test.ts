import { expect, test } from "vitest";
import { list, question } from "../support/questions.js";
import { inline, scenario } from "../support/scenario.js";
import { join, open, tenants } from "../support/tenants.js";
import { createGroup } from "../support/handles.js";

const ids = ({ rows }) => rows.map(({ id }) => id);

function allPages(sim, filter, limit, between = () => {}) {
  const pages = [list(sim, "tasks", filter, { limit })];
  while (pages.at(-1).next) pages.push((between(), list(sim, "tasks", filter, { limit, after: pages.at(-1).next })));
  return pages;
}

test("pages give each task once, also across takeovers and while earlier ones end", () => {
  const sim = scenario();
  const tasks = sim.driver.submitMany(25);
  expect(allPages(sim, {}, 10, () => sim.reload()).flatMap(ids)).toEqual(tasks);
  expect(allPages(sim, {}, 10, () => sim.finish(sim.placed(tasks)[0])).flatMap(ids)).toEqual(tasks);
});

test("a filter that matches little looks at a bounded number of rows for each page", () => {
  const sim = scenario({ checked: false });
  for (let batch = 0; batch < 12; batch++) sim.driver.submitMany(1000);
  const needle = sim.submit({ name: "A Needle" });
  expect(allPages(sim, { name: "needle" }, 10).map(ids)).toEqual([[], [], [needle]]);
  expect(allPages(sim, { state: "running" }, 10).map(({ rows }) => rows.length)).toEqual([1]);
  sim.pass(5000);
  expect(sim.tables.bookmarks.size).toBe(0);
});

test("a job's progress and graph are by name, survive a takeover, and end in the history", () => {
  const sim = scenario({ nodes: { a: { cpu: 2 } } });
  const reads = sim.driver.submitMany(3, { name: "read" });
  const sum = sim.submit({ name: "sum", inputs: [sim.driver.all(reads)] });
  const child = sim.inside(reads[0]).submit({ name: "child" });
  sim.finish(reads[0], inline(), 400);
  const view = () => question(sim, { op: "job", id: sim.driver.jobId });
  expect(view().graph).toMatchObject([
    { state: "finished" },
    { state: "running" },
    { state: "ready" },
    { id: sum, state: "waiting", after: reads },
    { id: child, parent: reads[0] },
  ]);
  sim.reload();
  const byName = (progress) => Object.fromEntries(progress.map(({ name, ...rest }) => [name, rest]));
  expect(byName(view().progress)).toMatchObject({
    read: { pending: 1, running: 1, finished: 1, failed: 0, millis: 400 },
    sum: { pending: 1, after: ["read"] },
    child: { running: 1, calledBy: ["read"] },
  });
  sim.kill(sim.nodes.a);
  sim.driver.finish({ cancel: true });
  expect(byName(sim.history.findLast(({ topic }) => topic === "jobs").progress).read).toMatchObject({
    finished: 1,
    failed: 0,
    cancelled: 2,
  });
  expect(sim.tables.tallies.size).toBe(0);
});

test("a viewer sees the queues that they may submit to, and changes their own jobs and those that they administer", () => {
  const sim = tenants(
    `queues: [{name: root, queues: [{name: a, submitacl: " team", adminacl: "boss"}, {name: b, submitacl: "bob"}]}]`,
  );
  const [ann, bob] = [join(sim, "a", { user: "ann", groups: ["team"] }), join(sim, "b", { user: "bob" })];
  const [own, foreign] = [ann.submit(), bob.submit()];
  const as = (user, ...groups) => question(sim, { op: "grants", viewer: { user, groups } });
  const cancel = (id, grants) => question(sim, { op: "cancel", id, force: false, by: grants.user }, grants);
  const colleague = as("cy", "team");
  expect(ids(list(sim, "tasks", {}, { grants: colleague }))).toEqual([own]);
  expect(question(sim, { op: "status" }, colleague).jobs.map(({ user }) => user)).toEqual(["ann"]);
  for (const asked of [
    { op: "explain", id: foreign },
    { op: "job", id: bob.jobId },
  ])
    expect(() => question(sim, asked, colleague)).toThrow("another tenant");
  expect(() => cancel(own, colleague)).toThrow("adminacl");
  expect(cancel(own, as("boss"))).toBe(true);
  expect(ann.get(own).message).toBe(`Task "f" was cancelled by "boss".`);
  expect(cancel(bob.jobId, as("bob"))).toBe(true);
  expect(bob.peer.gone).toEqual({ code: "CANCELLED", message: `The job was cancelled by "bob".` });
});

test("demand is what more nodes would let run, with the minimum and the idle nodes", () => {
  const sim = tenants(open("name: capped, resources: {max: {vcore: 3}}", "name: free"), [1, 0.5]);
  join(sim, "capped").submitMany(10);
  const free = (sim.driver = join(sim, "free"));
  free.submitMany(2, { resources: { gpu: 1 }, labels: { zone: "eu" } });
  createGroup(sim, "pack", [4, 4]);
  question(sim, { op: "minimum", user: "ann", bundles: [{ demand: [["cpu", 2000]], labels: [], count: 3 }] });
  sim.reload();
  sim.pass(3000);
  expect(question(sim, { op: "demand" })).toMatchObject({
    unmet: [
      { resources: { cpu: 1 }, count: 2 },
      { resources: { cpu: 1, gpu: 1 }, labels: { zone: "eu" }, count: 2 },
    ],
    groups: [{ strategy: "pack", bundles: [{ cpu: 4 }, { cpu: 4 }] }],
    minimum: [{ user: "ann", resources: { cpu: 2 }, count: 3 }],
    nodes: [
      { name: "n1", idleFor: null },
      { name: "n2", idleFor: expect.toSatisfy((millis) => millis >= 2000) },
    ],
  });
});

test("a * in a name stands for any text", () => {
  const sim = scenario();
  const [resize, size, path] = ["Resize", "size", "img/resize"].map((name) => sim.submit({ name }));
  const named = (name) => ids(list(sim, "tasks", { name }));
  expect(named("res*")).toEqual([resize]);
  expect(named("*size")).toEqual([resize, size, path]);
  expect(named("i*/*z*")).toEqual([path]);
  expect(named("siz*ize")).toEqual([]);
});

test.each([
  [0, undefined],
  [1, "Its driver disconnected."],
])("a driver that disconnects with %i tasks unfinished gives its job the cause %s", (unfinished, cause) => {
  const sim = scenario();
  if (unfinished) sim.submit({ resources: { gpu: 1 } });
  sim.driver.send({ type: "finish", cancel: true });
  const { type, cause: given } = sim.history.findLast(({ topic }) => topic === "jobs");
  expect([type, given]).toEqual(["ended", cause]);
});
