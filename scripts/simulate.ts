// npm run simulate -- --seeds 10000    runs that many seeds and sums up what they exercised
// npm run simulate -- --seed 17        replays one; with --trace it prints all that goes in and out of the core
import { inspect } from "node:util";
import { Command, InvalidArgumentError } from "commander";
import { addCounts, simulate } from "../test/simulation/simulate.js";

function count(text) {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

const options = new Command("npm run simulate --")
  .option("--seeds <count>", "how many seeds to run", count, 1000)
  .option("--from <seed>", "the first of them", count, 1)
  .option("--seed <seed>", "replay this seed alone", count)
  .option("--trace", "print every input, effect and fault")
  .parse()
  .opts();

function trace(now, kind, what) {
  console.log(now, kind, inspect(what, { depth: null, breakLength: Infinity, compact: true }));
}

const isReplay = options.seed !== undefined;
const [first, seeds] = isReplay ? [options.seed, 1] : [options.from, options.seeds];
const began = performance.now();
const totals = new Map();
let failures = 0;
for (let seed = first; seed < first + seeds; seed++) {
  try {
    addCounts(totals, simulate(seed, options.trace && trace));
  } catch (error) {
    failures++;
    console.error(isReplay ? error : error.message);
  }
}
for (const what of [...totals.keys()].sort()) console.log(totals.get(what).toLocaleString("en-US").padStart(12), what);
console.log(`${seeds - failures} of ${seeds} seeds passed in ${((performance.now() - began) / 1000).toFixed(1)} s.`);
process.exitCode = failures > 0 ? 1 : 0;
