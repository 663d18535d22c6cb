import type { ReplicaDump } from "../../protocol/dumps.js";
import type { Policy } from "../../state/policy.js";
import { publicAddress, type Settings } from "../../config/settings.js";
import { heddleVersion } from "../../support/package.js";

export function describeProcess(): Pick<ReplicaDump, "version" | "node" | "pid" | "uptime" | "cpu" | "memory"> {
  const { user, system } = process.cpuUsage();
  return {
    version: heddleVersion(),
    node: process.version,
    pid: process.pid,
    uptime: Math.round(1000 * process.uptime()),
    cpu: Math.round((user + system) / 1000),
    memory: process.memoryUsage(),
  };
}

/** Each is picked by name, so that a secret which is added to the settings does not come along. */
export function describeSettings(settings: Settings, policy: Policy): ReplicaDump["settings"] {
  const { cluster, redisUrl, amqpUrl, s3, maxMessageSize } = settings;
  const address = (url: string | undefined): string | null => (url ? publicAddress(url) : null);
  return {
    cluster,
    redis: address(redisUrl),
    amqp: address(amqpUrl),
    s3: { endpoint: address(s3.endpoint), bucket: s3.bucket, region: s3.region },
    maxMessageSize,
    ...policy,
  };
}
