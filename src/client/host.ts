/** A bundle finds its `Host` under `Symbol.for` of this. Stored bundles rely on it, so it never changes. */
export const HOST_KEY = "heddle.host";

/** The expression with which it does. */
export const HOST = `globalThis[Symbol.for(${JSON.stringify(HOST_KEY)})]`;

/** A bundle's default export: for each module, the tasks that it is known to declare, and what runs its top level. */
export type Contents = [tasks: string[], load: () => unknown][];

/** What an executor gives the code that it imports. */
export interface Host {
  /** Gives the executor's own heddle, Node's built-in modules, and packages of the node's installation. */
  require(name: string): unknown;
  /** Gives a package of `runtimeEnv.packages` as an ES module sees it. */
  import(name: string): unknown;
}
