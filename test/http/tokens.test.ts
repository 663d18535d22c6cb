import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Guard } from "../../src/http/guard.js";
import { Tokens } from "../../src/store/tokens.js";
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
  await expect(serve(cluster, { flags })).rejects.toThrow(/--http-host "0.0.0.0" is not loopback/);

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
  expect((await call(url, "GET /api/me")).status).toBe(200);

  const [again, spaced] = await Promise.all(
    [
      ["revoke", token],
      ["create", "--user", "a b"],
    ].map((args) => cluster.heddle(["token", ...args]).ended),
  );
  expect(again).toMatchObject({ code: 1, stderr: expect.not.stringContaining(token) });
  expect(spaced).toMatchObject({ code: 1, stderr: expect.stringContaining("--user must be") });
});

test("a host that is not loopback needs tokens, and stays shut when the last is revoked", async () => {
  const cluster = await bare();
  // The guard alone, so that nothing binds there.
  const source = { cluster: cluster.name, services: cluster };
  await expect(Guard.open(source, "0.0.0.0")).rejects.toThrow(/--http-host "0.0.0.0" is not loopback.*token create/);
  const { id, token } = await tokenFor(cluster, "ann", "admin");
  const guard = await Guard.open(source, "0.0.0.0");
  expect(await guard.admit(`Bearer ${token}`, "admin")).toMatchObject({ user: "ann" });
  await new Tokens(cluster.redis, cluster.name).revoke(id);
  await expect(guard.admit(undefined, "view")).rejects.toThrow(/needs a token/);
  await expect(guard.admit(`Bearer ${token}`, "view")).rejects.toThrow(/revoked/);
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
