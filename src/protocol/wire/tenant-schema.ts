// The shape of a tenant file once it has been read. It travels so, since reading a large one would outlast a lease.
import { z } from "zod";
import { amounts, count, millis } from "./primitives.js";
import type { PartitionConfig, PlacementRule } from "../tenants.js";

const names = z.array(z.string());
const acl = z.object({ everyone: z.boolean(), users: names, groups: names });
const properties = z.object({
  sortPolicy: z.enum(["fifo", "fair"]).optional(),
  sortsByPriority: z.boolean().optional(),
  isPriorityFence: z.boolean().optional(),
  priorityOffset: z.number().optional(),
  preemptionPolicy: z.enum(["default", "fence", "disabled"]).optional(),
  preemptionDelay: millis.optional(),
  quotaPreemptionDelay: millis.optional(),
  others: z.array(z.tuple([z.string(), z.string()])),
});
const template = z.object({ guaranteed: amounts, max: amounts, maxJobs: count, properties });
const queue = template.extend({
  isParent: z.boolean(),
  submitAcl: acl,
  adminAcl: acl,
  template: template.nullable(),
  limits: z.array(z.object({ users: names, groups: names, max: amounts, maxJobs: count })),
});
const nameFilter = z.union([names, z.object({ pattern: z.string() })]);
const rule: z.ZodType<PlacementRule> = z.object({
  name: z.enum(["provided", "user", "fixed", "tag"]),
  create: z.boolean(),
  value: z.string(),
  parent: z.lazy(() => rule).nullable(),
  filter: z.object({ allows: z.boolean(), users: nameFilter, groups: nameFilter }).nullable(),
});

export const partitionConfig: z.ZodType<PartitionConfig> = z.object({
  name: z.string(),
  policy: z.object({
    rules: z.array(rule),
    preemption: z.boolean(),
    quotaPreemption: z.boolean(),
    nodeSort: z.enum(["fair", "binpacking"]),
    weights: z.array(z.tuple([z.string(), z.number()])),
    usesOsGroups: z.boolean(),
  }),
  queues: z.array(z.tuple([z.string().regex(/^root(\.[^.]+)*$/), queue])).min(1),
});
