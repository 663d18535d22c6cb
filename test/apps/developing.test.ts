import { renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { json } from "../support/commands.js";
import { fill } from "../support/files.js";
import { HEDDLE, isGone, processTree } from "../support/processes.js";
import { expectOutput, expectRefusal, project } from "../support/project.js";
import { startCluster } from "../support/scene.js";
import { eventually, outlast, until } from "../support/waiting.js";

const PROGRAM = `import { get, main, task } from "heddle";
import { word } from "./lib/word.js";
const say = task("say", () => word + " " + process.env.NAME);
await main(async () => {
  console.log("said", await get(say.remote()), process.argv.slice(2).join());
  if (word === "stays") await new Promise(() => setInterval(() => {}, 1000));
});`;
const wordIs = (word) => ({ "lib/word.ts": `export const word: string = "${word}";` });

test("--env-file gives tasks its variables: a later file wins, and the environment over both", async () => {
  const folder = project({
    "main.ts": PROGRAM,
    ...wordIs("hello"),
    ".env": "\ufeffNAME=first\r\n",
    ".env.local": '# mine\nexport NAME="second one"',
  });
  const run = (files, env) => folder.heddle(["run", ...files.flatMap((file) => ["--env-file", file]), "main.ts"], env);
  await Promise.all([
    expectOutput(run([".env"]), "said hello first \n"),
    expectOutput(run([".env", ".env.local"]), "said hello second one \n"),
    expectOutput(run([".env"], { NAME: "set" }), "said hello set \n"),
  ]);
});

test("--watch runs a program again after each change, also of a broken or a running one", async () => {
  const folder = project({ "main.ts": PROGRAM, ...wordIs("one"), ".env": "NAME=ann" });
  const watching = folder.heddle(["run", "--watch", "--env-file", ".env", "main.ts", "--watch"]);
  await watching.printed("said one ann --watch");
  fill(folder.cwd, { "lib/word.ts": `export { word } from "./new.js";` });
  await watching.printed("It has failed");
  fill(folder.cwd, { "lib/new.ts": `export const word = "stays";` });
  await watching.printed("said stays ann");
  writeFileSync(join(folder.cwd, "saving"), "NAME=bob");
  renameSync(join(folder.cwd, "saving"), join(folder.cwd, ".env"));
  await watching.printed("said stays bob");
  const processes = processTree(watching.pid);
  expect((await watching.kill("SIGINT")).code).toBe(130);
  await until(() => processes.every(isGone));
});

test("deploy --watch deploys each change", async () => {
  const cluster = await startCluster({ nodes: [] });
  const tasks = (name) => ({ "tasks.ts": `import { task } from "heddle"; task("${name}", () => 1);` });
  const { cwd } = project(tasks("first"));
  const watching = cluster.heddle(["deploy", "--watch", join(cwd, "tasks.ts"), "--name", "app"]);
  onTestFinished(() => watching.kill("SIGTERM"));
  await watching.printed(/Deployed app.*first/);
  fill(cwd, tasks("second"));
  await watching.printed(/Deployed app.*second/);
  expect((await json(cluster, "list", "deployments"))[0].versions).toHaveLength(2);
});

test("--inspect stops at a breakpoint in a task, and no timeout runs meanwhile", async () => {
  const folder = project({
    "main.ts": `import { get, main, task } from "heddle";
      const slow = task("slow", async (secret: number) => {
        debugger;
        await new Promise((resolve) => setTimeout(resolve, 5));
        return secret + 1;
      }, { timeout: "1s", retries: 0 });
      await main(async () => console.log(await get(slow.remote(41), { timeout: "1500ms" })));`,
  });
  const program = folder.heddle(["run", "--inspect", "main.ts"], { NODE_OPTIONS: "--inspect-port=0" });
  const socket = new WebSocket((await program.printed(/ws:\/\/127\.0\.0\.1\S+/))[0]);
  const heard = [];
  await new Promise((resolve) => socket.on("message", (text) => heard.push(JSON.parse(text))).on("open", resolve));
  const say = (id, method, params = {}) => socket.send(JSON.stringify({ id, method, params }));
  say(1, "Debugger.enable");
  say(2, "Runtime.runIfWaitingForDebugger");
  const [{ callFrameId, location }] = (await until(() => heard.find(({ method }) => method === "Debugger.paused")))
    .params.callFrames;
  expect(heard.find(({ params }) => params?.scriptId === location.scriptId).params).toMatchObject({
    url: expect.stringContaining("main.ts"),
    sourceMapURL: expect.stringContaining("data:"),
  });
  say(3, "Debugger.evaluateOnCallFrame", { callFrameId, expression: "secret" });
  await eventually(() => heard.find(({ id }) => id === 3)?.result.result.value).toBe(41);
  await outlast(2000);
  say(4, "Debugger.resume");
  await program.printed(/^42$/m);
  socket.close();
  expect((await program.ended).code).toBe(0);
});

test("on Windows, a command and a program say at once that it needs WSL", async () => {
  const folder = project({
    "windows.cjs": `Object.defineProperty(process, "platform", { value: "win32" });`,
    "main.mjs": `import { main } from "heddle"; await main(() => {});`,
  }).link();
  for (const args of [[HEDDLE, "status"], ["main.mjs"]])
    await expectRefusal(folder.node(["--require", "./windows.cjs", ...args]), /On Windows, heddle needs WSL/);
});
