// Makes one file of the modules that declare tasks, for executors to import.
import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { dirname, extname, relative } from "node:path";
import { pathToFileURL } from "node:url";
import { build, transform } from "esbuild";
import type { BuildFailure, Loader, Metafile, OnLoadArgs, OnLoadResult, OutputFile, Plugin } from "esbuild";
import { messageOf, UsageError } from "../protocol/errors.js";
import { leaveOut } from "./environment/listed.js";
import type { PackedEnv } from "./environment/pack.js";
import { HOST } from "./host.js";
import { isNative } from "./native.js";
import { declaredTasks } from "./task.js";

const TARGET = "node20";
const OWN_LOCATION = /\bimport\.meta\.(url|dirname|filename)\b|\b__(dirname|filename)\b/;
const LOADERS: Record<string, Loader> = { ".ts": "ts", ".mts": "ts", ".cts": "ts", ".tsx": "tsx", ".jsx": "jsx" };

export interface Bundle {
  hash: string;
  bytes: Uint8Array;
}

/** A module that asks where it is gets the answer that it would get in the driver. */
async function keepLocation({ path }: OnLoadArgs): Promise<OnLoadResult | undefined> {
  const source = await readFile(path, "utf8");
  if (!OWN_LOCATION.test(source)) return undefined;
  const [url, file, folder] = [pathToFileURL(path).href, path, dirname(path)].map((text) => JSON.stringify(text)) as [
    string,
    string,
    string,
  ];
  const define = {
    "import.meta.url": url,
    "import.meta.filename": file,
    "import.meta.dirname": folder,
    __filename: file,
    __dirname: folder,
  };
  const loader = LOADERS[extname(path)] ?? "js";
  const options = { loader, define, sourcefile: path, sourcemap: "inline", target: TARGET, keepNames: true } as const;
  // If it does not parse, the build itself says where.
  return transform(source, options).then(
    ({ code }) => ({ contents: code, loader: "js" }),
    () => undefined,
  );
}

const shipping: Plugin = {
  name: "heddle",
  setup(bundler) {
    bundler.onResolve({ filter: /^[^./#]/ }, async ({ path, kind, importer, resolveDir, pluginData }) => {
      if (pluginData === shipping || isBuiltin(path) || /^(data|https?|file):/.test(path)) return undefined;
      if (path === "heddle") return { path, namespace: "host" };
      const found = await bundler.resolve(path, { kind, importer, resolveDir, pluginData: shipping });
      // What is not installed here may be optional, or be installed on the node.
      return found.errors.length > 0 || isNative(found.path) ? { path, namespace: "host" } : undefined;
    });
    bundler.onLoad({ filter: /./, namespace: "host" }, ({ path }) => ({
      contents: `module.exports = ${HOST}.require(${JSON.stringify(path)});`,
    }));
    bundler.onLoad({ filter: /\.[cm]?[jt]sx?$/, namespace: "file" }, keepLocation);
  },
};

/** One sentence, with the file and the line, for a failure of esbuild. Undefined for any other error. */
function describeBuildFailure(error: unknown): string | undefined {
  const [first] = (error as Partial<BuildFailure> | null)?.errors ?? [];
  if (typeof first?.text !== "string") return undefined;
  const { location, text } = first;
  const file = location && (location.file.startsWith("/") ? location.file : `/${location.file}`);
  return `${file && location ? `${relative(".", file)}:${location.line}:${location.column + 1}: ` : ""}${text.replace(/\.$/, "")}`;
}

/** Its default export is `Contents`. Modules that are loaded `apart` run one by one, so that each can fail alone. */
function entrySource(modules: string[], apart: boolean): string {
  const rows = modules.map((path) => {
    const load = apart ? `import(${JSON.stringify(path)})` : "{}";
    return `[${JSON.stringify(declaredTasks.names(path))}, () => ${load}]`;
  });
  const imports = apart ? [] : modules.map((path) => `import ${JSON.stringify(path)};`);
  return [...imports, `export default [${rows.join(", ")}];`].join("\n");
}

async function link(entry: string, packages: string[]): Promise<{ output: OutputFile; metafile: Metafile }> {
  const { outputFiles, metafile } = await build({
    stdin: { contents: entry, resolveDir: "/" },
    // With the root as every base, stack traces name the user's own files.
    absWorkingDir: "/",
    outfile: "/tasks.mjs",
    sourceRoot: "file:///",
    sourcemap: "inline",
    sourcesContent: false,
    bundle: true,
    write: false,
    format: "esm",
    platform: "node",
    target: TARGET,
    keepNames: true,
    // A module that declares a task has a side effect, whatever its package says.
    ignoreAnnotations: true,
    banner: { js: `const require = ${HOST}.require;` },
    plugins: packages.length > 0 ? [leaveOut(packages), shipping] : [shipping],
    charset: "utf8",
    metafile: true,
    logLevel: "silent",
  });
  return { output: outputFiles[0] as OutputFile, metafile };
}

/** Loaded on demand, modules that import each other around a top-level await would wait for each other for ever. */
function hasAwaitedCycle({ text }: OutputFile, { inputs }: Metafile): boolean {
  const awaited = new Set(Array.from(text.matchAll(/^ {2}async "(.+)"\(\) \{$/gm), ([, path]) => path as string));
  const waits = (path: string): boolean | undefined =>
    inputs[path]?.imports.some((each) => each.kind === "import-statement" && awaited.has(each.path));
  for (let before = Infinity; awaited.size < before;) {
    before = awaited.size;
    for (const path of awaited) if (!waits(path)) awaited.delete(path);
  }
  return awaited.size > 0;
}

export async function bundle(modules: string[], environment?: PackedEnv): Promise<Bundle> {
  const linked = (apart: boolean): ReturnType<typeof link> =>
    link(entrySource(modules, apart), environment?.packages ?? []);
  try {
    const apart = await linked(true);
    const { output } = hasAwaitedCycle(apart.output, apart.metafile) ? await linked(false) : apart;
    const bytes = environment ? Buffer.concat([environment.header, output.contents]) : output.contents;
    return { hash: createHash("sha256").update(bytes).digest("hex").slice(0, 32), bytes };
  } catch (error) {
    throw new UsageError(`The tasks' code cannot be shipped: ${describeBuildFailure(error) ?? messageOf(error)}.`);
  }
}

/** Where and why a program or one of its own modules does not parse, if that is so. */
export function findSyntaxError(path: string): Promise<string | undefined> {
  const options = { bundle: true, write: false, packages: "external", format: "esm", platform: "node" } as const;
  return build({ ...options, entryPoints: [path], absWorkingDir: "/", logLevel: "silent" }).then(
    () => undefined,
    describeBuildFailure,
  );
}
