// Runs a checked workload on real processes and services while they break at random.
import { randomInt } from "node:crypto";
import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command } from "commander";
import { formatDuration, numberIn, parseCount, parseDuration } from "../../src/protocol/units.js";
import { NEEDS_ROOT } from "../support/bed/network.js";
import { runChaos } from "./run.js";

const program = new Command("npm run chaos --");
const parsedBy = (parse, flag) => (text) => {
  try {
    return parse(numberIn(text), flag);
  } catch (error) {
    return program.error(error.message);
  }
};
const { seed = randomInt(1_000_000), duration = 60_000 } = program
  .option("--seed <n>", "decides the faults (default: a random one)", parsedBy(parseCount, "--seed"))
  .option("--duration <time>", "how long things keep breaking (default: 1m)", parsedBy(parseDuration, "--duration"))
  .parse()
  .opts();

if (NEEDS_ROOT) program.error(`${NEEDS_ROOT} Run this as root.`);
console.log(`Seed ${seed}, for ${formatDuration(duration)}.`);
const { faults, jobs, checked, confirmed, ticks, visits, lost, problems, output } = await runChaos(seed, duration);
const logFile = lost.length + problems.length > 0 && join(mkdtempSync(join(tmpdir(), "heddle-chaos-")), "output.log");
if (logFile) writeFileSync(logFile, output);
const count = Object.values(faults).reduce((sum, times) => sum + times, 0);
console.log(`Faults ${logFile ? "injected" : "survived"}: ${count}`);
for (const kind of Object.keys(faults).sort()) console.log(`  ${kind.padEnd(24)} ${faults[kind]}`);
console.log(`Jobs finished: ${jobs}\nResults checked: ${checked}`);
for (const [broker, messages] of Object.entries(confirmed)) console.log(`Messages confirmed by ${broker}: ${messages}`);
for (const [name, { count: times, peak, limit }] of Object.entries(visits))
  console.log(`Visits to "${name}": ${times}, at most ${peak} at once (limit ${limit})`);
console.log(`Ticks of the schedule: ${ticks}\nResults and answers lost: ${lost.length}`);
for (const text of [...lost.slice(0, 20), ...problems]) console.error(text);
console.log(
  logFile ? `It failed. Every process's output is in ${logFile}` : "All invariants hold, and nothing is left.",
);
process.exitCode = logFile ? 1 : 0;
