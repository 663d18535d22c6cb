import { once } from "node:events";
import { connect, createServer } from "node:net";
import { afterAll, beforeAll, expect, inject, test } from "vitest";
import { TestCluster } from "../support/cluster.js";
import { expectRefusal, IMPORTS, project, run } from "../support/project.js";

const PASSWORD = "hunter2-hunter2";
let cluster, server, socket;

beforeAll(async () => {
  cluster = new TestCluster();
  // The local port of an open connection refuses connections, and nobody else can take it meanwhile.
  server = createServer((peer) => peer.on("error", () => {})).listen(0, "127.0.0.1");
  await once(server, "listening");
  socket = connect({ port: server.address().port, host: "127.0.0.1", localAddress: "127.0.0.1" });
  await once(socket, "connect");
});
afterAll(() => (socket.destroy(), server.close(), cluster.stop()));

test.each([
  ["frobnicate", /unknown command 'frobnicate'/],
  ["status --jsno", /unknown option '--jsno'.*--json/],
  ["run", /missing.*file/],
  ["run absent.ts", /no file absent\.ts/],
  ["run notes.txt", /notes\.txt.*TypeScript and JavaScript/],
  ["run --cpus -1 a.ts", /--cpus.*"-1"/],
  ["scheduler --algorithm clever", /clever.*locality, naive/],
  ["node --resource gpu", /--resource.*gpu=2/],
  ["node --memory lots", /--memory.*"lots"/],
  ["up --nodes many", /--nodes.*"many"/],
  ["up -- no-such-program", /"no-such-program"/],
  ["status", /HEDDLE_REDIS_URL is not set/],
])("heddle %s", async (command, message) => {
  await expectRefusal(project({ "notes.txt": "" }).heddle(command.split(" ")), message);
});

test.each([
  [`task("t", () => 1, { cpu: -1 });`, /"cpu" of task "t".*-1/],
  [`task("t", () => 1, { retrys: 1 });`, /Unknown option "retrys"/],
  [`main(() => {}, { transprot: "direct" });`, /Unknown option "transprot"/],
  [`main(() => {}, { transport: "pigeon" });`, /"transport".*"pigeon"/],
  [`main(() => {}, { embedded: "no" });`, /"embedded".*"no"/],
  [`import "./absent.js";`, /absent\.js/],
  [`import { nothing } from "heddle"; nothing();`, /nothing/],
])("a program with %s", async (source, message) => {
  await expectRefusal(run(source), message);
});

test.each(["a.ts", "a.js", "a.mjs", "a.cjs"])("a syntax error in %s is shown with its line", async (name) => {
  const folder = project({ [name]: "\n\nconst = 1;\n", "main.ts": `import "./${name}";` });
  for (const entry of [name, "main.ts"]) await expectRefusal(folder.heddle(["run", entry]), `at ${name}:3:`);
});

function command(name, env) {
  const folder = project({ "main.ts": `${IMPORTS} main(() => {});` });
  return folder.heddle(name === "run" ? ["run", "main.ts"] : [name], { ...cluster.env, ...env });
}

test.each(["run", "status", "check", "scheduler", "node"])("%s names a Redis that cannot be reached", async (name) => {
  const address = `127.0.0.1:${socket.localPort}`;
  const child = command(name, { HEDDLE_REDIS_URL: `redis://:${PASSWORD}@${address}` });
  expect(await expectRefusal(child, new RegExp(`Redis.*${address}`))).not.toContain(PASSWORD);
});

test("scheduler names a RabbitMQ that refuses its login", async () => {
  const url = Object.assign(new URL(inject("services").HEDDLE_AMQP_URL), { password: PASSWORD });
  const { code, stderr } = await command("scheduler", { HEDDLE_AMQP_URL: url.href }).ended;
  expect([code, stderr]).toEqual([1, expect.stringMatching(`RabbitMQ.*${url.host}.*the login was refused`)]);
  expect(stderr).not.toContain(PASSWORD);
});

test.each(["run", "check", "scheduler", "node"])("%s names an S3 that cannot be reached", async (name) => {
  const address = `127.0.0.1:${socket.localPort}`;
  const child = command(name, { HEDDLE_S3_ENDPOINT: `http://user:${PASSWORD}@${address}` });
  expect(await expectRefusal(child, new RegExp(`S3.*${address}`))).not.toContain(PASSWORD);
});

test("a wrong password or a malformed address is named and not shown", async () => {
  const redisUrl = Object.assign(new URL(cluster.env.HEDDLE_REDIS_URL), { username: "nobody", password: PASSWORD });
  for (const [env, message] of [
    [{ HEDDLE_REDIS_URL: redisUrl.href }, /Redis/],
    [{ HEDDLE_REDIS_URL: `redis//:${PASSWORD}@127.0.0.1` }, /HEDDLE_REDIS_URL must be a URL/],
    [{ AWS_SECRET_ACCESS_KEY: PASSWORD }, /S3/],
  ]) {
    expect(await expectRefusal(command("run", env), message)).not.toContain(PASSWORD);
  }
});

test("a cluster without a scheduler says how to start one", async () => {
  await expectRefusal(command("run", { HEDDLE_CONNECT_TIMEOUT: "1s" }), /No scheduler.*"heddle scheduler"/);
});

test("the history of a mistyped partition is refused", async () => {
  await expectRefusal(cluster.heddle(["history", "jobs", "--partition", "typo"]), /No partition is named "typo"/);
});
