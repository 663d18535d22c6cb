// Says why no entry fits a call, by those that come nearest.
import type { Reach } from "../../protocol/cache.js";
import { show } from "../../protocol/units.js";
import { isInPlace, unpackInPlace, unpackSmallFile } from "../../protocol/values/files.js";
import { canonical } from "../../state/objects.js";
import type { ObjectRecord, Task } from "../../state/records.js";
import { inputsKey, partKey } from "./entries.js";
import type { CacheTables, Identity } from "./state.js";

const SHOWN = 3;

function listed(items: string[]): string {
  const more = items.length > SHOWN ? `, and ${items.length - SHOWN} more` : "";
  return items.slice(0, SHOWN).join(", ") + more;
}

function describeObject(object: ObjectRecord): string | undefined {
  const { state } = canonical(object);
  if (state.kind === "list") {
    // A member that is an alias has most likely come from the cache.
    const fresh = new Set(state.members.flatMap((each) => (each.state.kind !== "alias" && describeObject(each)) || []));
    return fresh.size > 0 ? `a list with ${listed([...fresh])}` : "a list";
  }
  if (object.madeBy !== null) return `a result of ${show(object.madeBy)}`;
  const inline = state.kind === "inline" ? state.bytes : undefined;
  const file = !inline
    ? state.kind === "blob" && state.blob.file
    : isInPlace(inline)
      ? unpackInPlace(inline)[0]
      : unpackSmallFile(inline)?.file;
  return file ? `the file ${show(file.name)}` : undefined;
}

function describeInput({ inputs }: Task, place: number): string {
  const object = inputs[place - 1];
  return object ? (describeObject(object) ?? `ref number ${place}`) : "its plain arguments";
}

function changedParts(before: Reach["parts"], after: Reach["parts"]): string[] {
  const [was, is] = [new Map(before), new Map(after)];
  return [...new Set([...is.keys(), ...was.keys()])].filter((label) => was.get(label) !== is.get(label));
}

export function explainMiss(tables: CacheTables, task: Task, call: Identity, reach: Reach): string {
  const cache = tables.queueCaches.get(task.spec.job.profile.queue);
  const earlier = cache?.byInputs.get(inputsKey(call))?.call;
  if (!earlier) {
    const places = call.parts.flatMap((hash, place) =>
      cache?.parts.has(partKey(call.name, place, hash)) ? [] : place,
    );
    if (places.length === 0) return "no cached call has had these inputs together";
    return `no cached call has had ${listed(places.map((place) => describeInput(task, place)))} with this content`;
  }
  if (earlier.files !== call.files) return "its program has changed";
  if (earlier.code === call.code) return "its version, its returns or its target has changed";
  const changed = changedParts(tables.cachedCode.get(earlier.code)?.parts ?? [], reach.parts);
  return changed.length > 0 ? `its code has changed: ${listed(changed)}` : "its code has changed";
}
