import { appendFileSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { actor, context, external, INCOMPLETE, task } from "heddle";
import { block } from "../support/block.js";

/** All processes of a machine share this clock. */
export const clock = () => Number(process.hrtime.bigint()) / 1e6;

const note = (path, entry) => appendFileSync(path, `${JSON.stringify(entry)}\n`);

async function work(millis) {
  const from = clock();
  await sleep(millis);
  return { target: context().target, node: context().nodeName, from, to: clock() };
}

/** It ignores its signal, and notes that it is alive. */
async function stay(path) {
  for (;;) await sleep(20, note(path, { pid: process.pid, target: context().target, at: clock() }));
}

export const span = task("span", work, { cpu: 0.25 });
export const stubborn = task("stubborn", stay);
export const late = external("late", { executor: "late", function: "echo" });
export const spans = task("spans", (paths, millis) => paths.map((target) => span.options({ target }).remote(millis)));

/** It never yields, and ends once a second one has begun. */
export const meet = task("meet", (path) => {
  appendFileSync(path, "x");
  while (readFileSync(path).length < 2) block(10);
  return process.pid;
});

export const Worker = actor(
  "worker",
  class {
    work(millis) {
      return work(millis);
    }
    stay(path) {
      return stay(path);
    }
  },
  { concurrency: 8 },
);

/** It fails on "bad", and needs two runs on "slow". */
export const visit = task("visit", (target, path) => {
  note(path, { target, seen: context().target, at: clock() });
  if (target.endsWith("bad")) throw new Error("no such table");
  const runs = readFileSync(path, "utf8").split(`"target":"${target}"`).length - 1;
  return target.endsWith("slow") && runs < 2 ? INCOMPLETE : null;
});
