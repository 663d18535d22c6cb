import { expect, test } from "vitest";
import { IMPORTS, project, run } from "../support/project.js";
import { startCluster } from "../support/scene.js";
import { everythingIn } from "./support.js";

const SECRET = "k7Qz-not-for-storage-91xT";

const CARELESS = `${IMPORTS}
  import { execSync, spawnSync } from "node:child_process";
  import { writeSync } from "node:fs";
  import { inspect } from "node:util";
  import { keep, program } from "heddle";
  const key = process.env.KEY;
  const careless = task("careless", async (how) => {
    console.log("printed", key);
    spawnSync("sh", ["-c", "echo child $KEY"], { stdio: "inherit" });
    if (how === "throw") throw Object.assign(new Error("thrown € " + key, { cause: { deep: [key] } }), { code: key });
    if (how === "exec") execSync("echo executed $KEY >&2; exit 1", { stdio: "pipe" });
    if (how === "program") return program({ argv: ["sh", "-c", "echo program $KEY >&2; exit 1"] }).stdout;
    if (how === "crash") writeSync(2, "last words " + key + "\\n"), process.exit(7);
    return [...key].reverse().join(" ");
  }, { retries: 0 });
  main(async () => {
    console.log(await get(careless.remote("return")));
    // The large one has the secret across the end of its first mebibyte.
    const printed = program({ argv: ["sh", "-c", "head -c 1048570 /dev/zero; echo $KEY; echo small $KEY >&2"] });
    for (const name of ["stdout", "stderr"]) await get(printed[name]), await keep(printed[name], name);
    // Submitted work outlasts this job: the first keeps the code in the bucket, and the others their errors in Redis.
    await careless.options({ delay: "1h" }).submit(["return"], { key: "later" });
    for (const how of ["throw", "exec", "program", "crash"])
      await get(await careless.submit([how], { key: how })).catch((error) => console.log(inspect(error, { depth: 9 })));
  }, { runtimeEnv: { env: { KEY: { fromNode: "NODE_KEY" } } } });`;

test("a secret that tasks print and throw is in no Redis value, blob or log", async () => {
  const cluster = await startCluster({ nodes: [{ env: { NODE_KEY: SECRET } }] });
  const { code, stdout, stderr } = await project({ "main.ts": CARELESS }).heddle(["run", "main.ts"], cluster.env).ended;
  expect(code, stderr).toBe(0);
  expect(stdout).toContain([...SECRET].reverse().join(" "));
  for (const text of ["printed", "thrown €", "executed", "program", "last words"])
    expect(stdout).toContain(`${text} [secret]`);

  const places = [...(await everythingIn(cluster)), ["driver", stdout + stderr]];
  const having = (text) => places.filter(([, content]) => content.includes(text)).map(([place]) => place);
  expect(having(SECRET)).toEqual([]);
  // The search does see what is stored.
  expect(having("executed [secret]")).toContainEqual(expect.stringMatching(/^redis .*:failures$/));
  expect(having("last words [secret]")).toContainEqual(expect.stringMatching(/^log /));
  const stars = "*".repeat(SECRET.length);
  expect(having(`small ${stars}`)).toContainEqual(expect.stringMatching(/^redis /));
  expect(having(stars)).toContainEqual(expect.stringMatching(/^blob /));
  expect(having("careless")).toContainEqual(expect.stringMatching(/^blob /));
});

test.each(["ABSENT", "HEDDLE_TOKEN"])("asking for %s fails the tasks by name", async (name) => {
  const source = `
    const read = task("read", () => process.env.KEY);
    main(() => get(read.remote()), { runtimeEnv: { env: { KEY: { fromNode: "${name}" } } } });`;
  const { code, stderr } = await run(source, {}, { HEDDLE_TOKEN: SECRET }).ended;
  expect(stderr).toContain(`Node "embedded" has no variable ${name} for KEY in runtimeEnv.env`);
  expect(code).toBe(1);
});
