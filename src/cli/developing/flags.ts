// The flags that `run` and `deploy` have for the time of writing code.
import type { Command } from "commander";
import { UsageError } from "../../protocol/errors.js";
import { collect } from "../flags.js";
import { exit } from "../output.js";

/** `verb` says what the command does. */
export function withDevelopingFlags(command: Command, verb: string): Command {
  return command
    .option("--watch", `${verb} it again whenever the file changes, or a module that it imports`)
    .option("--env-file <file>", "read variables that are not set yet from this file; may be repeated", collect);
}

/** Calls `act` with the variables of its files, or with `--watch` has other processes do so. */
export async function developing(
  file: string | undefined,
  { watch, envFile = [] }: { watch?: boolean; envFile?: string[] },
  act: () => Promise<void>,
): Promise<void> {
  if (watch && !file) throw new UsageError("--watch goes with a file: give one, or leave it out.");
  if (watch && file) return exit(await (await import("./watching.js")).rerunOnChange(file, envFile));
  if (envFile.length > 0) (await import("./env-file.js")).loadEnvFiles(envFile);
  return act();
}
