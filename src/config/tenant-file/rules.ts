// Placement rules, and whether the queues that they name can be reached.
import { QUEUE_PATTERN } from "../../protocol/submissions.js";
import type { PlacementRule, QueueSettings } from "../../protocol/tenants.js";
import type { Value } from "../yaml/document.js";
import { quote } from "../yaml/reporter.js";
import { fieldsOf, flagOf, isBlank, itemsOf, refuseType, textOf } from "../yaml/values.js";
import { readFilter } from "./people.js";
import type { Place } from "./place.js";
import { QUEUE_NAME, QUEUE_NAME_RULE, ROOT } from "./queues.js";

const NAMES = ["provided", "user", "fixed", "tag"] as const;
const KEYS = ["name", "create", "value", "parent", "filter"] as const;

type Queues = ReadonlyMap<string, QueueSettings>;

function isQualified(name: string): boolean {
  return name === ROOT || name.startsWith(`${ROOT}.`);
}

function readValue(name: PlacementRule["name"], value: Value, at: Place): string {
  const text = textOf(value, "a rule's value", at);
  if (name === "provided" || name === "user") {
    if (text !== "") at.warn(value, `a value has no effect on a ${name} rule. Remove it.`);
    return "";
  }
  if (text === "") {
    at.refuse(value, `the ${name} rule has no value. Give it the name of a ${name === "tag" ? "tag" : "queue"}.`);
  }
  if (name === "fixed" && !text.split(".").every((part) => QUEUE_NAME.test(part))) {
    refuseType(value, "the fixed rule's queue", `names of ${QUEUE_NAME_RULE}, joined by dots`, at);
  }
  return text.toLowerCase();
}

function readRule(given: Value, at: Place): PlacementRule {
  const fields = fieldsOf(given, "a rule", KEYS, at);
  const word = textOf(fields.name, "a rule's name", at).toLowerCase();
  const name = NAMES.find((each) => each === word);
  if (!name) refuseType(fields.name, "a rule's name", "provided, user, fixed or tag", at);
  const value = readValue(name, fields.value, at);
  const parent = isBlank(fields.parent) ? null : readRule(fields.parent, at);
  if (name === "fixed" && parent && isQualified(value)) {
    const cause = `the fixed rule has the full path ${quote(value)} and a parent rule`;
    at.refuse(fields.parent, `${cause}. Remove the parent, or shorten the path.`);
  }
  const create = flagOf(fields.create, "create", at) ?? false;
  return { name, create, value, parent, filter: readFilter(fields.filter, at) };
}

/** The queue that a rule gives to every job, or null if that depends on the job. */
function fixedPath({ name, value, parent }: PlacementRule): string | null {
  if (name !== "fixed") return null;
  if (isQualified(value)) return value;
  const above = parent ? fixedPath(parent) : ROOT;
  return above && `${above}.${value}`;
}

function nearestQueue(path: string, queues: Queues): string {
  return queues.has(path) ? path : nearestQueue(path.slice(0, path.lastIndexOf(".")), queues);
}

/** Checks `link`, which is `rule` or one of its parent rules, and then those above it. */
function checkReach(rule: PlacementRule, link: PlacementRule, queues: Queues, given: Value, partition: Place): void {
  const path = fixedPath(link);
  if (path !== null) {
    if (path !== ROOT && !QUEUE_PATTERN.test(path)) {
      partition.refuse(given, "the fixed rule's queue is more than 32 levels below root. Shorten its path.");
    }
    const at: Place = partition.inQueue(path);
    const nearest = nearestQueue(path, queues);
    const isParent = queues.get(nearest)?.isParent;
    if (nearest === path && link === rule) {
      if (isParent) at.refuse(given, "the fixed rule names this parent, but jobs run only in leaves. Name a leaf.");
    } else if (!isParent) {
      at.refuse(given, `the rule needs a queue below ${nearest}, which is a leaf. Give that \`parent: true\`.`);
    } else if (nearest !== path) {
      const cause = "the fixed rule names this queue, which is not in the file";
      if (!rule.create) at.refuse(given, `${cause}. Add the queue, or give the rule \`create: true\`.`);
      if (!link.create) at.warn(given, `${cause}, so it may never match. Give the parent rule \`create: true\`.`);
    }
  }
  if (link.parent) checkReach(rule, link.parent, queues, given, partition);
}

export function readRules(value: Value, queues: Queues, at: Place): PlacementRule[] {
  return itemsOf(value, "placementrules", at).map((given) => {
    const rule = readRule(given, at);
    checkReach(rule, rule, queues, given, at);
    return rule;
  });
}
