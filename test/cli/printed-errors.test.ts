import { expect, test } from "vitest";
import { run } from "../support/project.js";

test("a failed program's error is printed once", async () => {
  const { code, stderr } = await run(`import { program } from "heddle";
    main(() => get(program({ argv: ["sh", "-c", "echo out of ink >&2; exit 3"] }).stdout));`).ended;
  expect(code).toBe(1);
  expect(stderr).toMatch(/^heddle: [^\n]*exited with code 3, after writing:\nout of ink\n$/);
});

test("a stack has the user's lines and none of the executor's", async () => {
  const { stderr } = await run(`const lines = task("lines", async function* () {
      await new Promise(setImmediate);
      throw new Error("torn");
    });
    main(async () => { for await (const line of lines.remote()); });`).ended;
  expect(stderr).toMatch(/Error: torn\n +at [^\n]*main\.ts:4/);
  expect(stderr).not.toContain("/dist/");
});
