// The runtime environment of a deployment: its flags, and its stand-in while the code is imported here.
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { parseRuntimeEnv } from "../../client/environment/options.js";
import type { EnvValue, ParsedEnv } from "../../client/environment/options.js";
import { expect } from "../../protocol/checks.js";
import { messageOf, UsageError } from "../../protocol/errors.js";
import { CREDENTIAL_SETTINGS, S3_CREDENTIAL_SETTINGS } from "../../support/settings.js";
import { markInstallation } from "../../workers/installation.js";
import { installPackages, installTimeout } from "../../workers/npm.js";

export interface EnvironmentFlags {
  env?: string[];
  envFromNode?: string[];
  package?: string[];
  file?: string[];
}

function split(pair: string): [name: string, value: string | undefined] {
  const at = pair.indexOf("=");
  return at < 0 ? [pair, undefined] : [pair.slice(0, at), pair.slice(at + 1)];
}

export function parseEnvironmentFlags(flags: EnvironmentFlags): ParsedEnv {
  const plain = (flags.env ?? []).map((pair) => split(expect(pair, pair.includes("="), "--env", "NAME=VALUE")));
  const secret = (flags.envFromNode ?? []).map(split).map(([name, fromNode = name]) => [name, { fromNode }] as const);
  return parseRuntimeEnv({
    env: Object.fromEntries<unknown>([...plain, ...secret]),
    packages: flags.package,
    files: flags.file,
  });
}

/** Makes `folder` an installation, of the copies that `module` would import, and what npm gives for the rest. */
export async function providePackages(folder: string, packages: ParsedEnv["packages"], module: string): Promise<void> {
  const { resolve } = createRequire(module);
  const found = Object.keys(packages).flatMap((name): [string, string][] => {
    const copy = (resolve.paths(name) ?? []).map((modules) => join(modules, name)).find(existsSync);
    return copy ? [[name, copy]] : [];
  });
  const missing = Object.entries(packages).filter(([name]) => !found.some(([other]) => other === name));
  if (missing.length > 0) {
    const credentials = [...CREDENTIAL_SETTINGS, ...S3_CREDENTIAL_SETTINGS];
    const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !credentials.includes(name)));
    await installPackages(folder, Object.fromEntries(missing), { env, timeout: installTimeout(env) }).catch((error) => {
      const names = missing.map(([name]) => name).join(", ");
      throw new UsageError(`The code is imported here to find its tasks, which needs ${names}. ${messageOf(error)}`);
    });
  }
  for (const [name, copy] of found) {
    const link = join(folder, "node_modules", name);
    mkdirSync(dirname(link), { recursive: true });
    if (!existsSync(link)) symlinkSync(copy, link);
  }
  markInstallation(folder);
}

/** Sets the variables in this process, and gives what undoes that. A secret that is not here gets a placeholder. */
export function imitateEnv(env: Record<string, EnvValue>): () => void {
  const before = { ...process.env };
  for (const [name, value] of Object.entries(env))
    process.env[name] = typeof value === "string" ? value : (before[value.fromNode] ?? "[secret]");
  return () => {
    for (const name of Object.keys(env)) delete process.env[name];
    Object.assign(process.env, before);
  };
}
