// How this thread loads users' modules.
import type { CompilerOptions } from "./tsconfig.js";

/** What a driver has found out about one of the project's own modules, so that executors need not ask the disk. */
export interface KnownModule {
  options?: CompilerOptions | undefined;
  /** The files that its relative and aliased specifiers lead to, from its own folder. */
  imports: Record<string, string>;
  /** Its text when the run began, if it is loaded in place. */
  source?: string;
}

export interface LoaderSettings {
  /** Whether TypeScript with `import` or `export` is an ES module even outside a package of that type. */
  prefersModules: boolean;
  /** By real path. */
  modules: Record<string, KnownModule>;
  /** Of compiled modules. Default: the user's cache. */
  cache?: string;
  /** The packages of `runtimeEnv.packages`, and the folder that has their `node_modules`. */
  listed?: { names: string[]; folder: string } | undefined;
  /** Where to look for a package that its importer does not find. */
  installations: string[];
  /** The module that is `require.main`. */
  program?: string;
}

/** Under `Symbol.for` of this, `globalThis` has the paths that have run as ES modules. */
export const IMPORTED_KEY = "heddle.imported";

export const settings: LoaderSettings = { prefersModules: false, modules: {}, installations: [] };
