import { spawnSync } from "node:child_process";
import { homedir } from "node:os";
import { join } from "node:path";
import { which } from "../../src/cluster/services/which.js";
import { start } from "../support/processes.js";

const PREFIX = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "heddle", "pika");

/** A Python that has pika: the system's, or else one that is installed from conda-forge. */
export async function pythonWithPika() {
  const cached = join(PREFIX, "bin", "python");
  const found = ["python3", "/usr/bin/python3", cached].find(
    (python) => spawnSync(python, ["-c", "import pika"]).status === 0,
  );
  if (found) return found;
  const installer = ["micromamba", "mamba", "conda"].map((name) => which(name, process.env.PATH)).find(Boolean);
  if (!installer) throw new Error("This test needs pika: install python3-pika, or put micromamba on PATH.");
  const args = ["create", "--yes", "--quiet", "--prefix", PREFIX, "--override-channels", "--channel", "conda-forge"];
  const { code, stderr } = await start(installer, [...args, "python=3.11", "pika"]).ended;
  if (code !== 0) throw new Error(`pika could not be installed: ${stderr}`);
  return cached;
}
