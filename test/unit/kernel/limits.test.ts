import { describe, expect, test } from "vitest";
import { MIB } from "../../../src/protocol/units.js";
import { inline, scenario } from "../support/kernel.js";

const text = (bytes) => "x".repeat(bytes);

describe("credit", () => {
  test("a job has none while its unfinished tasks' arguments are large, and is told when it has again", () => {
    const sim = scenario({ jobCredit: 10_000 });
    const tasks = sim.driver.submitMany(2, { args: text(6000) });
    expect([sim.driver.credit, sim.job("other").credit]).toEqual([false, true]);
    sim.reload();
    sim.finish(tasks[0]);
    expect(sim.driver.credit).toBe(true);
  });

  test("values wait until their reader has read those before", () => {
    const sim = scenario({ replyCredit: 10_000 });
    const refs = Array.from({ length: 6 }, () => sim.driver.put(text(6000)));
    const answered = () => refs.filter((ref) => sim.driver.received(ref)).length;
    sim.driver.watch(...refs);
    expect(answered()).toBe(2);
    sim.driver.peer.beat();
    expect(answered()).toBe(4);
    sim.reload();
    sim.driver.peer.beat();
    expect(answered()).toBe(6);
  });

  test("log lines for a driver that does not read are left out, with one notice", () => {
    const sim = scenario({ replyCredit: 10_000 });
    const task = sim.submit();
    for (let line = 0; line < 5; line++) sim.report(task, "log", { stream: "stdout", text: text(6000) });
    expect(sim.driver.replies.map(({ type }) => type)).toEqual(["log", "log", "notice"]);
  });
});

describe("as Redis fills", () => {
  function fillTo(share) {
    const sim = scenario({ nodes: { a: { cpu: 2 } } });
    const stored = Array.from({ length: 6 }, () => sim.driver.put(text(100_000)));
    const light = sim.job("light");
    sim.find({ kind: "memory", used: share * 10 * MIB, limit: 10 * MIB });
    return { sim, stored, light };
  }
  const refusal = { code: "REJECTED", message: expect.stringMatching(/near its memory limit.*raise maxmemory/) };

  test("first the results of the job that fills it go to the blob store", () => {
    const { sim, light } = fillTo(0.6);
    expect([sim.submit(), light.submit()].map((task) => sim.attempt(task).inlineLimit)).toEqual([512, 102_400]);
  });

  test("then its new work is refused until it releases, while another job keeps going", () => {
    const { sim, stored, light } = fillTo(0.85);
    expect([sim.get(sim.submit()), sim.get(sim.driver.put())]).toEqual([refusal, refusal]);
    expect(sim.nodeOf(light.submit())).toBe("a");
    sim.driver.release(...stored);
    expect(sim.nodeOf(sim.submit())).toBe("a");
  });

  test("at last all new work is refused, and that job is stopped if it keeps asking", () => {
    const { sim, stored, light } = fillTo(0.95);
    expect(light.get(light.submit())).toEqual(refusal);
    sim.submit();
    expect([sim.driver.peer.gone, sim.exists(stored[0])]).toEqual([refusal, false]);
  });
});

describe("past a limit, the refusal names the setting", () => {
  const limits = { arguments: 2, returns: 2, valueSize: MIB, queuedTasks: 2 };
  const refs = (sim, count) => Array.from({ length: count }, () => sim.driver.put());

  test.each([
    ["arguments", "HEDDLE_MAX_ARGUMENTS", (sim, over) => sim.submit({ inputs: refs(sim, 2 + over) })],
    ["members", "HEDDLE_MAX_ARGUMENTS", (sim, over) => sim.driver.all(refs(sim, 2 + over))],
    ["returns", "HEDDLE_MAX_RETURNS", (sim, over) => sim.submit({ returns: 2 + over })],
    ["bytes", "HEDDLE_MAX_VALUE_SIZE", (sim, over) => sim.object(MIB + over)],
    ["tasks", "HEDDLE_MAX_QUEUED_TASKS", (sim, over) => sim.driver.submitMany(2 + over).at(-1)],
  ])("too many %s: %s", (_, setting, ask) => {
    const [within, past] = [0, 1].map((over) => {
      const sim = scenario({ limits });
      return sim.driver.inspect(ask(sim, over)).error;
    });
    expect([within, past]).toEqual([null, { code: "REJECTED", message: expect.stringContaining(setting) }]);
  });

  test("a result that is too large fails its task, and its blob is removed", () => {
    const sim = scenario({ limits });
    const task = sim.submit();
    const output = sim.nodes.a.blob("2Mi");
    sim.finish(task, output);
    expect([sim.get(task).code, sim.trash]).toEqual(["REJECTED", [output.blob.key]]);
  });
});

describe("a cascade over 20,000 tasks", () => {
  const CASCADES = {
    "a job's end": (sim) => sim.driver.finish({ cancel: true }),
    "a failed input": (sim, root) => sim.fail(root),
    "a cancelled parent": (sim, root) => sim.driver.cancel(root),
  };

  test.each(Object.keys(CASCADES))("from %s goes in small commits, through a takeover, beside another job", (name) => {
    const sim = scenario({ nodes: { a: { cpu: 2 } }, stepWeight: 64 * 1024, checked: false });
    const root = sim.submit();
    for (let batch = 0; batch < 20; batch++) sim.inside(root).submitMany(1000, { inputs: [root] });
    const { jobId } = sim.driver;
    const other = sim.job("other");
    sim.commits.length = 0;

    sim.settles = false;
    CASCADES[name](sim, root);
    const task = other.submit();
    other.watch(task);
    sim.finish(task, inline("served"));
    expect(other.received(task)).toBe("served");
    expect(sim.tables.jobs.get(jobId).unfinished).toBeGreaterThan(15_000);

    sim.reload();
    sim.settles = true;
    sim.pass(1);
    expect(sim.tables.jobs.get(jobId).unfinished).toBe(0);
    expect(Math.max(...sim.commits)).toBeLessThan(1000);
    sim.check();
  });
});
