import { hostname, tmpdir } from "node:os";
import { RemoteLink } from "../../cluster/remote.js";
import { parseText } from "../../protocol/checks.js";
import { UsageError } from "../../protocol/errors.js";
import { parseLabels } from "../../protocol/resources.js";
import { Cgroup } from "../../support/cgroup.js";
import { readExecutorTypes } from "../../config/executor-types.js";
import { createLog } from "../../support/log.js";
import { CREDENTIAL_SETTINGS, parsedSetting, readSettings, S3_CREDENTIAL_SETTINGS } from "../../config/settings.js";
import { parsePeerAddress } from "../../workers/node/objects/addresses.js";
import { configureNode, type NodeOptions } from "../../workers/node/config.js";
import { NodeDaemon } from "../../workers/node/node.js";
import { Peers } from "../../workers/node/objects/peers.js";
import { announceReady, type DaemonFlags, onStopSignal } from "./daemon.js";
import { type AmountFlags, parsePairs, parseResources } from "../flags.js";

interface NodeFlags extends DaemonFlags, AmountFlags {
  name?: string;
  partition: string;
  dir?: string;
  drained?: boolean;
  executor?: string[];
  listen?: string;
  advertise?: string;
}

const SHORTEST_SECRET = 16;

function parseSecret(text: string, what: string): string {
  if (text.length >= SHORTEST_SECRET) return text;
  throw new UsageError(
    `${what} must have ${SHORTEST_SECRET} characters or more. Make one with "openssl rand -hex 32".`,
  );
}

export async function node(flags: NodeFlags): Promise<void> {
  const options: NodeOptions = {
    name: parseText(flags.name ?? hostname(), "--name"),
    cpus: flags.cpus ?? new Cgroup().cpus,
    resources: parseResources(flags),
    labels: parseLabels(Object.fromEntries(parsePairs(flags.label, "--label", "zone=eu")), "--label"),
    isDrained: flags.drained,
    dir: flags.dir ?? tmpdir(),
    secrets: [...CREDENTIAL_SETTINGS, ...S3_CREDENTIAL_SETTINGS],
    installations: [process.cwd()],
    executorTypes: readExecutorTypes(process.env, flags.executor),
  };
  const addressFor = parsePeerAddress(flags.listen, flags.advertise);
  const secret = parsedSetting<string | undefined>(process.env, "HEDDLE_CLUSTER_SECRET", parseSecret, undefined);
  const settings = readSettings(process.env);
  const log = await createLog("node", flags.logLevel, flags.logFile);
  const link = await RemoteLink.open(settings, flags.partition, "direct");
  let peers: Peers | undefined;
  try {
    peers = await Peers.open({ address: addressFor(link.localAddress), secret: secret ?? (await link.secret()) });
    const daemon = new NodeDaemon(
      configureNode({ ...options, logName: `${settings.cluster}-${options.name}` }, process.env),
      link,
      log,
      [],
      peers,
    );
    onStopSignal((count) => {
      log.info(
        count === 1 ? "Draining: running tasks may end. A second signal stops them." : "Stopping the running tasks.",
      );
      (count === 1 ? daemon.drain() : daemon.halt()).catch(() => {});
    });
    const serving = daemon.ready.then(() => announceReady(flags)).then(() => daemon.done);
    await Promise.race([serving, daemon.done]).finally(() => daemon.halt());
  } finally {
    peers?.close();
    await link.close();
  }
}
