// A driver may run for months, so its keys end a while after their calls, as submitted ones do.
import { outputId, type TaskId } from "../protocol/ids.js";
import { DEFAULT_TTL } from "../protocol/submissions.js";
import { setKey, unkey } from "../state/keys.js";
import { firstFew } from "../state/lists.js";
import { canonical, isHeld, isSettled } from "../state/objects.js";
import type { ObjectRecord } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { freeIfUnheld } from "./freeing.js";
import type { StepOutput } from "./step-output.js";

/** Each health check looks at this many keys, or at this share of them if that is more. */
const LOOKS = { least: 1000, share: 1 / 60 };

function outputsOf(tables: Tables, first: ObjectRecord): ObjectRecord[] {
  const outputs: ObjectRecord[] = [];
  for (let next: ObjectRecord | undefined = first; next; next = tables.objects.get(outputId(first.id, outputs.length)))
    outputs.push(next);
  return outputs;
}

function isOver(tables: Tables, first: ObjectRecord): boolean {
  const { keyed, state } = first;
  const key = keyed?.key;
  // It only repeats the call that has the key, or was refused.
  if (!key) return state.kind === "alias" || state.kind === "failed";
  if (key.due === undefined) setKey(tables, first, { ...key, due: tables.now + (key.ttl ?? DEFAULT_TTL) });
  const mayBeRetried = ([of]: [string, number]): boolean => tables.tasks.has(of as TaskId);
  return (first.keyed?.key?.due ?? Infinity) <= tables.now && !key.callers.some(mayBeRetried);
}

function expire(tables: Tables, first: ObjectRecord, out: StepOutput): void {
  if (!first.keyed) return;
  const outputs = outputsOf(tables, first);
  if (!outputs.every((output) => isSettled(canonical(output))) || !isOver(tables, first)) return;
  // The same call would have the same ids, so its outputs go together.
  if (outputs.some((output) => isHeld({ ...output, keyed: null }))) return;
  for (const output of outputs) {
    unkey(tables, output);
    freeIfUnheld(tables, output, out);
  }
}

function* expireEach(tables: Tables, firsts: ObjectRecord[], out: StepOutput): Generator<void> {
  for (const first of firsts) yield expire(tables, first, out);
}

export function expireKeys(tables: Tables, out: StepOutput): void {
  const { driverKeys, cascades } = tables;
  const due = firstFew(driverKeys.values(), Math.max(LOOKS.least, Math.ceil(driverKeys.size * LOOKS.share)));
  // To the back, so that the next check looks at others.
  for (const first of due) if (driverKeys.delete(first)) driverKeys.add(first);
  if (due[0]) cascades.add(due[0].job, expireEach(tables, due, out));
}
