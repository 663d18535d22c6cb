import { homedir } from "node:os";
import { join } from "node:path";
import { condaCommand } from "../../src/cluster/services/conda.js";
import { which } from "../../src/cluster/services/which.js";
import { start } from "./processes.js";

export const cacheOf = (name) => join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "heddle", name);
export const condaBin = (name) => join(cacheOf(name), "bin");

/** Installs packages from conda-forge into the user's cache. `remedy` is for a machine that has no installer. */
export async function installFromConda(name, packages, remedy) {
  const command = condaCommand(cacheOf(name), packages, process.env);
  if (!command) throw new Error(`This test needs ${name}: ${remedy}, or put micromamba on PATH.`);
  const { code, stderr } = await start(command.file, command.args).ended;
  if (code !== 0) throw new Error(`${name} could not be installed: ${stderr}`);
}

/** The path of a program: the system's, or else one from conda-forge. */
export async function provide(program, packages = [program]) {
  const find = () => which(program, `${process.env.PATH}:${condaBin(program)}`);
  if (!find()) await installFromConda(program, packages, "install it");
  return find();
}

/** A PATH that begins with one release of a package from conda-forge. */
export async function pathWith(name, version) {
  const folder = `${name}-${version}`;
  if (!which(name, condaBin(folder)))
    await installFromConda(folder, [`${name}=${version}`], "it comes from conda-forge");
  return `${condaBin(folder)}:${process.env.PATH}`;
}
