// Starts an embedded cluster. Its first executors boot while the core is loaded and the code is bundled.
import { availableParallelism, tmpdir } from "node:os";
import { dirname, resolve } from "node:path";
import { CPU, ONE, parseAmount } from "../protocol/resources.js";
import { numberIn } from "../protocol/units.js";
import { readExecutorTypes } from "../support/executor-types.js";
import type { Link } from "../support/link.js";
import { CREDENTIAL_SETTINGS, parsedSetting, parsePort, setting } from "../support/settings.js";
import { configureNode, removeFolder } from "../workers/node/config.js";
import type { NodeConfig } from "../workers/node/config.js";
import { startSpares } from "../workers/node/process.js";

/** Most programs keep at least this many executors busy. */
const SPARE_EXECUTORS = 2;

function readConfig(cpus: number | undefined): NodeConfig {
  const parseCpus = (text: string, what: string): number => parseAmount(CPU, numberIn(text), what) / ONE;
  const options = {
    name: "embedded",
    cpus: cpus ?? parsedSetting(process.env, "HEDDLE_CPUS", parseCpus, availableParallelism()),
    resources: [],
    labels: [],
    dir: tmpdir(),
    secrets: CREDENTIAL_SETTINGS,
    installations: [dirname(resolve(process.argv[1] ?? "index.js")), process.cwd()],
    executorTypes: readExecutorTypes(process.env),
  };
  return configureNode(options, process.env);
}

export async function startEmbedded(partition: string, cpus: number | undefined): Promise<Link> {
  const path = setting(process.env, "HEDDLE_CONFIG");
  const file = path === undefined ? undefined : (await import("../support/tenant-file.js")).loadTenantFile(path);
  const port = parsedSetting<number | undefined>(process.env, "HEDDLE_DASHBOARD", parsePort, undefined);
  const config = readConfig(cpus);
  const cleanUp = (): void => removeFolder(config.folder);
  process.on("exit", cleanUp);
  const spares = startSpares(config.taskEnv, Math.min(SPARE_EXECUTORS, Math.ceil(config.cpus)));
  try {
    const { EmbeddedCluster } = await import("./embedded.js");
    const cluster = await EmbeddedCluster.start({ partition, config, spares, file, port });
    void cluster.closed.then(() => process.off("exit", cleanUp));
    return cluster;
  } catch (error) {
    for (const spare of spares) spare.kill();
    cleanUp();
    process.off("exit", cleanUp);
    throw error;
  }
}
