// Finds a version's tasks by loading it here as a node would, which also shows that its files are enough.
import { existsSync, mkdirSync, mkdtempSync, realpathSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join, relative } from "node:path";
import { types } from "node:util";
import type { Layout } from "../../client/code/manifest.js";
import type { EnvValue } from "../../client/code/runtime-env.js";
import type { TracedVersion } from "../../client/code/traced.js";
import { thisProcess } from "../../client/context.js";
import { extractArchive } from "../../client/files/archive.js";
import { declaredTasks } from "../../client/tasks/declared.js";
import { settings } from "../../loader/settings.js";
import type { Version } from "../../protocol/submissions.js";
import { HeddleError, messageOf, UsageError } from "../../protocol/errors.js";
import { removeTree } from "../../support/files.js";
import { type Dependencies, installPackages, installTimeout, npmEnvironment } from "../../support/npm.js";
import { packageFile } from "../../support/package.js";
import { Code } from "../../workers/executor/code.js";
import { unshippedNote } from "../../workers/executor/unshipped.js";
import { codeSetupOf, completeTree, placeIn } from "../../workers/node/code/tree.js";
import type { CodeSetup } from "../../workers/protocol.js";
import { explainImportError } from "../../client/code/import-errors.js";

/** Makes `folder` an installation, of the copies that `module` would import, and what npm gives for the rest. */
async function providePackages(folder: string, { packages, lock }: Dependencies, module: string): Promise<void> {
  const { resolve } = createRequire(module);
  const found = Object.keys(packages).flatMap((name): [string, string][] => {
    const copy = (resolve.paths(name) ?? []).map((modules) => join(modules, name)).find(existsSync);
    return copy ? [[name, copy]] : [];
  });
  const missing = Object.entries(packages).filter(([name]) => !found.some(([other]) => other === name));
  if (missing.length > 0) {
    const env = npmEnvironment(process.env);
    await installPackages(
      folder,
      { packages: Object.fromEntries(missing), lock },
      { env, timeout: installTimeout(env) },
    ).catch((error) => {
      const names = missing.map(([name]) => name).join(", ");
      throw new UsageError(`The code is imported here to find its tasks, which needs ${names}. ${messageOf(error)}`);
    });
  }
  for (const [name, copy] of found) {
    const link = join(folder, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    if (!existsSync(link)) symlinkSync(copy, link);
  }
}

/** Sets the variables in this process, and gives what undoes that. A secret that is not here gets a placeholder. */
function imitateEnv(env: Record<string, EnvValue>): () => void {
  const before = { ...process.env };
  for (const [name, value] of Object.entries(env))
    process.env[name] = typeof value === "string" ? value : (before[value.fromNode] ?? "[secret]");
  return () => {
    for (const name of Object.keys(env)) delete process.env[name];
    Object.assign(process.env, before);
  };
}

async function unpack({ manifest, layers }: TracedVersion, tree: string, file: string): Promise<CodeSetup> {
  const listed = { names: Object.keys(manifest.packages), folder: join(tree, "packages") };
  await providePackages(listed.folder, manifest, file);
  for (const layer of layers) if ("copyTo" in layer) layer.copyTo(tree);
  completeTree(tree, manifest.layout as Layout, listed);
  for (const layer of layers.filter(({ kind }) => kind === "archive")) {
    await layer.pack(join(tree, "archive"));
    await extractArchive(join(tree, "archive"), placeIn(tree, manifest.cwd ?? ""));
  }
  return codeSetupOf(manifest, tree, { listed, installations: [] });
}

function refusal(thrown: unknown, file: string, { root = "" }: CodeSetup): HeddleError {
  const explained = explainImportError(thrown, file);
  const sentence = messageOf(explained).replace(/\.$/, "");
  const message =
    explained instanceof HeddleError ? `${sentence}.` : `${relative(".", file)} throws on import: ${sentence}.`;
  const fromRoot = message.replaceAll(`${relative(".", root)}/`, "").replaceAll(`${root}/`, "");
  return new UsageError(fromRoot + unshippedNote(thrown, root));
}

/** `file` is the real path of its one module. */
export async function findTasks(version: TracedVersion, file: string): Promise<Version["tasks"]> {
  const { env, cwd } = version.manifest;
  const [tree, home] = [realpathSync(mkdtempSync(join(tmpdir(), "heddle-deploy-"))), process.cwd()];
  let restoreEnv: (() => void) | undefined;
  try {
    const setup = await unpack(version, tree, file);
    await import(packageFile("dist/index.js").href);
    thisProcess.isExecutor = true;
    restoreEnv = imitateEnv({ ...env, ...(cwd !== undefined && { HEDDLE_FILES: placeIn(tree, cwd) }) });
    if (cwd !== undefined) process.chdir(placeIn(tree, cwd));
    const code = new Code();
    await code.load(setup).finally(() => process.chdir(home));
    const failure = code.failureOf("");
    if (failure) throw refusal(failure.thrown, file, setup);
  } finally {
    restoreEnv?.();
    thisProcess.isExecutor = false;
    delete settings.cache;
    removeTree(tree);
  }
  // A producer has nothing with which to hold an actor or read a stream.
  const tasks = declaredTasks.names().flatMap((name): Version["tasks"] => {
    const declared = declaredTasks.get(name);
    return declared && "fn" in declared && !types.isGeneratorFunction(declared.fn) ? [[name, declared.options]] : [];
  });
  if (tasks.length > 0) return tasks;
  throw new UsageError(
    `${relative(".", file)} declares no task: call task() at its top level, or import a module that does.`,
  );
}
