// Installs Ray and Dask on demand, and runs them apart from the network.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { condaCommand } from "../src/cluster/services/conda.js";
import { temporaryFolder } from "../src/cluster/services/folder.js";
import { UsageError } from "../src/protocol/errors.js";
import { BARE_ENV, beside, runProgram } from "./programs.js";

const VERSION = "2.54";
const PACKAGES = ["python=3.11", `ray-core=${VERSION}`, "distributed", "dask-core", "numpy"];
export const CACHE = resolve(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "heddle");
const PREFIX = join(CACHE, "peers");
const PYTHON = join(PREFIX, "bin", "python");

function isInstalled(): boolean {
  const records = join(PREFIX, "conda-meta");
  if (!existsSync(records) || !readdirSync(records).some((name) => name.startsWith(`ray-core-${VERSION}.`)))
    return false;
  // An install that was cut short may have the record and not all the rest.
  return spawnSync(PYTHON, ["-c", "import distributed, numpy, ray"], { stdio: "ignore" }).status === 0;
}

export async function installPeers(): Promise<void> {
  if (isInstalled()) return;
  const command = condaCommand(PREFIX, PACKAGES, BARE_ENV);
  if (!command)
    throw new UsageError(
      `Installing Ray and Dask needs micromamba, mamba or conda: or name "services embedded" alone.`,
    );
  console.error(`Installing ${PACKAGES.join(", ")} from conda-forge into ${PREFIX}`);
  rmSync(PREFIX, { recursive: true, force: true });
  await runProgram("Installing Ray and Dask", command);
}

/**
 * What to put before a command so that it sees only loopback, since Ray listens on every address whatever it is told.
 * The command also gets process ids of its own, so all that it starts ends with it.
 */
export function isolation(): string[] | undefined {
  const namespaces = ["--net", "--pid", "--fork", "--kill-child", "--mount-proc"];
  const withLoopback = ["sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && "$@"', "sh"];
  for (const user of [[], ["--map-root-user"]]) {
    const args = [...user, ...namespaces, ...withLoopback];
    if (spawnSync("unshare", [...args, "true"], { stdio: "ignore" }).status === 0) return ["unshare", ...args];
  }
  return undefined;
}

export async function runPeer<Line>(system: "ray" | "dask", workloads: string[], cpus: number): Promise<Line[]> {
  // A short name, since Ray keeps sockets there and their paths are limited.
  const folder = temporaryFolder(join(tmpdir(), "ray-"));
  try {
    const isolated = isolation();
    if (!isolated)
      console.error("No network namespace can be made here, so Ray listens on this machine's network while it runs.");
    const python = [...(isolated ?? []), PYTHON, beside("peer_workloads.py"), system];
    const [file, ...args] = [...python, `${Date.now()}`, `${cpus}`, folder.path, ...workloads];
    const env = { ...BARE_ENV, RAY_USAGE_STATS_ENABLED: "0", RAY_TMPDIR: folder.path, TMPDIR: folder.path };
    return await runProgram<Line>(system, { file: file!, args, env });
  } finally {
    await folder.release();
  }
}
