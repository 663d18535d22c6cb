import { expect, test } from "vitest";
import { formatProgress } from "../../src/cli/progress.js";
import { ROOT } from "../support/processes.js";
import { IMPORTS, project } from "../support/project.js";

test("the time left follows from the calls that have run, and not from those that were cached", () => {
  const row = { name: "parse", pending: 9, running: 2, finished: 8, cached: 6, failed: 1, millis: 4000 };
  expect(formatProgress([row], 9)).toEqual([
    "TASK   DONE  CACHED  FAILED  RUNNING",
    "parse  8/20  6       1       2",
    "About 10 s left.",
  ]);
  expect(formatProgress([row, { ...row, name: "sum", finished: 0, cached: 0, running: 0 }], 9).at(-1)).toMatch(
    /^At least/,
  );
});

test("a terminal shows nested calls by name, below the program's output, and is left clean", async () => {
  const folder = project({
    "app.ts": `${IMPORTS}
      import { existsSync } from "node:fs";
      import { setTimeout as sleep } from "node:timers/promises";
      const leaf = task("leaf", async (isLast) => { while (isLast && !existsSync("go")) await sleep(20); });
      const root = task("root", () => get([leaf.remote(false), leaf.remote(true)]));
      main(async () => (await get(root.remote()), console.log("the end")));`,
  });
  const terminal = "import pty, sys; pty.spawn(sys.argv[1:])";
  const program = folder.start("python3", [
    "-c",
    terminal,
    "env",
    "TERM=xterm",
    process.execPath,
    `${ROOT}dist/cli/main.js`,
    "run",
    "app.ts",
  ]);
  await program.printed(/root +0\/1 .*\s+leaf +1\/2 +0 +0 +1/);
  await folder.start("touch", ["go"]).ended;
  expect((await program.ended).stdout).toContain("A\x1b[Jthe end\r\n");
});
