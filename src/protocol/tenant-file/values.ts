// Reads a value as the type that its key needs. An empty value reads like a missing one.
import type { Value } from "./document.js";
import { type Place, quote } from "./place.js";

const TRUE = /^(true|yes|on|y)$/i;
const FALSE = /^(false|no|off|n)$/i;

export function isBlank(value: Value): boolean {
  return value.kind === "empty" || (value.kind === "text" && value.text === "");
}

export function refuseType(value: Value, what: string, expected: string, at: Place): never {
  const found = { empty: "nothing", list: "a list", map: "a mapping" };
  const given = value.kind === "text" ? quote(value.text) : found[value.kind];
  return at.refuse(value, `${what} cannot be ${given}. Write ${expected}.`);
}

export function entriesOf(value: Value, what: string, at: Place): Map<string, Value> {
  if (value.kind === "map") return value.entries;
  return isBlank(value) ? new Map() : refuseType(value, what, "a mapping, as `key: value`", at);
}

/** Has every one of `keys`: a missing one is empty, on the line of the mapping. */
export function fieldsOf<Key extends string>(
  value: Value,
  what: string,
  keys: readonly Key[],
  at: Place,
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

/** Read ahead of the other keys, whose errors need it. */
export function nameOf(value: Value, what: string, at: Place): { text: string; line: number } {
  const name = entriesOf(value, what, at).get("name");
  return { text: name ? textOf(name, `the name of ${what}`, at) : "", line: (name ?? value).line };
}

export function itemsOf(value: Value, what: string, at: Place): Value[] {
  if (value.kind === "list") return value.items.filter((item) => item.kind !== "empty");
  return isBlank(value) ? [] : refuseType(value, what, 'a list, with "- " before each item', at);
}

export function textOf(value: Value, what: string, at: Place): string {
  if (value.kind === "text") return value.text;
  return value.kind === "empty" ? "" : refuseType(value, what, "one value", at);
}

export function flagOf(value: Value, what: string, at: Place): boolean | undefined {
  if (isBlank(value)) return undefined;
  if (value.kind === "text" && TRUE.test(value.text)) return true;
  if (value.kind === "text" && FALSE.test(value.text)) return false;
  return refuseType(value, what, "true or false", at);
}

/** As Go's YAML reads numbers: with underscores, and octal after a zero. NaN for anything else. */
export function numberOf(value: Value): number {
  if (isBlank(value)) return 0;
  const digits = value.kind === "text" ? value.text.replaceAll("_", "").trim() : "";
  if (/^0[0-7]+$/.test(digits)) return parseInt(digits, 8);
  return digits === "" ? NaN : Number(digits);
}

export function maxJobsOf(value: Value, at: Place): number {
  const count = numberOf(value);
  if (!Number.isInteger(count) || count < 0) refuseType(value, "maxapplications", "a whole number, 0 or more", at);
  return Math.min(Math.abs(count), Number.MAX_SAFE_INTEGER);
}
