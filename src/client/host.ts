/** A bundle finds its `Host` under `Symbol.for` of this. Stored bundles rely on it, so it never changes. */
export const HOST_KEY = "heddle.host";

/** What an executor gives the code that it imports. */
export interface Host {
  /** Gives the executor's own heddle, Node's built-in modules, and packages of the node's installation. */
  require(name: string): unknown;
}
