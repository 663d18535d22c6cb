import type { ParsedEnv } from "../../../client/code/runtime-env.js";
import { RejectedError } from "../../../protocol/errors.js";
import { show } from "../../../protocol/units.js";
import type { NodeConfig } from "../config.js";

/** What `runtimeEnv.env` adds to a node's environment, and the values among them that are secret. */
export function readVariables(
  wanted: ParsedEnv["env"],
  { taskEnv, profile }: NodeConfig,
): { added: Record<string, string>; secrets: string[] } {
  const secrets: string[] = [];
  const read = (name: string, fromNode: string): string => {
    const value = taskEnv[fromNode];
    if (typeof value === "string") return (secrets.push(value), value);
    throw new RejectedError(
      `Node ${show(profile.name)} has no variable ${fromNode} for ${name} in runtimeEnv.env: ` +
        "set it where that node starts. Tasks are never given heddle's own credentials.",
    );
  };
  const added = Object.entries(wanted).map(([name, value]): [string, string] => [
    name,
    typeof value === "string" ? value : read(name, value.fromNode),
  ]);
  const names = Object.keys(wanted).filter((name) => typeof wanted[name] !== "string");
  if (names.length > 0) added.push(["HEDDLE_SECRET_NAMES", names.join()]);
  return { added: Object.fromEntries(added), secrets };
}
