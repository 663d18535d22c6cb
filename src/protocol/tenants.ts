// A tenant file, as the core is told it. config/tenant-file/ reads and checks YuniKorn's format, and gives these.
import type { Millis } from "./ids.js";
import { type Amounts, CPU, type Labels, MEMORY } from "./resources.js";

/** Who may; `everyone` stands for `*`. */
export interface Acl {
  everyone: boolean;
  users: string[];
  groups: string[];
}

/** What each of its users and groups may have in a queue and below it. */
export interface UserLimit {
  users: string[];
  groups: string[];
  /** A resource that is not named has no limit. */
  max: Amounts;
  /** 0 for no limit. */
  maxJobs: number;
}

/** A queue's own properties. What is not set here may be inherited. */
export interface QueueProperties {
  /** `application.sort.policy` */
  sortPolicy?: "fifo" | "fair";
  /** `application.sort.priority` */
  sortsByPriority?: boolean;
  /** `priority.policy` is `fence`. */
  isPriorityFence?: boolean;
  priorityOffset?: number;
  preemptionPolicy?: "default" | "fence" | "disabled";
  preemptionDelay?: Millis;
  quotaPreemptionDelay?: Millis;
  /** Kept, and ignored. */
  others: Labels;
}

/** What a `childtemplate` gives the queues that rules make. `vcore` is `cpu` here, in thousandths. */
export interface QueueTemplate {
  guaranteed: Amounts;
  /** A resource that is not named has no limit; one that is named with 0 cannot be used. */
  max: Amounts;
  /** 0 for no limit. */
  maxJobs: number;
  properties: QueueProperties;
}

export interface QueueSettings extends QueueTemplate {
  /** It says `parent: true`, has children, or is the root. */
  isParent: boolean;
  submitAcl: Acl;
  adminAcl: Acl;
  template: QueueTemplate | null;
  limits: UserLimit[];
}

/** Names, or the source of one regular expression, which may match any part of a name. */
export type NameFilter = string[] | { pattern: string };

export interface PlacementRule {
  name: "provided" | "user" | "fixed" | "tag";
  create: boolean;
  /** In lower case: the queue of a fixed rule, or the name of a tag. Else empty. */
  value: string;
  parent: PlacementRule | null;
  /** With no users and no groups it matches everyone. */
  filter: { allows: boolean; users: NameFilter; groups: NameFilter } | null;
}

export interface PartitionPolicy {
  rules: PlacementRule[];
  preemption: boolean;
  quotaPreemption: boolean;
  nodeSort: "fair" | "binpacking";
  /** Plain factors, by resource. */
  weights: readonly (readonly [name: string, weight: number])[];
  /** `usergroupresolver` has the type `os`. */
  usesOsGroups: boolean;
}

export const DEFAULT_WEIGHTS: PartitionPolicy["weights"] = [CPU, MEMORY].map((name) => [name, 1]);

export interface PartitionConfig {
  /** In lower case. */
  name: string;
  policy: PartitionPolicy;
  /** By full path in lower case, each after its parent, so `root` is first. The partition's limits are root's. */
  queues: [path: string, settings: QueueSettings][];
}

export interface TenantFile {
  partitions: PartitionConfig[];
  /** About settings that are valid but have no effect here. Each starts with its line. */
  warnings: string[];
}
