// The tree of queues of one partition.
import { isDeepStrictEqual } from "node:util";
import { QUEUE_PATTERN } from "../../protocol/submissions.js";
import type { QueueSettings, QueueTemplate } from "../../protocol/tenants.js";
import type { Value } from "../yaml/document.js";
import { quote } from "../yaml/reporter.js";
import { fieldsOf, flagOf, itemsOf } from "../yaml/values.js";
import { maxJobsOf, nameOf } from "./fields.js";
import { type Ceiling, type LimitsByName, readLimits } from "./limits.js";
import { readAcl } from "./people.js";
import type { Place } from "./place.js";
import { readProperties } from "./properties.js";
import { addQuantities, findExcess, isZero, readQuantities, toAmounts } from "./quantities.js";
import type { Quantities, Quantity } from "./quantities.js";

export const ROOT = "root";
export const QUEUE_NAME = /^[\w:#/@-]{1,64}$/;
export const QUEUE_NAME_RULE = '1 to 64 letters, digits and "_:#/@-"';
/** In all partitions of a file together. */
const MOST_QUEUES = 10_000;
const TEMPLATE_KEYS = ["resources", "maxapplications", "properties"] as const;
const KEYS = [
  "name",
  "parent",
  ...TEMPLATE_KEYS,
  "submitacl",
  "adminacl",
  "childtemplate",
  "queues",
  "limits",
] as const;
const NO_TEMPLATE: QueueTemplate = { guaranteed: [], max: [], maxJobs: 0, properties: { others: [] } };

interface Quota extends Ceiling {
  guaranteed: Quantities;
}

interface Ancestor extends Quota {
  limits: LimitsByName;
}

interface Tree {
  queues: Map<string, QueueSettings>;
  /** How many queues it may have. */
  room: number;
  partitionLimits: Value;
}

/** What queues and templates have in common. */
function readQuota(fields: Record<(typeof TEMPLATE_KEYS)[number], Value>, at: Place): [Quota, QueueTemplate] {
  const resources = fieldsOf(fields.resources, "resources", ["guaranteed", "max"], at);
  const guaranteed = readQuantities(resources.guaranteed, "guaranteed", at);
  const max = readQuantities(resources.max, "max", at);
  const [over, bound] = findExcess(guaranteed, max) ?? [];
  if (over && bound) {
    const cause = `guaranteed ${over.key} ${over.text} is above its max of ${bound.text}`;
    at.refuse(over, `${cause}. Lower it, or raise the max.`);
  }
  if (max.size > 0 && isZero(max)) {
    at.warn(resources.max, "a max whose amounts are all 0 is ignored, as in YuniKorn. Give one resource more than 0.");
  }
  const maxJobs = maxJobsOf(fields.maxapplications, at);
  const template = {
    guaranteed: isZero(guaranteed) ? [] : toAmounts(guaranteed),
    max: isZero(max) ? [] : toAmounts(max),
    maxJobs,
    properties: readProperties(fields.properties, at),
  };
  return [{ path: at.path, guaranteed, max, maxJobs }, template];
}

function readTemplate(value: Value, isParent: boolean, at: Place): QueueTemplate | null {
  const [, template] = readQuota(fieldsOf(value, "childtemplate", TEMPLATE_KEYS, at), at);
  // One that says nothing must not hide an ancestor's.
  if (isDeepStrictEqual(template, NO_TEMPLATE)) return null;
  if (!isParent) at.warn(value, "a childtemplate has no effect on a leaf. Add `parent: true`, or remove it.");
  return isParent ? template : null;
}

/** `above` starts with the parent. */
function checkAgainstAncestors(quota: Quota, jobsAt: Value, above: Ancestor[], at: Place): void {
  for (const { path, max } of above) {
    const [over, bound] = findExcess(quota.max, max) ?? [];
    if (!over || !bound) continue;
    const cause = `max ${over.key} ${over.text} is above the max of ${bound.text} of ${path}`;
    at.refuse(over, `${cause}. Lower it, or raise that one.`);
  }
  const [parent] = above;
  if (!parent?.maxJobs || (quota.maxJobs > 0 && quota.maxJobs <= parent.maxJobs)) return;
  const cause = quota.maxJobs === 0 ? "is not set, under" : `${quota.maxJobs} is above`;
  at.refuse(jobsAt, `maxapplications ${cause} the ${parent.maxJobs} of ${parent.path}. Set it to that or less.`);
}

function checkGuarantees(sums: Quantities, quota: Quota, above: Ancestor[], queue: Value, at: Place): void {
  const check = (bounds: Quantities, name: (text: string) => string, isOwn: boolean): void => {
    const [over, bound] = findExcess(sums, bounds) ?? [];
    if (!over || !bound) return;
    const cause = `its children are guaranteed ${over.key} ${over.text} in all, above ${name(bound.text)}`;
    at.refuse(isOwn ? bound : queue, `${cause}. Lower their guarantees, or raise it.`);
  };
  check(quota.guaranteed, (text) => `its own guarantee of ${text}`, true);
  check(quota.max, (text) => `its max of ${text}`, true);
  for (const { path, max } of above) check(max, (text) => `the max of ${text} of ${path}`, false);
}

/** A partition's limits are its root's, so the two may not disagree. */
function readRootLimits(own: Value, shared: Value, quota: Quota, at: Place): ReturnType<typeof readLimits> {
  const ofRoot = readLimits(own, quota, [], at);
  const ofPartition = readLimits(shared, quota, [], at);
  if (ofRoot.limits.length === 0) return ofPartition;
  if (ofPartition.limits.length > 0 && !isDeepStrictEqual(ofRoot.limits, ofPartition.limits)) {
    at.refuse(own, "its limits differ from the partition's, which are the same setting. Keep them in one place.");
  }
  return ofRoot;
}

function placeOfChild(child: Value, tree: Tree, parent: Place): Place {
  const name = nameOf(child, "a queue", parent);
  if (!QUEUE_NAME.test(name.text)) {
    const cause = name.text === "" ? "a child has no name" : `a child cannot be named ${quote(name.text)}`;
    parent.refuse(name, `${cause}. Use ${QUEUE_NAME_RULE}.`);
  }
  const at = parent.inQueue(`${parent.path}.${name.text.toLowerCase()}`);
  if (!QUEUE_PATTERN.test(at.path)) at.refuse(child, "it is more than 32 levels below root. Move it up.");
  if (tree.queues.has(at.path)) at.refuse(child, "a sibling has the same name, letter case aside. Rename one.");
  if (tree.queues.size >= tree.room) {
    at.refuse(child, `the file has more than ${MOST_QUEUES} queues. Let placement rules create them.`);
  }
  return at;
}

/** Returns what the queue takes of its parent's guarantee. */
function readQueue(value: Value, above: Ancestor[], tree: Tree, at: Place): Quantities {
  const isRoot = above.length === 0;
  const fields = fieldsOf(value, "a queue", KEYS, at);
  const [quota, common] = readQuota(fields, at);
  if (isRoot && quota.guaranteed.size + quota.max.size > 0) {
    at.refuse(fields.resources, "root cannot have resources, as it has the whole partition. Move them to a child.");
  }
  checkAgainstAncestors(quota, fields.maxapplications, above, at);

  const children = itemsOf(fields.queues, "queues", at);
  const saysParent = flagOf(fields.parent, "parent", at);
  const isParent = isRoot || children.length > 0 || saysParent === true;
  if (isParent && saysParent === false) {
    at.warn(fields.parent, "`parent: false` has no effect on root or on a queue with children. Remove it.");
  }
  const limitsAbove = above.map(({ limits }) => limits);
  const { limits, byName } = isRoot
    ? readRootLimits(fields.limits, tree.partitionLimits, quota, at)
    : readLimits(fields.limits, quota, limitsAbove, at);
  tree.queues.set(at.path, {
    ...common,
    isParent,
    submitAcl: readAcl(fields.submitacl, "submitacl", at),
    adminAcl: readAcl(fields.adminacl, "adminacl", at),
    template: readTemplate(fields.childtemplate, isParent, at),
    limits,
  });

  const lineage = [{ ...quota, limits: byName }, ...above];
  const sums = new Map<string, Quantity>();
  for (const child of children) addQuantities(sums, readQueue(child, lineage, tree, placeOfChild(child, tree, at)));
  checkGuarantees(sums, quota, above, value, at);
  return isZero(quota.guaranteed) ? sums : quota.guaranteed;
}

/** `taken` is the number of queues in the file's earlier partitions. */
export function readQueues(list: Value, partitionLimits: Value, taken: number, at: Place): Map<string, QueueSettings> {
  const [first, second] = itemsOf(list, "queues", at);
  if (!first) at.refuse(list, "it has no queues. Add `queues`, with at least `- name: root`.");
  if (taken >= MOST_QUEUES) at.refuse(list, `the file has more than ${MOST_QUEUES} queues. Use fewer partitions.`);
  const hasRoot = !second && nameOf(first, "a queue", at).text.toLowerCase() === ROOT;
  const root: Value = hasRoot ? first : { kind: "map", entries: new Map([["queues", list]]), line: list.line };
  const tree: Tree = { queues: new Map(), room: MOST_QUEUES - taken, partitionLimits };
  readQueue(root, [], tree, at.inQueue(ROOT));
  return tree.queues;
}
