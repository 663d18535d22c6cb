// The tree of targets. Entries are stored; the tree, and each target's settings, follow from them.
import type { Millis } from "../protocol/ids.js";
import { fixedPart, isPattern, parentPath, patternsFor } from "../protocol/paths.js";
import { byName } from "../protocol/resources.js";
import type { Amounts } from "../protocol/resources.js";
import { CONCURRENCY } from "../protocol/targets.js";
import type { Rate, TargetSettings } from "../protocol/targets.js";
import type { Lot } from "./gates.js";
import { NONE } from "./lists.js";
import type { Pile, Sweep } from "./sweeps.js";
import type { Tables } from "./tables.js";

/** What has been said about one path or pattern. */
export interface TargetEntry {
  readonly id: string;
  /** By source, what the lists that have it say. */
  readonly lists: readonly (readonly [source: string, settings: TargetSettings])[];
  /** What was set by hand, which wins. It outlasts the lists, so that a disabled target comes back disabled. */
  readonly own: TargetSettings;
  /** Whether it was added by hand, and so stays without a list. */
  readonly isOwn: boolean;
}

export interface Settings {
  readonly limits: Amounts;
  readonly defaults: Amounts;
  readonly rate: Rate | null;
  readonly tags: readonly string[];
  readonly enabled: boolean;
  readonly replicaOf: string | null;
  readonly killOrphansAfter: Millis | null;
}

export interface Target {
  readonly path: string;
  readonly parent: Target | null;
  children: Set<Target> | null;
  /** How many entries are at it or below it. With any it is listed: sweeps see it. */
  listings: number;
  /** Read it with `settingsOf`. */
  settings: Settings;
  version: number;
  /** Null while nothing is charged to it. */
  used: Map<string, number> | null;
  /** The attempts that count against its rate and have not reported their start. */
  starting: number;
  /** What waits for room in it. */
  lots: Map<string, Lot> | null;
  piles: Map<Sweep, Pile> | null;
}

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
export function lineOf(target: Target): Target[] {
  return target.parent ? [...lineOf(target.parent), target] : [target];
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

function patternsOn(tables: Tables, path: string): TargetEntry[] {
  const ids = tables.fleet.patterns.size > 0 ? patternsFor(path) : NONE;
  return ids.map((id) => tables.targets.get(id)).filter(isInForce);
}

/** Its own entry counts even if that does not list it. */
function resolve(tables: Tables, path: string): Settings {
  return [...patternsOn(tables, path), tables.targets.get(path) ?? []]
    .flat()
    .flatMap(layersOf)
    .reduce(overlay, UNLIMITED);
}

export function settingsOf(tables: Tables, target: Target): Settings {
  if (target.version !== tables.fleet.version) {
    target.version = tables.fleet.version;
    target.settings = resolve(tables, target.path);
  }
  return target.settings;
}

export function isEnabled(tables: Tables, target: Target): boolean {
  return settingsOf(tables, target).enabled && (!target.parent || isEnabled(tables, target.parent));
}

export function tagsOf(tables: Tables, target: Target): string[] {
  return lineOf(target).flatMap((each) => settingsOf(tables, each).tags);
}

/** The resources that the target or an ancestor has a limit or a default for. */
export function resourcesKnownTo(tables: Tables, target: Target): Set<string> {
  const amounts = lineOf(target).flatMap((each) => [
    ...settingsOf(tables, each).limits,
    ...settingsOf(tables, each).defaults,
  ]);
  return new Set([CONCURRENCY, ...amounts.map(([name]) => name)]);
}

/** Makes it if need be. One that stays unused is dropped again within the step. */
export function targetAt(tables: Tables, path: string): Target {
  const { targets, stirred } = tables.fleet;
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
    lots: null,
    piles: null,
  };
  if (parent) (parent.children ??= new Set()).add(target);
  targets.set(path, target);
  stirred.add(target);
  return target;
}

export function dropIfUnused(tables: Tables, target: Target): void {
  const { path, parent, children, used, lots, piles } = target;
  if (isListed(target) || children?.size || used || lots?.size || piles?.size) return;
  if (tables.fleet.targets.get(path) !== target) return;
  tables.fleet.targets.delete(path);
  parent?.children?.delete(target);
  if (parent) dropIfUnused(tables, parent);
}

/** What a call on `name` may be charged to: that target and its replicas. None if it is unknown. */
export function choicesFor(tables: Tables, name: string): Target[] {
  const target = targetAt(tables, name);
  const replicas = [...(tables.fleet.replicas.get(name) ?? NONE)];
  if (isListed(target)) return [target, ...replicas];
  // A pattern vouches for a path that nothing lists.
  return replicas.length === 0 && patternsOn(tables, name).length > 0 ? [target] : replicas;
}

function indexReplica(tables: Tables, target: Target, name: string, sign: 1 | -1): void {
  const { replicas, changed } = tables.fleet;
  const set = replicas.get(name) ?? new Set();
  set[sign === 1 ? "add" : "delete"](target);
  if (set.size > 0) replicas.set(name, set);
  else replicas.delete(name);
  changed.add(name);
}

/** Enters (1) or withdraws (-1) an entry in the tree. */
export function accountEntry(tables: Tables, entry: TargetEntry, sign: 1 | -1): void {
  const { fleet } = tables;
  const anchor = fixedPart(entry.id);
  const counts: boolean = isInForce(entry);
  if (counts && isPattern(entry.id)) {
    fleet.patterns[sign === 1 ? "add" : "delete"](entry.id);
    fleet.version++;
  }
  fleet.changed.add(anchor);
  if (anchor === "") return;
  const target = targetAt(tables, anchor);
  target.version = -1;
  if (!counts) return;
  for (const each of lineOf(target)) {
    each.listings += sign;
    if (each.listings !== Math.max(0, sign)) continue;
    fleet.listed += sign;
    fleet.sorted = null;
    fleet.changed.add(each.path);
  }
  const { replicaOf } = layersOf(entry).reduce(overlay, UNLIMITED);
  if (replicaOf && anchor === entry.id) indexReplica(tables, target, replicaOf, sign);
}

/** Replaces the entry of that id. One that says nothing is removed. */
export function putEntry(tables: Tables, entry: TargetEntry): void {
  const earlier = tables.targets.get(entry.id);
  const isKept = entry.isOwn || entry.lists.length + Object.keys(entry.own).length > 0;
  if (earlier) {
    tables.targets.delete(earlier);
    accountEntry(tables, earlier, -1);
  }
  if (isKept) accountEntry(tables, tables.targets.add(entry), 1);
}
