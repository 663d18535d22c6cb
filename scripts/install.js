// Installs the dependencies unless they are newer than the lockfile, so that a fresh clone needs one command.
import { spawnSync } from "node:child_process";
import { statSync } from "node:fs";

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (changedAt("node_modules/.package-lock.json") < changedAt("package-lock.json")) {
  const { status } = spawnSync("npm", ["ci", "--ignore-scripts", "--include=dev", "--loglevel=error"], {
    stdio: "inherit",
  });
  process.exit(status ?? 1);
}
