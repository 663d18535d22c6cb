// What users are told about targets, sweeps and orphans.
import type { TaskId } from "../protocol/ids.js";
import { matches } from "../protocol/paths.js";
import { formatAmount, plainAmounts } from "../protocol/resources.js";
import type { Status } from "../protocol/status.js";
import type { SweepStatus } from "../protocol/sweeps.js";
import type { OrphanStatus, TargetStatus } from "../protocol/targets.js";
import { show } from "../protocol/units.js";
import { unscoped } from "./durable.js";
import { isOffered } from "./gates.js";
import { NONE } from "./lists.js";
import type { Attempt } from "./records.js";
import { unitOf } from "./sweep-filter.js";
import { setbackOf } from "./sweeps.js";
import type { Run, Sweep } from "./sweeps.js";
import type { Tables } from "./tables.js";
import { isEnabled, isListed, resourcesKnownTo, settingsOf, tagsOf } from "./targets.js";
import type { Target } from "./targets.js";

const PAGE = 2000;
const SHOWN_FAILURES = 20;
const SHOWN_WARNINGS = 100;

export function targetStatus(tables: Tables, target: Target): TargetStatus {
  const { limits, rate, replicaOf } = settingsOf(tables, target);
  const unit = unitOf(tables, target);
  const sweeps = { waiting: 0, running: 0, backingOff: 0, done: 0, failed: 0 };
  for (const { places, runs } of tables.sweeps.values()) {
    const place = places.get(unit);
    const isAhead = place === "running" && isOffered(tables.tasks.get(runs.get(unit)?.id as TaskId) ?? null);
    if (place) sweeps[place === "due" || place === "held" || isAhead ? "waiting" : place]++;
  }
  return {
    path: target.path,
    enabled: isEnabled(tables, target),
    limits: plainAmounts(limits),
    used: plainAmounts([...(target.used ?? NONE)].filter(([, amount]) => amount > 0)),
    rate,
    tags: [...new Set(tagsOf(tables, target))],
    replicaOf,
    sweeps,
  };
}

/** The listed targets after a path, and those that are in use. */
export function pageOfTargets(tables: Tables, pattern: string | null, after: string): TargetStatus[] {
  const { fleet } = tables;
  const byPath = (a: Target, b: Target): number => (a.path < b.path ? -1 : 1);
  const isWanted = ({ path }: Target): boolean => path > after && (pattern === null || matches(pattern, path));
  fleet.sorted ??= [...fleet.targets.values()].filter(isListed).sort(byPath);
  const page = inUse(tables).filter((target) => !isListed(target) && isWanted(target));
  const most = page.length + PAGE;
  for (const target of fleet.sorted) if (isWanted(target) && page.push(target) === most) break;
  return page
    .sort(byPath)
    .slice(0, PAGE)
    .map((target) => targetStatus(tables, target));
}

function inUse({ fleet }: Tables): Target[] {
  const paths = new Set([...fleet.charged].flatMap(({ charge }) => charge?.amounts.map(([path]) => path) ?? []));
  return [...paths].map((path) => fleet.targets.get(path) as Target);
}

export function sweepStatus(tables: Tables, sweep: Sweep): SweepStatus {
  const { id, spec, terms, places, counts, runs } = sweep;
  const [queue, name] = unscoped(id);
  const { done, failed, backingOff } = counts;
  const isAhead = ({ id: task, unit }: Run): boolean => places.has(unit) && isOffered(tables.tasks.get(task) ?? null);
  const running = counts.running - [...runs.values()].filter(isAhead).length;
  const isCurrent = tables.fleet.reviews + tables.fleet.changed.size === 0;
  const failures: SweepStatus["failures"] = [];
  for (const target of sweep.troubled) {
    const [, count = 0, retryAt = null, cause = ""] = setbackOf(tables, sweep, target) ?? [];
    if (failures.push({ target, count, cause, retryAt }) === SHOWN_FAILURES) break;
  }
  return {
    name,
    queue,
    partition: tables.setup.partition,
    task: spec.name,
    targets: terms.targets,
    fraction: terms.fraction,
    priority: terms.priority,
    state: isCurrent && done + failed === places.size ? "ended" : terms.paused ? "paused" : "running",
    total: places.size,
    waiting: places.size - running - backingOff - done - failed,
    running,
    backingOff,
    done,
    failed,
    failures,
  };
}

function orphanStatus({ task, node, charge }: Attempt): OrphanStatus[] {
  if (!charge?.orphaned) return [];
  const { orphaned, killOrphansAfter, taken } = charge;
  const { job, task: spec } = task.spec;
  const killAt = killOrphansAfter === null ? null : orphaned.at + killOrphansAfter;
  const where = { node: node.profile.name, targets: taken.map(([, path]) => path) };
  return [{ task: task.id, name: spec.name, job: job.id, ...where, cause: orphaned.cause, since: orphaned.at, killAt }];
}

function* warningsOf(tables: Tables): Generator<string> {
  for (const target of inUse(tables)) {
    for (const [name, limit] of settingsOf(tables, target).limits) {
      const used = target.used?.get(name) ?? 0;
      if (used <= limit) continue;
      yield `Target ${show(target.path)} has ${formatAmount(name, used)} in use, above its limit of ${formatAmount(name, limit)}. New work there waits.`;
    }
  }
  for (const { task, charge } of tables.fleet.charged) {
    const paths = charge?.taken.map(([, path]) => path) ?? [];
    const known = paths.flatMap((path) => [...resourcesKnownTo(tables, tables.fleet.targets.get(path) as Target)]);
    const charged = charge?.amounts.flatMap(([, amounts]) => amounts) ?? [];
    for (const [name] of charged.filter(([each]) => !known.includes(each)))
      yield `Task ${show(task.spec.task.name)} uses ${show(name)}, which target ${show(paths[0])} no longer knows. It goes on.`;
  }
}

/** It looks at what runs, however many targets there are. */
export function fleetStatus(tables: Tables): Pick<Status, "targets" | "sweeps"> {
  const { listed, charged } = tables.fleet;
  const warnings = [...new Set(warningsOf(tables))].slice(0, SHOWN_WARNINGS);
  const sweeps = [...tables.sweeps.values()].sort((a, b) => (a.id < b.id ? -1 : 1));
  return {
    targets: { count: listed, warnings, orphans: [...charged].flatMap(orphanStatus) },
    sweeps: sweeps.map((sweep) => sweepStatus(tables, sweep)),
  };
}
