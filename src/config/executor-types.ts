import { UsageError } from "../protocol/errors.js";
import { parseExecutorType } from "../protocol/resources.js";
import { show } from "../protocol/units.js";
import { type Environment, setting } from "./settings.js";

const PREFIX = "HEDDLE_EXECUTOR_";

function readFlag(text: string): [type: string, command: string] {
  const [, name, command] = /^\s*([^=]*?)\s*=\s*(.*?)\s*$/s.exec(text) ?? [];
  if (!name || !command)
    throw new UsageError(
      `--executor takes a name and a command, such as python="python3 tasks.py", not ${show(text)}.`,
    );
  return [parseExecutorType(name, "The name in --executor"), command];
}

/** The command of each executor type, from `--executor NAME=COMMAND` flags and the settings. Flags win. */
export function readExecutorTypes(env: Environment, flags: string[] = []): Record<string, string> {
  const types = new Map<string, string>();
  for (const [type, command] of flags.map(readFlag)) {
    if (types.has(type)) throw new UsageError(`--executor names ${show(type)} twice: give it once.`);
    types.set(type, command);
  }
  for (const name of Object.keys(env)) {
    const command = name.startsWith(PREFIX) && setting(env, name);
    if (!command) continue;
    const type = parseExecutorType(name.slice(PREFIX.length).toLowerCase(), `The type that ${name} names`);
    if (!types.has(type)) types.set(type, command);
  }
  return Object.fromEntries(types);
}
