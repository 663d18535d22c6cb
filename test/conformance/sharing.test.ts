import { cancel, get, getGroup, group, history, kv, put, release, status, subscribe } from "heddle";
import { describe, expect, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { failureOf, inEachMode } from "../support/modes.js";
import { range } from "../support/range.js";
import { until } from "../support/waiting.js";
import { Counter } from "./fixtures/actors.js";
import { claim, crashy, double, firstJob, inBundle, meet, refuse, relay, speak, stall } from "./fixtures/sharing.js";

const usedCpus = async () => (await status()).nodes[0].resources.cpu.used;

async function firstOf(events, matches) {
  for await (const event of events) if (matches(event)) return event;
}

function concurrencyTests() {
  test("1,000 calls wait at once in two executors, each with its context, and cancelling leaves the rest", async () => {
    const [log, gate] = [scratchFile(), scratchFile()];
    const shared = meet.options({ concurrency: 500 });
    const refs = range(1000).map((n) => shared.remote(log.path, gate.path, n !== 1));
    expect(new Set(await log.written(1000)).size).toBe(2);
    const cancelled = refs.splice(0, 2);
    cancel(cancelled);
    await until(async () => (await status()).nodes[0].tasks === 998);
    gate.open();
    expect(await get(refs)).toEqual(refs.map(({ id }) => ({ taskId: id, same: true })));
    expect(log.lines()).toHaveLength(1000);
    for (const ref of cancelled) expect((await failureOf(ref)).code).toBe("CANCELLED");
  });

  test.each([
    ["spares an executor that is only busy", 800, 1],
    ["kills an executor that is stuck, and the others run again", Infinity, 2],
  ])("cancelling one %s", async (_, millis, runs) => {
    const log = scratchFile();
    const shared = stall.options({ concurrency: 2, retries: 0, cpu: 2 });
    const [cancelled, other] = [0, millis].map((each) => shared.remote(log.path, each));
    await log.written();
    cancel(cancelled);
    expect(await get(other)).toBe("done");
    expect(log.lines()).toHaveLength(runs);
    expect((await failureOf(cancelled)).code).toBe("CANCELLED");
  });

  test("a crash among them is charged to the culprit alone", async () => {
    const shared = crashy.options({ concurrency: 4, retries: 0, cpu: 2 });
    const [bad, ...good] = [true, false, false].map((dies) => shared.remote(dies));
    expect(await get(good)).toEqual(["fine", "fine"]);
    expect((await failureOf(bad)).code).toBe("CRASHED");
  });

  test("they give their CPU back when all of them wait", async () => {
    expect(await get(range(30).map((n) => relay.remote(n)))).toEqual(range(30).map((n) => 2 * n));
  });
}

function groupTests(restart) {
  test("disposing of a group after its job has ended hides no error", async () => {
    async function use() {
      await using reserved = await group([{ cpu: 1 }]);
      await restart();
      throw new Error(`with ${reserved.size}`);
    }
    await expect(use()).rejects.toThrow("with 1");
  });

  test("tasks and actors use a bundle, and removal stops them", async () => {
    const [log, gate] = [scratchFile(), scratchFile()];
    const reserved = await group([{ cpu: 1 }, { cpu: 0.5 }], { name: "pair" });
    expect(await get(inBundle.remote(reserved.bundle(0)))).toBe(8);
    release(reserved.bundle(0));
    const counter = Counter.options({ group: reserved.bundle(1), cpu: 0.5 }).create();
    await get(counter.add.remote(1));
    const refs = range(2).map(() => meet.options({ group: reserved }).remote(log.path, gate.path));
    await log.written();
    expect([await usedCpus(), (await status()).tasks.running]).toEqual([1.5, 1]);

    const found = await getGroup("pair");
    expect([found.size, await found.remove(), await reserved.remove()]).toEqual([2, true, false]);
    for (const ref of [...refs, counter.add.remote(1)])
      expect((await failureOf(ref)).message).toMatch(/because its placement group was removed/);
    expect((await failureOf(double.options({ group: reserved }).remote(1))).message).toMatch(/has been removed/);
    await until(async () => (await usedCpus()) === 0);
  });

  test("two groups that each need the whole cluster run one after the other", async () => {
    const steps = [];
    async function use(name) {
      await using whole = await group([{ cpu: 1 }, { cpu: 1 }]);
      steps.push(name);
      await get(double.options({ group: whole }).remote(1));
      steps.push(name);
    }
    await Promise.all(["a", "b"].map(use));
    expect(steps).toEqual(["a", "a", "b", "b"]);
  });

  test("a small bundle, a taken name and bad arguments fail by name", async () => {
    await using small = await group([{ cpu: 0.5 }], { name: "small" });
    const error = await failureOf(double.options({ group: small.bundle(0) }).remote(1));
    expect(error.message).toMatch(/Task "double" needs cpu=1, but bundle 0 of its group has cpu=0.5/);
    await expect(group([{ cpu: 1 }], { name: "small" })).rejects.toThrow(/name "small" is taken/);
    await expect(group([{ cpu: 9 }], { timeout: 50 })).rejects.toMatchObject({ code: "TIMEOUT" });
    const apart = group([{ cpu: 0.5 }, { cpu: 0.5 }], { strategy: "strict-spread", timeout: 200 });
    await expect(apart).rejects.toMatchObject({ code: "TIMEOUT" });
    await expect(group([{}])).rejects.toThrow(/Bundle 0 must be some resource/);
    await expect(group([{ gpu: 1 }])).rejects.toThrow(/Unknown option "gpu" of bundle 0/);
    await expect(group([{ cpu: 1 }], { strategy: "near" })).rejects.toThrow(/one of pack, spread/);
    await expect(getGroup("none")).rejects.toThrow(/No group is named "none"/);
    expect(() => small.bundle(1)).toThrow(/from 0 to 0/);
    expect(() => double.options({ group: 0 })).toThrow(/a group or one of its bundles/);
    expect((await status()).groups.map(({ name }) => name)).toEqual(["small"]);
  });
}

function kvTests() {
  test("values keep their types, and namespaces keep apart", async () => {
    const [outer, inner] = [kv.namespace("a"), kv.namespace("a").namespace("b")];
    const value = { when: new Date(0), big: 1n, set: new Set([1]) };
    await Promise.all([outer.set("k 2", value), outer.set("k\n1", undefined), outer.set("__proto__", 1)]);
    await inner.set("k 2", "inner");
    expect([await outer.get("k 2"), await inner.get("k 2"), await kv.get("k 2")]).toEqual([value, "inner", undefined]);
    expect(await outer.keys("k")).toEqual(["k\n1", "k 2"]);
    expect([await outer.delete("k 2"), await outer.delete("k 2")]).toEqual([true, false]);
    expect(await outer.keys()).toEqual(["__proto__", "k\n1"]);
  });

  test("one of many sets an absent key", async () => {
    const won = await get(range(20).map((n) => claim.remote("leader", n)));
    expect(won.filter(Boolean)).toHaveLength(1);
    expect(await kv.namespace("locks").get("leader")).toBe(won.indexOf(true));
  });

  test("refs and large values are refused", async () => {
    await expect(kv.set("k", [put(1)])).rejects.toThrow(/takes no refs/);
    await expect(kv.set("k", new Uint8Array(200_000))).rejects.toThrow(/the limit is 100 KiB/);
    await expect(kv.get("")).rejects.toThrow(/A key of kv must be text/);
  });
}

function eventTests(restart) {
  test("subscribers hear of tasks, logs, errors and resources, and resume from a cursor", async () => {
    const [tasks, logs, errors, resources] = ["tasks", "logs", "errors", "resources"].map((topic) => subscribe(topic));
    const spoken = speak.remote("hello");
    await get(spoken);
    await failureOf(refuse.options({ retries: 1, retryOn: true }).remote());
    const first = await firstOf(tasks, () => true);
    expect(first).toMatchObject({ type: "finished", id: spoken.id, name: "speak", attempt: 1, at: expect.any(Date) });
    const resumed = subscribe("tasks", { after: first.cursor });
    expect((await resumed.next()).value).toMatchObject({ type: "retrying", attempt: 1 });
    expect((await resumed.next()).value).toMatchObject({
      type: "failed",
      attempt: 2,
      cause: expect.stringMatching(/not today/),
    });
    expect(await firstOf(logs, () => true)).toMatchObject({ type: "stdout", text: "hello", task: spoken.id });
    expect(await firstOf(errors, () => true)).toMatchObject({ code: "TASK_FAILED" });
    expect((await firstOf(resources, () => true)).resources.cpu.total).toBe(2);
    expect(await get(firstJob.remote())).toBe("started");
  });

  test("a reader that fell behind the cap is told how much it missed", async () => {
    const behind = subscribe("tasks");
    for (let round = 0; round < 6; round++) await get(range(50).map((n) => double.remote(n)));
    const missed = (await behind.next()).value;
    expect(missed.type).toBe("missed");
    const kept = await history("tasks");
    expect(missed.count + kept.length).toBe(300);
    expect(kept.length).toBeGreaterThanOrEqual(100);
    expect((await behind.next()).value.cursor).toBe(missed.cursor + 1);
  });

  test("a subscription ends with its signal or its job, and refuses what it cannot follow", async () => {
    expect(await subscribe("nodes", { signal: AbortSignal.timeout(10) }).next()).toMatchObject({ done: true });
    expect(() => subscribe("weather")).toThrow(/one of nodes, jobs/);
    await expect(subscribe("nodes", { after: 1e9 }).next()).rejects.toThrow(/past the last event/);
    const ended = expect(subscribe("nodes").next()).rejects.toMatchObject({ code: "CANCELLED" });
    await restart();
    await ended;
  });
}

inEachMode(
  (restart, mode) => {
    // An embedded node shares executors like any other node.
    if (mode !== "embedded") describe("concurrency", concurrencyTests);
    describe("placement groups", () => groupTests(restart));
    describe("kv", kvTests);
    describe("events", () => eventTests(restart));
  },
  { env: { HEDDLE_CANCEL_GRACE: "200ms", HEDDLE_TASK_EVENTS: "100" } },
);
