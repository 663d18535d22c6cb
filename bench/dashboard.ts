// How fast the lists and pages answer with many tasks queued, and what an open dashboard costs.
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { formatTable } from "../src/cli/table.js";
import { claimFolder } from "../src/cluster/services/folder.js";
import { freePort } from "../src/cluster/services/ports.js";
import { logTail, Supervised } from "../src/cluster/services/supervised.js";
import { CrashError } from "../src/protocol/errors.js";
import { LIST_NAMES } from "../src/protocol/lists.js";
import type { Page as ListPage, TaskRow } from "../src/protocol/views.js";
import { launchChromium } from "../test/dashboard/chromium.js";
import { timed } from "./measuring.js";
import { median } from "./median.js";
import { beside, heddleRun, runProgram, withStack } from "./programs.js";

const QUEUEING_MS = 600_000;
const PAGES = [
  ...["", "jobs", "ended-jobs", "tasks", "tasks?name=none", "attempts", "timeline", "nodes", "executors", "objects"],
  ...["actors", "groups", "tenants", "targets", "sweeps", "deployments", "schedules", "dead-letters"],
];

interface Flags {
  tasks: number;
  rounds: number;
  seconds: number;
}

interface Bench extends Flags {
  url: string;
  env: Record<string, string>;
  browser: Browser;
}

async function ask<Answer>(url: string): Promise<Answer> {
  const response = await fetch(url);
  if (!response.ok) throw new CrashError(`${url} answered ${response.status}: ${await response.text()}`);
  return (await response.json()) as Answer;
}

/** The median and the longest, in milliseconds. */
async function time(rounds: number, act: () => Promise<unknown>): Promise<number[]> {
  const millis: number[] = [];
  while (millis.length < rounds) millis.push(await timed(act));
  return [median(millis), Math.max(...millis)].map(Math.round);
}

/** Loads it afresh, and waits until it has its title and no part of it is loading. */
async function show(page: Page, url: string): Promise<void> {
  await page.goto(url, { waitUntil: "commit" });
  await page.locator("body:has(h1):not(:has([aria-label=Loading]))").waitFor();
  const [problem] = await page.locator("[role=alert]").allInnerTexts();
  if (problem) throw new CrashError(`${url} shows: ${problem}`);
}

async function timeAnswers({ url, browser, rounds, tasks }: Bench): Promise<void> {
  const { id, job } = (await ask<ListPage<TaskRow>>(`${url}/api/tasks`)).rows.at(-1)!;
  const routes = ["status", ...LIST_NAMES, "tasks?name=none", "tasks?state=running", `jobs/${job}`, `explain/${id}`];
  const rows: (string | number)[][] = [];
  for (const route of routes) rows.push([`/api/${route}`, ...(await time(rounds, () => ask(`${url}/api/${route}`)))]);
  const page = await browser.newPage();
  for (const path of [...PAGES, `jobs/${job}`, `tasks/${id}`])
    rows.push([`/${path}`, ...(await time(rounds, () => show(page, `${url}/${path}`)))]);
  await page.close();
  console.log(formatTable([`WITH ${tasks} TASKS QUEUED`, "MEDIAN, ms", "LONGEST, ms"], rows, ""));
}

async function underBacklog(bench: Bench): Promise<void> {
  const folder = claimFolder(undefined, "bench");
  const command = heddleRun([beside("recovery/hoarder.ts"), `${bench.tasks}`], bench.env);
  const hoarder = new Supervised(command, join(folder.path, "output"));
  try {
    const failure = await hoarder.whyNotReady(() => /^queued$/m.test(hoarder.output()), QUEUEING_MS);
    if (failure) throw new CrashError(`The driver ${failure}.${logTail(hoarder.output())}`);
    await timeAnswers(bench);
  } finally {
    await hoarder.stop();
    await folder.release();
  }
}

/** Each starts to watch, and gives the way to stop. */
function watchers({ url, browser }: Bench): Record<string, () => Promise<() => Promise<void>>> {
  const seen: { after: number; url: string }[] = [];
  return {
    none: async () => async () => {},
    async "the overview in Chromium"() {
      const page = await browser.newPage();
      await show(page, url);
      const start = performance.now();
      seen.length = 0;
      page.on("request", (sent) => seen.push({ after: performance.now() - start, url: sent.url() }));
      return () => page.close();
    },
    // The browser shares this machine's cores with the cluster, which an operator's would not.
    async "its requests, replayed"() {
      const answers: Promise<unknown>[] = [];
      const timers = seen.map((sent) => setTimeout(() => answers.push(ask(sent.url)), sent.after));
      return async () => {
        timers.forEach(clearTimeout);
        await Promise.all(answers);
      };
    },
  };
}

async function compareFanout(bench: Bench): Promise<void> {
  const turns = Object.entries(watchers(bench)).map(([name, watch]) => ({ name, watch, rates: [] as number[] }));
  const driver = heddleRun([beside("dashboard-driver.ts"), `${bench.seconds}`], bench.env);
  const fanout = async (): Promise<number> => (await runProgram<{ value: number }>("The driver", driver))[0]!.value;
  await fanout();
  // In turns, so that all meet the machine in the same state.
  for (let round = 0; round < bench.rounds; round++) {
    for (const { watch, rates } of turns) {
      const stop = await watch();
      rates.push(await fanout().finally(stop));
    }
  }
  const rows = turns.map(({ name, rates }) => {
    const ratios = rates.map((rate, round) => rate / turns[0]!.rates[round]!);
    const spread = [Math.min(...ratios), Math.max(...ratios)].map((ratio) => ratio.toFixed(2)).join(" to ");
    return [name, Math.round(median(rates)), median(ratios).toFixed(2), spread];
  });
  console.log(`\n${formatTable(["DASHBOARD", "FANOUT, tasks/s", "RATIO", "BY ROUND"], rows, "")}`);
}

export async function measureDashboard(flags: Flags): Promise<void> {
  const browser = await launchChromium();
  try {
    for (const measure of [underBacklog, compareFanout]) {
      const http = await freePort();
      const options = { nodes: 1, cpus: 2, http };
      await withStack(options, ({ env }) => measure({ ...flags, env, browser, url: `http://127.0.0.1:${http}` }));
    }
  } finally {
    await browser.close();
  }
}
