// A simulation that passes proves little unless it can fail. Each bug here is planted in a bundled copy of the core.
import { expect, test } from "vitest";
import { simulatorWith } from "./bundled.js";
import { TARGETS_EVERY } from "./world.js";

const MOST_SEEDS = 250;

// The first is caught by comparing the store with the tables. The others leave the books in order.
const BUGS = [
  {
    name: "a lent CPU is not written to the store",
    file: "state/ledger.ts",
    sound: "fields), 1);\n  tables.allocations.touch(allocation);",
    broken: "fields), 1);",
    symptom: /of allocations is stale/,
  },
  {
    name: "a new lock holder forgets the jobs that were ending",
    file: "handlers/resume.ts",
    sound: 'if (job.phase !== "running") tables.closing.add(job);',
    broken: 'if (job.phase === "finishing") tables.closing.add(job);',
    symptom: /never ended|not empty after the jobs/,
  },
  {
    name: "a list gives a repeated member only once",
    file: "handlers/content.ts",
    sound: "state.members.map(",
    broken: "[...new Set(state.members)].map(",
    symptom: /another value than the plain evaluation/,
  },
  {
    name: "a report of progress frees its task's CPU",
    file: "handlers/route.ts",
    sound: "return onProgress(tables, attempt, report);",
    broken: "return vacate(tables, attempt, out);",
    symptom: /uses more cpu than it has/,
  },
  {
    name: "a call's snapshot is not kept",
    file: "handlers/actors.ts",
    sound: "if (!found || !snapshot ||",
    broken: "if (!found || !snapshot || found.member.snapshot ||",
    symptom: /snapshot does not cover/,
  },
  {
    name: "an actor's calls go newest first",
    file: "state/actors.ts",
    sound: "a.serial - b.serial",
    broken: "b.serial - a.serial",
    symptom: /has overtaken/,
  },
  {
    name: "a paused stream is not told that it may go on",
    file: "handlers/streams.ts",
    sound: 'if (state?.kind === "assigned") allow(tables, state.attempt, out);',
    broken: "",
    symptom: /never ended/,
  },
  {
    name: "a task takes its CPU back without regard to its quota",
    file: "handlers/lending.ts",
    sound: "limits.every((quota) => cpu <= headroomOf(quota, CPU, false)),",
    broken: "true,",
    symptom: /above its max of cpu/,
  },
  {
    name: "the end of a rate's window wakes nothing",
    file: "state/charges.ts",
    sound: "tables.fleet.stirred.add(targetAt(tables, id));",
    broken: "",
    symptom: /is left waiting, though/,
    stride: TARGETS_EVERY,
  },
];

function failureOf(simulate, seed) {
  try {
    simulate(seed);
    return undefined;
  } catch (error) {
    return error.message;
  }
}

test.each(BUGS)("it finds that $name, and the seed replays", async (bug) => {
  const simulate = await simulatorWith(bug);
  let seed = 0;
  let failure;
  // One bug may show in several ways.
  while (seed < MOST_SEEDS && !bug.symptom.test(failure ?? ""))
    failure = failureOf(simulate, (seed += bug.stride ?? 1));
  expect(failure).toMatch(bug.symptom);
  expect(failure).toContain(`npm run simulate -- --seed ${seed}`);
  expect(failureOf(simulate, seed)).toBe(failure);
});
