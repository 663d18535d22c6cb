import { chmodSync, mkdirSync, symlinkSync, truncateSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { expectOutput, expectRefusal, IMPORTS, project } from "../support/project.js";

const TASKS = `${IMPORTS}\ntask("one", () => 1);`;
const dryRun = (app, ...flags) => app.heddle(["deploy", "tasks.ts", "--name", "a", "--dry-run", "--json", ...flags]);

test("tasks and programs find the variables and the listed files, and stacks keep their lines", async () => {
  const app = project({
    "data/été 1.txt": "summer",
    "bin/tool": `#!/bin/sh\necho "tool $MODE"`,
    "bin/unlisted": "",
    "main.ts": `${IMPORTS}
      import { execFileSync } from "node:child_process";
      import { readdirSync, readFileSync } from "node:fs";
      import { program } from "heddle";
      const look = task("look", () => [readdirSync(".", { recursive: true }).sort(), readFileSync("data/link"), execFileSync("bin/tool")].join("|"));
      const fail = task("fail", () => { throw new Error("here"); });
      main(async () => {
        process.stdout.write(await get(look.remote()));
        process.stdout.write(await get(program({ argv: ["sh", "-c", '"$HEDDLE_FILES/bin/tool"'] }).stdout));
        await get(fail.remote()).catch(({ cause }) => console.log(/main\\.ts:\\d+/.exec(cause.stack)[0]));
      }, { runtimeEnv: { env: { MODE: "$(x); */ é" }, files: ["./data/", "data/link", "bin/tool"] } });`,
  });
  chmodSync(join(app.cwd, "bin/tool"), 0o700);
  mkdirSync(join(app.cwd, "data/empty"));
  symlinkSync("été 1.txt", join(app.cwd, "data/link"));
  const listing = "bin,bin/tool,data,data/empty,data/link,data/été 1.txt";
  await expectOutput(app.heddle(["run", "main.ts"]), `${listing}|summer|tool $(x); */ é\ntool $(x); */ é\nmain.ts:6\n`);
});

test("a version changes with its files' run bits, and not with their times or the order of flags", async () => {
  const app = project({ "tasks.ts": TASKS, "data/a": "a", b: "b" });
  const version = async (...flags) => JSON.parse((await dryRun(app, ...flags).ended).stdout).version;
  const first = await version("--file", "data", "--file", "b");
  for (const path of ["data", "data/a"]) utimesSync(join(app.cwd, path), 1000, 1000);
  chmodSync(join(app.cwd, "b"), 0o600);
  expect(await version("--file", "b", "--file", "data")).toBe(first);
  chmodSync(join(app.cwd, "b"), 0o700);
  expect(await version("--file", "b", "--file", "data")).not.toBe(first);
});

test("files that are missing, too large or outside the project are refused", async () => {
  const app = project({ "tasks.ts": TASKS, "data/huge": "", "links/plain": "" });
  truncateSync(join(app.cwd, "data/huge"), 2 ** 36);
  symlinkSync(app.temp, join(app.cwd, "away"));
  symlinkSync("../../temp", join(app.cwd, "links/away"));
  await expectRefusal(dryRun(app, "--file", "absent"), /runtimeEnv.files cannot be read .*absent/);
  await expectRefusal(dryRun(app, "--file", "data"), /limit of 16 MiB .* at "data\/huge"/);
  await expectRefusal(dryRun(app, "--file", "away"), /"away" .* leads outside/);
  await expectRefusal(dryRun(app, "--file", "links"), /"links\/away" .* may lead outside/);
});
