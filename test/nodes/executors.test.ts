import { connect, disconnect, get, status } from "heddle";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { failureOf } from "../support/modes.js";
import { isAlive, isGone } from "../support/processes.js";
import { range } from "../support/range.js";
import { journal } from "../support/scene.js";
import { until } from "../support/waiting.js";
import { unreachable } from "./fixtures/bad-start.js";
import { breakOff, crash, held, Holder, leak, print, sleeper, where } from "./fixtures/governed.js";

async function embed(env) {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  onTestFinished(() => disconnect().finally(() => vi.unstubAllEnvs()));
  await connect({ embedded: true, cpus: 1 });
}

describe("an executor", () => {
  test("is reused, and retired when idle", async () => {
    await embed({ HEDDLE_IDLE_TIMEOUT: "700ms" });
    const { pid } = await get(where.remote());
    expect((await get(where.remote())).pid).toBe(pid);
    await until(() => isGone(pid));
  });

  test("is recycled after a number of tasks, unless it is an actor's", async () => {
    await embed({ HEDDLE_RECYCLE_TASKS: "10" });
    const pids = (await get(range(30).map(() => where.remote()))).map(({ pid }) => pid);
    expect([...new Set(pids)].map((pid) => pids.filter((each) => each === pid).length)).toEqual([10, 10, 10]);
    const holder = Holder.create();
    const calls = await get(range(30).map(() => holder.where.remote()));
    expect(new Set(calls.map(({ pid }) => pid)).size).toBe(1);
  });

  test("is recycled above a memory limit, unless it is an actor's", async () => {
    await embed({ HEDDLE_RECYCLE_MEMORY: "150Mi" });
    const holder = Holder.options({ cpu: 0 }).create();
    const actor = await get(holder.where.remote());
    await get(holder.take.remote(160));
    const pid = await get(leak.remote(1));
    expect(await get(leak.remote(160, 1100))).toBe(pid);
    expect(await get(leak.remote(1))).not.toBe(pid);
    expect(await get(holder.where.remote())).toEqual(actor);
  });

  test.each([
    ["hang", "3s", /did not finish importing its code in 3 s \(HEDDLE_START_TIMEOUT\), after writing:/],
    ["throw", "1m", /threw on import.*no weights\nIts executor had written:/],
  ])("whose start fails by a %s gives the tail of its output", async (fault, timeout, cause) => {
    await embed({ START_FAULT: fault, HEDDLE_START_TIMEOUT: timeout });
    const { message } = await failureOf(unreachable.remote());
    expect(message).toMatch(cause);
    expect(message).toMatch(/:\n {2}opening the model\n {2}reading its weights$/);
  });

  test("that crashes gives its last 20 lines", async () => {
    await embed({});
    const { message } = await failureOf(crash.options({ retries: 0 }).remote(25));
    const lines = range(20).map((index) => `  step ${index + 6}`);
    expect(message.split("\n")).toEqual([expect.stringMatching(/exited with code 7, after writing:$/), ...lines]);
  });

  test.each([1, 2])(
    "that exits in the middle of a line gives that too, at a concurrency of %i",
    async (concurrency) => {
      await embed({});
      const { message } = await failureOf(breakOff.options({ retries: 0, concurrency }).remote("no licence"));
      expect(message).toMatch(/exited with code 7, after writing:\n {2}no licence$/);
    },
  );
});

describe("a node", () => {
  let cluster;
  const heddle = (...args) => cluster.heddle(args).ended;
  beforeAll(async () => {
    cluster = await TestCluster.start({ nodes: [{ name: "n", cpus: 2 }] });
    await connect(cluster.options);
  });
  afterAll(() => disconnect().finally(() => cluster?.stop()));

  test("reports its use and its executors", async () => {
    const { cpu, memory, disk, cache } = await until(async () => (await status()).nodes[0].usage);
    for (const { used, total } of [memory, disk]) expect(0 < used && used < total).toBe(true);
    expect(cpu.used).toBeLessThanOrEqual(cpu.total);
    expect(cache.total).toBeGreaterThan(0);
    const pid = await get(leak.remote(100));
    const executor = await until(async () => (await status()).nodes[0].usage.executors.find(({ done }) => done));
    expect(executor).toMatchObject({ pid, running: 0, done: 1 });
    expect(executor.memory).toBeGreaterThan(100 * 2 ** 20);
    expect((await heddle("status")).stdout).toMatch(
      /USAGE .*EXECUTORS\nn .*B\/s +1 \(\d+.* MiB\)[^]*0 \(0 B\) from peers/,
    );
  });

  test("restarts its executors, but not while it has work", async () => {
    const gate = journal(cluster);
    const running = held.remote(gate.path);
    const { pid } = await gate.started();
    expect(await heddle("restart", "n")).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("still has 1 attempt,"),
    });
    gate.open();
    await get(running);
    expect(isAlive(pid)).toBe(true);
    expect((await heddle("restart", "n")).code).toBe(0);
    await until(() => isGone(pid));
    expect((await get(where.remote())).pid).not.toBe(pid);
  });

  test("keeps what tasks and their children print, also after the executor has exited", async () => {
    const pid = await get(print.remote("first\n\u001b[2Jsecond\tcolumn", "from a child"));
    await heddle("restart", "n");
    await until(() => isGone(pid));
    const other = await get(print.remote("one\ntwo\nthree"));
    const { stdout } = await heddle("logs", "n", "--executor", `${pid}`);
    expect(stdout).toMatch(new RegExp(`^==> executor ${pid}, job .*, exited <==\n`));
    expect(stdout).toContain("first\n\\u001b[2Jsecond\tcolumn\n");
    expect(stdout).toContain("from a child\n");
    expect(stdout).not.toContain("three");
    const all = JSON.parse((await heddle("logs", "n", "--lines", "2", "--json")).stdout);
    expect(all).toMatchObject([
      { pid, isRunning: false },
      { pid: other, isRunning: true, text: "two\nthree\n" },
    ]);
  });

  test.each([
    [["nobody"], /No node is named "nobody"/],
    [["n", "--executor", "1"], /has no log of executor 1\./],
    [["n", "--bytes", "2Mi"], /--bytes must be from 1 B to 1 MiB/],
  ])("heddle logs %j is refused", async (args, message) => {
    expect(await heddle("logs", ...args)).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
  });

  test("that does not answer makes heddle logs time out", async () => {
    cluster.nodes[0].signal("SIGSTOP");
    const ended = await heddle("logs", "n", "--timeout", "500ms").finally(() => cluster.nodes[0].signal("SIGCONT"));
    expect(ended).toMatchObject({ code: 1, stderr: expect.stringContaining('Node "n" did not answer in 500 ms') });
  });

  test("with two CPUs runs 8 of 20 tasks with cpu: 0 at once", async () => {
    const file = journal(cluster);
    const refs = range(20).map(() => sleeper.options({ cpu: 0 }).remote(file.path));
    await file.started(8);
    expect((await status()).tasks).toMatchObject({ running: 8, ready: 12 });
    file.open();
    await get(refs);
    let running = 0;
    expect(Math.max(...file.runs().map(({ change }) => (running += change)))).toBe(8);
  });
});
