import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { ROOT, start } from "../support/processes.js";

test("right uses compile against the built package, and wrong ones do not", { timeout: 180_000 }, async () => {
  const project = fileURLToPath(new URL("tsconfig.json", import.meta.url));
  const { code, stdout } = await start(process.execPath, [`${ROOT}node_modules/typescript/bin/tsc`, "-p", project])
    .ended;
  expect({ code, stdout }).toEqual({ code: 0, stdout: "" });
});
