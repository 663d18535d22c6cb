import { readFileSync } from "node:fs";
import { cancel, connect, disconnect, get, group, schedule, setTargets, sweep, unschedule, wait } from "heddle";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { BullProducer, deploy, TASKS } from "../producers/support.js";
import { TestCluster } from "../support/cluster.js";
import { listed, succeed } from "../support/commands.js";
import { ROOT } from "../support/processes.js";
import { range } from "../support/range.js";
import { eventually, until } from "../support/waiting.js";
import { tenantFile } from "../tenants/support.js";
import { launchChromium } from "./chromium.js";
import { button, confirm, link, panel, rows, serve, textOf, visit } from "./support.js";
import { chatty, Counter, hold, hostile, MARKUP, measure, migrate, read, report, review, train } from "./tasks.js";

const PROGRAM = `${ROOT}test/dashboard/program.ts`;
const QUEUES = "{ name: web, resources: { guaranteed: { vcore: 3 }, max: { vcore: 4 } } }, { name: batch }";

let cluster, browser, url, job, kept;

const open = (path) => visit(browser, url + path);

beforeAll(async () => {
  cluster = new TestCluster();
  const flags = ["--config", cluster.write("queues.yaml", tenantFile(QUEUES))];
  [browser, { url }] = await Promise.all([launchChromium(), serve(cluster, flags)]);
  await cluster.addNode({ name: "alpha", cpus: 4 });
  await connect({ ...cluster.options, name: "nightly", queue: "root.web" });
  const bytes = read.remote(2 << 20);
  kept = { bytes, failed: hostile.remote(), blocked: report.remote(train.remote()), held: hold.remote() };
  kept.counter = Counter.options({ name: "hits" }).create();
  kept.queued = range(60).map(() => train.remote());
  kept.group = await group([{ cpu: 1 }], { name: "pair" });
  await Promise.all([get(measure.remote(bytes)), get(kept.counter.bump.remote()), wait([kept.failed])]);
  job = (await cluster.status()).jobs[0].id;
  await setTargets({ "db/good": { limits: { concurrency: 2 } }, "db/bad": {} });
  await sweep("upgrade", migrate, { targets: "db/*", backoff: ["fail"] });
  await schedule("yearly", { cron: "0 0 1 1 *" }, report, [1]);
  await Promise.all([
    succeed(cluster, "run", PROGRAM, "earlier"),
    deploy(cluster, "texts", TASKS, "--queue", "root.batch"),
  ]);
});

afterAll(async () => {
  await browser?.close();
  await disconnect();
  await cluster.stop();
});

test("each list shows what the cluster has", async () => {
  const page = await open("/");
  const lists = [
    ["Runs", null, /migrate failed root.web .*no such table/],
    ["Runs", "Failures by cause", /no such table migrate 1/],
    ["Jobs", null, /nightly \S+ root.web \S+ stuck Task "train" is waiting: it needs gpu=1.* 3 finished · 1 failed/],
    ["Jobs", "Ended", /earlier \S+ root.batch \S+ ended 1 finished/],
    ["Jobs", "Ended", /heddle deploy \S+ root.batch \S+ ended /],
    ["Tasks", null, /hold \S+ running \S+ alpha 1 40%/],
    ["Tasks", "Ended", /measure \S+ finished 1 alpha/],
    ["Nodes", null, /alpha .* alive .*cpu 2 \/ 4 .* disk [\d.]+ \wiB/],
    ["Nodes", "Executors", /\d+ alpha \S+ busy 1/],
    ["Objects", null, /read stored \S+ alpha 2 MiB/],
    ["Actors", null, /counter hits \S+ alive \S+ alpha/],
    ["Actors", "Placement groups", /pair \S+ placed pack \S+ alpha 1 of 1/],
    ["Tenants", null, /web cpu: 2 used · 3 guaranteed · 4 max ready 61 tasks waiting for \d/],
    ["Targets", null, /db\/good enabled concurrency 0 \/ 2 1 done/],
    ["Targets", "Sweeps", /upgrade ended migrate .* 1 done · 1 failed db\/bad .*no such table/],
    ["Deployments", null, /texts has credit/],
    ["Deployments", "Schedules", /yearly report 0 0 1 1 \* \(UTC\)/],
  ];
  for (const [section, tab, expected] of lists) {
    await (tab ? link(page.getByRole("main"), tab) : link(page.getByLabel("Sections"), section)).click();
    await textOf(rows(page)).toMatch(expected);
  }
});

test("the overview counts tasks, charts their rate, and asks nothing while its tab is hidden", async () => {
  const page = await open("/");
  await textOf(page.getByRole("group", { name: "Ready" })).toBe("Ready 61");
  await panel(page, "Throughput").locator(".recharts-area-curve").first().waitFor({ state: "attached" });
  const rate = page.getByRole("group", { name: "Tasks a second" });
  await until(async () => (await get(kept.counter.bump.remote())) && /[1-9]/.test(await rate.innerText()));
  await textOf(panel(page, "Needs attention")).toMatch(/Job nightly ?: Task "train" is waiting.*no such table/);

  await page.clock.install();
  await page.reload();
  await rate.waitFor();
  const askedWhile = (state) =>
    page.evaluate((value) => {
      Object.defineProperty(document, "visibilityState", { value, configurable: true });
      const { fetch } = window;
      window.asked = 0;
      window.fetch = (...args) => (window.asked++, fetch(...args));
    }, state);
  await askedWhile("hidden");
  await page.clock.runFor(31_000);
  expect(await page.evaluate("asked")).toBe(0);
  await askedWhile("visible");
  await page.clock.runFor(1000);
  await eventually(() => page.evaluate("asked")).toBeGreaterThan(0);
});

test("a job has its progress, graph, timeline and trace, and a waiting task its root cause", async () => {
  const page = await open(`/jobs/${job}`);
  await textOf(panel(page, "Progress")).toMatch(/train 61 pending/);
  expect(await link(panel(page, "Graph"), "train: ready").count()).toBe(61);
  await panel(page, "Timeline").locator("[data-span]").first().waitFor();
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Chrome trace").click()]);
  const { traceEvents } = JSON.parse(readFileSync(await download.path(), "utf8"));
  expect(traceEvents).toContainEqual(expect.objectContaining({ ph: "X", name: "measure" }));

  await link(page, "report: waiting").click();
  await textOf(panel(page, "Explanation")).toMatch(/It waits for → train Task "train": It needs gpu=1/);

  await page.goto(`/objects/${kept.bytes.id}`);
  await textOf(panel(page, "Object")).toMatch(/2 MiB Copies alpha .* the driver of job/);
  await textOf(page.getByRole("region").first()).toMatch(/^Object /);

  await page.goto("/ended-jobs");
  await link(page, "earlier").click();
  await textOf(panel(page, "Graph")).toMatch(/Grouped by name.* report 1 of 1 finished/);

  await page.goto("/jobs/default.nothing");
  await textOf(page.getByRole("alert")).toMatch(/Not found There is no job/);
});

test("a workflow's page has its steps, and what it waits for", async () => {
  using run = review.remote();
  const page = await open(`/tasks/${run.id}`);
  await textOf(panel(page, "Steps")).toContain(`step ${MARKUP}#1 done`);
  await textOf(panel(page, "Explanation")).toContain('It waits for the message "approved".');
  cancel(run);
});

test("a name, an error and a log line with markup or escapes stay text", async () => {
  const page = await open(`/tasks/${kept.failed.id}`);
  const spelled = String.raw`${MARKUP}\u001b[31mred\u001b]0;title\u0007`;
  await textOf(page.getByRole("heading", { level: 1 })).toBe(MARKUP);
  await textOf(panel(page, "Error")).toContain(`thrown ${spelled}`);
  await textOf(panel(page, "Error")).toMatch(/ at .*tasks\.ts:\d+/);
  await textOf(panel(page, "Logs")).toContain(`printed ${spelled}`);
  await textOf(panel(page, "Attempts")).toMatch(/failed 1 alpha/);
  expect(await page.locator("main img").count()).toBe(0);

  await link(page, job).click();
  await textOf(panel(page, "Progress")).toContain(MARKUP);
  await textOf(panel(page, "Logs")).toContain(`printed ${spelled}`);
  expect(await page.locator("main img").count()).toBe(0);
});

test("logs are paged and searched, and a timeline says what it leaves out", async () => {
  // The driver prints them too.
  const quiet = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  onTestFinished(() => quiet.mockRestore());
  const printed = chatty.remote(230);
  await get(printed);
  const page = await open(`/tasks/${printed.id}`);
  await textOf(page.getByRole("log")).toMatch(/^\S+ line 31\..* line 230\.$/);
  await button(page, "Earlier").click();
  await textOf(page.getByRole("log")).toMatch(/^\S+ line 1\..* line 30\.$/);
  await button(page, "Latest").click();
  await panel(page, "Logs").getByRole("searchbox").fill("line 7.");
  await textOf(page.getByRole("log")).toMatch(/^\S+ line 7\.$/);

  await page.goto("/timeline?last=2");
  await textOf(page.getByRole("main")).toContain("There are more attempts than the last 2.");
  await page.getByRole("searchbox", { name: "Task" }).fill("chatty");
  await eventually(() => page.locator("[data-span]").count()).toBe(1);
  await textOf(page.getByRole("main")).not.toContain("more attempts");
});

test("a task between retries has its failed attempt, and the time of its next", async () => {
  const again = migrate.options({ retryOn: true, backoff: { initial: "1h", max: "1h" } }).remote("db/bad");
  const page = await open(`/tasks/${again.id}`);
  await textOf(page.getByRole("main")).toMatch(/Next attempt .* the next starts in [\d.]+ min/);
  await textOf(panel(page, "Attempts")).toMatch(/retrying 1 alpha .*no such table/);
  cancel(again);
});

test("a schedule leads to its runs, a sweep to all its failures, and a node that has gone is listed", async () => {
  await schedule("often", { cron: "* * * * * *" }, report, [2]);
  const page = await open("/schedules");
  await link(page, "often").click();
  await textOf(rows(page)).toMatch(/often@\S+ report finished/);
  await unschedule("often");
  await page.goto("/sweeps");
  await link(page, "All failures").click();
  await textOf(rows(page)).toMatch(/migrate failed root.web .*no such table/);
  await (await cluster.addNode({ name: "beta", cpus: 1 })).kill("SIGTERM");
  await page.goto("/gone-nodes");
  await textOf(rows(page)).toMatch(/beta .*left/);
});

test("a link carries its filters and its page", async () => {
  const page = await open("/tasks");
  await page.getByRole("searchbox", { name: "Name" }).fill("trai");
  await page.getByRole("combobox", { name: "State" }).selectOption("ready");
  await page.waitForURL(({ searchParams }) => searchParams.has("name") && searchParams.has("state"));
  await textOf(rows(page)).toMatch(/^(train \S+ ready \S+ – Cancel ?){50}$/);
  await button(page, "Next").click();
  await eventually(() => rows(page).count()).toBe(11);

  const other = await visit(browser, page.url());
  await eventually(() => rows(other).allInnerTexts()).toEqual(await rows(page).allInnerTexts());
  expect(await other.getByRole("searchbox", { name: "Name" }).inputValue()).toBe("trai");
  await other.getByRole("searchbox", { name: "Name" }).fill("no such name");
  await textOf(other.getByRole("main")).toContain("Nothing matches");
});

test("the keyboard alone leads through the timeline to a task, and switches to dark for good", async () => {
  const page = await open("/objects");
  const tabTo = async (locator) => {
    await locator.waitFor();
    const isFocused = () => locator.evaluate((element) => element === document.activeElement);
    for (let stops = 0; stops < 30 && !(await isFocused()); stops++) await page.keyboard.press("Tab");
    expect(await isFocused()).toBe(true);
  };
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  expect(await background()).toBe("rgb(248, 249, 250)");
  await tabTo(button(page, "Switch to dark"));
  await page.keyboard.press("Enter");
  await tabTo(link(page, "Timeline"));
  await page.keyboard.press("Enter");
  await tabTo(page.getByRole("application", { name: "Attempts by node" }));
  await page.keyboard.press("ArrowRight");
  await textOf(panel(page, "Attempts by node")).toMatch(/attempt 1 on alpha/);
  await page.keyboard.press("Enter");
  await textOf(panel(page, "Attempts")).toContain("alpha");

  await page.reload();
  await eventually(background).toBe("rgb(31, 31, 31)");
});

test("a task, an actor and a job are cancelled only after a confirmation", async () => {
  const page = await open(`/tasks/${kept.held.id}`);
  await button(page, "Cancel task hold").click();
  await button(page, "Back").click();
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  expect((await wait([kept.held], { timeout: 0 })).ready).toEqual([]);
  await confirm(page, "Cancel", "task hold");
  await expect(get(kept.held)).rejects.toThrow(/cancelled/);

  await page.goto("/tasks?name=counter");
  await button(page, "Kill actor counter").click();
  await textOf(page.getByRole("dialog")).toContain("It ends with no restart, and its unfinished calls fail.");
  await button(page, "Back").click();
  await link(page, "Actors").click();
  await confirm(page, "Kill", "actor hits");
  await textOf(page.getByRole("main")).toContain("No actors");
  await link(page, "Dead").click();
  await textOf(rows(page)).toMatch(/counter hits .* died .* by "/);

  const driver = cluster.heddle(["run", PROGRAM, "doomed", "stuck"]);
  await link(page, "Jobs").click();
  await confirm(page, "Cancel", "job doomed");
  expect((await driver.ended).stderr).toContain("The job was cancelled");
});

test("a node is drained and resumed", async () => {
  const page = await open("/nodes");
  await confirm(page, "Drain", "node alpha");
  expect((await cluster.status()).nodes).toMatchObject([{ state: "drained" }]);
  await confirm(page, "Resume", "node alpha");
  expect((await cluster.status()).nodes).toMatchObject([{ state: "alive" }]);
});

test("a dead letter is sent again, or deleted", async () => {
  const producer = new BullProducer(cluster);
  onTestFinished(() => producer.close());
  for (const key of ["early", "junk", "bulk-1", "bulk-2"])
    await producer.ask({ key, deployment: "later", task: "report", args: [7] });
  const page = await open("/dead-letters");
  await textOf(rows(page)).toMatch(/bullmq early .*"later"/);
  await deploy(cluster, "later", `${ROOT}test/dashboard/tasks.ts`, "--queue", "root.batch");
  await confirm(page, "Send again", "message early");
  await eventually(() => producer.answers.at(-1)).toMatchObject({ key: "early", ok: true, value: 7 });
  await confirm(page, "Delete", "message junk");
  await page.goto("/dead-letters?search=bulk");
  await confirm(page, "Send all again", "(those with “bulk”)");
  await eventually(() => producer.answers.filter(({ ok }) => ok).length).toBe(3);
  await link(page, "Dead letters").click();
  await producer.ask({ key: "big", deployment: "none", task: "report", args: [`${"x".repeat(5000)}the end`] });
  await link(page, "Read it all").click();
  await textOf(panel(page, "Message")).toContain("the end");
  await page.goto("/dead-letters?search=big");
  await confirm(page, "Delete all", "(those with “big”)");
  await link(page, "Dead letters").click();
  await textOf(page.getByRole("main")).toContain("No dead letters");
  expect(await listed(cluster, "dead-letters")).toEqual([]);
});
