// The top of the file: its partitions and their policies.
import { DEFAULT_PARTITION, NAME_PATTERN } from "../../protocol/ids.js";
import { byName } from "../../protocol/resources.js";
import { DEFAULT_WEIGHTS, type PartitionConfig, type PartitionPolicy } from "../../protocol/tenants.js";
import type { Value } from "../yaml/document.js";
import { quote } from "../yaml/reporter.js";
import { fieldsOf, flagOf, isBlank, itemsOf, refuseType, textOf } from "../yaml/values.js";
import { nameOf, numberOf } from "./fields.js";
import type { Place } from "./place.js";
import { resourcesIn } from "./quantities.js";
import { readQueues } from "./queues.js";
import { readRules } from "./rules.js";

const KEYS = [
  "name",
  "queues",
  "placementrules",
  "limits",
  "preemption",
  "nodesortpolicy",
  "usergroupresolver",
  "statedumpfilepath",
] as const;

function readWeights(value: Value, at: Place): PartitionPolicy["weights"] {
  const weights = resourcesIn(value, "resourceweights", at).map(([name, key, given]) => {
    const weight = numberOf(given);
    if (!Number.isFinite(weight) || weight < 0) refuseType(given, `the weight of ${key}`, "a number, 0 or more", at);
    return [name, weight] as const;
  });
  return weights.length > 0 ? byName(weights) : DEFAULT_WEIGHTS;
}

function readNodeSort(value: Value, at: Place): Pick<PartitionPolicy, "nodeSort" | "weights"> {
  // YuniKorn's guide also writes `nodesortpolicy: fair`.
  const policy: Value =
    value.kind === "text" ? { kind: "map", entries: new Map([["type", value]]), line: value.line } : value;
  const { type, resourceweights } = fieldsOf(policy, "nodesortpolicy", ["type", "resourceweights"], at);
  const what = "the type of nodesortpolicy";
  const nodeSort = textOf(type, what, at).toLowerCase() || "fair";
  if (nodeSort !== "fair" && nodeSort !== "binpacking") refuseType(type, what, "fair or binpacking", at);
  return { nodeSort, weights: readWeights(resourceweights, at) };
}

function usesOsGroups(value: Value, at: Place): boolean {
  const { type } = fieldsOf(value, "usergroupresolver", ["type"], at);
  const resolver = textOf(type, "the type of usergroupresolver", at);
  if (resolver !== "" && resolver !== "os") {
    at.warn(type, `the usergroupresolver ${quote(resolver)} has no effect here. Use os, or give jobs their groups.`);
  }
  return resolver === "os";
}

function readPartition(value: Value, name: string, queuesBefore: number, at: Place): PartitionConfig {
  const fields = fieldsOf(value, "a partition", KEYS, at);
  const queues = readQueues(fields.queues, fields.limits, queuesBefore, at);
  const preemption = fieldsOf(fields.preemption, "preemption", ["enabled", "quotapreemptionenabled"], at);
  if (!isBlank(fields.statedumpfilepath)) {
    at.warn(fields.statedumpfilepath, "statedumpfilepath is retired and has no effect. Remove it.");
  }
  const policy = {
    rules: readRules(fields.placementrules, queues, at),
    preemption: flagOf(preemption.enabled, "enabled", at) ?? true,
    quotaPreemption: flagOf(preemption.quotapreemptionenabled, "quotapreemptionenabled", at) ?? false,
    ...readNodeSort(fields.nodesortpolicy, at),
    usesOsGroups: usesOsGroups(fields.usergroupresolver, at),
  };
  return { name, policy, queues: [...queues] };
}

export function readPartitions(document: Value, file: Place): PartitionConfig[] {
  const fields = fieldsOf(document, "the file", ["partitions", "checksum"], file);
  const partitions = new Map<string, PartitionConfig>();
  let queues = 0;
  for (const value of itemsOf(fields.partitions, "partitions", file)) {
    const given = nameOf(value, "a partition", file);
    if (given.text !== "" && !NAME_PATTERN.test(given.text)) {
      const remedy = 'Use up to 64 letters, digits, "_" and "-", starting with a letter or digit.';
      file.refuse(given, `a partition cannot be named ${quote(given.text)}. ${remedy}`);
    }
    const name = given.text.toLowerCase() || DEFAULT_PARTITION;
    const at = file.inPartition(name);
    if (partitions.has(name)) at.refuse(value, "another partition has the same name, letter case aside. Rename one.");
    const partition = readPartition(value, name, queues, at);
    partitions.set(name, partition);
    queues += partition.queues.length;
  }
  // A file that is caught half written must not drain the cluster.
  if (partitions.size === 0) file.refuse(fields.partitions, "the file has no partitions. Add one under `partitions`.");
  return [...partitions.values()];
}
