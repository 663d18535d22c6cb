import { once } from "node:events";
import { realpathSync } from "node:fs";
import { createServer } from "node:http";
import { get, history, target } from "heddle";
import { beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { scratchFile, temporaryFolder } from "../support/files.js";
import { failureOf, onServices } from "../support/modes.js";
import { range } from "../support/range.js";
import { until } from "../support/waiting.js";
import * as fixtures from "./fixtures/attempts.js";

const { bystander, callBack, callBackTogether, cwd, endAs, follow, leave, move, Peer, pid, share, strike, windUp } =
  fixtures;
const RETRIED = { retryOn: true, backoff: 0 };

const runsOf = (lines) => lines.filter((line, index) => line !== lines[index - 1]);

function leftoverTests() {
  test.each(["return", "throw"])("its signal is aborted after a %s, and its executor is used again", async (how) => {
    const log = scratchFile();
    const before = await get(pid.remote());
    await get(endAs.remote(log.path, how)).catch(() => {});
    expect([log.lines(), await get(pid.remote())]).toEqual([["aborted"], before]);
  });

  test.each(Object.keys(fixtures.LEFTOVERS))("%s has stopped before the retry", async (kind) => {
    const log = scratchFile();
    await get(leave.options(RETRIED).remote(log.path, kind));
    expect(runsOf(log.lines())).toEqual(["left", "next"]);
  });

  test("a server has stopped before the retry", async () => {
    await expect(
      get(fixtures.listen.options({ ...RETRIED, retries: 1 }).remote(scratchFile().path)),
    ).resolves.toBeUndefined();
  });

  test.each([1, 4])("its room on a target is kept until then, at a concurrency of %i", async (concurrency) => {
    const log = scratchFile();
    await target("db", { limits: { concurrency: 1 } });
    const options = { target: "db", cpu: 0 };
    const failed = leave.options({ ...options, concurrency }).remote(log.path, "a child process");
    await log.written();
    await get(follow.options(options).remote(log.path));
    expect(runsOf(log.lines())).toEqual(["left", "next"]);
    expect(await failureOf(failed)).toMatchObject({ code: "TASK_FAILED", cause: { message: "one half failed" } });
  });

  test.each([
    ["exit", /called process\.exit\(3\), which was refused/],
    ["throw", /threw: SyntaxError/],
    ["rejection", /threw: Error: too late/],
  ])("a late %s is reported against its task, and costs the next nothing", async (how, report) => {
    const [log, gate] = [scratchFile(), scratchFile()];
    const culprit = strike.remote(log.path, how);
    await get(culprit);
    const next = bystander.options({ retries: 0 }).remote(log.path, gate.path);
    const { message } = await until(async () => (await history("errors")).find((each) => report.test(each.message)));
    expect(message).toContain(`Task "strike" (${culprit.id}) had ended`);
    gate.open();
    expect([await get(next), log.lines()]).toEqual([1, ["began"]]);
  });
}

function windingUpTests() {
  test("what heeds the signal winds up before the retry, in the same executor", async () => {
    const log = scratchFile();
    const before = await get(pid.remote());
    expect(await get(windUp.options(RETRIED).remote(log.path))).toBe(before);
    expect(log.lines()).toEqual(["rolled back", "retry"]);
  });
}

function processTests() {
  test("the working directory is put back, and cannot be changed beside other calls", async () => {
    const home = await get(cwd.remote());
    expect(await get([move.remote(false), cwd.remote()])).toEqual(["/", home]);
    await failureOf(move.remote(true));
    expect(await get(cwd.remote())).toBe(home);
    expect((await failureOf(move.options({ concurrency: 2 }).remote(false))).message).toMatch(/Use absolute paths/);
  });

  test("tasks that wait in one executor each keep their own directory", async () => {
    const [log, gate] = [scratchFile(), scratchFile()];
    const folders = range(6).map(() => realpathSync(temporaryFolder()));
    const refs = folders.map((folder) =>
      fixtures.moveAfterWait.options({ retries: 0 }).remote(log.path, gate.path, folder),
    );
    await log.written(6);
    gate.open();
    expect(await get(refs)).toEqual(folders);
  });

  test.each([3000, Infinity])("a call that blocks the event loop for %d ms times out alone", async (millis) => {
    const log = scratchFile();
    const shared = share.options({ concurrency: 3, timeout: "2s", retries: 0 });
    const [first, blocker, last] = [0, millis, 0].map((each) => shared.remote(log.path, each));
    expect((await failureOf(blocker)).code).toBe("TIMEOUT");
    await expect(get([first, last])).resolves.toHaveLength(2);
  });
}

function callbackTests() {
  test.each(Object.keys(fixtures.SHARED))("on %s works for the task that is running", async (kind) => {
    for (let turn = 0; turn < 3; turn++) {
      const ref = callBack.remote(kind);
      expect(await get(ref)).toEqual([ref.id, 42]);
    }
  });

  test("for the body of a task's own fetch has that task's context", async () => {
    const server = createServer((request, response) => request.pipe(response)).listen(0, "127.0.0.1");
    onTestFinished(() => void server.close().closeAllConnections());
    await once(server, "listening");
    const refs = range(2).map(() =>
      fixtures.upload.options({ concurrency: 2 }).remote(`http://127.0.0.1:${server.address().port}`),
    );
    expect(await get(refs)).toEqual(refs.map(({ id }) => id));
  });

  test("among several tasks is refused with the remedy, and the remedy works", async () => {
    const call = (binds, log = scratchFile()) =>
      range(2).map(() => callBackTogether.options({ concurrency: 2 }).remote(log.path, binds));
    const results = await Promise.allSettled(call(false).map((ref) => get(ref)));
    const { reason } = results.find(({ status }) => status === "rejected");
    expect(reason.message).toMatch(/while 2 tasks run in this executor.*AsyncResource\.bind/);
    const bound = call(true);
    expect(await get(bound)).toEqual(bound.map(({ id }) => [id, 42]));
  });
}

function deadlockTests() {
  test("actors that wait for each other or themselves fail with the cycle, and go on", async () => {
    const [self, a, b, via] = range(4).map(() => Peer.create());
    const calls = [self.ask.remote([], self), a.ask.remote([b], a), via.askViaTask.remote(via)];
    const cycles = (await Promise.all(calls.map(failureOf))).map(
      ({ message }) => /deadlock: (.*?)\. An/.exec(message)?.[1],
    );
    expect(cycles).toEqual([
      '"Peer.ask" waits for "Peer.name", which waits for "Peer.ask"',
      expect.stringMatching(/^("Peer\.(ask|name)",? (which )?waits for ){3}"Peer\.ask"$/),
      '"Peer.askViaTask" waits for "ask-via", which waits for "Peer.name", which waits for "Peer.askViaTask"',
    ]);
    expect(await get([self, a, b, via].map((peer) => peer.name.remote()))).toEqual(Array(4).fill("peer"));
  });

  test.each([2, 10])("%i calls that share one wait for their own actor are found too", async (concurrency) => {
    const peer = Peer.options({ concurrency }).create();
    const errors = await Promise.all(range(concurrency).map(() => failureOf(peer.askOnce.remote(peer))));
    for (const { message } of errors) expect(message).toMatch(/deadlock/);
  });

  test("a cycle through a free turn or a task with a timer, or a long wait, is none", async () => {
    const [log, gate] = [scratchFile(), scratchFile()];
    const [roomy, patient, racing] = [Peer.options({ concurrency: 2 }).create(), Peer.create(), Peer.create()];
    expect(await get(roomy.ask.remote([], roomy))).toBe("peer");
    const calls = [
      patient.waitFor.remote([bystander.options({ cpu: 0 }).remote(log.path, gate.path)]),
      patient.name.remote(),
    ];
    await log.written();
    expect(await get(racing.askOrGiveUp.remote(racing))).toBe("gave up");
    gate.open();
    expect(await get(calls)).toEqual([1, "peer"]);
  });
}

onServices(
  (restart) => {
    describe("an attempt that ends", leftoverTests);
    describe("the executor's process", processTests);
    describe("a callback", callbackTests);
    describe("deadlocks", () => {
      // So that no executor has a connection from another test.
      beforeAll(restart);
      deadlockTests();
    });
  },
  { cpus: 1, env: { HEDDLE_CANCEL_GRACE: "300ms" } },
);

// The tests above wait for the grace time to end, and these must not meet its end.
describe("within the grace time", () => {
  onServices(windingUpTests, { cpus: 1, env: { HEDDLE_CANCEL_GRACE: "1m" } });
});
