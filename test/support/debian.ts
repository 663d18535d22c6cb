// Programs from Debian's packages. They are unpacked and not installed, since installing would start a server or change PATH.
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { cacheOf } from "./conda.js";

/** Gives the folder in the user's cache that stands for the root. */
export function unpackDebian(packages) {
  const root = cacheOf(`debian-${packages[0]}`);
  if (existsSync(root)) return root;
  mkdirSync(dirname(root), { recursive: true });
  const cwd = mkdtempSync(`${root}-`);
  try {
    const download = () => spawnSync("apt-get", ["download", "-qq", ...packages], { cwd }).status === 0;
    if (!download() && (spawnSync("apt-get", ["update", "-qq"]).status !== 0 || !download()))
      throw new Error(`This test needs ${packages[0]}: install it, or run "apt-get update" so that it can be fetched.`);
    for (const name of readdirSync(cwd)) execFileSync("dpkg", ["--extract", name, "root"], { cwd });
    if (!existsSync(root)) renameSync(join(cwd, "root"), root);
    return root;
  } finally {
    rmSync(cwd, { recursive: true });
  }
}
