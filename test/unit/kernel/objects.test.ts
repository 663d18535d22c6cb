import { describe, expect, test } from "vitest";
import { alias, inline, scenario, specOf } from "../support/kernel.js";

describe("holders", () => {
  test("are a set: holding twice and releasing once frees", () => {
    const sim = scenario();
    const ref = sim.driver.put();
    sim.driver.hold(ref, ref);
    sim.driver.release(ref);
    expect(sim.get(ref).message).toBe(`Object ${ref} is unknown: it was freed, or never made.`);
  });

  test("an unfinished task holds its inputs and the refs in its arguments", () => {
    const sim = scenario();
    const given = [sim.driver.put(), sim.driver.put()];
    const task = sim.submit({ inputs: [given[0]], refs: [given[1]] });
    sim.driver.release(task, ...given);
    expect(given.map((id) => sim.exists(id))).toEqual([true, true]);
    sim.finish(task);
    expect(sim.tables.objects.size).toBe(0);
  });

  test("a pending get holds its object", () => {
    const sim = scenario();
    const task = sim.submit();
    sim.driver.watch(task);
    sim.driver.release(task);
    sim.finish(task, inline("late"));
    expect([sim.driver.received(task), sim.exists(task)]).toEqual(["late", false]);
  });

  test("a ref inside a result outlives its maker and its container", () => {
    const sim = scenario();
    const maker = sim.submit();
    const inner = sim.inside(maker).put("inner");
    sim.finish(maker, inline("outer", [inner]));
    sim.driver.hold(inner);
    sim.driver.release(maker);
    sim.reload();
    expect([sim.exists(maker), sim.get(inner)]).toEqual([false, "inner"]);
    sim.driver.release(inner);
    expect(sim.tables.objects.size).toBe(0);
  });

  test("freeing goes through lists, containers and aliases, to the blob and its copies", () => {
    const sim = scenario({ nodes: ["a", "b"] });
    const blob = sim.object("1M", "a", "b");
    const { key } = sim.get(blob).blob;
    const box = sim.driver.put("box", [blob]);
    const task = sim.submit({ refs: [box] });
    sim.finish(task, alias(box));
    const list = sim.driver.all([task]);
    sim.driver.release(blob, box, task);
    expect([sim.tables.objects.size, sim.trash]).toEqual([4, []]);
    sim.driver.release(list);
    expect([sim.tables.objects.size, sim.trash]).toEqual([0, [key]]);
    for (const node of Object.values(sim.nodes)) expect(node.orders).toContainEqual({ type: "drop", keys: [key] });
    sim.find({ kind: "deleted", keys: [key] });
    expect(sim.trash).toEqual([]);
  });

  test("an object outlives its job while another job holds it", () => {
    const sim = scenario();
    const other = sim.job("other");
    const ref = sim.driver.put("box", [sim.driver.put()]);
    other.hold(ref);
    sim.driver.finish();
    sim.reload();
    expect([other.get(ref), sim.tables.objects.size]).toEqual(["box", 2]);
    other.release(ref);
    expect(sim.tables.objects.size).toBe(0);
  });

  test("objects that contain each other go when their job ends", () => {
    const sim = scenario();
    const [left, right] = sim.driver.submitTuple(2);
    sim.finish(left, [inline("left", [right]), inline("right", [left])]);
    sim.driver.release(left, right);
    expect(sim.tables.objects.size).toBe(2);
    sim.driver.finish();
    expect(sim.tables.objects.size).toBe(0);
  });

  test("a sweep takes the blobs of dead senders that no row names, and no others", () => {
    const sim = scenario({ nodes: ["a", "b"] });
    const { a, b } = sim.nodes;
    const [named, stray, underWay] = [a.blob("1M"), a.blob("1M"), b.blob("1M")];
    sim.finish(sim.submit(), named);
    sim.kill(a);
    sim.find({ kind: "listed", keys: [named, stray, underWay].map(({ blob }) => blob.key) });
    expect(sim.trash).toEqual([stray.blob.key]);
  });
});

describe("values", () => {
  test("a task waits for a large put until it is uploaded", () => {
    const sim = scenario();
    const id = sim.driver.peer.mint();
    sim.driver.send({ type: "upload", id, refs: [] });
    const task = sim.submit({ inputs: [id] });
    expect(sim.nodeOf(task)).toBeUndefined();
    const { blob } = sim.driver.peer.blob("1M");
    sim.driver.send({ type: "uploaded", id, blob });
    expect(sim.attempt(task).inputs).toEqual([{ kind: "blob", id, blob, refs: [] }]);
  });

  test("all() gives its members in order, and fails with the first that fails", () => {
    const sim = scenario({ nodes: { a: { cpu: 3 } } });
    const [good, bad, slow] = sim.driver.submitMany(3);
    const lists = [
      sim.driver.all([good, sim.driver.put("put"), good]),
      sim.driver.all([slow, bad]),
      sim.driver.all([]),
    ];
    sim.finish(good, inline("good"));
    sim.fail(bad);
    const error = { code: "TASK_FAILED", message: "boom" };
    expect(lists.map((list) => sim.get(list))).toEqual([["good", "put", "good"], error, []]);
  });

  test("of a list too large for one frame, the reader asks for the rest by id", () => {
    const sim = scenario();
    const members = Array.from({ length: 30 }, () => sim.driver.put("x".repeat(100_000)));
    const last = sim.get(sim.driver.all(members)).at(-1);
    expect(last).toEqual({ kind: "deferred", id: members.at(-1) });
    expect(sim.get(last.id)).toHaveLength(100_000);
  });
});

describe("aliases", () => {
  test("of two aliases of one object, releasing one leaves the other", () => {
    const sim = scenario();
    const target = sim.driver.put("shared");
    const aliases = sim.driver.submitMany(2, { refs: [target] });
    for (const task of aliases) sim.finish(task, alias(target));
    sim.driver.release(target, aliases[0]);
    expect(sim.get(aliases[1])).toBe("shared");
    sim.driver.release(aliases[1]);
    expect(sim.tables.objects.size).toBe(0);
  });

  test("a task that waits for an alias and for its target starts once", () => {
    const sim = scenario({ nodes: { a: { cpu: 2 } } });
    const [first, target] = sim.driver.submitMany(2);
    const consumer = sim.submit({ inputs: [first, target] });
    sim.finish(first, alias(target));
    expect(sim.nodeOf(consumer)).toBeUndefined();
    sim.finish(target, inline("both"));
    expect(sim.attempt(consumer).inputs).toEqual([inline("both"), inline("both")]);
  });

  test("a chain of 10,000 resolves and frees", () => {
    // Twenty strands grow side by side, each task returning its child, and are then tied end to head.
    const sim = scenario({ nodes: { a: { cpu: 20 } }, checked: false });
    const node = sim.nodes.a;
    const spec = specOf();
    const [head, ...heads] = sim.driver.submitMany(20);
    sim.driver.watch(head);
    let ends = [head, ...heads];
    for (let link = 0; link < 500; link++) {
      const attempts = ends.map((task) => node.attempts.get(task).attempt);
      ends = ends.map(() => node.mint());
      const reports = attempts.flatMap((attempt, strand) => [
        { type: "submit", by: attempt, spec, calls: [{ id: ends[strand], args: Buffer.of(), inputs: [], refs: [] }] },
        { type: "finished", attempt, millis: 1000, outputs: [alias(ends[strand])] },
      ]);
      node.attempts.clear();
      sim.find(node.batch(...reports));
    }
    heads.forEach((next, strand) => sim.finish(ends[strand], alias(next)));
    sim.driver.release(...heads);
    sim.reload();
    sim.finish(ends.at(-1), inline("the end"));
    expect([sim.driver.received(head), sim.tables.aliases.size]).toEqual(["the end", 1]);
    sim.driver.release(head);
    expect([sim.tables.objects.size, sim.tables.tasks.size]).toEqual([0, 0]);
    expect(Math.max(...sim.commits)).toBeLessThan(20_000);
    sim.check();
  });

  describe("a cycle fails by name", () => {
    const cycle = { code: "REJECTED", message: expect.stringMatching(/^Alias cycle: task "f"/) };

    test("of one task", () => {
      const sim = scenario();
      const task = sim.submit();
      sim.finish(task, alias(task));
      expect(sim.get(task)).toEqual(cycle);
    });

    test("of two tasks", () => {
      const sim = scenario();
      const [first, second] = sim.driver.submitMany(2);
      sim.finish(first, alias(second));
      sim.finish(second, alias(first));
      expect([sim.get(first), sim.get(second)]).toEqual([cycle, cycle]);
    });

    test("through all()", () => {
      const sim = scenario();
      const task = sim.submit();
      sim.finish(task, alias(sim.inside(task).all([task])));
      expect(sim.get(task)).toEqual(cycle);
    });

    test("through the input of another task", () => {
      const sim = scenario();
      const task = sim.submit();
      const middle = sim.submit({ inputs: [sim.driver.all([task])] });
      const consumer = sim.submit({ inputs: [middle] });
      sim.finish(task, alias(consumer));
      expect([sim.get(task), sim.get(consumer)]).toEqual([cycle, cycle]);
    });
  });
});

describe("keys", () => {
  test("the same key gives the same refs and runs once, even after they were released", () => {
    const sim = scenario();
    const refs = sim.driver.submitTuple(2, { key: "k" });
    sim.finish(refs[0], [inline("one"), inline("two")]);
    sim.driver.release(...refs);
    sim.reload();
    sim.driver.submitTuple(2, { key: "k" });
    expect([sim.nodeOf(refs[0]), ...refs.map((ref) => sim.get(ref))]).toEqual([undefined, "one", "two"]);
    sim.driver.finish();
    expect(sim.tables.objects.size).toBe(0);
  });

  test("a parent that crashes gets its finished child's result again", () => {
    const sim = scenario({ nodes: { a: { cpu: 2 } } });
    const parent = sim.submit();
    sim.finish(sim.inside(parent).submit({ key: "child" }), inline("once"));
    sim.fail(parent, "crash");
    const child = sim.inside(parent).submit({ key: "child" });
    expect([sim.nodeOf(child), sim.inside(parent).get(child)]).toEqual([undefined, "once"]);
  });

  test.each([1, 2, 3])("a timeout that is retried spares a keyed descendant %i levels down", (levels) => {
    const sim = scenario({ nodes: { a: { cpu: 8 } } });
    const parent = sim.submit({ retryOn: true });
    let caller = parent;
    for (let level = 1; level < levels; level++) caller = sim.inside(caller).submit();
    const keyed = sim.inside(caller).submit({ key: "k" });
    sim.reload();
    sim.timeOut(parent);
    sim.finish(keyed, inline("kept"));
    expect(sim.get(keyed)).toBe("kept");
  });

  test("a timeout that is retried spares what a finished keyed child's value refers to", () => {
    const sim = scenario({ nodes: { a: { cpu: 8 } } });
    const parent = sim.submit({ retryOn: true });
    const sibling = sim.inside(parent).submit();
    sim.finish(sim.inside(parent).submit({ key: "k", refs: [sibling] }), inline("box", [sibling]));
    sim.timeOut(parent);
    expect(sim.ordersFor(sibling, "stop")).toEqual([]);
  });

  test("a descendant that is about to be cancelled cannot spoil a key for the next attempt", () => {
    const sim = scenario({ nodes: { a: { cpu: 8 } } });
    const parent = sim.submit({ retryOn: true });
    const child = sim.inside(parent).submit();
    const failure = { kind: "error", error: { code: "TIMEOUT", message: "late" }, names: [] };
    const call = { id: `${sim.driver.jobId}.k-k`, args: Buffer.alloc(0), inputs: [], refs: [] };
    sim.nodes.a.send(
      { type: "failed", attempt: sim.attempt(parent).attempt, failure },
      { type: "submit", by: sim.attempt(child).attempt, spec: specOf(), calls: [call] },
    );
    expect(sim.inside(parent).inspect(sim.inside(parent).submit({ key: "k" })).state).toBe("running");
  });
});
