import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { BullProducer, deploy } from "../producers/support.js";
import { ROOT } from "../support/processes.js";
import { range } from "../support/range.js";
import { sharedCluster } from "../support/scene.js";
import { eventually } from "../support/waiting.js";
import { launchChromium } from "./chromium.js";
import { button, confirm, link, panel, rows, serve, textOf, visit } from "./support.js";

const cluster = sharedCluster({ schedulers: 0, nodes: [] });
let browser, url, replica, producer, gate;

beforeAll(async () => {
  [browser, { url, replica }] = await Promise.all([launchChromium(), serve(cluster)]);
  await Promise.all([cluster.addNode({ name: "alpha", cpus: 2 }), deploy(cluster, "shop", `${ROOT}test/runs/shop.ts`)]);
  [producer, gate] = [new BullProducer(cluster), join(cluster.dir, "gate")];
  const order = (id) => ({
    key: `order-${id}`,
    deployment: "shop",
    task: "ship",
    args: [{ id, gate, note: "<img src=x>" }],
  });
  await Promise.all(range(3).map((index) => producer.ask(order(4711 + index))));
});
afterAll(() => Promise.all([browser?.close(), producer.close()]));

test("no page is wider than a phone", async () => {
  const page = await visit(browser, `${url}/runs`);
  const run = await link(page, "order-4711").getAttribute("href");
  await page.setViewportSize({ width: 390, height: 800 });
  for (const path of ["/", "/runs", "/failures", run, "/jobs", "/attempts", "/nodes", "/deployments"]) {
    await page.goto(path);
    await rows(page).first().waitFor();
    const clipped = () =>
      [...document.querySelectorAll("td, section")].filter((each) => each.getBoundingClientRect().right > innerWidth)
        .length;
    await eventually(() => page.evaluate(clipped)).toBe(0);
  }
});

test("the person on call finds an order, sees why it failed, and runs it and its like again", async () => {
  const page = await visit(browser, url);
  await textOf(panel(page, "Needs attention")).toMatch(/refused<\/b> parcel \* ship 3/);
  await page.getByRole("searchbox", { name: "Find a run" }).fill("order-471");
  await page.keyboard.press("Enter");
  await link(page, "order-4711").click();
  await textOf(panel(page, "Error")).toMatch(/parcel 4711.*shop\.ts:\d+.*Caused by: Error: HTTP 503/);
  await textOf(panel(page, "Input")).toContain('"note": "<img src=x>"');
  await textOf(panel(page, "Tasks")).toMatch(/ship failed failed on alpha .* label finished .*\[4711\] "L-4711"/);
  expect(await page.locator("main img").count()).toBe(0);
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
  expect(readFileSync(await download.path(), "utf8")).toMatch(/ printing 4711\n$/);

  writeFileSync(gate, "");
  await confirm(page, "Retry", "run order-4711");
  await textOf(panel(page, "Result")).toContain('"L-4711"');
  await page.goto("/failures");
  await confirm(page, "Retry all", "of ship that failed so");
  await textOf(page.getByRole("status")).toContain("Started 2 runs. Left 1 alone");
});

test("a deployment is paused and resumed, and its idle job offers no cancel", async () => {
  const page = await visit(browser, `${url}/deployments`);
  await confirm(page, "Pause", "deployment shop");
  await textOf(rows(page)).toMatch(/shop paused/);
  await confirm(page, "Resume", "deployment shop");
  await link(page, "Jobs").click();
  await textOf(rows(page)).toMatch(/^shop .* 3 failed ?$/);
});

test("a program that throws is shown as stopped, with its cause and its duration", async () => {
  await cluster.heddle(["run", `${ROOT}test/dashboard/program.ts`, "broken", "throws"]).ended;
  const page = await visit(browser, `${url}/ended-jobs?search=broken`);
  await link(page, "broken").click();
  await textOf(page.getByRole("main")).toMatch(
    /^broken stopped Why it ended Its program threw: out of paper .* Duration \d/,
  );
});

test("a frozen replica makes the page stale", async () => {
  const page = await visit(browser, `${url}/jobs`);
  await textOf(page.getByRole("banner")).toContain("Live");
  replica.signal("SIGSTOP");
  await textOf(page.getByRole("banner"))
    .toContain("Stale")
    .finally(() => replica.signal("SIGCONT"));
  await textOf(page.getByRole("banner")).toContain("Live");
});
