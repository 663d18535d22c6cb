// Joins src/ into few files. Node takes about a millisecond for each module, and a process would load hundreds.
import { relative } from "node:path";
import { build } from "rolldown";
import { VENDORED, vendorFile } from "./vendor.js";

/** What is started as a process or a thread, or imported by users. Each keeps its path. */
const ENTRIES = [
  ...["index", "testing", "executor", "cluster/scheduler", "cluster/beat"],
  ...["loader/hooks", "loader/register"],
  ...["cli/main", "cli/daemons/replica-thread", "cli/dashboard-thread"],
];

/** Modules that the same of these load share a chunk, so nobody loads a library that it has no use for. */
const PARTS = {
  cli: "cli/commands",
  sdk: "index",
  executor: "workers/executor/serve",
  node: "workers/node/node",
  core: "core",
  hooks: "loader/hooks",
  register: "loader/register",
};

const COMMONJS = [...VENDORED, "amqplib", "ioredis"];

const moduleOf = (id) => relative("src", id).replace(/\.ts$/, "");

function importersOf(id, graph, found = new Set([id])) {
  for (const importer of graph.getModuleInfo(id).importers)
    if (!found.has(importer)) importersOf(importer, graph, found.add(importer));
  return found;
}

function chunkOf(id, graph) {
  if (ENTRIES.includes(moduleOf(id))) return null;
  const importers = [...importersOf(id, graph)].map(moduleOf);
  const parts = Object.keys(PARTS).filter((part) => importers.includes(PARTS[part]));
  return parts.length > 0 ? `for-${parts.join("-")}` : null;
}

function isLeftOut(id, importer) {
  // The entry must keep its own code, for `deferToOriginal`. It would be moved to a chunk if another file took it in.
  if (id === "./index.js") return moduleOf(importer) === "executor";
  return !COMMONJS.includes(id) && !id.startsWith("\0") && !/^([./]|@oxc-project\/runtime)/.test(id);
}

/** To find a CommonJS package's names, `import` reads its files a second time, which takes a quarter of a replica's start. */
const requireInstead = {
  name: "require-instead",
  resolveId(id, importer, { kind }) {
    // tsx unwraps the default export of what `import()` gives, so the names would be missing in a CommonJS program.
    if (kind === "dynamic-import" && COMMONJS.includes(id)) throw new Error(`${importer} must require ${id}.`);
    if (importer?.startsWith("\0") && importer.endsWith(".cjs")) return false;
    if (COMMONJS.includes(id)) return `\0${id}.cjs`;
  },
  load(id) {
    const name = id.slice(1, -4);
    if (!COMMONJS.includes(name)) return null;
    // By the package's own name for it, which holds from any chunk.
    return `module.exports = require("${VENDORED.includes(name) ? `#${vendorFile(name)}` : name}");`;
  },
};

export async function bundle() {
  await build({
    input: Object.fromEntries(ENTRIES.map((name) => [name, `src/${name}.ts`])),
    platform: "node",
    plugins: [requireInstead],
    external: isLeftOut,
    makeAbsoluteExternalsRelative: false,
    transform: { target: "node20" },
    checks: { bundlerTimings: false },
    preserveEntrySignatures: "allow-extension",
    onLog: (_, { message }) => {
      throw new Error(message);
    },
    output: {
      dir: "dist",
      // As deep as a module in src/, so that a path from `import.meta.url` holds in both.
      chunkFileNames: "chunks/[name].js",
      minifyInternalExports: false,
      codeSplitting: { includeDependenciesRecursively: false, groups: [{ name: chunkOf, debugName: "parts" }] },
    },
  });
}
