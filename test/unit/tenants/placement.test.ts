import { describe, expect, test } from "vitest";
import { join, open, placement, queueOf, queuePaths, tenants } from "../support/tenants.js";

const QUEUES = open("name: leaf", "name: ann", "name: teams, parent: true");
const ruled = (...rules) => tenants(`${QUEUES}placementrules: [${rules.map((rule) => `{${rule}}`).join(", ")}]`);

describe("rules", () => {
  test("provided takes a short or a full name in any case, and creates only if it may", () => {
    const sim = ruled("name: provided");
    expect([placement(sim, "Leaf"), placement(sim, "ROOT.leaf")]).toEqual(["root.leaf", "root.leaf"]);
    expect(placement(sim, "new")).toContain("there is no queue root.new");
    expect(placement(sim, null)).toContain("it names no queue");
    expect(placement(ruled("name: provided, create: true"), "teams.x.y")).toBe("root.teams.x.y");
  });

  test("user makes one queue of a name with dots", () => {
    const sim = ruled("name: user, create: true");
    expect(placement(sim, "leaf", { user: "Ann" })).toBe("root.ann");
    expect(placement(sim, null, { user: "bo.li" })).toBe("root.bo_dot_li");
    expect(placement(sim, null, { user: "bo li" })).toContain("cannot be a queue's path");
  });

  test("fixed ignores what the job asks for", () => {
    expect(placement(ruled("name: fixed, value: root.leaf"), "ann")).toBe("root.leaf");
  });

  test("tag takes the tag's value", () => {
    const sim = ruled("name: tag, value: Team, create: true");
    expect(placement(sim, null, { tags: { team: "Red" } })).toBe("root.red");
    expect(placement(sim, null, { tags: { team: "root.teams.red" } })).toBe("root.teams.red");
    expect(placement(sim, null)).toContain('it has no tag "team"');
  });

  test("the first that gives a queue decides", () => {
    const sim = ruled("name: provided", "name: user", "name: fixed, value: leaf");
    expect(placement(sim, "leaf", { user: "ann" })).toBe("root.leaf");
    expect(placement(sim, "teams", { user: "ann" })).toBe("root.ann");
    expect(placement(sim, "new", { user: "bo" })).toBe("root.leaf");
  });

  test("without any, a job gets the queue that it names, or else root.default", () => {
    const sim = tenants(open("name: a", "name: default"));
    expect(["a", "new", null].map((asked) => placement(sim, asked))).toEqual([
      "root.a",
      "root.default",
      "root.default",
    ]);
  });
});

describe("a parent rule", () => {
  test("goes in front of a short name only", () => {
    const sim = ruled("name: provided, create: true, parent: {name: fixed, value: teams}");
    expect([placement(sim, "x"), placement(sim, "root.leaf")]).toEqual(["root.teams.x", "root.leaf"]);
  });

  test("creates its queue only if it may itself", () => {
    const profile = { user: "bo", tags: { team: "red" } };
    const below = (parent) => placement(ruled(`name: user, create: true, parent: {${parent}}`), null, profile);
    expect(below("name: tag, value: team, create: true")).toBe("root.red.bo");
    expect(below("name: tag, value: team")).toContain("there is no queue root.red");
  });

  test("cannot name a leaf", () => {
    const sim = ruled("name: provided, create: true, parent: {name: user}");
    expect(placement(sim, "x", { user: "ann" })).toContain("root.ann is a leaf, so it cannot have root.ann.x");
  });
});

test.each([
  ["users: [ann, bo]", ["ann", "bo"]],
  ["type: deny, users: [ann, bo]", ["cy"]],
  ["groups: [ops]", ["cy"]],
  ["users: [ann], groups: [ops]", ["ann", "cy"]],
  ['users: ["^[ab].*"]', ["ann", "bo"]],
  ['type: deny, groups: ["^d.v$"]', ["cy"]],
])("the filter {%s} lets %j through", (filter, expected) => {
  const sim = ruled(`name: fixed, value: leaf, filter: {${filter}}`);
  const groups = { ann: ["dev"], bo: ["dev"], cy: ["ops"] };
  const passes = (user) => placement(sim, null, { user, groups: groups[user] }) === "root.leaf";
  expect(Object.keys(groups).filter(passes)).toEqual(expected);
});

describe("ACLs", () => {
  const FILE = `
    placementrules: [{name: provided, create: true}]
    queues:
    - name: root
      adminacl: boss
      queues:
      - {name: closed}
      - {name: public, submitacl: "*"}
      - {name: ml, submitacl: "ann,bo science", queues: [{name: train, submitacl: " ops"}]}`;

  test.each([
    ["public", "cy", [], true],
    ["closed", "cy", [], false],
    ["closed", "boss", [], true],
    ["ml.train", "bo", [], true],
    ["ml.train", "cy", ["science"], true],
    ["ml.train", "cy", ["ops"], true],
    ["ml.train", "ops", [], false],
    ["ml.new", "ann", [], true],
    ["ml.new", "cy", ["ops"], false],
  ])("%s for %s of %j: %s", (asked, user, groups, isAllowed) => {
    const verdict = placement(tenants(FILE), asked, { user, groups });
    expect(verdict).toMatch(isAllowed ? /^root\./ : /no submitacl or adminacl/);
  });

  test("the machine's groups count only with the resolver os", () => {
    const profile = { user: "cy", osGroups: ["ops"] };
    expect(placement(tenants(FILE), "ml.train", profile)).toContain("rejected");
    expect(placement(tenants(`${FILE}\n    usergroupresolver: {type: os}`), "ml.train", profile)).toBe("root.ml.train");
  });
});

test("a rejection gives each rule's reason, is recorded, and leaves nothing behind", () => {
  const sim = ruled("name: provided", "name: user");
  const cause =
    'Job "etl" of user "bo" is rejected: by the rule "provided", root.teams is a parent queue, and jobs run in ' +
    'leaves; by the rule "user", there is no queue root.bo. Name another queue, or change the tenant file.';
  expect(placement(sim, "teams", { name: "etl", user: "bo" })).toBe(cause);
  expect(sim.history.at(-1)).toMatchObject({ topic: "jobs", type: "rejected", name: "etl", user: "bo", cause });
  expect(sim.tables.jobs.size).toBe(0);
});

test("a dynamic queue has the nearest template, survives a takeover, and goes when it is empty", () => {
  const template = "childtemplate: {maxapplications: 1, resources: {guaranteed: {vcore: 1}, max: {vcore: 2}}}";
  const sim = tenants(
    `${open(`name: teams, parent: true, ${template}`)}placementrules: [{name: provided, create: true}]`,
  );
  const jobs = [join(sim, "teams.x.y"), join(sim, "teams.x.y")];
  jobs[0].submitMany(4);
  sim.reload();
  const shown = { state: "dynamic", guaranteed: { cpu: 1 }, max: { cpu: 2 }, used: { cpu: 2 }, jobs: 1 };
  expect(queueOf(sim, "root.teams.x.y")).toMatchObject(shown);
  for (const job of jobs) job.finish({ cancel: true });
  for (const task of [...sim.nodes.n1.attempts.keys()]) sim.fail(task, "stopped");
  expect(queuePaths(sim)).toEqual(["root", "root.teams"]);
});
