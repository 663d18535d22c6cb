import { mkdtempSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { types } from "node:util";
import { bundle } from "../../client/bundle.js";
import type { Bundle } from "../../client/bundle.js";
import { thisProcess } from "../../client/context.js";
import type { ParsedEnv } from "../../client/environment/options.js";
import { packEnv } from "../../client/environment/pack.js";
import { declaredTasks } from "../../client/task.js";
import type { Version } from "../../protocol/durable.js";
import { HeddleError, messageOf, UsageError } from "../../protocol/errors.js";
import { packageFile } from "../../support/package.js";
import { Code } from "../../workers/executor/code.js";
import { installHost } from "../../workers/executor/host.js";
import { imitateEnv, providePackages } from "./environment.js";

const SDK = packageFile("dist/index.js");

/** Bundles a file and imports the bundle as an executor would, which shows its tasks and that it loads. */
export async function inspectTasks(
  file: string,
  environment: ParsedEnv,
): Promise<{ bundle: Bundle; tasks: Version["tasks"] }> {
  const path = resolve(file);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile())
    throw new UsageError(`There is no file ${file}: check the path.`);
  const made = await bundle([path], packEnv(environment));
  const folder = mkdtempSync(join(tmpdir(), "heddle-deploy-"));
  const code = new Code();
  let restoreEnv: (() => void) | undefined;
  try {
    await providePackages(folder, environment.packages, path);
    installHost((await import(SDK.href)) as object, {
      installations: [folder, dirname(path), process.cwd()],
      nodeName: "this machine",
    });
    process.setSourceMapsEnabled(true);
    thisProcess.isExecutor = true;
    restoreEnv = imitateEnv(environment.env);
    writeFileSync(join(folder, "tasks.mjs"), made.bytes);
    await code.load(join(folder, "tasks.mjs"));
  } finally {
    restoreEnv?.();
    thisProcess.isExecutor = false;
    rmSync(folder, { recursive: true });
  }
  const failure = code.failureOf("");
  if (failure?.thrown instanceof HeddleError) throw failure.thrown;
  if (failure) throw new UsageError(`${file} throws on import: ${messageOf(failure.thrown).replace(/\.$/, "")}.`);
  // A producer has nothing with which to hold an actor or read a stream.
  const tasks = declaredTasks.names().flatMap((name): Version["tasks"] => {
    const declared = declaredTasks.get(name);
    return declared && "fn" in declared && !types.isGeneratorFunction(declared.fn) ? [[name, declared.options]] : [];
  });
  if (tasks.length === 0)
    throw new UsageError(`${file} declares no task: call task() at its top level, or import a module that does.`);
  return { bundle: made, tasks };
}
