import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { outputOf, succeed } from "../support/commands.js";
import { scratchFile } from "../support/files.js";
import { isGone } from "../support/processes.js";
import { expectOutput, IMPORTS, project, run } from "../support/project.js";
import { npmRegistry } from "../support/registry.js";
import { startCluster } from "../support/scene.js";
import { eventually } from "../support/waiting.js";
import { environmentFolders, localPackage, offlineNpm } from "./support.js";

const optionsWith = (...packages) => JSON.stringify({ runtimeEnv: { packages } });

/** A package whose install runs this shell command. */
const scripted = (command) => localPackage("scripted", { scripts: { postinstall: command } }, { "index.js": "" });

/** A program that calls a task `count` times, one after the other, and prints how each ended. */
const calling = (spec, count = 1) => `
  const load = task("load", async () => (await import("scripted"), "loaded"));
  main(async () => {
    for (let i = 0; i < ${count}; i++) console.log(await get(load.remote()).catch((error) => error.name + ": " + error.message));
  }, ${optionsWith(spec)});`;

test.each(["main.mts", "main.cts"])("%s gets listed packages from their install, ahead of the node's", async (name) => {
  const modern = localPackage(
    "@acme/modern",
    { type: "module", exports: { ".": { import: "./index.js" }, "./part": { import: "./part.js" } } },
    { "index.js": `export default "default"; export const named = "named";`, "part.js": `export default "part";` },
  );
  const classic = localPackage(
    "classic",
    { bin: { greet: "greet.js" } },
    {
      "index.js": `module.exports = () => "installed"; module.exports.extra = "extra";`,
      "greet.js": `#!/usr/bin/env node\nconsole.log("hello", process.argv[2]);`,
    },
  );
  const source = `${IMPORTS}
    import { program } from "heddle";
    import classic, { extra } from "classic";
    const look = task("look", async () => {
      const [modern, part] = [await import("@acme/modern"), await import("@acme/modern/part")];
      return [classic(), extra, modern.default, modern.named, part.default].join(" ");
    });
    const miss = task("miss", () => import("absent/part"));
    main(async () => {
      console.log(classic(), await get(look.remote()));
      console.log(String(await get(program({ argv: ["greet", "you"] }).stdout)).trim());
      await get(miss.remote()).catch(({ message }) => console.log(/list .*packages/.exec(message)[0]));
    }, ${optionsWith(modern, classic)});`;
  const own = `module.exports = () => "own"; module.exports.extra = "";`;
  await expectOutput(
    project({ [name]: source, "node_modules/classic/index.js": own }).heddle(["run", name], offlineNpm()),
    `own installed extra default named part\nhello you\nlist "absent" in runtimeEnv.packages\n`,
  );
});

test("a failed install fails each task with npm's message, and is tried once", async () => {
  const installs = scratchFile();
  const spec = scripted(`echo ran >> ${installs.path}; echo no compiler here >&2; exit 3`);
  const { stdout } = await run(calling(spec, 3), {}, offlineNpm()).ended;
  expect(stdout.match(/RejectedError: Node "embedded" could not install runtimeEnv.packages/g)).toHaveLength(3);
  expect(stdout).toMatch(/npm (error|ERR!) no compiler here/);
  expect(installs.lines()).toEqual(["ran"]);
});

test("a version is only text to the shell", async () => {
  const { path } = scratchFile();
  const { stdout } = await run(calling(`scripted@file:/absent/$(touch ${path}) --global`), {}, offlineNpm()).ended;
  expect(stdout).toMatch(/ENOENT[^]*\$\(touch .*\) --global/);
  expect(existsSync(path)).toBe(false);
});

test("an install that takes too long is ended", async () => {
  const env = { ...offlineNpm(), HEDDLE_INSTALL_TIMEOUT: "1s" };
  const { stdout } = await run(calling(scripted("sleep 600")), {}, env).ended;
  expect(stdout).toContain("npm did not finish in 1 s: raise HEDDLE_INSTALL_TIMEOUT.");
});

test("jobs with different code share one install, which goes once it is unused, or with its node", async () => {
  const cluster = await startCluster({ nodes: [{ cpus: 2, env: { ...offlineNpm(), HEDDLE_PACKAGES_KEEP: "500ms" } }] });
  const [installs, gate, pids] = [scratchFile(), scratchFile(), scratchFile()];
  const start = (source) => project({ "main.ts": IMPORTS + source }).heddle(["run", "main.ts"], cluster.env);
  const spec = scripted(`echo ran >> ${installs.path}; until [ -e ${gate.path} ]; do sleep 0.05; done`);
  const jobs = [start(calling(spec, 1)), start(calling(spec, 2))];
  await eventually(() => cluster.status()).toMatchObject({ tasks: { running: 2 } });
  await installs.written();
  expect(environmentFolders(cluster.dir)).toEqual(["packages"]);
  gate.open();
  await expectOutput(jobs[0], "loaded\n");
  await expectOutput(jobs[1], "loaded\nloaded\n");
  expect(installs.lines()).toEqual(["ran"]);
  await eventually(() => environmentFolders(cluster.dir)).toEqual([]);

  start(calling(scripted(`echo $$ >> ${pids.path}; sleep 600`)));
  const [pid] = await pids.written();
  await cluster.nodes[0].kill();
  await eventually(() => isGone(pid)).toBe(true);
});

test("a deployment keeps its environment, and its top level may use it", async () => {
  const cluster = await startCluster({ nodes: [{ env: { ...offlineNpm(), NODE_KEY: "sesame" } }] });
  const spec = localPackage("shout", { type: "module" }, { "index.js": "export default (s) => s.toUpperCase();" });
  const { cwd } = project({
    "words/name.txt": "world",
    "tasks.mts": `${IMPORTS}
      import { readFileSync } from "node:fs";
      import shout from "shout";
      const text = shout(process.env.GREETING + readFileSync("words/name.txt")) + process.env.KEY.length;
      task("greet", () => text);`,
  });
  const flags = ["--env", "GREETING=a=b ", "--env-from-node", "KEY=NODE_KEY", "--package", spec, "--file", "words"];
  await outputOf(cluster.heddle(["deploy", "tasks.mts", "--name", "app", ...flags], { cwd, env: offlineNpm() }));
  expect(JSON.parse(await succeed(cluster, "submit", "app", "greet", "--wait")).value).toBe("A=B WORLD6");
});

test("versions are fixed when the code is shipped, down to the packages' own dependencies", async () => {
  const release = (version) => ({
    [`outer@${version}`]: {
      "package.json": JSON.stringify({ name: "outer", version, dependencies: { inner: "^1.0.0" } }),
      "index.js": `module.exports = "outer ${version}, " + require("inner");`,
    },
    [`inner@${version}`]: {
      "package.json": JSON.stringify({ name: "inner", version }),
      "index.js": `module.exports = "inner ${version}";`,
    },
  });
  // The node's registry is at another address, and has had a release since.
  const [before, after] = [
    await npmRegistry(release("1.0.0")),
    await npmRegistry({ ...release("1.0.0"), ...release("1.1.0") }),
  ];
  const cluster = await startCluster({ nodes: [{ env: after }] });
  const tasks = `${IMPORTS}
    const load = task("load", async () => [(await import("outer")).default, (await import("alias")).default].join(", "));`;
  const packages = ["outer", "alias@npm:inner@latest", localPackage("local", {})];
  const { cwd } = project({
    "tasks.mts": tasks,
    "main.mts": `${tasks} main(async () => console.log(await get(load.remote())), ${optionsWith(...packages)});`,
  });
  const deploy = (env, ...specs) =>
    cluster.heddle(["deploy", "tasks.mts", "--name", "app", ...specs.flatMap((spec) => ["--package", spec])], {
      cwd,
      env,
    });
  const loaded = async () => JSON.parse(await succeed(cluster, "submit", "app", "load", "--wait")).value;
  const all = (version) => `outer ${version}, inner ${version}, inner ${version}`;

  await outputOf(deploy(before, ...packages));
  expect(await loaded()).toBe(all("1.0.0"));
  await expectOutput(cluster.heddle(["run", "main.mts"], { cwd, env: before }), `${all("1.0.0")}\n`);
  await outputOf(deploy(after, ...packages));
  expect(await loaded()).toBe(all("1.1.0"));
  expect((await deploy(after, "absent").ended).stderr).toMatch(/versions of absent are fixed here[^]*404/);
});
