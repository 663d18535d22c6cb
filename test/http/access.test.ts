import { Ajv2020 } from "ajv/dist/2020.js";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ROUTES } from "../../src/http/routes/index.js";
import { ROLES } from "../../src/protocol/access.js";
import { TOPICS } from "../../src/protocol/events.js";
import { deploy, TASKS } from "../producers/support.js";
import { TestCluster } from "../support/cluster.js";
import { ROOT } from "../support/processes.js";
import { until } from "../support/waiting.js";
import { call, listen, serve, TENANTS, tokenFor } from "./support.js";

const cluster = new TestCluster({}, true);
const tokens = {};
const responses = [];
let holder, url, driver, job, task, run;

const lineOf = ({ method, path }) => `${method} ${path}`;
const filled = (route) => lineOf(route).replace(/:\w+/g, "x");

/** Through the replica that holds nothing. */
async function as(name, line, options = {}) {
  const response = await call(url, line, { token: tokens[name], ...options });
  responses.push(response.text);
  return response;
}

beforeAll(async () => {
  holder = await serve(cluster, { flags: ["--config", cluster.write("queues.yaml", TENANTS), "--log-level", "debug"] });
  await cluster.holder();
  [url] = await Promise.all([serve(cluster, { flags: ["--log-level", "debug"] }), cluster.addNode({ cpus: 2 })]);
  const people = { view: "view", submit: "submit", admin: "admin", alice: "submit", bob: "submit", chief: "submit" };
  for (const [user, role] of Object.entries(people)) tokens[user] = (await tokenFor(cluster, user, role)).token;
  tokens.carol = (await tokenFor(cluster, "carol", "submit", ["reds"])).token;
  driver = cluster.heddle(["run", `${ROOT}test/http/program.ts`, "alice", "red"]);
  await deploy(cluster, "private-work", TASKS, "--queue", "red", "--user", "alice");
  [, task] = await driver.printed(/waiting (\S+)/);
  job = (await until(async () => (await as("alice", `GET /api/explain/${task}`)).json.job)) as string;
  await as("alice", "POST /api/submit?wait=30s", { body: { deployment: "private-work", key: "k", task: "echo" } });
  run = (await as("alice", "GET /api/runs?key=k")).json.rows[0].id;
});
afterAll(() => cluster.stop());

/** By route, the requests that name something of alice's. */
function alices() {
  const withJob = ROUTES.filter(({ input, path }) => input.shape?.job && !path.includes(":"));
  return {
    ...Object.fromEntries(withJob.map((route) => [lineOf(route), [[`${lineOf(route)}?job=${job}`]]])),
    "GET /api/jobs/:id": [[`GET /api/jobs/${job}`]],
    "GET /api/jobs/:id/trace": [[`GET /api/jobs/${job}/trace`]],
    "GET /api/explain/:id": [[`GET /api/explain/${task}`]],
    "GET /api/history/:topic": TOPICS.map((topic) => [`GET /api/history/${topic}?job=${job}`]),
    "GET /api/events/:topic": TOPICS.map((topic) => [`GET /api/events/${topic}?job=${job}`]),
    "POST /api/cancel/:id": [[`POST /api/cancel/${job}`], [`POST /api/cancel/${task}`]],
    "GET /api/runs/:id": [[`GET /api/runs/${run}`]],
    "POST /api/runs/:id/retry": [[`POST /api/runs/${run}/retry`, { body: { force: true } }]],
    "POST /api/runs/:id/cancel": [[`POST /api/runs/${run}/cancel`]],
    "POST /api/retry": [["POST /api/retry", { body: { job } }]],
    "POST /api/deployments/:name/pause": [["POST /api/deployments/private-work/pause"]],
    "POST /api/submit": [["POST /api/submit", { body: { deployment: "private-work", key: "k", task: "echo" } }]],
    "GET /api/follow/:deployment/:key": [["GET /api/follow/private-work/k"], ["GET /api/follow/private-work/no"]],
    "GET /api/results/:deployment/:key": [["GET /api/results/private-work/k"], ["GET /api/results/private-work/no"]],
  };
}

test("every route but the probes refuses a caller with no token, a wrong one, or too low a role", async () => {
  expect(ROUTES.filter(({ role }) => !role).map(lineOf)).toEqual(["GET /healthz", "GET /readyz"]);
  for (const route of ROUTES) {
    const line = filled(route);
    expect((await as("nobody", line)).status, line).toBe(route.role ? 401 : 200);
    if (!route.role) continue;
    expect((await as("nobody", line, { token: `${tokens.admin}x` })).status, line).toBe(401);
    for (const role of ROLES.slice(0, ROLES.indexOf(route.role)))
      expect(await as(role, line), line).toMatchObject({
        status: 403,
        message: expect.stringMatching(/needs the role/),
      });
    if (route.method !== "GET") expect(route.role, line).not.toBe("view");
  }
});

test("every route that names a job, a task or a key refuses another tenant", async () => {
  const cases = alices();
  const naming = ROUTES.filter(
    ({ role, path, input, body }) =>
      role !== "admin" && (path.includes(":") || body || input.shape?.job || input.shape?.id),
  );
  expect(Object.keys(cases).sort(), "a new route needs a case in alices()").toEqual(naming.map(lineOf).sort());
  for (const [line, options] of Object.values(cases).flat())
    expect(await as("bob", line, options), line).toMatchObject({ status: 403, message: expect.stringMatching(/acl/) });
});

test("no list, history or live event shows another tenant's work", async () => {
  const lines = [
    ...ROUTES.filter(({ method, path, role }) => method === "GET" && role === "view" && !path.includes(":")).map(
      lineOf,
    ),
    ...TOPICS.flatMap((topic) => ["", `?id=${task}`, "?node=node-1"].map((by) => `GET /api/history/${topic}${by}`)),
  ];
  const trace = new RegExp(`private|alice|${job.replace(".", "\\.")}\\b`);
  await until(async () => (await as("carol", "GET /api/executors")).json.rows.length > 0);
  const shown = [];
  for (const line of lines) {
    expect((await as("bob", line)).text, line).not.toMatch(trace);
    if (trace.test((await as("carol", line)).text)) shown.push(line.slice("GET /api/".length));
  }
  const topics = ["jobs", "actors", "executors", "tasks", "errors", "logs"];
  const lists = [
    "status",
    "jobs",
    "tasks",
    "objects",
    "executors",
    "actors",
    "groups",
    "deployments",
    "timeline",
    "runs",
    "failures",
  ];
  expect(shown).toEqual(expect.arrayContaining([...lists, ...topics.map((topic) => `history/${topic}`)]));

  const look = async (topic) => {
    const path = `/api/events/${topic}?after=0`;
    const [bob, carol] = [
      await listen(url, path, { token: tokens.bob }),
      await listen(url, path, { token: tokens.carol }),
    ];
    await until(() => carol.events.length > 0);
    return { bob, carol };
  };
  for (const { bob, carol } of await Promise.all(topics.map(look))) {
    await until(() => Number(bob.lastId) >= carol.events[0].cursor);
    expect([bob.events, carol.notices]).toEqual([[], []]);
  }
});

test("each answer has the schema that the OpenAPI document gives it, on the holder and on another replica", async () => {
  const { json: document } = await as("view", "GET /api/openapi.json");
  const ajv = new Ajv2020({ strict: false });
  const cases = {
    ...alices(),
    "GET /api/nodes/:name/logs": [["GET /api/nodes/node-1/logs"]],
    "GET /api/dead-letters/:id": [],
  };
  let checked = 0;
  for (const route of ROUTES) {
    const { responses, parameters } = document.paths[route.path.replace(/:(\w+)/g, "{$1}")][route.method.toLowerCase()];
    expect(parameters.filter((each) => each.in === "path")).toHaveLength(route.path.split(":").length - 1);
    const schema = responses[200].content?.["application/json"]?.schema;
    if (!schema || route.method !== "GET") continue;
    const validate = ajv.compile({ ...schema, components: document.components });
    const requests = route.path.includes(":") ? cases[lineOf(route)] : [[lineOf(route)]];
    for (const [line] of requests.filter(([each]) => !each.endsWith("/no"))) {
      for (const base of [holder, url]) {
        const { json, text } = await call(base, line, { token: tokens.admin });
        expect(validate(json) || validate.errors, `${line}: ${text}`).toBe(true);
        checked++;
      }
    }
  }
  expect(checked).toBeGreaterThan(40);
});

test("a foreign Host or origin is refused even with a token, and a link to a page is not", async () => {
  const link = { "sec-fetch-site": "cross-site", "sec-fetch-dest": "document", accept: "text/html" };
  const foreign = [
    { host: "elsewhere.example" },
    { host: "127.0.0.1.elsewhere.example" },
    { origin: "https://elsewhere.example" },
    { origin: "http://127.0.0.1:1" },
    { origin: "null" },
    { "sec-fetch-site": "same-site" },
    link,
  ];
  for (const headers of foreign) {
    for (const line of ["GET /api/status", `POST /api/cancel/${job}`, "GET /healthz"]) {
      const response = await as("admin", line, { headers });
      expect(response.status, JSON.stringify(headers)).toBe(403);
      expect(Object.keys(response.headers).join()).not.toContain("access-control");
    }
  }
  const own = await as("admin", "GET /api/me", { headers: { origin: "http://localhost:8", host: "localhost:8" } });
  expect(own).toMatchObject({ status: 200, headers: { "x-content-type-options": "nosniff" } });
  const page = await as("nobody", `GET /jobs/${job}`, { headers: link });
  expect([401, 403]).not.toContain(page.status);
  expect(page.headers["content-security-policy"]).toMatch(/^default-src 'self';.*frame-ancestors 'none'$/);
  expect((await as("nobody", "GET /", { headers: { ...link, "sec-fetch-dest": "iframe" } })).status).toBe(403);
  const form = { body: "{}", headers: { "content-type": "text/plain" } };
  expect((await as("admin", `POST /api/cancel/${job}`, form)).status).toBe(415);
});

test("an administrator reads a node's logs, and cannot restart it while it has work", async () => {
  expect((await as("admin", "GET /api/nodes/node-1/logs")).text).toContain("private <b>line</b>");
  expect((await as("admin", "GET /api/nodes/node-1/logs?executor=1")).status).toBe(404);
  expect((await as("admin", "GET /api/nodes/absent/logs")).message).toMatch(/No node is named "absent"/);
  expect((await as("admin", "POST /api/nodes/node-1/restart")).status).toBe(409);
  expect((await as("admin", "POST /api/nodes/node-1/drain?undo=true")).message).toMatch(/^undo: .*JSON body/);
});

test("whoever may submit to a queue cannot cancel others' jobs there, and its administrator can", async () => {
  expect((await as("carol", `POST /api/cancel/${job}`)).status).toBe(403);
  expect((await as("chief", `POST /api/cancel/${job}`)).json).toEqual({ cancelled: true });
  await driver.ended;
  await until(async () => (await as("alice", `GET /api/jobs/${job}`)).json.state === "ended");
  for (const line of [`GET /api/jobs/${job}`, `GET /api/explain/${task}`, `GET /api/history/logs?job=${job}`])
    expect((await as("bob", line)).status, line).toBe(403);
  await until(async () => (await as("admin", "POST /api/nodes/node-1/restart")).status === 200);
});

test("no password and no token is in a log, a response or Redis", async () => {
  const { redisUrl, amqpUrl, s3 } = cluster.settings;
  const passwords = [new URL(redisUrl).password, new URL(amqpUrl).password, s3.credentials.secretAccessKey];
  for (const route of ROUTES.filter(({ method }) => method === "GET")) await as("admin", filled(route));
  const READ = {
    string: ["get"],
    hash: ["hgetall"],
    set: ["smembers"],
    list: ["lrange", 0, -1],
    zset: ["zrange", 0, -1],
    stream: ["xrange", "-", "+"],
  };
  const stored = [];
  for (const key of await cluster.keys()) {
    const [command = "get", ...rest] = READ[await cluster.redis.type(key)] ?? [];
    stored.push(key, JSON.stringify(await cluster.redis.call(command, key, ...rest)));
  }
  const logs = [...cluster.schedulers, ...cluster.nodes].map(({ stdout, stderr }) => stdout + stderr);
  const all = [...responses, ...stored, ...logs].join("\n");
  expect(stored.join()).toContain("carol");
  expect([...passwords, ...Object.values(tokens)].filter((secret) => all.includes(secret))).toEqual([]);
});
