import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Guard } from "../../src/http/access/guard.js";
import { Tokens } from "../../src/store/tokens.js";
import { SILENT } from "../../src/support/log.js";
import { deploy } from "../producers/support.js";
import { succeed } from "../support/commands.js";
import { start } from "../support/processes.js";
import { expectOutput, expectRefusal, run } from "../support/project.js";
import { ownService, startCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";
import { call, listen, serve, tokenFor } from "./support.js";

const bare = (env = {}) => startCluster({ schedulers: 0, nodes: [], env });

test("loopback is open until the first token, and a revoked one ends its live events", async () => {
  const cluster = await bare();
  const url = await serve(cluster);
  expect((await call(url, "GET /api/me")).json.role).toBe("admin");
  // The port is taken, so it could not bind there in any case.
  const flags = ["--http", new URL(url).port, "--http-host", "0.0.0.0"];
  await expect(serve(cluster, { flags })).rejects.toThrow(/tokens would travel in the clear/);
  await expect(serve(cluster, { flags: [...flags, "--http-behind-proxy"] })).rejects.toThrow(/has no tokens/);

  const token = (await succeed(cluster, "token", "create", "--user", "ann", "--group", "a", "--group", "b")).trim();
  expect(await call(url, "GET /api/me")).toMatchObject({ status: 401, headers: { "www-authenticate": "Bearer" } });
  expect((await call(url, "GET /api/me", { token })).json).toMatchObject({
    user: "ann",
    groups: ["a", "b"],
    role: "view",
  });
  const listed = await succeed(cluster, "token", "list", "--json");
  expect(listed).not.toContain(token);

  await cluster.holder();
  const reader = await listen(url, "/api/events/nodes", { token });
  await succeed(cluster, "token", "revoke", JSON.parse(listed)[0].id);
  await until(() => reader.hasEnded);
  expect(reader.notices).toMatchObject([{ event: "end", error: { message: expect.stringMatching(/revoked/) } }]);
  expect((await call(url, "GET /api/me", { token })).status).toBe(401);
  expect((await call(url, "GET /api/me")).status).toBe(401);

  const [again, spaced] = await Promise.all(
    [
      ["revoke", token],
      ["create", "--user", "a b"],
    ].map((args) => cluster.heddle(["token", ...args]).ended),
  );
  expect(again).toMatchObject({ code: 1, stderr: expect.not.stringContaining(token) });
  expect(spaced).toMatchObject({ code: 1, stderr: expect.stringContaining("--user must be") });
});

/** The guard alone, so that nothing binds to the host. */
async function guardOf(cluster, options) {
  const guard = await Guard.open({ source: { cluster: cluster.name, services: cluster }, log: SILENT, ...options });
  onTestFinished(() => guard.close());
  return guard;
}

test("a host that is not loopback needs tokens, and TLS of its own or a proxy's", async () => {
  const cluster = await bare();
  const host = "0.0.0.0";
  await expect(guardOf(cluster, { host, tls: {} })).rejects.toThrow(/"0.0.0.0" is not loopback.*token create/);
  const { token } = await tokenFor(cluster, "ann", "admin");
  await expect(guardOf(cluster, { host })).rejects.toThrow(/in the clear.*HEDDLE_HTTP_CERT.*--http-behind-proxy/);
  for (const options of [{ tls: {} }, { isBehindProxy: true }]) {
    const guard = await guardOf(cluster, { host, ...options });
    expect(await guard.admit({ authorization: `Bearer ${token}` }, "admin")).toMatchObject({ user: "ann" });
    await expect(guard.admit({}, "view")).rejects.toThrow(/needs a token/);
  }
});

test("a server that starts after the last token was revoked is guarded", async () => {
  const cluster = await bare();
  await new Tokens(cluster.redis, cluster.name).revoke((await tokenFor(cluster, "ann", "admin")).id);
  await expect((await guardOf(cluster, { host: "127.0.0.1" })).admit({}, "view")).rejects.toThrow(/needs a token/);
});

test("an emptied Redis opens neither a server that runs, nor one that starts", async () => {
  const cluster = await bare();
  const running = await guardOf(cluster, { host: "127.0.0.1" });
  expect(await running.admit({}, "admin")).toMatchObject({ role: "admin" });
  await tokenFor(cluster, "ann", "admin");
  await eventually(() => cluster.blobs()).toEqual([`${cluster.name}/guarded`]);
  await cluster.redis.unlink(await cluster.keys());
  for (const guard of [running, await guardOf(cluster, { host: "127.0.0.1" })])
    await expect(guard.admit({}, "view")).rejects.toThrow(/needs a token/);
});

test("a proxy's callers need a token even before the first is made", async () => {
  const cluster = await bare();
  const [direct, proxied] = await Promise.all([serve(cluster), serve(cluster, { flags: ["--http-behind-proxy"] })]);
  expect((await call(proxied, "GET /api/me")).status).toBe(401);
  for (const name of ["X-Forwarded-For", "Forwarded", "X-Real-IP", "Via"])
    expect((await call(direct, "GET /api/me", { headers: { [name]: "client" } })).status, name).toBe(401);
});

test("with no tenant file a token submits to any deployment, and sees only its own user's jobs and answers", async () => {
  const cluster = await bare();
  const url = await serve(cluster);
  await Promise.all([cluster.addNode(), deploy(cluster, "app", undefined, "--user", "owner")]);
  const as = async (user, line, body = undefined) =>
    call(url, line, { token: (await tokenFor(cluster, user, "submit")).token, body });
  const message = { deployment: "app", key: "k", task: "echo", args: ["ann's"] };
  const answer = await as("ann", "POST /api/submit?wait=30s", message);
  expect(answer.json).toMatchObject({ ok: true });
  for (const user of ["ann", "owner"]) expect((await as(user, "GET /api/results/app/k")).json).toEqual(answer.json);
  expect((await as("bob", "GET /api/results/app/k")).status).toBe(403);
  expect((await as("bob", "POST /api/submit", message)).message).toMatch(/^key: "k" has been used by another user/);
  for (const list of ["jobs", "history/tasks"]) {
    expect((await as("owner", `GET /api/${list}`)).json.rows).not.toEqual([]);
    expect((await as("bob", `GET /api/${list}`)).json.rows).toEqual([]);
  }
});

test("while Redis is away a replica is alive, not ready, and lets nobody in", async () => {
  const redis = await ownService("redis");
  const cluster = await bare(redis.env);
  const url = await serve(cluster);
  const { token } = await tokenFor(cluster, "ann", "admin");
  expect((await call(url, "GET /readyz")).status).toBe(200);
  await redis.stop();
  await eventually(async () => (await call(url, "GET /readyz")).status).toBe(503);
  expect((await call(url, "GET /healthz")).status).toBe(200);
  const refusals = [await call(url, "GET /api/me"), await call(url, "GET /api/me", { token })];
  expect(refusals.map(({ status }) => status)).toEqual([503, 503]);
  expect(JSON.stringify([refusals, cluster.schedulers[0].stderr])).not.toContain(
    new URL(cluster.settings.redisUrl).password,
  );
});

test("with a certificate and its key it serves HTTPS", async () => {
  const cluster = await bare();
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(cluster.dir, name));
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1".split(" ");
  expect(await start("openssl", [...request, "-out", cert, "-keyout", key]).ended).toMatchObject({ code: 0 });
  const url = await serve(cluster, { env: { HEDDLE_HTTP_CERT: cert, HEDDLE_HTTP_KEY: key } });
  expect(url).toMatch(/^https:/);
  expect((await call(url, "GET /api/me", { ca: readFileSync(cert) })).status).toBe(200);
  await expect(serve(cluster, { env: { HEDDLE_HTTP_CERT: cert } })).rejects.toThrow(/set HEDDLE_HTTP_KEY too/);
});

test("a program has the user of HEDDLE_TOKEN, unless it names one", async () => {
  const cluster = await bare();
  await cluster.addScheduler();
  const [token, viewer] = await Promise.all(["submit", "view"].map((role) => tokenFor(cluster, "ann", role)));
  const runWith = (HEDDLE_TOKEN, options = "{}") =>
    run(
      `main(async () => console.log((await status()).jobs[0].user), ${options});`,
      {},
      { ...cluster.env, HEDDLE_TOKEN },
    );
  await expectOutput(runWith(token.token), "ann\n");
  await expectOutput(runWith(token.token, `{ user: "bob" }`), "bob\n");
  await expectRefusal(runWith(viewer.token), /HEDDLE_TOKEN may only view/);
  expect(await expectRefusal(runWith("heddle_gone"), /HEDDLE_TOKEN is unknown/)).not.toContain("heddle_gone");
});
