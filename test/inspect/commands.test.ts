import { readFileSync } from "node:fs";
import { join } from "node:path";
import { disconnect, get, schedule, setTargets, wait } from "heddle";
import { expect, test } from "vitest";
import { describeBytes, echo, gated, make } from "../failures/support/tasks.js";
import { json, refusal, succeed } from "../support/commands.js";
import { range } from "../support/range.js";
import { drive, journal, startCluster } from "../support/scene.js";
import { broken, chatty, ESCAPES, nap } from "./tasks.js";

const jobOf = (ref) => ref.id.split(".", 2).join(".");
const ids = ({ rows }) => rows.map(({ id }) => id);

test("a task is explained down to its root cause, and cancelled", async () => {
  const cluster = await startCluster();
  await drive(cluster, { name: `job${ESCAPES}` });
  const watcher = cluster.heddle(["status", "--watch"]);
  const large = make.remote(300_000, 1);
  const failed = broken.options({ retries: 1, retryOn: true }).remote();
  const root = make.options({ resources: { gpu: 2 } }).remote(1, 1);
  const middle = describeBytes.remote(root);
  const last = echo.remote(middle);
  await wait([large, failed], { count: 2 });

  const [waiting, failure, object, job, data] = await Promise.all([
    ...[last.id, failed.id, large.id, jobOf(last)].map((id) => succeed(cluster, "explain", id)),
    json(cluster, "explain", failed.id),
  ]);
  expect(waiting).toMatch(
    /Waits for +"describeBytes" .*\n +which waits for "make" .*\n +Root cause +Task "make": .*gpu.*\n +Remedy +\w/,
  );
  expect(failure).toMatch(
    /has failed\.\n +Error .*no luck\\u001b[^]*^1 +failed, retried +node-1 [^]*^2 +failed +node-1 /m,
  );
  expect(object).toMatch(
    /went to node "node-1"[^]*Size +293 KiB\n +Copies +"node-1"\n +Creator +task "make".*\n +Held by +the driver/,
  );
  expect(job).toMatch(/is running[^]*^make +1 +0 +1 +0 +0$/m);
  expect(data.attempts.at(-1).cause).toContain(ESCAPES);
  await watcher.printed(/2 waiting, 1 ready/);

  expect(await succeed(cluster, "cancel", root.id)).toBe(`Cancelled ${root.id}.\n`);
  await expect(get(last)).rejects.toMatchObject({ code: "CANCELLED" });
  await watcher.printed(/0 waiting, 0 ready, 0 running, 1 finished, 1 failed, 3 cancelled/);
  expect(await watcher.kill("SIGINT")).toMatchObject({ code: 0, stdout: expect.not.stringContaining("\x1b") });

  const gate = journal(cluster);
  const running = get(gated.remote(gate.path)).catch((error) => error);
  await gate.started();
  expect(await json(cluster, "cancel", root.id)).toEqual({ cancelled: false });
  await succeed(cluster, "cancel", jobOf(last), "--force");
  expect(await running).toMatchObject({ code: "CANCELLED" });
  expect(await refusal(cluster, "explain", "default.1.\u009bx")).toMatch(
    /There is no task or object "default.1.\\u009bx"/,
  );
});

test("lists are filtered and paged, from the tables and from the history", async () => {
  const cluster = await startCluster();
  await drive(cluster, { name: "lister", queue: "ops" });
  const stuck = range(1100).map((each) => echo.options({ resources: { gpu: 1 } }).remote(each));
  const done = range(5).map((each) => make.remote(1, each));
  const failed = broken.remote();
  await wait([...done, failed], { count: 6 });
  await setTargets(["h/a", "h/b", "h/c"]);
  for (const name of ["daily", "nightly", "other"]) await schedule(name, { cron: "0 3 1 1 *" }, echo, [1]);
  const job = jobOf(failed);
  const list = (...args) => json(cluster, "list", ...args);
  const twoPages = async (...args) => {
    const first = await list(...args);
    return [first, await list(...args, "--after", first.next)];
  };

  const [live, all, past, failures, elsewhere, objects, nodes, targets] = await Promise.all([
    twoPages("tasks", "--job", job, "--state", "ready"),
    list("tasks", "--all", "--name", "EC*", "--queue", "ops"),
    twoPages("tasks", "--state", "finished", "--node", "node-1", "--queue", "ops", "--limit", "3"),
    succeed(cluster, "list", "tasks", "--state", "failed", "--name", "broken"),
    list("tasks", "--state", "failed", "--queue", "op"),
    succeed(cluster, "list", "objects", "--state", "failed"),
    succeed(cluster, "list", "nodes"),
    list("targets", "h/*", "--limit", "1", "--after", "h/a"),
  ]);
  expect(live.flatMap(ids)).toEqual(stuck.slice(0, 200).map(({ id }) => id));
  expect(ids(all)).toEqual(stuck.map(({ id }) => id));
  expect(past.flatMap(ids).sort()).toEqual(done.map(({ id }) => id).sort());
  expect(past[1].next).toBeNull();
  expect(failures).toMatch(/broken +failed .*no luck\\u001b\[0m\\u009b0m/);
  expect(elsewhere.rows).toEqual([]);
  expect(objects).toContain(failed.id);
  expect(nodes).toMatch(/^node-1 .* alive +default +0 +cpu 0\/1/m);
  expect(targets).toMatchObject([{ path: "h/b" }]);
  expect(await refusal(cluster, "list", "tasks", "--job", "default.nope")).toMatch(/There is no job "default.nope"/);

  await disconnect();
  await cluster.schedulers[0].kill("SIGTERM");
  const [jobs, schedules] = await Promise.all([
    succeed(cluster, "list", "jobs", "--state", "ended", "--name", "lister"),
    cluster.heddle(["list", "schedules", "--name", "ly", "--limit", "1", "--json"]).ended,
  ]);
  expect(jobs).toMatch(/lister +ended +root\.ops +\S+ +5 /);
  expect(JSON.parse(schedules.stdout)).toMatchObject([{ name: "daily" }]);
  const [, cursor] = /--after '(.*)'/.exec(schedules.stderr);
  expect(await list("schedules", "--name", "ly", "--after", cursor)).toMatchObject([{ name: "nightly" }]);
});

test("a state, a filter or a flag that does not apply is refused by name", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const cases = [
    ["list tasks --state done", /no state "done" of tasks: give one of waiting, .*finished/],
    ["list nodes --job default.1", /--job does not apply to nodes: filter them by --name, --state/],
    ["list jobs --all --limit 3", /--all and --limit/],
    ["list jobs --state ended --after x", /The cursor "x"/],
    ["logs", /a node's name, a run's key, --job or --task/],
    ["logs n --follow --executor 1", /--executor is for a node's files/],
  ];
  await Promise.all(
    cases.map(async ([line, text]) => expect(await refusal(cluster, ...line.split(" "))).toMatch(text)),
  );
});

test("logs are shown and followed by task, job and node, and a timeline is written", async () => {
  const cluster = await startCluster({ nodes: [{ cpus: 2 }] });
  await drive(cluster);
  const gate = journal(cluster);
  const early = chatty.remote(`one${ESCAPES}\ntwo`);
  await get(early);
  const late = chatty.remote("before", gate.path, "after");
  const job = jobOf(late);
  const [ofTask, ofJob, ofNode] = [["--task", late.id], ["--job", job], ["node-1"]].map((args) =>
    cluster.heddle(["logs", ...args, "--follow"]),
  );
  await Promise.all([ofTask, ofJob, ofNode].map((each) => each.printed("before")));
  gate.open();
  const prefix = `[chatty@node-1 ${late.id}]`;
  expect(await ofTask.ended).toMatchObject({ code: 0, stdout: `${prefix} before\n${prefix} after\n` });
  await ofNode.printed("after");
  await get(range(40).map((each) => nap.remote(each % 7)));
  expect(ofJob.hasEnded).toBe(false);
  await disconnect();
  expect((await ofJob.ended).stdout.replace(/^\[.*?\] /gm, "")).toBe("one\\u001b[0m\\u009b0m\ntwo\nbefore\nafter\n");
  expect(await ofNode.kill("SIGINT")).toMatchObject({ code: 0 });
  expect(await json(cluster, "logs", "--task", early.id, "--lines", "1")).toMatchObject({ text: "two", job });

  const file = join(cluster.dir, "trace.json");
  expect(await succeed(cluster, "timeline", job, "-o", file)).toMatch(/Wrote 42 attempts/);
  const { traceEvents } = JSON.parse(readFileSync(file, "utf8"));
  expect(traceEvents).toContainEqual(expect.objectContaining({ name: "process_name", args: { name: "node-1" } }));
  expect(traceEvents.filter(({ ph, name }) => ph === "X" && name === "nap")).toHaveLength(40);
});
