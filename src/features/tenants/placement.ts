// Which queue a job goes to: the first that a placement rule names and that takes it.
import type { JobProfile } from "../../protocol/messages.js";
import type { Labels } from "../../protocol/resources.js";
import { DEFAULT_QUEUE, QUEUE_PATTERN } from "../../protocol/submissions.js";
import type { NameFilter, PlacementRule } from "../../protocol/tenants.js";
import { clip, show } from "../../protocol/units.js";
import { userOf } from "../../state/scopes.js";
import { maySubmit } from "./access.js";
import { groupsOf } from "./books.js";
import { pathToRoot, nearestTenant, type Config, type Tenant, type TenantTables } from "./state.js";

const IMPLIED_RULES: PlacementRule[] = [{ name: "provided", create: false, value: "", parent: null, filter: null }];

interface Applicant {
  user: string;
  groups: string[];
  asked: string | null;
  tags: Labels;
}

/** A queue's path, or a clause about why there is none. */
type Verdict = { path: string } | { reason: string };

function matches(filter: NameFilter, names: string[]): boolean {
  return names.some((name) => (Array.isArray(filter) ? filter.includes(name) : new RegExp(filter.pattern).test(name)));
}

function passes({ filter }: PlacementRule, { user, groups }: Applicant): boolean {
  if (!filter) return true;
  const isEmpty = [filter.users, filter.groups].every((each) => Array.isArray(each) && each.length === 0);
  return filter.allows === (isEmpty || matches(filter.users, [user]) || matches(filter.groups, groups));
}

/** A full path, or one below the rule's parent. */
function nameFrom({ name, value }: PlacementRule, { user, asked, tags }: Applicant): string | null | undefined {
  const asLeaf = (text: string): string => text.toLowerCase().replaceAll(".", "_dot_");
  if (name === "fixed") return value;
  if (name === "provided") return asked?.toLowerCase();
  if (name === "user") return asLeaf(user);
  const tag = tags.find(([key]) => key.toLowerCase() === value)?.[1].toLowerCase();
  return tag?.startsWith("root.") ? tag : tag && asLeaf(tag);
}

function follow(tables: TenantTables, rule: PlacementRule, applicant: Applicant): Verdict {
  const name = nameFrom(rule, applicant);
  if (!name) return { reason: rule.name === "tag" ? `it has no tag ${show(rule.value)}` : "it names no queue" };
  if (!passes(rule, applicant)) return { reason: "the filter leaves its user out" };
  const isFull = name.startsWith("root.") || (name === "root" && (rule.name === "fixed" || rule.name === "provided"));
  const parent = isFull || !rule.parent ? { path: "root" } : follow(tables, rule.parent, applicant);
  if ("reason" in parent) return parent;
  const path = isFull ? name : `${parent.path}.${name}`;
  if (!QUEUE_PATTERN.test(path)) return { reason: `${show(clip(path, 100))} cannot be a queue's path` };
  return rule.create || tables.tenants.has(path) ? { path } : { reason: `there is no queue ${path}` };
}

function tryQueue(tables: TenantTables, path: string, applicant: Applicant): Verdict {
  const line = pathToRoot(nearestTenant(tables, path));
  const [nearest] = line as [Tenant];
  const draining = line.find(({ state }) => state === "draining");
  if (draining) return { reason: `queue ${draining.id} has been removed, and is draining` };
  if (nearest.id === path && nearest.settings.isParent)
    return { reason: `${path} is a parent queue, and jobs run in leaves` };
  if (nearest.id !== path && !nearest.settings.isParent)
    return { reason: `${nearest.id} is a leaf, so it cannot have ${path}` };
  return maySubmit(nearest, applicant)
    ? { path }
    : { reason: `no submitacl or adminacl of ${nearest.id} or above allows it` };
}

/** `root.default`, if there is one, takes a job that no rule has placed. */
export function placeJob(tables: TenantTables, profile: JobProfile): Verdict {
  const { policy } = tables.config.get("config") as Config;
  if (!policy) return { reason: `the tenant file has no partition ${show(tables.setup.partition)}` };
  const { asked = profile.queue, tags } = profile;
  const applicant = { user: userOf(profile), groups: groupsOf(tables, profile), asked, tags };
  const reasons: string[] = [];
  for (const rule of policy.rules.length > 0 ? policy.rules : IMPLIED_RULES) {
    const named = follow(tables, rule, applicant);
    const verdict = "path" in named ? tryQueue(tables, named.path, applicant) : named;
    if ("path" in verdict) return verdict;
    reasons.push(policy.rules.length > 0 ? `by the rule "${rule.name}", ${verdict.reason}` : verdict.reason);
  }
  if (!tables.tenants.has(DEFAULT_QUEUE)) return { reason: reasons.join("; ") };
  const last = tryQueue(tables, DEFAULT_QUEUE, applicant);
  return "path" in last ? last : { reason: [...new Set([...reasons, last.reason])].join("; ") };
}
