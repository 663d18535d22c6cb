import { expect, onTestFinished, test } from "vitest";
import { launchChromium } from "../dashboard/chromium.js";
import { button, textOf, visit } from "../dashboard/support.js";
import { call, listen, urlOf } from "../http/support.js";
import { heddle, isGone, processTree } from "../support/processes.js";
import { range } from "../support/range.js";
import { startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";

async function serve(start, name) {
  const server = start(["run", `examples/${name}/server.ts`, "0"]);
  onTestFinished(() => server.kill());
  return { server, url: await urlOf(server) };
}

test("a page of the Fastify server gets every token once across a reload, and the server shuts down cleanly", async () => {
  const [{ server, url }, browser] = await Promise.all([serve(heddle, "fastify"), launchChromium()]);
  onTestFinished(() => browser.close());
  const page = await visit(browser, url);
  await button(page, "Tell").click();
  await page.getByText("loom1 ").waitFor();
  await page.reload();
  await textOf(page.getByRole("status")).toBe("Done.");
  await textOf(page.locator("#story")).toBe(
    range(60)
      .map((index) => `loom${index + 1}`)
      .join(" "),
  );

  const story = async (body) => listen(url, `/stories/${(await call(url, "POST /stories", { body })).json.key}`);
  const open = await story({ topic: "long", words: 1000 });
  await eventually(() => open.events[0]).toBe("long1 ");
  const processes = processTree(server.pid);
  expect((await server.kill("SIGTERM")).code).toBe(0);
  await until(() => open.hasEnded && processes.every(isGone));
});

test("the NestJS server's task has its injected services on a node, and answers its last request before it ends", async () => {
  const cluster = await startCluster();
  const { server, url } = await serve((args) => cluster.heddle(args), "nest");
  const answer = fetch(`${url}/invoices/DE/100`, { headers: { connection: "close" } });
  await server.printed("Rendering an invoice.");
  const ended = server.kill("SIGTERM");
  expect(await (await answer).text()).toBe("Total: 119.00");
  expect((await ended).stderr).toBe("");
  expect((await cluster.status()).jobs).toEqual([]);
});
