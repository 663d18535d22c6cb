import type { StoredForm } from "../../handlers/feature.js";
import type { Millis, ObjectId } from "../../protocol/ids.js";
import { idsOf } from "../../state/lists.js";
import { needObjects } from "../../state/objects.js";
import { accountEntry, newEntry } from "./entries.js";
import type { CachedCode, CacheTables, Entry } from "./state.js";

type StoredEntry = [
  call: Entry["call"],
  objects: ObjectId[],
  size: Entry["size"],
  made: Millis,
  used: Millis,
  due: Millis | null,
];

export const storedEntry: StoredForm<CacheTables, Entry, StoredEntry> = {
  store: ({ call, objects, size, made, used, due }) => [call, idsOf(objects), size, made, used, due],
  load: (tables, id, [call, objects, size, made, used, due]) =>
    void tables.cache.restore(newEntry({ id, call, objects: needObjects(tables, objects), size, made, used, due })),
  pins: ({ objects }) => objects,
};

export const storedCode: StoredForm<CacheTables, CachedCode, [parts: CachedCode["parts"]]> = {
  store: ({ parts }) => [parts],
  load: (tables, id, [parts]) => void tables.cachedCode.restore({ id, parts, entries: 0 }),
};

export function indexLoaded(tables: CacheTables): void {
  for (const entry of [...tables.cache.values()].sort((a, b) => a.used - b.used)) accountEntry(tables, entry, 1);
}
