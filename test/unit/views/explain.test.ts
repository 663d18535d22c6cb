import { describe, expect, test } from "vitest";
import { question } from "../support/questions.js";
import { inline, scenario } from "../support/scenario.js";
import { withTargets, on } from "../support/targets.js";
import { join, open, tenants } from "../support/tenants.js";
import { ask, bornActor, callActor, createActor, createGroup } from "../support/handles.js";

const explain = (sim, id) => question(sim, { op: "explain", id });

function expectReason(sim, id, kind, text, remedy = /./) {
  expect(explain(sim, id).reason).toEqual({
    kind,
    text: expect.stringMatching(text),
    remedy: remedy && expect.stringMatching(remedy),
  });
}

describe("a task waits for", () => {
  test("an input, which is traced through lists and aliases to the root cause", () => {
    const sim = scenario();
    const parent = sim.submit({ name: "parent" });
    const root = sim.inside(parent).submit({ name: "train", resources: { gpu: 1 } });
    sim.finish(parent, { kind: "alias", target: root });
    const middle = sim.submit({ name: "middle", inputs: [sim.driver.all([sim.driver.put(), parent])] });
    const last = sim.submit({ inputs: [middle] });
    expect(explain(sim, last).through).toEqual([
      { id: middle, name: "middle" },
      { id: root, name: "train" },
    ]);
    expectReason(sim, last, "no-node", /needs gpu=1, but the largest node has gpu=0/, /--resource gpu=1/);
  });

  test("the input that cannot start, rather than earlier ones that run or wait for room", () => {
    const sim = scenario();
    const shared = sim.submit();
    const others = Array.from({ length: 50 }, () => sim.submit({ inputs: [shared, sim.submit()] }));
    expectReason(sim, sim.submit({ inputs: others }), "busy", /busy/);
    const stuck = sim.submit({ name: "train", resources: { gpu: 1 } });
    const middle = sim.submit({ name: "middle", inputs: [shared, stuck] });
    const last = sim.submit({ inputs: [shared, sim.driver.all([...others, middle])] });
    expect(explain(sim, last).through.map(({ name }) => name)).toEqual(["middle", "train"]);
    expectReason(sim, last, "no-node", /needs gpu=1/);
  });

  test("the end of a long chain, of which only the ends are shown", () => {
    const sim = scenario({ checked: false });
    const chain = [sim.submit()];
    while (chain.length < 500) chain.push(sim.submit({ inputs: [chain.at(-1)] }));
    const { through, reason } = explain(sim, chain.at(-1));
    expect([through.length, through.at(-1).id, reason.kind]).toEqual([20, chain[0], "running"]);
  });

  test("an upload", () => {
    const sim = scenario();
    const id = sim.driver.peer.mint();
    sim.driver.send({ type: "upload", id, refs: [] });
    expectReason(sim, sim.submit({ inputs: [id] }), "upload", /still uploading/);
  });

  test("a node with its label, or any node", () => {
    const sim = scenario();
    expectReason(
      sim,
      sim.submit({ labels: { zone: "eu" } }),
      "no-node",
      /^No node has the label zone=eu\.$/,
      /--label zone=eu/,
    );
    sim.kill(sim.nodes.a);
    expectReason(sim, sim.submit(), "no-node", /has no node/, /heddle node/);
  });

  test("room on busy nodes", () => {
    const sim = scenario({ nodes: ["a", "b"] });
    expectReason(
      sim,
      sim.driver.submitMany(5).at(-1),
      "busy",
      /needs cpu=1, and all 2 nodes that fit are busy\. 2 more/,
    );
  });

  test("the busy node that has its input", () => {
    const sim = scenario({ nodes: ["a", "b"] });
    sim.submit({ inputs: [sim.object("1M", "a")] });
    expectReason(sim, sim.submit({ inputs: [sim.object("250M", "a")] }), "locality", /waits up to 10 s more/, null);
  });

  test("its tenant's max, or its turn under maxapplications", () => {
    const sim = tenants(open("name: small, resources: {max: {vcore: 1}}, maxapplications: 1"));
    const first = join(sim, "small");
    expectReason(
      sim,
      first.submitMany(2)[1],
      "tenant",
      /queue root.small has cpu=1 in use, of a max of cpu=1/,
      /tenant file/,
    );
    expectReason(sim, first.submit({ cpu: 2 }), "tenant", /is limited to cpu=1/);
    expectReason(sim, join(sim, "small").submit(), "admission", /maxapplications is 1/);
  });

  test("its gang", () => {
    const sim = tenants(open("name: q"));
    join(sim, "q").submit({ cpu: 2 });
    expectReason(
      sim,
      join(sim, "q", { gang: { members: 3 } }).submit(),
      "gang",
      /all of its 3 members at once \(cpu=3\)\. It times out in 10 s/,
    );
  });

  test("its placement group", () => {
    const sim = scenario();
    const id = createGroup(sim, "strict-spread", [1, 1]);
    expectReason(sim, sim.submit({ group: { id, bundle: 0 } }), "group", /cannot take 2 of cpu=1 as strict-spread/);
  });

  test("a target's limit, its rate, or its being enabled", () => {
    const { sim, set } = withTargets({
      host: { limits: { concurrency: 1 } },
      "host/*": {},
      api: { rate: { max: 1, per: "1s" } },
    });
    const [, second] = ["host/a", "host/b"].map((path) => sim.submit(on(path)));
    expectReason(
      sim,
      second,
      "target",
      /"host" has concurrency=1 in use, of a limit of concurrency=1/,
      /raise its limit/,
    );
    expectReason(
      sim,
      sim.driver.submitMany(2, on("api"))[1],
      "target",
      /"api" is at its rate of 1 in 1 s/,
      /raise its rate/,
    );
    set("host", { enabled: false });
    expectReason(sim, second, "target", /is disabled/, /Enable it/);
  });

  test("its backoff, or its delay", () => {
    const sim = scenario();
    const task = sim.submit({ backoff: { initial: 60_000, max: 60_000 } });
    sim.fail(task, "crash");
    expectReason(sim, task, "backoff", /Attempt 1 failed, and the next starts in 60 s\. It has used 1 of 3 retries/);
    const id = sim.driver.peer.mint();
    const { spec } = sim.tables.tasks.get(task);
    sim.driver.send({
      type: "submit",
      spec: spec.task,
      calls: [{ id, args: Buffer.from(""), inputs: [], refs: [], delay: { wait: 5000 } }],
    });
    expectReason(sim, id, "delay", /starts in 5 s/, null);
  });

  test("a resource that its own ancestor holds, and that ancestor for it", () => {
    const sim = scenario({ nodes: { a: { cpu: 2, resources: { gpu: 1 } } } });
    const top = sim.submit({ name: "top", resources: { gpu: 1 } });
    const middle = sim.inside(top).submit();
    const child = sim.inside(middle).submit({ resources: { gpu: 1 } });
    sim.inside(top).watch(child);
    sim.report(top, "blocked");
    for (const id of [child, top])
      expectReason(sim, id, "ancestor", /needs gpu=1, which its own ancestor "top"/, /Return its ref/);
    sim.report(middle, "blocked");
    expect(sim.driver.notices).toEqual([expect.stringMatching(/is waiting\. It needs gpu=1, which its own ancestor/)]);
    sim.node("b", { resources: { gpu: 1 } });
    expect(explain(sim, child).task).toMatchObject({ state: "running", node: "b" });
  });

  test("a target that its own ancestor holds", () => {
    const { sim } = withTargets({ db: { limits: { concurrency: 1 } } });
    expectReason(sim, sim.inside(sim.submit(on("db"))).submit(on("db")), "ancestor", /room on target "db"/);
  });

  test.each([
    [1, [expect.stringContaining(`room on target "db", which its own ancestor`)]],
    [2, []],
  ])("a driver is told of that when the ancestor waits, unless another can make room: limit %i", (limit, notices) => {
    const { sim } = withTargets({ db: { limits: { concurrency: limit } } });
    const [top] = sim.driver.submitMany(limit, on("db"));
    sim.inside(top).submit(on("db"));
    sim.report(top, "blocked");
    expect(sim.driver.notices).toEqual(notices);
  });

  test("its actor: to be placed, to be free, or to get an earlier call's input", () => {
    const sim = scenario();
    expectReason(sim, callActor(sim.driver, createActor(sim.driver, { cpu: 8 })), "no-node", /needs cpu=8/);
    const actor = bornActor(sim);
    const [first, second] = [1, 2].map(() => callActor(sim.driver, actor));
    expectReason(sim, second, "actor", /Actor "Counter" is busy/);
    for (const call of [first, second]) sim.finish(call);
    callActor(sim.driver, actor, { inputs: [sim.submit({ memory: "1Ti" })] });
    expectReason(sim, callActor(sim.driver, actor), "no-node", /needs memory/);
  });
});

test("it says why a task went to its node", () => {
  const sim = scenario({ nodes: { a: { cpu: 4 }, b: { cpu: 4, labels: { zone: "eu" } } } });
  const why = (options) => explain(sim, sim.submit(options)).placement;
  expect(why({ labels: { zone: "eu" } })).toBe(`It went to node "b" because it was the only node that fits.`);
  expect(why({ inputs: [sim.object("9M", "b")] })).toMatch(/"b" because all of its large inputs were there/);
  expect(why({ inputs: [sim.object("9M", "b"), sim.object("1M")] })).toMatch(
    /"b" because it had the fewest bytes to fetch/,
  );
  expect(why({})).toMatch(/"a" because it was the node with room/);
});

test("of an object it gives the size, the copies, the creator and all who hold it", () => {
  const sim = scenario();
  const id = sim.submit({ name: "make" });
  sim.finish(id, sim.nodes.a.blob("2M"));
  const [reader, outer] = [sim.submit({ inputs: [id] }), sim.driver.put("outer", [id])];
  ask(sim.driver, { op: "keep", name: "model", id });
  expect(explain(sim, id)).toMatchObject({
    task: null,
    reason: null,
    object: {
      ...{ name: "make", creator: id, size: 2e6, nodes: ["a"], state: "stored" },
      heldBy: [
        `the driver of job ${sim.driver.jobId}`,
        `the arguments of task ${reader}`,
        `object ${outer}`,
        `the kept name "model"`,
      ],
    },
  });
  sim.finish(reader, inline());
  expect(explain(sim, "default.nothing")).toBeNull();
});
