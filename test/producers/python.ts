import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { condaBin, installFromConda } from "../support/conda.js";

/** A Python that has pika: the system's, or else one that is installed from conda-forge. */
export async function pythonWithPika() {
  const cached = join(condaBin("pika"), "python");
  const found = ["python3", "/usr/bin/python3", cached].find(
    (python) => spawnSync(python, ["-c", "import pika"]).status === 0,
  );
  if (!found) await installFromConda("pika", ["python=3.11", "pika"], "install python3-pika");
  return found ?? cached;
}
