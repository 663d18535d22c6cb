import { chmodSync, cpSync, readFileSync, rmSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { outputOf } from "../support/commands.js";
import { linesOf, scratchFile } from "../support/files.js";
import { project } from "../support/project.js";
import { sharedCluster } from "../support/scene.js";
import { eventually, until } from "../support/waiting.js";

const APP = `
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { basename } from "node:path";
import { all, files, get, main, program, task } from "heddle";
import { FACTOR } from "./lib.js";

const note = (line) => appendFileSync(process.env.LOG, line + "\\n");
const parse = task("parse", async ({ path }) => {
  note("parse " + basename(path));
  // Calls start in any order, and one that hung earlier would keep the only CPU from the others.
  const isLast = readFileSync(process.env.LOG, "utf8").match(/parse .*/g)[2] === "parse " + basename(path);
  if (isLast && existsSync(process.env.LOG + ".hang")) await new Promise(() => setInterval(() => {}, 99));
  return Float64Array.from(readFileSync(path, "utf8").trim().split("\\n"), Number);
}, { cache: true });
const sum = task("sum", (parts) => (note("sum"), FACTOR * parts.flatMap((part) => [...part]).reduce((a, b) => a + b)), { cache: true });

main(async () => {
  const inputs = await files("data/*.csv");
  const total = sum.remote(all(inputs.map((input) => parse.remote(input))));
  const printed = program({ argv: [process.env.TOOL], stdin: inputs[0] }, { cache: true }).stdout;
  console.log(await get(total), String(await get(printed)).trim(), total.id);
}, { queue: process.env.QUEUE, runtimeEnv: { env: { LOG: process.env.LOG } } });
`;
const ROWS = 60_000;
const cluster = sharedCluster({ nodes: [{ cpus: 1 }] });
let queues = 0;

describe.each(["embedded", "services"])("%s", (mode) => {
  function pipeline() {
    const data = Object.fromEntries(["a", "b", "c"].map((name, at) => [`data/${name}.csv`, `${at}\n`.repeat(ROWS)]));
    const folder = project({ "app.ts": APP, "lib.ts": "export const FACTOR = 1;", ...data });
    const [log, tool] = [scratchFile().path, scratchFile().path];
    const install = (text) => (
      writeFileSync(tool, `#!/bin/sh\necho program >> "$LOG"; echo ${text}`),
      chmodSync(tool, 0o755)
    );
    install("old");
    const place = mode === "embedded" ? { HEDDLE_PERSIST: join(folder.temp, "kept") } : cluster.env;
    const env = { ...place, LOG: log, TOOL: tool, QUEUE: `root.q${++queues}` };
    let seen = 0;
    const start = (flags = [], from = folder) => from.heddle(["run", ...flags, "app.ts"], env);
    return {
      ...{ folder, log, start, install, queue: env.QUEUE },
      edit(path, from, to) {
        writeFileSync(join(folder.cwd, path), readFileSync(join(folder.cwd, path), "utf8").replace(from, to));
      },
      command: (...args) => outputOf(folder.heddle(args, env)),
      async run(flags, from) {
        const { code, stdout, stderr } = await start(flags, from).ended;
        expect(code, stderr).toBe(0);
        const [total, printed, id] = stdout.trim().split(" ");
        const ran = linesOf(log).slice(seen).sort();
        seen += ran.length;
        return { total: total / ROWS, printed, id, ran, stderr };
      },
    };
  }
  const EVERYTHING = ["parse a.csv", "parse b.csv", "parse c.csv", "program", "sum"];

  test("only what has changed runs again, and explain says what that was", { timeout: 240_000 }, async () => {
    const { run, edit, folder, command, install } = pipeline();
    const why = async ({ id }) => JSON.parse(await command("explain", id, "--json")).cache;
    expect(await run()).toMatchObject({
      total: 3,
      ran: EVERYTHING,
      stderr: "heddle: 0 of 5 calls with a cache came from it.\n",
    });

    const moved = project();
    edit("app.ts", "const parse", "// A comment.\nconst parse");
    utimesSync(join(folder.cwd, "data/a.csv"), new Date(), new Date());
    cpSync(folder.cwd, moved.cwd, { recursive: true });
    expect(await run([], moved)).toMatchObject({ total: 3, ran: [], stderr: expect.stringContaining("5 of 5") });

    edit("lib.ts", "1", "2");
    install("new");
    const doubled = await run();
    expect(doubled).toMatchObject({ total: 6, printed: "new", ran: ["program", "sum"] });
    expect(await why(doubled)).toBe('It missed: its code has changed: "FACTOR" in lib.ts.');

    edit("data/b.csv", "1", "1.0");
    edit("data/c.csv", "2", `${2 + ROWS}`);
    const changed = await run();
    expect(changed).toMatchObject({ total: 8, ran: ["parse b.csv", "parse c.csv", "sum"] });
    expect(await why(changed)).toContain('a list with a result of "parse"');

    // The same bytes come of it, so the change stops there.
    edit("app.ts", ".trim().split", ".trimEnd().split");
    expect(await run()).toMatchObject({ total: 8, ran: EVERYTHING.slice(0, 3) });
  });

  test(
    "a killed pipeline does what is left, and the commands list, clear and bypass the cache",
    { timeout: 240_000 },
    async () => {
      const { run, start, log, command, queue, folder } = pipeline();
      writeFileSync(`${log}.hang`, "");
      const killed = start();
      const listed = async () => JSON.parse(await command("cache", "list", "parse", "--queue", queue, "--json")).rows;
      const last = await until(() => linesOf(log).filter((line) => line.startsWith("parse"))[2]);
      await eventually(listed).toHaveLength(2);
      await killed.kill(mode === "embedded" ? "SIGKILL" : "SIGTERM");
      rmSync(`${log}.hang`);
      expect((await run()).ran).toEqual([...EVERYTHING, last].sort());

      expect(await command("cache", "list", "--queue", queue)).toMatch(
        /parse .* no cached call has had .*the file "a.csv"/,
      );
      expect(await command("cache", "clear", "sum", "--queue", queue)).toBe("Removed 1 cached result.\n");
      expect((await run(["--graph", "graph.json"])).ran).toEqual(["sum"]);
      const { calls } = JSON.parse(readFileSync(join(folder.cwd, "graph.json"), "utf8"));
      const parses = calls.filter(({ name, cached }) => name === "parse" && cached).map(({ id }) => id);
      expect([parses.length, calls.find(({ name }) => name === "sum").after.sort()]).toEqual([3, parses.sort()]);
      const { ran, id } = await run(["--no-cache"]);
      expect(ran).toEqual(EVERYTHING);
      if (mode === "services")
        expect(await command("graph", id.replace(/\.\w+$/, ""))).toMatch(new RegExp(`^digraph [^]*" -> "${id}";`));
    },
  );
});
