// Targets' paths, and the patterns that match them.
import { UsageError } from "./errors.js";
import { clip, show } from "./units.js";

const ANY = "*";
const MOST_LEVELS = 8;
const LONGEST_PATH = 512;

export function isPattern(path: string): boolean {
  return path.includes(ANY);
}

/** What is wrong with a path or a pattern, if anything. */
export function pathProblem(path: unknown): string | undefined {
  if (typeof path !== "string") return "it must be text";
  if (path.length > LONGEST_PATH) return `it may have ${LONGEST_PATH} characters`;
  const levels = path.split("/");
  if (levels.length > MOST_LEVELS) return `it may have ${MOST_LEVELS} levels`;
  if (levels.includes("")) return "no level may be empty";
  if (levels.some((level) => level !== ANY && level.includes(ANY))) return `a "*" stands for one whole level`;
  if (levels.some((level) => level !== level.trim())) return "no level may begin or end with a space";
  return /[\p{Cc}\p{Surrogate}]/u.test(path) ? "it must be printable" : undefined;
}

export function parsePattern(path: unknown, what: string): string {
  const problem = pathProblem(path);
  if (!problem) return path as string;
  throw new UsageError(`${what} is ${clip(show(path), 100)}, but ${problem}. Write it like "host1/db7" or "host1/*".`);
}

export function parsePath(path: unknown, what: string): string {
  if (!isPattern(parsePattern(path, what))) return path as string;
  throw new UsageError(
    `${what} is the pattern ${show(path)}. Name one target, or the one that its replicas stand for.`,
  );
}

/** Undefined at the top. */
export function parentPath(path: string): string | undefined {
  const slash = path.lastIndexOf("/");
  return slash < 0 ? undefined : path.slice(0, slash);
}

/** The path itself, or a pattern's levels before its first `*`. It may be empty. */
export function fixedPart(path: string): string {
  return isPattern(path) ? path.slice(0, Math.max(0, path.indexOf(ANY) - 1)) : path;
}

export function matches(pattern: string, path: string): boolean {
  const [wanted, levels] = [pattern.split("/"), path.split("/")];
  return wanted.length === levels.length && wanted.every((level, at) => level === ANY || level === levels[at]);
}

/** All patterns that match the path, the most general first. A name counts for more the further down it is. */
export function patternsFor(path: string): string[] {
  const [top, ...below] = path.split("/") as [string, ...string[]];
  const extend = (above: string[], level: string): string[] =>
    [ANY, level].flatMap((last) => above.map((each) => `${each}/${last}`));
  return below.reduce(extend, [ANY, top]).slice(0, -1);
}
