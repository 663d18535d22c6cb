import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { outputOf } from "../support/commands.js";
import { linesOf } from "../support/files.js";
import { project } from "../support/project.js";
import { until } from "../support/waiting.js";

const APP = `
import { randomBytes } from "node:crypto";
import { appendFileSync } from "node:fs";
import { get, kv, lookup, main, receive, step, task, workflow } from "heddle";

const log = process.env.LOG;
const size = task("size", (bytes) => bytes.length);
const flow = workflow("flow", async (count, bytes) => {
  for (let index = 0; index < count; index++) await step("note", () => appendFileSync(log, index + "\\n"));
  return [bytes.length, await receive("go")];
});
const [command, count] = process.argv.slice(2);
const commands = {
  plain: () => get(size.remote("abc")),
  submit: () => flow.submit([Number(count), new Uint8Array(300_000)], { key: "k" }).then(() => "stored"),
  await: async () => (console.log(await commands.submit()), get(await lookup("k"))),
  async fill() {
    for (let index = 0; ; index++) await kv.set("k" + index, randomBytes(50_000)), console.log(index);
  },
  count: async () => (await kv.keys()).length,
};
main(async () => console.log(JSON.stringify(await commands[command]())));
`;

function app() {
  const folder = project({ "app.mjs": APP }).link();
  const env = { HEDDLE_PERSIST: "", LOG: join(folder.cwd, "log") };
  return {
    folder: join(folder.cwd, ".heddle"),
    notes: () => linesOf(env.LOG),
    launch: folder.start,
    run: (...args) => folder.node(["app.mjs", ...args], env),
    runWith: (persist) => folder.node(["app.mjs", "submit", "0"], { ...env, HEDDLE_PERSIST: persist }),
    command: (...args) => outputOf(folder.heddle(args, env)),
  };
}

test("a run survives kill -9 at any step, and the commands reach it", async () => {
  const { run, notes, command } = app();
  const marks = [0, 100, 300, 500];
  for (const mark of marks) {
    const program = run("await", "800");
    await program.printed("stored");
    await until(() => notes().length >= mark);
    await program.kill();
  }
  const program = run("await", "800");
  await program.printed("stored");
  await until(async () => /flow +delayed|delayed +flow/.test(await command("list", "tasks")));
  expect(JSON.parse(await command("status", "--json")).tasks.waiting).toBe(1);
  await command("send", "k", "go", "[1]");
  expect(await outputOf(program)).toContain("[300000,[1]]");
  expect(new Set(notes()).size).toBe(800);
  // Each kill may repeat the step that was under way.
  expect(notes().length).toBeLessThanOrEqual(800 + marks.length);
});

test("work that is unfinished at the end of its program is kept, and a second process is refused", async () => {
  const { run, command, folder } = app();
  expect((await run("submit", "1").ended).stderr).toContain(`Unfinished work (1 task) is kept in ${folder}`);
  const holder = run("await", "1");
  await holder.printed("stored");
  const [second, plain] = await Promise.all([run("submit", "1").ended, run("plain").ended]);
  expect([second.code, second.stderr]).toEqual([
    1,
    expect.stringMatching(/another process has the kept work .*"persist"/),
  ]);
  expect(plain).toMatchObject({ code: 0, stdout: "3\n" });
  await command("send", "k", "go", "late");
  expect(await outputOf(holder)).toContain('[300000,"late"]');
});

test("a full disk ends the program with the cause, and loses nothing that was acknowledged", async () => {
  const { run, launch } = app();
  const filling = launch("sh", ["-c", 'ulimit -f 8000; HEDDLE_PERSIST= exec "$0" app.mjs fill', process.execPath]);
  const { code, stdout, stderr } = await filling.ended;
  expect([code, stderr]).toEqual([1, expect.stringMatching(/cannot write to .*\.heddle.*free some space/)]);
  const acknowledged = stdout.trim().split("\n").length;
  expect(acknowledged).toBeGreaterThan(10);
  expect(await outputOf(run("count"))).toBe(`${acknowledged}\n`);
});

test("a program that keeps nothing writes nothing, and neither does one with persist off", async () => {
  const { run, runWith, folder } = app();
  await outputOf(run("plain"));
  await outputOf(runWith("false"));
  expect(existsSync(folder)).toBe(false);
  await outputOf(runWith("elsewhere"));
  expect(readdirSync(join(folder, "../elsewhere"))).toEqual(["default"]);
});
