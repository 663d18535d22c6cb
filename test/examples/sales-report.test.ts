import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/processes.js";
import { project } from "../support/project.js";

test("it sums up the sales, and after one more sale cleans one file and sums one partition again", async () => {
  const folder = project();
  const run = async () => {
    const { code, stderr } = await folder.heddle(["run", `${ROOT}examples/sales-report.ts`], { HEDDLE_PERSIST: "" })
      .ended;
    expect(code, stderr).toBe(0);
    return [stderr, readFileSync(join(folder.cwd, "report.csv"), "utf8").split("\n").slice(1, 5)];
  };
  const rows = [
    "north,2030-01,12250.00,245",
    "north,2030-02,12250.00,245",
    "north,2030-03,12250.00,245",
    "south,2030-01,12500.00,250",
  ];
  expect(await run()).toEqual([expect.stringContaining("0 of 8 calls"), rows]);
  appendFileSync(join(folder.cwd, "sales/01.csv"), "2030-01-01,NORTH,new,0.5\n");
  expect(await run()).toEqual([expect.stringContaining("5 of 8 calls"), rows.with(0, "north,2030-01,12250.50,246")]);
});
