import { chmodSync, mkdirSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { create } from "tar";
import { expect, onTestFinished, test } from "vitest";
import { S3Blobs } from "../../src/store/s3/blobs.js";
import { json, outputOf, succeed } from "../support/commands.js";
import { folderWith } from "../support/files.js";
import { expectOutput, expectRefusal, IMPORTS, project, run } from "../support/project.js";
import { sharedCluster } from "../support/scene.js";
import { KEEPING_CODE } from "./support.js";

const cluster = sharedCluster(KEEPING_CODE);
const TASKS = `${IMPORTS}\ntask("one", () => 1);`;
const dryRun = (app, ...flags) => app.heddle(["deploy", "tasks.ts", "--name", "a", "--dry-run", "--json", ...flags]);

test.each([
  ["on the services", "../common/a,bin,bin/tool,data,data/empty,data/link,data/été 1.txt,main.ts"],
  ["embedded", "../common/a,bin,bin/tool,bin/unlisted,data,data/empty,data/link,data/été 1.txt,main.ts"],
])("tasks and programs find the variables and the files of the workspace, %s", async (mode, listing) => {
  const app = project({
    "package.json": `{ "workspaces": ["app"] }`,
    "common/a": "../common/a",
    "app/package.json": "{}",
    "app/data/été 1.txt": "summer",
    "app/bin/tool": `#!/bin/sh\necho "tool $MODE"`,
    "app/bin/unlisted": "",
    "app/main.ts": `${IMPORTS}
      import { execFileSync } from "node:child_process";
      import { readdirSync, readFileSync } from "node:fs";
      import { program } from "heddle";
      const names = () => readdirSync(".", { recursive: true }).filter((name) => name !== "package.json").sort();
      const look = task("look", () => [[readFileSync("../common/a"), names()], readFileSync("data/link"), execFileSync("bin/tool")].join("|"));
      const fail = task("fail", () => { throw new Error("here"); });
      main(async () => {
        process.stdout.write(await get(look.remote()));
        process.stdout.write(await get(program({ argv: ["sh", "-c", '"$HEDDLE_FILES/bin/tool"'] }).stdout));
        await get(fail.remote()).catch(({ cause }) => console.log(/app\\/main\\.ts:\\d+/.exec(cause.stack)[0]));
      }, { runtimeEnv: { env: { MODE: "$(x); */ é" }, files: ["./data/", "data/link", "bin/tool", "../common"] } });`,
  });
  const cwd = join(app.cwd, "app");
  chmodSync(join(cwd, "bin/tool"), 0o700);
  mkdirSync(join(cwd, "data/empty"));
  symlinkSync("été 1.txt", join(cwd, "data/link"));
  const child = cluster.heddle(["run", "main.ts"], {
    cwd,
    env: mode === "embedded" ? { HEDDLE_REDIS_URL: "" } : {},
  });
  await expectOutput(child, `${listing}|summer|tool $(x); */ é\ntool $(x); */ é\napp/main.ts:7\n`);
});

test("a version changes with its files' run bits, and not with the order of flags", async () => {
  const app = project({ "tasks.ts": TASKS, "data/a": "a", b: "b" });
  const version = async (...flags) => JSON.parse((await dryRun(app, ...flags).ended).stdout).version;
  const first = await version("--file", "data", "--file", "b");
  expect(await version("--file", "b", "--file", "data")).toBe(first);
  chmodSync(join(app.cwd, "b"), 0o700);
  expect(await version("--file", "b", "--file", "data")).not.toBe(first);
});

test("files that are missing, too large or outside the workspace are refused", async () => {
  const app = project({ "tasks.ts": TASKS, "data/huge": "" });
  truncateSync(join(app.cwd, "data/huge"), 2 ** 36);
  symlinkSync(app.temp, join(app.cwd, "away"));
  await expectRefusal(dryRun(app, "--file", "absent"), /runtimeEnv.files cannot be read .*absent/);
  await expectRefusal(dryRun(app, "--file", "data"), /limit of 512 MiB .* data\/huge \(64 GiB, for runtimeEnv.files\)/);
  await expectRefusal(dryRun(app, "--file", "away"), /"away" .* leads outside the workspace/);
  await expectRefusal(dryRun(app, "--file", "../temp"), /"..\/temp" .* leads outside the workspace/);
  await expectRefusal(
    run(`main(() => {}, { runtimeEnv: { files: ["s3://a/b.tgz"] } });`),
    /embedded cluster has no S3/,
  );
});

test("an s3:// archive is unpacked in the working directory, and its version keeps it", async () => {
  const store = await S3Blobs.open(cluster.settings.s3);
  const key = `archives-${cluster.name}/model.tgz`;
  const url = `s3://${cluster.settings.s3.bucket}/${key}`;
  onTestFinished(() => store.delete([key]).finally(() => store.close()));
  const { cwd } = project({
    "tasks.ts": `${IMPORTS} import { readFileSync } from "node:fs";
      const weights = readFileSync("model/weights", "utf8"); task("weights", () => weights);`,
  });
  const deploy = () => cluster.heddle(["deploy", "tasks.ts", "--name", "model", "--file", url], { cwd });
  await expectRefusal(deploy(), /model\.tgz cannot be read/);
  for (const weights of ["first", "second"]) {
    const folder = folderWith({ "model/weights": weights });
    await create({ cwd: folder, file: join(folder, "archive"), gzip: true }, ["model"]);
    await store.external.upload(url, join(folder, "archive"));
    await outputOf(deploy());
  }
  await store.external.upload(url, join(cwd, "tasks.ts"));
  await expectRefusal(deploy(), /model\.tgz cannot be unpacked.*\.tar\.gz/);
  const weights = async () => (await json(cluster, "submit", "model", "weights", "--wait")).value;
  expect(await weights()).toBe("second");
  await succeed(cluster, "deploy", "--name", "model", "--rollback");
  expect(await weights()).toBe("first");
});
