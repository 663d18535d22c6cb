// Reads a value as the type that its key needs. An empty value reads like a missing one.
import type { Value } from "./document.js";
import { quote, type Reporter } from "./reporter.js";

const TRUE = /^(true|yes|on|y)$/i;
const FALSE = /^(false|no|off|n)$/i;

export function isBlank(value: Value): boolean {
  return value.kind === "empty" || (value.kind === "text" && value.text === "");
}

export function refuseType(value: Value, what: string, expected: string, at: Reporter): never {
  const found = { empty: "nothing", list: "a list", map: "a mapping" };
  const given = value.kind === "text" ? quote(value.text) : found[value.kind];
  return at.refuse(value, `${what} cannot be ${given}. Write ${expected}.`);
}

export function entriesOf(value: Value, what: string, at: Reporter): Map<string, Value> {
  if (value.kind === "map") return value.entries;
  return isBlank(value) ? new Map() : refuseType(value, what, "a mapping, as `key: value`", at);
}

/** Has every one of `keys`: a missing one is empty, on the line of the mapping. */
export function fieldsOf<Key extends string>(
  value: Value,
  what: string,
  keys: readonly Key[],
  at: Reporter,
): Record<Key, Value> {
  const entries = entriesOf(value, what, at);
  for (const [key, field] of entries) {
    if (keys.includes(key as Key)) continue;
    at.refuse(field, `${what} has the unknown key ${quote(key)}. Use one of: ${keys.join(", ")}.`);
  }
  const missing: Value = { kind: "empty", line: value.line };
  const fields = {} as Record<Key, Value>;
  for (const key of keys) fields[key] = entries.get(key) ?? missing;
  return fields;
}

export function itemsOf(value: Value, what: string, at: Reporter): Value[] {
  if (value.kind === "list") return value.items.filter((item) => item.kind !== "empty");
  return isBlank(value) ? [] : refuseType(value, what, 'a list, with "- " before each item', at);
}

export function textOf(value: Value, what: string, at: Reporter): string {
  if (value.kind === "text") return value.text;
  return value.kind === "empty" ? "" : refuseType(value, what, "one value", at);
}

export function flagOf(value: Value, what: string, at: Reporter): boolean | undefined {
  if (isBlank(value)) return undefined;
  if (value.kind === "text" && TRUE.test(value.text)) return true;
  if (value.kind === "text" && FALSE.test(value.text)) return false;
  return refuseType(value, what, "true or false", at);
}
