// The cache keeps the files that its calls have read, so that the next run need not upload them.
import type { Caller } from "../../handlers/callers.js";
import { settle } from "../../handlers/dependencies.js";
import type { StepOutput } from "../../handlers/step-output.js";
import type { RequestOf } from "../../protocol/requests.js";
import { aliasOf, blobsBehind } from "../../state/objects.js";
import type { ObjectRecord, Task } from "../../state/records.js";
import { scoped } from "../../state/scopes.js";
import { addEntry, newEntry, useEntry } from "./entries.js";
import type { CacheTables } from "./state.js";

const idOf = (queue: string, source: string): string => scoped(queue, `file ${source}`);

export function keepFiles(tables: CacheTables, { inputs, spec }: Task): void {
  const { now } = tables;
  for (const object of blobsBehind(inputs)) {
    const { state } = object;
    if (state.kind !== "blob" || !state.blob.source || state.home) continue;
    const id = idOf(spec.job.profile.queue, state.blob.source);
    if (!tables.cache.has(id))
      addEntry(tables, newEntry({ id, call: null, objects: [object], size: null, made: now, used: now, due: null }));
  }
}

export function onReuse(
  tables: CacheTables,
  { job }: Caller,
  { source, upload }: RequestOf<"reuse">,
  out: StepOutput,
): ObjectRecord | true | null {
  const entry = job.profile.refreshesCache ? undefined : tables.cache.get(idOf(job.profile.queue, source));
  const [target] = entry?.objects ?? [];
  if (!entry?.size || !target) return null;
  useEntry(tables, entry);
  if (upload === null) return target;
  const object = tables.objects.get(upload);
  if (object?.state.kind === "uploading" && object.job === job.id) settle(tables, object, aliasOf(target), out);
  return true;
}
