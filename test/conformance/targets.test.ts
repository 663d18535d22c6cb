import {
  cancel,
  get,
  getSweep,
  listTargets,
  removeTarget,
  setTargets,
  status,
  sweep,
  sweepPolicy,
  target,
} from "heddle";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { scratchFile } from "../support/files.js";
import { failureOf, inEachMode } from "../support/modes.js";
import { isGone } from "../support/processes.js";
import { until } from "../support/waiting.js";
import { clock, span, spans, stubborn, visit, Worker } from "../targets/tasks.js";

const entries = (file) => file.lines().map((line) => JSON.parse(line));

function tests() {
  afterEach(async () => {
    for (const { name } of (await status()).sweeps) await (await getSweep(name)).delete();
    for (const { path } of await listTargets("*")) await removeTarget(path);
  });

  test("a task learns which replica it has, also when a task calls it", async () => {
    await target("h1/db", { replicaOf: "db", enabled: false });
    await target("h2/db", { replicaOf: "db" });
    const [inner] = await get(spans.remote(["db"], 0));
    expect((await get(inner)).target).toBe("h2/db");
    expect((await span.options({ target: "db" }).local([0])).target).toBe("db");
  });

  test("an orphan keeps its host until it is killed, a set time after its target was disabled", async () => {
    const file = scratchFile();
    await setTargets({ h: { limits: { concurrency: 1 } }, "h/a": {}, "h/b": {} });
    const orphan = stubborn.options({ target: "h/a", killOrphansAfter: "500ms" }).remote(file.path);
    await file.written();
    const next = span.options({ target: "h/b" }).remote(0);
    const disabledAt = clock();
    await target("h/a", { enabled: false });

    expect(await failureOf(orphan)).toMatchObject({ code: "CANCELLED", message: expect.stringContaining("orphan") });
    expect(clock() - disabledAt).toBeGreaterThan(490);
    expect((await get(next)).from).toBeGreaterThan(entries(file).at(-1).at);
    expect(isGone(entries(file)[0].pid)).toBe(true);
  });

  test.each([
    ["an actor's call", (options) => Worker.create().stay.options(options)],
    ["a task that shares its executor", (options) => stubborn.options({ ...options, concurrency: 4 })],
  ])("%s that ignores a cancel has its target until its process is gone", async (_, callable) => {
    const file = scratchFile();
    await target("db", { limits: { concurrency: 1 } });
    const ref = callable({ target: "db" }).remote(file.path);
    await file.written();
    cancel(ref);
    const next = await get(span.options({ target: "db" }).remote(100));
    expect(entries(file).at(-1).at).toBeLessThan(next.from);
  });

  test("a sweep visits each target: one fails after its backoff, one is incomplete once, one comes later", async () => {
    const file = scratchFile();
    await setTargets(["h/good", "h/bad", "h/slow"]);
    const options = { targets: "h/*", args: [file.path], backoff: ["300ms", "600ms", "fail"] };
    const migration = await sweep("migration", visit, options);
    await expect(migration.wait({ timeout: 50 })).rejects.toThrow('Waiting for sweep "migration" timed out');
    await target("h/late");
    expect(await migration.wait()).toMatchObject({
      done: 3,
      failed: 1,
      failures: [{ target: "h/bad", count: 3, cause: expect.stringContaining("no such table") }],
    });
    const runs = entries(file);
    expect(
      runs
        .map(({ seen }) => seen.slice(2))
        .sort()
        .join(),
    ).toBe("bad,bad,bad,good,late,slow,slow");
    const [first, second, third] = runs.filter((run) => run.target === "h/bad").map(({ at }) => at);
    expect([second - first > 290, third - second > 590]).toEqual([true, true]);

    await migration.pause();
    await migration.change({ backoff: ["fail"] });
    expect([await migration.forgive("h/bad"), (await migration.status()).waiting]).toEqual([1, 1]);
    await migration.resume();
    await until(() => entries(file).length === 8);
    await migration.wait();
    expect(await listTargets("h/bad")).toMatchObject([{ sweeps: { failed: 1 } }]);
    expect([await sweepPolicy(), await sweepPolicy("long-tail"), await sweepPolicy("round-robin")]).toEqual([
      "round-robin",
      "long-tail",
      "round-robin",
    ]);
  });

  test("a driver is told why a call or a sweep that it waits for cannot run", async () => {
    const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
    onTestFinished(() => write.mockRestore());
    const told = (who) => write.mock.calls.some(([text]) => String(text).includes(`${who} is waiting: target "db" is`));
    await target("db", { limits: { concurrency: 0 } });
    const call = span.options({ target: "db" }).remote(0);
    const waiting = (await sweep("s", visit, { targets: "*", args: [scratchFile().path], backoff: ["fail"] })).wait();
    await until(() => told('Task "span"') && told('Sweep "s"'));
    await target("db", { limits: { concurrency: 1 } });
    await get(call);
    expect(await waiting).toMatchObject({ done: 1 });
  });

  test("what is wrong is refused at the call, by name", async () => {
    await target("db", { limits: { io: 1 } });
    const refusal = async (options) => (await failureOf(span.options(options).remote(0))).message;
    expect(await refusal({ target: "bd" })).toContain('the target "bd" is unknown');
    expect(await refusal({ target: "db", uses: { oi: 1 } })).toContain('it uses "oi"');
    expect(await refusal({ target: "db", uses: { io: 2 } })).toContain("is limited to io=1");
    await expect(span.options({ target: "bd" }).submit([0])).rejects.toThrow('"bd" is unknown');
    await expect(target("host*")).rejects.toThrow('"host*", but a "*" stands for one whole level');
    await expect(sweep("s", visit, { targets: "*//*" })).rejects.toThrow("no level may be empty");
    await expect(sweep("s", visit, { targets: "*", after: "s" })).rejects.toThrow("cycle");
    await expect(getSweep("s")).rejects.toThrow('No sweep is named "s"');
  });
}

inEachMode(tests, { env: { HEDDLE_CANCEL_GRACE: "200ms" } });
