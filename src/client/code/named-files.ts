// The paths of `runtimeEnv.files`, as they are on this machine.
import { realpathSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { messageOf, UsageError } from "../../protocol/errors.js";
import { isS3 } from "../../protocol/values/files.js";
import { show } from "../../protocol/units.js";
import { isInReach, workspaceOf } from "./workspace.js";

interface NamedFiles {
  paths: string[];
  excluded: string[];
  archives: string[];
}

function check(name: string, cwd: string): string {
  const path = resolve(cwd, name);
  let real: string;
  try {
    real = realpathSync(path);
  } catch (error) {
    throw new UsageError(`runtimeEnv.files cannot be read (${messageOf(error)}): its paths start from ${cwd}.`);
  }
  if (!isInReach(path, cwd) || !isInReach(real, cwd))
    throw new UsageError(
      `${show(name)} in runtimeEnv.files leads outside the workspace ${workspaceOf(cwd)}: copy it in.`,
    );
  const stats = statSync(real);
  if (stats.isFile() || stats.isDirectory()) return path;
  throw new UsageError(`${show(name)} in runtimeEnv.files is neither a file nor a folder: leave it out.`);
}

export function findNamedFiles(files: string[], cwd: string): NamedFiles {
  const local = files.filter((name) => !isS3(name));
  return {
    paths: local.filter((name) => !name.startsWith("!")).map((name) => check(name, cwd)),
    excluded: local.filter((name) => name.startsWith("!")).map((name) => resolve(cwd, name.slice(1))),
    archives: files.filter(isS3),
  };
}
