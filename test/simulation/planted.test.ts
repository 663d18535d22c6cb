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
    sound: "Object.assign(tables.allocations.edit(allocation), fields)",
    broken: "Object.assign(allocation, fields)",
    symptom: /of allocations is stale/,
  },
  {
    name: "a new leader forgets the jobs that were ending",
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
    sound: "onProgress(tables, attempt, report);",
    broken: "onComputed(tables, attempt, out);",
    symptom: /uses more cpu than it has/,
  },
  {
    name: "a call's snapshot is not kept",
    file: "features/actors/lives.ts",
    sound: "if (!found || !snapshot ||",
    broken: "if (!found || !snapshot || found.member.snapshot ||",
    symptom: /snapshot does not cover/,
  },
  {
    name: "an actor's calls go newest first",
    file: "features/actors/call-queues.ts",
    sound: "a.serial - b.serial",
    broken: "b.serial - a.serial",
    symptom: /has overtaken/,
  },
  {
    name: "a paused stream is not told that it may go on",
    file: "features/streams/items.ts",
    sound: 'if (state?.kind === "assigned") allow(tables, state.attempt, out);',
    broken: "",
    symptom: /never ended/,
  },
  {
    name: "a parent's retry runs its finished keyed children again",
    file: "handlers/keys.ts",
    sound: "if (hasFailed && (order > 0 ||",
    broken: "if (order > 0 || hasFailed && (order > 0 ||",
    symptom: /finished work of key .* was run again/,
  },
  {
    name: "a failed key forgets its keyed children",
    file: "features/submissions/answers.ts",
    sound: "if (!error) releaseKeys(tables, ticket);",
    broken: "releaseKeys(tables, ticket);",
    symptom: /finished work of key .* was run again/,
  },
  {
    name: "a new leader forgets which keys are archived",
    file: "features/submissions/archives.ts",
    sound: "archived.set(each, sign === 1 ? archive : undefined);",
    broken: "archived.set(each, sign === 1 && tables.now > 0 ? archive : undefined);",
    symptom: /was run again|has two answers/,
  },
  {
    name: "a retried stream goes on whatever it has yielded",
    file: "workers/executor/replay.ts",
    sound: "this.hash === this.stored.hash",
    broken: "true",
    symptom: /spliced two attempts/,
  },
  {
    name: "a suspended run misses a message that came just before",
    file: "features/workflows/waiting.ts",
    sound: "mail.includes(name)",
    broken: "false",
    symptom: /never ended/,
  },
  {
    name: "a retried run starts with an empty journal",
    file: "features/workflows/runs.ts",
    sound: "task.rerun?.[0] ?? task.id",
    broken: "task.id",
    symptom: /journal has lost/,
  },
  {
    name: "the cache does not look at a call's inputs",
    file: "features/cache/identity.ts",
    sound: "digest(parts.join())",
    broken: "parts[0]",
    symptom: /pipeline gave another value/,
  },
  {
    name: "a task takes its CPU back without regard to its quota",
    file: "handlers/lending.ts",
    sound: "limits.every((quota) => givesBack(quota, cpu))",
    broken: "true",
    symptom: /above its max of cpu/,
  },
  {
    name: "the end of a rate's window wakes nothing",
    file: "features/targets/charges.ts",
    sound: "tables.targetIndex.dirtyTargets.add(targetAt(tables, id));",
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

test.each(BUGS)("it finds that $name, and the seed replays", { timeout: 600_000 }, async (bug) => {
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
