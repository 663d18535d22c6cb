// Starts an embedded cluster. Its first executors boot while the core is loaded.
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { Source } from "../../http/source.js";
import { DEFAULT_PARTITION } from "../../protocol/ids.js";
import { CPU, ONE, parseAmount } from "../../protocol/resources.js";
import { numberIn } from "../../protocol/units.js";
import { Cgroup } from "../../support/cgroup.js";
import { readExecutorTypes } from "../../config/executor-types.js";
import type { InProcessExecutors } from "../../workers/executor/in-process.js";
import { CREDENTIAL_SETTINGS, parsedSetting, parsePort, setting } from "../../config/settings.js";
import { configureNode, type NodeConfig, type NodeOptions, removeFolder } from "../../workers/node/config.js";
import { startSpares } from "../../workers/node/executors/process.js";
import type { ConnectOptions } from "../../client/driver/connection.js";
import type { EmbeddedCluster } from "./cluster.js";
import { placeOf } from "./place.js";

/** Most programs keep at least this many executors busy. */
const SPARE_EXECUTORS = 2;

/** What a test or a debugger changes about an embedded cluster. */
interface Hosting extends Partial<Pick<NodeOptions, "resources" | "labels">> {
  executors: InProcessExecutors;
}

function readConfig(cpus: number | undefined, { resources = [], labels = [] }: Partial<Hosting> = {}): NodeConfig {
  const parseCpus = (text: string, what: string): number => parseAmount(CPU, numberIn(text), what) / ONE;
  const options = {
    name: "embedded",
    cpus: cpus ?? parsedSetting(process.env, "HEDDLE_CPUS", parseCpus, new Cgroup().cpus),
    resources,
    labels,
    dir: tmpdir(),
    secrets: CREDENTIAL_SETTINGS,
    installations: [dirname(resolve(process.argv[1] ?? "index.js")), process.cwd()],
    executorTypes: readExecutorTypes(process.env),
  };
  return configureNode(options, process.env);
}

export async function startEmbedded(
  partition: string,
  { cpus, persist }: Pick<ConnectOptions, "cpus" | "persist">,
  hosting?: Hosting,
): Promise<EmbeddedCluster> {
  const path = setting(process.env, "HEDDLE_CONFIG");
  const file = path === undefined ? undefined : (await import("../../config/tenant-file/load.js")).loadTenantFile(path);
  const port = parsedSetting<number | undefined>(process.env, "HEDDLE_DASHBOARD", parsePort, undefined);
  const place = placeOf(process.env, persist);
  const { start: startExecutor, now } = hosting?.executors ?? {};
  const config = { ...readConfig(cpus, hosting), ...(startExecutor && { startExecutor }) };
  const cleanUp = (): void => removeFolder(config.folder);
  process.on("exit", cleanUp);
  const spares = startSpares(config.taskEnv, hosting ? 0 : Math.min(SPARE_EXECUTORS, Math.ceil(config.cpus)));
  try {
    const { EmbeddedCluster } = await import("./cluster.js");
    const cluster = await EmbeddedCluster.start({ partition, config, spares, file, port, place, ...(now && { now }) });
    void cluster.closed.then(() => process.off("exit", cleanUp));
    return cluster;
  } catch (error) {
    for (const spare of spares) spare.kill();
    cleanUp();
    process.off("exit", cleanUp);
    throw error;
  }
}

/** For a command in a folder where no program runs: the kept work, with no node. Undefined if there is none. */
export async function withKeptWork<T>(use: (source: Source) => Promise<T>): Promise<[T] | undefined> {
  const [{ EmbeddedCluster }, { ROWS }] = await Promise.all([import("./cluster.js"), import("./keeper.js")]);
  const place = placeOf(process.env);
  if (!place.keeps || !existsSync(join(place.root, DEFAULT_PARTITION, ROWS))) return undefined;
  const config = readConfig(1);
  try {
    const cluster = await EmbeddedCluster.start({
      partition: DEFAULT_PARTITION,
      config,
      spares: null,
      file: undefined,
      port: undefined,
      place,
    });
    return [await use(cluster.source()).finally(() => cluster.close())];
  } finally {
    removeFolder(config.folder);
  }
}
