import { expect, onTestFinished } from "vitest";
import { freePort } from "../../src/cluster/services/ports.js";
import { eventually } from "../support/waiting.js";

/** Adds a replica that serves HTTP. */
export async function serve(cluster, flags = [], port = undefined) {
  port ??= await freePort();
  const replica = await cluster.addScheduler({ flags: ["--http", `${port}`, ...flags] });
  return { replica, port, url: `http://127.0.0.1:${port}` };
}

/** A page in a profile of its own. The test fails if it throws, breaks its content policy or leaves its origin. */
export async function visit(browser, url) {
  const context = await browser.newContext({
    baseURL: url,
    viewport: { width: 1360, height: 900 },
    reducedMotion: "reduce",
    ignoreHTTPSErrors: true,
  });
  context.setDefaultTimeout(60_000);
  const faults = [];
  context.on("weberror", (thrown) => faults.push(thrown.error().message));
  context.on("console", (line) => /Content Security Policy/i.test(line.text()) && faults.push(line.text()));
  context.on("request", (sent) => new URL(sent.url()).origin !== new URL(url).origin && faults.push(sent.url()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

/** The text of all that a locator finds, with its spaces collapsed, polled. */
export function textOf(locator) {
  const read = async () => (await locator.allInnerTexts()).join(" ").replace(/\s+/g, " ");
  return eventually(read);
}

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const link = (within, name) => within.getByRole("link", { name, exact: true });
export const panel = (page, name) => page.getByRole("region", { name, exact: true });
export const rows = (page) => page.locator("tbody tr");

export async function confirm(page, verb, subject) {
  await button(page, `${verb} ${subject}`).click();
  await button(page.getByRole("dialog"), verb).click();
  await page.getByRole("dialog").waitFor({ state: "hidden" });
}
