// The simulation as one file. The test runner's own modules reach each import through a getter, which doubles its time.
import assert from "node:assert/strict";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { fileURLToPath } from "node:url";
import { compileFunction } from "node:vm";
import { Worker } from "node:worker_threads";
import { build } from "esbuild";

function planting({ file, sound, broken }) {
  const plant = async ({ path }) => {
    const source = await readFile(path, "utf8");
    assert.equal(source.split(sound).length, 2, `${file} has changed, so this bug needs a new place`);
    return { contents: source.replace(sound, broken), loader: "ts" };
  };
  const filter = new RegExp(`/src/${file.replace(".", "\\.")}$`);
  return { name: "plant", setup: (bundler) => bundler.onLoad({ filter }, plant) };
}

async function bundle(entry, bugs = []) {
  const { outputFiles, metafile } = await build({
    entryPoints: [fileURLToPath(new URL(entry, import.meta.url))],
    plugins: bugs.map(planting),
    bundle: true,
    platform: "node",
    write: false,
    metafile: true,
  });
  const inputs = Object.keys(metafile.inputs);
  for (const { file } of bugs) {
    const isBundled = inputs.some((path) => path.endsWith(`src/${file}`));
    assert(isBundled, `The simulation loads no src/${file}, so this bug needs a new place`);
  }
  return outputFiles[0].text;
}

/** Gives `simulate`, over a core that has the bugs. */
export async function simulatorWith(...bugs) {
  const module = { exports: {} };
  compileFunction(await bundle("simulate.ts", bugs), ["module", "require"])(module, createRequire(import.meta.url));
  return module.exports.simulate;
}

/** Runs seeds on every core, and gives the sums of what they exercised. `onFailure` gets each failure's message. */
export async function runSeeds(first, count, onFailure) {
  const code = await bundle("seeds-thread.ts");
  const totals = new Map();
  const workerData = { next: new Int32Array(new SharedArrayBuffer(4)), first, count };
  // Most of what a seed allocates is soon garbage, which a larger young generation need not copy.
  const options = { eval: true, workerData, execArgv: [], resourceLimits: { maxYoungGenerationSizeMb: 192 } };
  const onMessage = ({ counts = [], failure }) => {
    for (const [what, times] of counts) totals.set(what, (totals.get(what) ?? 0) + times);
    if (failure) onFailure(failure);
  };
  const threads = Array.from({ length: Math.min(count, availableParallelism()) }, () => new Worker(code, options));
  await Promise.all(threads.map((thread) => once(thread.on("message", onMessage), "exit")));
  return totals;
}
