// The things that tasks work on and must not overload. They belong to the partition, and outlive every job.
import { checkKeys, expect, parseText } from "../protocol/checks.js";
import { parsePath, parsePattern } from "../protocol/paths.js";
import { MAX_LISTED, parseTargetOptions } from "../protocol/targets.js";
import type { ListChanges, TargetList, TargetOptions, TargetStatus } from "../protocol/targets.js";
import { type Duration, parseDuration } from "../protocol/units.js";
import { currentScope } from "./context.js";

/**
 * Adds a target such as `"host1/db7"`, or a pattern such as `"host1/*"` whose options are the defaults of each match.
 * For one that is there, it changes the options that are given and keeps the others.
 */
export async function target(path: string, options: TargetOptions = {}): Promise<void> {
  const scope = currentScope("target()");
  const settings = parseTargetOptions(parsePattern(path, "The path given to target()"), options);
  await scope.ask({ op: "setTarget", path, settings, mustExist: false });
}

/** Removes a target and all below it, or a pattern. What runs there becomes an orphan. False if there is none. */
export async function removeTarget(path: string): Promise<boolean> {
  const scope = currentScope("removeTarget()");
  return (
    (await scope.ask({ op: "removeTarget", path: parsePattern(path, "The path given to removeTarget()") })) === true
  );
}

/** Starts nothing on a target or below it, for this long or until `resumeTarget`. What runs there goes on. */
export async function pauseTarget(path: string, duration?: Duration): Promise<void> {
  const scope = currentScope("pauseTarget()");
  const wait = duration === undefined ? null : parseDuration(duration, "The duration given to pauseTarget()");
  await scope.ask({ op: "pauseTarget", path: parsePath(path, "The path given to pauseTarget()"), wait });
}

/** Ends a pause, whether `pauseTarget` or a `RetryAfter` began it. False if there is none. */
export async function resumeTarget(path: string): Promise<boolean> {
  const scope = currentScope("resumeTarget()");
  return (await scope.ask({ op: "resumeTarget", path: parsePath(path, "The path given to resumeTarget()") })) === true;
}

/**
 * Applies a whole list at once: paths, or options by path. What the last list of the same `source` had and this one
 * lacks is removed. What `target()` has set stays on top of it.
 */
export async function setTargets(
  targets: readonly string[] | Record<string, TargetOptions>,
  options: { source?: string } = {},
): Promise<ListChanges> {
  const scope = currentScope("setTargets()");
  checkKeys(options, ["source"], "setTargets()");
  const isPlain = Array.isArray(targets) || (typeof targets === "object" && !!targets && !(Symbol.iterator in targets));
  expect(targets, isPlain, "The first argument of setTargets()", "an array of paths, or an object of options by path");
  const given = Array.isArray(targets) ? targets.map((path: string) => [path, {}] as const) : Object.entries(targets);
  expect(given.length, given.length <= MAX_LISTED, "The number of targets in one list", `at most ${MAX_LISTED}`);
  const list: TargetList = given.map(([path, each]) => [
    parsePattern(path, "A path given to setTargets()"),
    parseTargetOptions(path, each as TargetOptions),
  ]);
  const source = parseText(options.source ?? "program", `The option "source" of setTargets()`);
  return (await scope.ask({ op: "applyTargets", source, list })) as ListChanges;
}

/** The targets with their limits and their use, sorted by path: all, or those that a pattern matches. */
export async function listTargets(pattern?: string): Promise<TargetStatus[]> {
  const scope = currentScope("listTargets()");
  const wanted = pattern === undefined ? null : parsePattern(pattern, "The pattern given to listTargets()");
  const found: TargetStatus[] = [];
  for (;;) {
    const after = found.at(-1)?.path ?? "";
    const page = (await scope.ask({ op: "listTargets", pattern: wanted, after })) as TargetStatus[];
    if (page.length === 0) return found;
    found.push(...page);
  }
}
