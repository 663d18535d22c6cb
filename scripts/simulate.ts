// npm run simulate -- --seeds 10000    runs that many seeds on all cores, and sums up what they exercised
// npm run simulate -- --seed 17        replays one; with --trace it prints all that goes in and out of the core
import { inspect } from "node:util";
import { Command, InvalidArgumentError } from "commander";
import { runSeeds } from "../test/simulation/bundled.js";

function count(text) {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

const options = new Command("npm run simulate --")
  .option("--seeds <count>", "how many seeds to run", count, 1000)
  .option("--from <seed>", "the first of them", count, 1)
  .option("--seed <seed>", "replay this seed alone", count)
  .option("--trace", "with --seed, print every input, effect and fault")
  .parse()
  .opts();

function trace(now, kind, what) {
  console.log(now, kind, inspect(what, { depth: null, breakLength: Infinity, compact: true }));
}

/** From the sources and not the bundle, so that a failure's stack has their lines. */
async function replay(seed) {
  const { simulate } = await import("../test/simulation/simulate.js");
  return simulate(seed, options.trace && trace).set("seeds passed", 1);
}

const isReplay = options.seed !== undefined;
const seeds = isReplay ? 1 : options.seeds;
const began = performance.now();
const totals = await (isReplay ? replay(options.seed) : runSeeds(options.from, seeds, console.error));
const passed = totals.get("seeds passed") ?? 0;
for (const what of [...totals.keys()].sort()) console.log(totals.get(what).toLocaleString("en-US").padStart(12), what);
console.log(`${passed} of ${seeds} seeds passed in ${((performance.now() - began) / 1000).toFixed(1)} s.`);
process.exitCode = passed === seeds ? 0 : 1;
