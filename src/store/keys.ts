import type { Redis } from "ioredis";
import type { Topic } from "../protocol/events.js";
import type { Address } from "../protocol/ids.js";
import { sharedPrefix } from "./shards.js";

const CLUSTER_KEYS = {
  identity: "cluster",
  generations: "generations",
  partitions: "partitions",
  replicas: "replicas",
  deployments: "deployments",
  config: "config",
  secret: "secret",
  tokens: "tokens",
  holding: "holding",
  replyQueues: "reply-queues",
  mark: "mark",
  check: "check",
  dumps: "dumps",
  unacknowledged: "unacknowledged",
  deadLetters: "dead-letters",
};

/** The few keys that all partitions of a cluster share. */
export function clusterKeys(redis: Redis, cluster: string): typeof CLUSTER_KEYS {
  const prefix = sharedPrefix(redis, cluster);
  const keys = Object.entries(CLUSTER_KEYS).map(([name, key]) => [name, `${prefix}:${key}`]);
  return Object.fromEntries(keys) as typeof CLUSTER_KEYS;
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

  table(name: string): string {
    return `${this.prefix}:${name}`;
  }

  /** The channel of a replica's presence, or of the commits under a token. */
  channel(of: string): string {
    return `${this.lock}:${of}`;
  }

  events(topic: Topic): string {
    return `${this.prefix}:events:${topic}`;
  }

  replies(address: Address): string {
    return `${this.prefix}:replies:${address}`;
  }
}
