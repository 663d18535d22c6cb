// What a driver has been asked to ship, and the parts of a manifest that follow from that alone.
import { existsSync, realpathSync } from "node:fs";
import { forgetResolutions } from "../../loader/resolve.js";
import type { KnownModule } from "../../loader/settings.js";
import { UsageError } from "../../protocol/errors.js";
import type { Dependencies } from "../../support/npm.js";
import type { ParsedEnv } from "./runtime-env.js";
import { declaredTasks } from "../tasks/declared.js";
import { inLoadOrder, prefersModules } from "./graph.js";
import type { Manifest } from "./manifest.js";

export interface ShipRequest {
  modules: string[];
  environment: ParsedEnv & Dependencies;
  /** The real path of the working directory when the driver connected. */
  cwd: string;
  /** A call has the option `cache`, whatever its modules say. */
  usesCache?: boolean;
}

/** Gives the real paths of its modules. */
export function entryModulesOf({ modules }: ShipRequest): string[] {
  forgetResolutions();
  return modules.map((path) => {
    if (existsSync(path)) return realpathSync(path);
    throw new UsageError(`The tasks' code cannot be shipped, since there is no file ${path}: check the path.`);
  });
}

/** `nameOf` gives the manifest's form of a real path. */
export function manifestOf(
  { environment: { env, packages, lock, files }, cwd }: ShipRequest,
  entries: string[],
  modules: ReadonlyMap<string, KnownModule>,
  nameOf: (path: string) => string,
): Omit<Manifest, "layers" | "layout"> {
  return {
    entries: inLoadOrder(entries, modules).map((path) => [nameOf(path), declaredTasks.names(path)]),
    modules: Object.fromEntries([...modules].map(([path, module]) => [nameOf(path), module])),
    prefersModules: prefersModules(entries, modules),
    env,
    packages,
    ...(lock && { lock }),
    cwd: files.some((name) => !name.startsWith("!")) ? nameOf(cwd) : undefined,
  };
}
