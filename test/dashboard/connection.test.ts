import { readFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:https";
import { wait } from "heddle";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { succeed } from "../support/commands.js";
import { drive, startCluster } from "../support/scene.js";
import { launchChromium } from "./chromium.js";
import { button, confirm, link, panel, rows, serve, textOf, visit } from "./support.js";
import { tokenFor } from "../http/support.js";
import { makeCertificates } from "../support/certificates.js";
import { migrate } from "./tasks.js";

let browser;
beforeAll(async () => void (browser = await launchChromium()));
afterAll(() => browser?.close());

test("it keeps what it knew while the replica is away, and says when no replica holds a partition", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const { url, port, replica } = await serve(cluster);
  const page = await visit(browser, url);
  const main = page.getByRole("main");
  await textOf(main).toMatch(/No nodes .* No jobs are running/);

  await replica.kill();
  await textOf(main).toMatch(/^Disconnected .* This is how things stood .* No nodes/);

  // A lock that names nobody keeps the new replica from taking the partition.
  const lock = `${cluster.name}:{default}:lock`;
  await cluster.redis.set(lock, "");
  await serve(cluster, [], port);
  await textOf(main).toMatch(/^No replica holds partition default/);

  await cluster.redis.del(lock);
  await textOf(main).toMatch(/^Overview .* Partitions held 1 of 1/);
});

test("it asks for a token, keeps it out of URLs, and offers only what the role may do", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [] });
  const { url } = await serve(cluster);
  const create = async (role) =>
    JSON.parse(await succeed(cluster, "token", "create", "--user", "ann", "--role", role, "--json"));
  const [viewer, submitter] = await Promise.all([
    create("view"),
    create("submit"),
    cluster.addNode(),
    drive(cluster, { name: "own", user: "ann" }),
  ]);
  const page = await visit(browser, `${url}/jobs`);
  const urls = [];
  page.on("request", (sent) => urls.push(sent.url()));
  const signIn = async (token) => {
    await page.getByLabel("Token").fill(token);
    await Promise.all([page.waitForEvent("load"), button(page, "Sign in").click()]);
  };

  await signIn("wrong");
  await textOf(page.getByRole("main")).toContain("did not accept that token");

  await signIn(viewer.token);
  await textOf(rows(page)).toMatch(/^own/);
  expect(await rows(page).getByRole("button").count()).toBe(0);
  await button(page, "Sign out").click();

  await signIn(submitter.token);
  await button(page, "Cancel job own").waitFor();
  await link(page, "Nodes").click();
  await textOf(rows(page)).toMatch(/^node-1/);
  expect(await rows(page).getByRole("button").count()).toBe(0);
  expect(await link(page, "Dead letters").count()).toBe(0);
  expect(urls.join() + (await page.evaluate(() => JSON.stringify(localStorage)))).not.toContain(submitter.token);

  await succeed(cluster, "token", "revoke", submitter.id);
  await button(page, "Sign in").waitFor();
});

test("behind a proxy with HTTPS, it signs in and retries a run of another partition, which the history has forgotten", async () => {
  const cluster = await startCluster({ schedulers: 0, nodes: [], env: { HEDDLE_TASK_EVENTS: "0" } });
  const { token } = await tokenFor(cluster, "ann", "admin");
  const [{ url }, { server }] = await Promise.all([
    serve(cluster, ["--http-behind-proxy"]),
    makeCertificates(cluster.dir),
  ]);
  const tls = { cert: readFileSync(server.certFile), key: readFileSync(server.keyFile) };
  const proxy = createServer(tls, (incoming, outgoing) => {
    const options = { method: incoming.method, headers: { ...incoming.headers, "x-forwarded-proto": "https" } };
    const pass = (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    incoming.pipe(request(url + incoming.url, options, pass).on("error", () => outgoing.destroy()));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => proxy.close().closeAllConnections());
  await Promise.all([cluster.addNode({ flags: ["--partition", "east"] }), drive(cluster, { partition: "east" })]);
  await wait([await migrate.submit(["db/bad"], { key: "east-1" })]);

  const page = await visit(browser, `https://127.0.0.1:${proxy.address().port}/runs?key=east`);
  await textOf(page.getByRole("main")).toContain("heddle token create");
  await page.getByLabel("Token").fill(token);
  await button(page, "Sign in").click();
  await link(page, "east-1").click();
  await textOf(panel(page, "Tasks")).toMatch(/failed on node-1 .*no such table/);
  await confirm(page, "Retry", "run east-1");
  await link(page, "all runs").click();
  await textOf(rows(page)).toMatch(/^(east-1 migrate failed .*){2}$/);
});
