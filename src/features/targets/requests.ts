// Requests that change targets.
import { memoryRefusal, orThrow, type Caller } from "../../handlers/callers.js";
import type { StepOutput } from "../../handlers/step-output.js";
import { RejectedError } from "../../protocol/errors.js";
import { isPattern } from "../../protocol/paths.js";
import type { RequestOf } from "../../protocol/requests.js";
import { byName } from "../../protocol/resources.js";
import { MAX_TARGETS, type ListChanges, type TargetSettings } from "../../protocol/targets.js";
import { RECORD_WEIGHT } from "../../protocol/wire/weight.js";
import { NONE } from "../../state/lists.js";
import type { Job } from "../../state/records.js";
import { unknownTarget } from "./problems.js";
import type { TargetEntry, TargetTables } from "./state.js";
import { choicesFor, isInForce, putEntry, settingsOf, targetAt } from "./tree.js";

function entryAt(tables: TargetTables, id: string): TargetEntry {
  return tables.targets.get(id) ?? { id, lists: NONE, own: {}, isOwn: false };
}

/** Changing and removing always pass, since they are how an operator relieves a cluster. */
function checkGrowth(tables: TargetTables, job: Job, added: number): void {
  if (added === 0) return;
  orThrow(memoryRefusal(tables, job));
  if (tables.targets.size + added <= MAX_TARGETS) return;
  throw new RejectedError(`A partition may have ${MAX_TARGETS} targets. Remove some, or use another partition.`);
}

export function onSetTarget(
  tables: TargetTables,
  { job }: Caller,
  { path, settings, mustExist }: RequestOf<"setTarget">,
): true {
  const entry = entryAt(tables, path);
  const isKnown = isPattern(path) ? isInForce(entry) : choicesFor(tables, path).some((target) => target.path === path);
  if (mustExist && !isKnown) throw new RejectedError(`It cannot be changed: ${unknownTarget(path)}`);
  checkGrowth(tables, job, Number(!tables.targets.has(path)));
  // An operator's word lists nothing, so that what a list has brought still goes with it.
  const isOwn = entry.isOwn || (!mustExist && entry.lists.length === 0);
  const own = { ...entry.own, ...settings };
  // Enabling only takes back a disabling if that is enough, so that a later list can disable it again.
  const { enabled, ...rest } = own;
  putEntry(tables, { ...entry, own: enabled ? rest : own, isOwn });
  if (enabled && (isPattern(path) || !settingsOf(tables, targetAt(tables, path)).enabled))
    putEntry(tables, { ...entry, own, isOwn });
  return true;
}

export function onRemoveTarget(
  tables: TargetTables,
  _: Caller,
  { path }: RequestOf<"removeTarget">,
  out: StepOutput,
): boolean {
  const hasMore = (tables.targetIndex.targets.get(path)?.listings ?? 0) > Number(isInForce(tables.targets.get(path)));
  const below = hasMore ? [...tables.targets.values()].filter(({ id }) => id.startsWith(`${path}/`)) : [];
  const entries = [tables.targets.get(path) ?? [], below].flat();
  for (const { id } of entries) putEntry(tables, { id, lists: NONE, own: {}, isOwn: false });
  for (const { id } of entries) tables.pauses.deleteAt(id);
  out.weight += entries.length * RECORD_WEIGHT;
  return entries.length > 0;
}

export function onApplyTargets(
  tables: TargetTables,
  { job }: Caller,
  { source, list }: RequestOf<"applyTargets">,
): ListChanges {
  const given = new Map(list);
  const changes = { added: 0, changed: 0, removed: 0 };
  const listedIn = ({ lists }: TargetEntry): TargetSettings | undefined => lists.find(([name]) => name === source)?.[1];
  const others = ({ lists }: TargetEntry): TargetEntry["lists"] => lists.filter(([name]) => name !== source);
  checkGrowth(tables, job, [...given.keys()].filter((path) => !tables.targets.has(path)).length);
  for (const entry of [...tables.targets.values()]) {
    if (given.has(entry.id) || !listedIn(entry)) continue;
    putEntry(tables, { ...entry, lists: others(entry) });
    changes.removed++;
  }
  for (const [path, settings] of given) {
    const entry = entryAt(tables, path);
    const earlier = listedIn(entry);
    if (JSON.stringify(earlier) === JSON.stringify(settings)) continue;
    putEntry(tables, { ...entry, lists: byName([...others(entry), [source, settings] as const]) });
    changes[earlier ? "changed" : "added"]++;
  }
  return changes;
}
