// What users are told about targets and orphans.
import type { Lister } from "../../handlers/listers.js";
import type { JobId } from "../../protocol/ids.js";
import type { Rows } from "../../protocol/lists.js";
import { matches } from "../../protocol/paths.js";
import { formatAmount, plainAmounts } from "../../protocol/resources.js";
import type { Status } from "../../protocol/status.js";
import type { OrphanStatus, TargetStatus } from "../../protocol/targets.js";
import { show } from "../../protocol/units.js";
import { NONE } from "../../state/lists.js";
import type { Attempt } from "../../state/records.js";
import type { Target, TargetTables } from "./state.js";
import { isEnabled, isListed, resourcesKnownTo, settingsOf, tagsOf, unitOf } from "./tree.js";

const PAGE = 2000;
export const NO_SWEEPS: Readonly<TargetStatus["sweeps"]> = {
  waiting: 0,
  running: 0,
  backingOff: 0,
  done: 0,
  failed: 0,
};
const SHOWN_WARNINGS = 100;

function targetStatus(tables: TargetTables, target: Target): TargetStatus {
  const { limits, rate, replicaOf } = settingsOf(tables, target);
  const sweeps = tables.sweeper?.countsOn(tables, unitOf(tables, target)) ?? NO_SWEEPS;
  const until = tables.pauses.get(target.path)?.until;
  return {
    path: target.path,
    enabled: isEnabled(tables, target),
    paused: until === undefined ? null : { until: until < Infinity ? until : null },
    limits: plainAmounts(limits),
    used: plainAmounts([...(target.used ?? NONE)].filter(([, amount]) => amount > 0)),
    rate,
    tags: [...new Set(tagsOf(tables, target))],
    replicaOf,
    sweeps,
  };
}

/** The listed targets after a path, and those that are in use. */
export function pageOfTargets(tables: TargetTables, pattern: string | null, after: string): TargetStatus[] {
  const { targetIndex } = tables;
  const byPath = (a: Target, b: Target): number => (a.path < b.path ? -1 : 1);
  const isWanted = ({ path }: Target): boolean => path > after && (pattern === null || matches(pattern, path));
  targetIndex.sorted ??= [...targetIndex.targets.values()].filter(isListed).sort(byPath);
  const page = inUse(tables).filter((target) => !isListed(target) && isWanted(target));
  const most = page.length + PAGE;
  for (const target of targetIndex.sorted) if (isWanted(target) && page.push(target) === most) break;
  return page
    .sort(byPath)
    .slice(0, PAGE)
    .map((target) => targetStatus(tables, target));
}

function inUse({ targetIndex }: TargetTables): Target[] {
  const paths = new Set([...targetIndex.charged].flatMap(({ charge }) => charge?.amounts.map(([path]) => path) ?? []));
  return [...paths].map((path) => targetIndex.targets.get(path) as Target);
}

function orphanStatus({ task, node, charge }: Attempt): OrphanStatus[] {
  if (!charge?.orphaned) return [];
  const { orphaned, killOrphansAfter, taken } = charge;
  const { job, task: spec } = task.spec;
  const killAt = killOrphansAfter === null ? null : orphaned.at + killOrphansAfter;
  const where = { node: node.profile.name, targets: taken.map(([, path]) => path) };
  return [{ task: task.id, name: spec.name, job: job.id, ...where, cause: orphaned.cause, since: orphaned.at, killAt }];
}

function* warningsOf(tables: TargetTables): Generator<string> {
  for (const { id, until } of tables.pauses.values())
    if (until === Infinity) yield `Target ${show(id)} is paused. Go on with: heddle targets resume ${id}`;
  for (const target of inUse(tables)) {
    for (const [name, limit] of settingsOf(tables, target).limits) {
      const used = target.used?.get(name) ?? 0;
      if (used <= limit) continue;
      yield `Target ${show(target.path)} has ${formatAmount(name, used)} in use, above its limit of ${formatAmount(name, limit)}. New work there waits.`;
    }
  }
  for (const { task, charge } of tables.targetIndex.charged) {
    const paths = charge?.taken.map(([, path]) => path) ?? [];
    const known = paths.flatMap((path) => [
      ...resourcesKnownTo(tables, tables.targetIndex.targets.get(path) as Target),
    ]);
    const charged = charge?.amounts.flatMap(([, amounts]) => amounts) ?? [];
    for (const [name] of charged.filter(([each]) => !known.includes(each)))
      yield `Task ${show(task.spec.task.name)} uses ${show(name)}, which target ${show(paths[0])} no longer knows. It goes on.`;
  }
}

/** It looks at what runs, however many targets there are. */
export function targetsStatus(tables: TargetTables): Status["targets"] {
  const { listed, charged } = tables.targetIndex;
  const warnings = [...new Set(warningsOf(tables))].slice(0, SHOWN_WARNINGS);
  return { count: listed, warnings, orphans: [...charged].flatMap(orphanStatus) };
}

export const targetList: Lister<TargetTables, Target, Rows["targets"]> = {
  items: (tables) => tables.targetIndex.targets.values(),
  row: targetStatus,
  facets: (tables, target) => {
    const { path } = target;
    if (!isListed(target) && !target.used) return undefined;
    const state = !isEnabled(tables, target) ? "disabled" : tables.pauses.has(path) ? "paused" : "enabled";
    return { id: path, name: path, state };
  },
};

export const orphanList: Lister<TargetTables, OrphanStatus, Rows["orphans"]> = {
  items: (tables) => [...tables.targetIndex.charged].flatMap(orphanStatus),
  row: (_, row) => row,
  facets: (tables, { task, name, node, job }) => ({
    id: task,
    name,
    nodes: [node],
    job: tables.jobs.get(job as JobId),
  }),
};
