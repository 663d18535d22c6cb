// The simulation as one file. The test runner's own modules reach each import through a getter, which doubles its time.
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import { compileFunction } from "node:vm";
import { build } from "esbuild";
import { expect } from "vitest";

function planting({ file, sound, broken }) {
  const plant = async ({ path }) => {
    const source = await readFile(path, "utf8");
    expect(source.split(sound), `${file} has changed, so this bug needs a new place`).toHaveLength(2);
    return { contents: source.replace(sound, broken), loader: "ts" };
  };
  const filter = new RegExp(`/src/${file.replace(".", "\\.")}$`);
  return { name: "plant", setup: (bundler) => bundler.onLoad({ filter }, plant) };
}

/** Gives `simulate`, over a core that has the bugs. */
export async function simulatorWith(...bugs) {
  const { outputFiles } = await build({
    entryPoints: [fileURLToPath(new URL("simulate.ts", import.meta.url))],
    plugins: bugs.map(planting),
    bundle: true,
    platform: "node",
    write: false,
  });
  const module = { exports: {} };
  compileFunction(outputFiles[0].text, ["module", "require"])(module, createRequire(import.meta.url));
  return module.exports.simulate;
}
