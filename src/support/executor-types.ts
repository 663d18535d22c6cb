import type { Environment } from "./settings.js";

/** The command of each executor type, from `--executor NAME=COMMAND` flags and the settings. */
export function readExecutorTypes(_env: Environment, _flags: string[] = []): Record<string, string> {
  return {};
}
