// The tree of targets. Entries are stored; the tree, and each target's settings, follow from them.
import { fixedPart, isPattern, parentPath, patternsFor } from "../../protocol/paths.js";
import { byName, type Amounts } from "../../protocol/resources.js";
import { CONCURRENCY, type TargetSettings } from "../../protocol/targets.js";
import { NONE } from "../../state/lists.js";
import type { Settings, Target, TargetEntry, TargetTables } from "./state.js";

const UNLIMITED: Settings = {
  limits: NONE,
  defaults: NONE,
  rate: null,
  tags: NONE,
  enabled: true,
  replicaOf: null,
  killOrphansAfter: null,
};

export function isInForce(entry: TargetEntry | undefined): entry is TargetEntry {
  return entry !== undefined && (entry.isOwn || entry.lists.length > 0);
}

export function isListed({ listings }: Target): boolean {
  return listings > 0;
}

/** From the top down to it. */
export function ancestryOf(target: Target): Target[] {
  return target.parent ? [...ancestryOf(target.parent), target] : [target];
}

function overlay(base: Settings, top: TargetSettings): Settings {
  const merge = (under: Amounts, over: Amounts | undefined): Amounts =>
    over ? byName(new Map([...under, ...over])) : under;
  const { rate = base.rate, enabled = base.enabled, replicaOf = base.replicaOf } = top;
  const { killOrphansAfter = base.killOrphansAfter } = top;
  const tags = top.tags ? [...new Set([...base.tags, ...top.tags])] : base.tags;
  const [limits, defaults] = [merge(base.limits, top.limits), merge(base.defaults, top.defaults)];
  return { limits, defaults, rate, tags, enabled, replicaOf, killOrphansAfter };
}

function layersOf({ lists, own }: TargetEntry): TargetSettings[] {
  return [...lists.map(([, settings]) => settings), own];
}

function patternsOn(tables: TargetTables, path: string): TargetEntry[] {
  const ids = tables.targetIndex.patterns.size > 0 ? patternsFor(path) : NONE;
  return ids.map((id) => tables.targets.get(id)).filter(isInForce);
}

/** Its own entry counts even if that does not list it. */
function resolve(tables: TargetTables, path: string): Settings {
  return [...patternsOn(tables, path), tables.targets.get(path) ?? []]
    .flat()
    .flatMap(layersOf)
    .reduce(overlay, UNLIMITED);
}

export function settingsOf(tables: TargetTables, target: Target): Settings {
  if (target.version !== tables.targetIndex.version) {
    target.version = tables.targetIndex.version;
    target.settings = resolve(tables, target.path);
  }
  return target.settings;
}

export function isEnabled(tables: TargetTables, target: Target): boolean {
  return settingsOf(tables, target).enabled && (!target.parent || isEnabled(tables, target.parent));
}

export function tagsOf(tables: TargetTables, target: Target): string[] {
  return ancestryOf(target).flatMap((each) => settingsOf(tables, each).tags);
}

/** The resources that the target or an ancestor has a limit or a default for. */
export function resourcesKnownTo(tables: TargetTables, target: Target): Set<string> {
  const amounts = ancestryOf(target).flatMap((each) => [
    ...settingsOf(tables, each).limits,
    ...settingsOf(tables, each).defaults,
  ]);
  return new Set([CONCURRENCY, ...amounts.map(([name]) => name)]);
}

/** Makes it if need be. One that stays unused is dropped again within the step. */
export function targetAt(tables: TargetTables, path: string): Target {
  const { targets, dirtyTargets } = tables.targetIndex;
  const known = targets.get(path);
  if (known) return known;
  const above = parentPath(path);
  const parent = above === undefined ? null : targetAt(tables, above);
  const target: Target = {
    path,
    parent,
    children: null,
    listings: 0,
    settings: UNLIMITED,
    version: -1,
    used: null,
    starting: 0,
    blockedLists: null,
    blockedTargets: null,
  };
  if (parent) (parent.children ??= new Set()).add(target);
  targets.set(path, target);
  dirtyTargets.add(target);
  return target;
}

export function dropIfUnused(tables: TargetTables, target: Target): void {
  const { path, parent, children, used, blockedLists, blockedTargets } = target;
  if (isListed(target) || children?.size || used || blockedLists?.size || blockedTargets?.size) return;
  if (tables.targetIndex.targets.get(path) !== target) return;
  tables.targetIndex.targets.delete(path);
  parent?.children?.delete(target);
  if (parent) dropIfUnused(tables, parent);
}

/** What a call on `name` may be charged to: that target and its replicas. None if it is unknown. */
export function choicesFor(tables: TargetTables, name: string): Target[] {
  const target = targetAt(tables, name);
  const replicas = [...(tables.targetIndex.replicas.get(name) ?? NONE)];
  if (isListed(target)) return [target, ...replicas];
  // A pattern vouches for a path that nothing lists.
  return replicas.length === 0 && patternsOn(tables, name).length > 0 ? [target] : replicas;
}

function indexReplica(tables: TargetTables, target: Target, name: string, sign: 1 | -1): void {
  const { replicas, changed } = tables.targetIndex;
  const set = replicas.get(name) ?? new Set();
  set[sign === 1 ? "add" : "delete"](target);
  if (set.size > 0) replicas.set(name, set);
  else replicas.delete(name);
  changed.add(name);
}

/** Enters (1) or withdraws (-1) an entry in the tree. */
export function accountEntry(tables: TargetTables, entry: TargetEntry, sign: 1 | -1): void {
  const { targetIndex } = tables;
  const anchor = fixedPart(entry.id);
  const counts: boolean = isInForce(entry);
  if (counts && isPattern(entry.id)) {
    targetIndex.patterns[sign === 1 ? "add" : "delete"](entry.id);
    targetIndex.version++;
  }
  targetIndex.changed.add(anchor);
  if (anchor === "") return;
  const target = targetAt(tables, anchor);
  target.version = -1;
  if (!counts) return;
  for (const each of ancestryOf(target)) {
    each.listings += sign;
    if (each.listings !== Math.max(0, sign)) continue;
    targetIndex.listed += sign;
    targetIndex.sorted = null;
    targetIndex.changed.add(each.path);
  }
  const { replicaOf } = layersOf(entry).reduce(overlay, UNLIMITED);
  if (replicaOf && anchor === entry.id) indexReplica(tables, target, replicaOf, sign);
}

/** Replaces the entry of that id. One that says nothing is removed. */
export function putEntry(tables: TargetTables, entry: TargetEntry): void {
  const earlier = tables.targets.get(entry.id);
  const isKept = entry.isOwn || entry.lists.length + Object.keys(entry.own).length > 0;
  if (earlier) {
    tables.targets.delete(earlier);
    accountEntry(tables, earlier, -1);
  }
  if (isKept) accountEntry(tables, tables.targets.add(entry), 1);
}

/** What a sweep runs once for: the target, or all replicas of one name. */
export function unitOf(tables: TargetTables, target: Target): string {
  return settingsOf(tables, target).replicaOf ?? target.path;
}
