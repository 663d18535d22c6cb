import type { Topic } from "../protocol/events.js";
import type { Address } from "../protocol/ids.js";
import type { TableName } from "../state/stored.js";

type ClusterKey =
  "identity" | "partitions" | "replicas" | "deployments" | "holding" | "deadLetters" | "config" | "secret" | "tokens";

/** The few keys that all partitions of a cluster share. */
export function clusterKeys(cluster: string): Record<ClusterKey, string> {
  return {
    identity: `${cluster}:cluster`,
    partitions: `${cluster}:partitions`,
    replicas: `${cluster}:replicas`,
    deployments: `${cluster}:deployments`,
    config: `${cluster}:config`,
    secret: `${cluster}:secret`,
    tokens: `${cluster}:tokens`,
    holding: `${cluster}:holding`,
    deadLetters: `${cluster}:dead-letters`,
  };
}

/** One partition's keys. They share a hash tag, so that one script can write them all. */
export class PartitionKeys {
  readonly lock: string;
  readonly meta: string;
  readonly inbox: string;
  private readonly prefix: string;

  constructor(
    readonly cluster: string,
    readonly partition: string,
  ) {
    this.prefix = `${cluster}:{${partition}}`;
    this.lock = `${this.prefix}:lock`;
    this.meta = `${this.prefix}:meta`;
    this.inbox = `${this.prefix}:inbox`;
  }

  table(name: TableName): string {
    return `${this.prefix}:${name}`;
  }

  events(topic: Topic): string {
    return `${this.prefix}:events:${topic}`;
  }

  replies(address: Address): string {
    return `${this.prefix}:replies:${address}`;
  }
}
