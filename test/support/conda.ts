import { homedir } from "node:os";
import { join } from "node:path";
import { which } from "../../src/cluster/services/which.js";
import { start } from "./processes.js";

export function condaBin(name) {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "heddle", name, "bin");
}

/** Installs packages from conda-forge into the user's cache. `remedy` is for a machine that has no installer. */
export async function installFromConda(name, packages, remedy) {
  const installer = ["micromamba", "mamba", "conda"].map((each) => which(each, process.env.PATH)).find(Boolean);
  if (!installer) throw new Error(`This test needs ${name}: ${remedy}, or put micromamba on PATH.`);
  const args = [
    "create",
    "--yes",
    "--quiet",
    "--prefix",
    join(condaBin(name), ".."),
    "--override-channels",
    "--channel",
    "conda-forge",
  ];
  const { code, stderr } = await start(installer, [...args, ...packages]).ended;
  if (code !== 0) throw new Error(`${name} could not be installed: ${stderr}`);
}

/** The path of a program: the system's, or else one from conda-forge. */
export async function provide(program, packages = [program]) {
  const find = () => which(program, `${process.env.PATH}:${condaBin(program)}`);
  if (!find()) await installFromConda(program, packages, "install it");
  return find();
}
