// Users and groups, as ACLs and the filters of rules name them.
import type { Acl, NameFilter, PlacementRule } from "../../protocol/tenants.js";
import type { Value } from "../yaml/document.js";
import { type Located, quote } from "../yaml/reporter.js";
import { fieldsOf, isBlank, itemsOf, refuseType, textOf } from "../yaml/values.js";
import type { Place } from "./place.js";

export type Kind = "user" | "group";
export interface Name extends Located {
  text: string;
}

export const EVERYONE = "*";
export const NAMES = {
  user: { pattern: /^[A-Za-z_][\w:#/@.-]*\$?$/, rule: 'a letter or "_", then letters, digits and "_:#/@.-"' },
  group: { pattern: /^[A-Za-z_][\w:.-]*$/, rule: 'a letter or "_", then letters, digits and "_:.-"' },
};
/** What makes the only entry of a filter a regular expression. */
const SPECIAL = /[\^$*+?()[{}|]/;
/** Go's syntax that JavaScript compiles, but to something else. */
const GO_ONLY = /\[:\^?[a-z]+:\]|\\[AzpPQ]/;
const NOBODY = { pattern: "(?!)" };

/** One name may stand without its list. */
export function namesOf(value: Value, kind: Kind, at: Place): Name[] {
  const items = value.kind === "text" && !isBlank(value) ? [value] : itemsOf(value, `${kind}s`, at);
  return items.map((item) => ({ text: textOf(item, `a ${kind}`, at), line: item.line }));
}

function keepValid(names: Name[], kind: Kind, what: string, at: Place): string[] {
  const valid = new Set<string>();
  for (const name of names) {
    if (NAMES[kind].pattern.test(name.text)) valid.add(name.text);
    else at.warn(name, `${what} ignores ${quote(name.text)}, which is no ${kind}'s name. Use ${NAMES[kind].rule}.`);
  }
  return [...valid];
}

export function readAcl(value: Value, what: string, at: Place): Acl {
  // Not trimmed: a leading space means that there are only groups.
  const [users = "", groups = "", extra] = textOf(value, what, at).split(" ", 3);
  if (extra !== undefined) refuseType(value, what, '"user1,user2 group1,group2" with at most one space, or "*"', at);
  if (users === EVERYONE || groups === EVERYONE) return { everyone: true, users: [], groups: [] };
  const read = (list: string, kind: Kind): string[] => {
    const names = [...new Set(list.split(","))].filter(Boolean).map((text) => ({ text, line: value.line }));
    return keepValid(names, kind, what, at);
  };
  return { everyone: false, users: read(users, "user"), groups: read(groups, "group") };
}

function readPattern(name: Name, kind: Kind, at: Place): NameFilter {
  const what = `the filter's ${kind} ${quote(name.text)}`;
  if (!SPECIAL.test(name.text)) {
    if (NAMES[kind].pattern.test(name.text)) return [name.text];
    at.refuse(name, `${what} is neither a name nor a regular expression. Use ${NAMES[kind].rule}.`);
  }
  try {
    new RegExp(name.text);
  } catch {
    at.refuse(name, `${what} does not compile as a regular expression in JavaScript. Correct it, or list the names.`);
  }
  if (GO_ONLY.test(name.text)) {
    at.warn(name, `${what} matches other names in JavaScript than in Go. Use ^, $ and ranges such as [a-z].`);
  }
  return { pattern: name.text };
}

function readNameFilter(value: Value, kind: Kind, at: Place): NameFilter {
  const names = namesOf(value, kind, at);
  if (!names[0]) return [];
  if (names.length === 1) return readPattern(names[0], kind, at);
  const valid = keepValid(names, kind, "the filter", at);
  // An empty list would match everyone.
  return valid.length > 0 ? valid : NOBODY;
}

export function readFilter(value: Value, at: Place): PlacementRule["filter"] {
  if (isBlank(value)) return null;
  const { type, users, groups } = fieldsOf(value, "a filter", ["type", "users", "groups"], at);
  const word = textOf(type, "a filter's type", at).toLowerCase() || "allow";
  if (word !== "allow" && word !== "deny") refuseType(type, "a filter's type", "allow or deny", at);
  return {
    allows: word === "allow",
    users: readNameFilter(users, "user", at),
    groups: readNameFilter(groups, "group", at),
  };
}
