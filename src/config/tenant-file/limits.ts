// The limits of users and groups in one queue.
import type { UserLimit } from "../../protocol/tenants.js";
import type { Value } from "../yaml/document.js";
import { type Located, quote } from "../yaml/reporter.js";
import { fieldsOf, itemsOf, textOf } from "../yaml/values.js";
import { maxJobsOf } from "./fields.js";
import { EVERYONE, type Kind, type Name, NAMES, namesOf } from "./people.js";
import type { Place } from "./place.js";
import { findExcess, isZero, type Quantities, readQuantities, toAmounts } from "./quantities.js";

const KEYS = ["limit", "users", "groups", "maxresources", "maxapplications"] as const;
const KINDS = ["user", "group"] as const;

/** What a queue, or one of its limits, allows at most. */
export interface Ceiling {
  path: string;
  max: Quantities;
  maxJobs: number;
}

interface Limit extends Ceiling {
  names: Record<Kind, Name[]>;
  jobsAt: Located;
}

export type LimitsByName = Record<Kind, Map<string, Limit>>;

function readLimit(value: Value, at: Place): Limit {
  const fields = fieldsOf(value, "a limit", KEYS, at);
  textOf(fields.limit, "a limit's description", at);
  const names = { user: namesOf(fields.users, "user", at), group: namesOf(fields.groups, "group", at) };
  if (names.user.length + names.group.length === 0) {
    at.refuse(value, "the limit names no user and no group. Add users or groups.");
  }
  const max = readQuantities(fields.maxresources, "maxresources", at);
  const maxJobs = maxJobsOf(fields.maxapplications, at);
  if (max.size === 0 && maxJobs === 0) {
    at.refuse(value, "the limit has no amount. Add maxresources, or maxapplications above 0.");
  }
  if (max.size > 0 && isZero(max)) {
    at.refuse(fields.maxresources, "the limit's maxresources are all 0. Raise one, or remove them.");
  }
  return { path: at.path, names, max, maxJobs, jobsAt: fields.maxapplications };
}

function checkName(name: Name, kind: Kind, earlier: Map<string, Limit>, at: Place): void {
  const who = `${kind} ${quote(name.text)}`;
  if (name.text !== EVERYONE && !NAMES[kind].pattern.test(name.text)) {
    at.refuse(name, `the limit's ${who} is not a valid name. Use ${NAMES[kind].rule}.`);
  }
  if (earlier.has(name.text)) at.refuse(name, `${who} is named twice in the limits. Remove one.`);
  if (earlier.has(EVERYONE)) at.refuse(name, `${who} comes after "*" in the limits. Move "*" to the end.`);
}

function checkUnder(limit: Limit, ceiling: Ceiling, whose: string, at: Place): void {
  const remedy = "Lower it, or raise that one.";
  const [over, bound] = findExcess(limit.max, ceiling.max) ?? [];
  if (over && bound) {
    at.refuse(over, `the limit's ${over.key} ${over.text} is above the ${bound.text} ${whose}. ${remedy}`);
  }
  if (ceiling.maxJobs > 0 && limit.maxJobs > ceiling.maxJobs) {
    const cause = `the limit's maxapplications ${limit.maxJobs} is above the ${ceiling.maxJobs} ${whose}`;
    at.refuse(limit.jobsAt, `${cause}. ${remedy}`);
  }
}

function checkAncestors(limit: Limit, kind: Kind, above: LimitsByName[], at: Place): void {
  const limitsOf = (name: string): Limit[] => above.flatMap((limits) => limits[kind].get(name) ?? []);
  // Many names may share one limit above, which needs one comparison.
  const checked = new Set<Limit>();
  for (const { text } of limit.names[kind]) {
    const named = limitsOf(text);
    // A name that no ancestor mentions falls under their "*".
    for (const ceiling of named.length > 0 ? named : limitsOf(EVERYONE)) {
      if (checked.has(ceiling)) continue;
      checked.add(ceiling);
      const whose = `that ${kind} ${quote(text)} has in ${ceiling.path}`;
      checkUnder(limit, ceiling, whose, at);
      if (named.length > 0 && ceiling.maxJobs > 0 && limit.maxJobs === 0) {
        const cause = `the limit has no maxapplications, which is more than the ${ceiling.maxJobs} ${whose}`;
        at.refuse(limit.jobsAt, `${cause}. Set it to that or less.`);
      }
    }
  }
}

export function readLimits(
  value: Value,
  queue: Ceiling,
  above: LimitsByName[],
  at: Place,
): { limits: UserLimit[]; byName: LimitsByName } {
  const byName: LimitsByName = { user: new Map(), group: new Map() };
  const limits = itemsOf(value, "limits", at).map((item) => {
    const limit = readLimit(item, at);
    checkUnder(limit, queue, "of its queue", at);
    for (const kind of KINDS) {
      for (const name of limit.names[kind]) {
        checkName(name, kind, byName[kind], at);
        byName[kind].set(name.text, limit);
      }
      checkAncestors(limit, kind, above, at);
    }
    const texts = (kind: Kind): string[] => limit.names[kind].map(({ text }) => text);
    return { users: texts("user"), groups: texts("group"), max: toAmounts(limit.max), maxJobs: limit.maxJobs };
  });
  const onlyGroup = byName.group.size === 1 && byName.group.get(EVERYONE)?.names.group[0];
  if (onlyGroup) {
    at.refuse(onlyGroup, `"*" is the only group in the limits. Name a group before it, or set the queue's own max.`);
  }
  return { limits, byName };
}
