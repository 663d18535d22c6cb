// Fixes the versions of `runtimeEnv.packages`, and of all that they depend on, so that every node installs the same.
import { mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf, UsageError } from "../../protocol/errors.js";
import { removeTree } from "../../support/files.js";
import { installTimeout, npmEnvironment, writeLockFile } from "../../support/npm.js";
import type { Dependencies, PackageLock } from "../../support/npm.js";

/** It is read on the node, and need not exist here. */
const PATH_ON_NODE = /^(file:|git\+file:|\/)/;

async function resolve(packages: Dependencies["packages"]): Promise<PackageLock> {
  const folder = mkdtempSync(join(tmpdir(), "heddle-lock-"));
  const env = npmEnvironment(process.env);
  try {
    await writeLockFile(folder, packages, { env, timeout: installTimeout(env) });
    const { packages: lock } = JSON.parse(readFileSync(join(folder, "package-lock.json"), "utf8")) as {
      packages: PackageLock;
    };
    // The root has the folder's name, which would make each version another.
    delete lock[""];
    return lock;
  } catch (error) {
    throw new UsageError(
      `The versions of ${Object.keys(packages).join(", ")} are fixed here, when the code is shipped, and that has failed: ` +
        `check the names, and that npm on this machine reaches the nodes' registry. ${messageOf(error)}`,
    );
  } finally {
    removeTree(folder);
  }
}

export async function lockPackages(packages: Dependencies["packages"]): Promise<Dependencies> {
  const remote = Object.entries(packages).filter(([, spec]) => !PATH_ON_NODE.test(spec));
  if (remote.length === 0) return { packages };
  const lock = await resolve(Object.fromEntries(remote));
  // npm would look a tag such as `latest` up again. An address stays, since the lock has its commit or its checksum.
  const exact = remote.map(([name, spec]): [string, string] => {
    const { name: real, version, resolved } = lock[`node_modules/${name}`] ?? {};
    return [name, resolved || !version ? spec : real ? `npm:${real}@${version}` : version];
  });
  return { packages: { ...packages, ...Object.fromEntries(exact) }, lock };
}
