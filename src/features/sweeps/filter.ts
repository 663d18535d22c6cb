// Which targets a sweep is for.
import { RE2JS } from "re2js";
import { messageOf, RejectedError } from "../../protocol/errors.js";
import { isPattern, matches } from "../../protocol/paths.js";
import type { SweepTerms } from "../../protocol/sweeps.js";
import { show } from "../../protocol/units.js";
import type { Target } from "../targets/state.js";
import { ancestryOf, tagsOf, unitOf } from "../targets/tree.js";
import type { SweepTables } from "./state.js";

export type TargetFilter = (tables: SweepTables, target: Target) => boolean;

/** From 0 up to 1, evenly spread. Fractions of stored sweeps depend on it, so it must never change. */
export function spread(text: string): number {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return ((hash ^ (hash >>> 16)) >>> 0) / 2 ** 32;
}

function anyOf(list: string[]): TargetFilter {
  const [paths, patterns] = [new Set(list), list.filter(isPattern)];
  const has = (path: string): boolean => paths.has(path) || patterns.some((pattern) => matches(pattern, path));
  return (tables, target) => paths.has(unitOf(tables, target)) || ancestryOf(target).some(({ path }) => has(path));
}

/** RE2 takes linear time, so that no expression can stall the scheduler. */
function compile(match: string): RE2JS {
  try {
    return RE2JS.compile(match);
  } catch (error) {
    throw new RejectedError(
      `The option "match" is ${show(match)}, which RE2 cannot read (${messageOf(error)}). Correct it.`,
    );
  }
}

export function filterOf(name: string, { targets, allow, deny, match, tags, fraction }: SweepTerms): TargetFilter {
  const expression = match === null ? null : compile(match);
  const isDenied = anyOf(deny);
  const filters: (TargetFilter | false | null)[] = [
    (_, { path }) => matches(targets, path),
    allow && anyOf(allow),
    deny.length > 0 && ((tables, target) => !isDenied(tables, target)),
    expression && ((_, { path }) => expression.test(path)),
    tags.length > 0 && ((tables, target) => tags.every((tag) => tagsOf(tables, target).includes(tag))),
    fraction < 1 && ((tables, target) => spread(`${name} ${unitOf(tables, target)}`) < fraction),
  ];
  return (tables, target) => filters.every((filter) => !filter || filter(tables, target));
}
