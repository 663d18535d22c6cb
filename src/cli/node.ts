import { availableParallelism, hostname, tmpdir } from "node:os";
import { RemoteLink } from "../cluster/remote.js";
import { parseText } from "../protocol/checks.js";
import { parseLabels } from "../protocol/options.js";
import { createLog } from "../support/log.js";
import { CREDENTIAL_SETTINGS, readSettings, S3_CREDENTIAL_SETTINGS } from "../support/settings.js";
import { configureNode } from "../workers/node/config.js";
import type { NodeOptions } from "../workers/node/config.js";
import { NodeDaemon } from "../workers/node/node.js";
import { announceReady, onStopSignal } from "./daemon.js";
import type { DaemonFlags } from "./daemon.js";
import { parsePairs, parseResources } from "./flags.js";

interface NodeFlags extends DaemonFlags {
  name?: string;
  cpus?: number;
  memory?: string;
  resource?: string[];
  label?: string[];
  partition: string;
  dir?: string;
  drained?: boolean;
}

export async function node(flags: NodeFlags): Promise<number> {
  const options: NodeOptions = {
    name: parseText(flags.name ?? hostname(), "--name"),
    cpus: flags.cpus ?? availableParallelism(),
    resources: parseResources(flags),
    labels: parseLabels(Object.fromEntries(parsePairs(flags.label, "--label", "zone=eu")), "--label"),
    isDrained: flags.drained,
    dir: flags.dir ?? tmpdir(),
    secrets: [...CREDENTIAL_SETTINGS, ...S3_CREDENTIAL_SETTINGS],
    installations: [process.cwd()],
  };
  const settings = readSettings(process.env);
  const log = await createLog("node", flags.logLevel, flags.logFile);
  const link = await RemoteLink.open(settings, flags.partition, "direct");
  try {
    const daemon = new NodeDaemon(configureNode(options, process.env), link, log, 0);
    onStopSignal((count) => {
      log.info(
        count === 1 ? "Draining: running tasks may end. A second signal stops them." : "Stopping the running tasks.",
      );
      (count === 1 ? daemon.drain() : daemon.halt()).catch(() => {});
    });
    const serving = daemon.ready.then(() => announceReady(flags)).then(() => daemon.done);
    await Promise.race([serving, daemon.done]).finally(() => daemon.halt());
    return 0;
  } finally {
    await link.close();
  }
}
