// A paused target starts nothing, and what runs there goes on. `RetryAfter` pauses one, and so may an operator.
import { RejectedError } from "../../protocol/errors.js";
import type { Millis } from "../../protocol/ids.js";
import type { RequestOf } from "../../protocol/requests.js";
import type { Attempt } from "../../state/records.js";
import { unknownTarget } from "./problems.js";
import type { Pause, TargetTables } from "./state.js";
import { choicesFor, targetAt } from "./tree.js";

function resume(tables: TargetTables, pause: Pause): void {
  tables.pauses.delete(pause);
  tables.targetIndex.dirtyTargets.add(targetAt(tables, pause.id));
}

export function setAlarm(tables: TargetTables, pause: Pause): void {
  const ring = (): void => (tables.pauses.holds(pause) ? resume(tables, pause) : undefined);
  if (pause.until < Infinity) tables.targetIndex.alarms.push({ at: pause.until, ring });
}

/** It never shortens a pause. */
export function pauseTargetsOf(tables: TargetTables, { charge }: Attempt, wait: Millis): void {
  const until = tables.now + wait;
  for (const [, id] of charge?.taken ?? [])
    if (until > (tables.pauses.get(id)?.until ?? 0)) setAlarm(tables, tables.pauses.add({ id, until }));
}

/** A name that replicas share stands for all of them. */
function pathsOf(tables: TargetTables, name: string): string[] {
  return choicesFor(tables, name).map(({ path }) => path);
}

export function onPauseTarget(tables: TargetTables, _: unknown, { path, wait }: RequestOf<"pauseTarget">): true {
  const paths = pathsOf(tables, path);
  if (paths.length === 0) throw new RejectedError(`It cannot be paused: ${unknownTarget(path)}`);
  for (const id of paths) setAlarm(tables, tables.pauses.add({ id, until: tables.now + (wait ?? Infinity) }));
  return true;
}

export function onResumeTarget(tables: TargetTables, _: unknown, { path }: RequestOf<"resumeTarget">): boolean {
  const pauses = [...new Set([path, ...pathsOf(tables, path)])].flatMap((id) => tables.pauses.get(id) ?? []);
  for (const pause of pauses) resume(tables, pause);
  return pauses.length > 0;
}
