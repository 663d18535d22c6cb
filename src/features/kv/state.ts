import type { StoredForm } from "../../handlers/feature.js";
import { scoped } from "../../state/scopes.js";
import { Table } from "../../state/table.js";
import type { Tables } from "../../state/tables.js";

interface KvEntry {
  /** Its space's id, then its key. */
  readonly id: string;
  readonly bytes: Uint8Array;
}

export class KvState {
  readonly kv = new Table<string, KvEntry>();
  /** The keys of each space. */
  readonly kvSpaces = new Map<string, Set<string>>();
}

export type KvTables = Tables & KvState;

/** It ends at its only line break, which JSON never leaves bare. */
export function spaceId(queue: string, namespace: string): string {
  return `${scoped(queue, JSON.stringify(namespace))}\n`;
}

/** Enters (1) or withdraws (-1) an entry in the index of its space. */
export function indexEntry({ kvSpaces }: KvTables, { id }: KvEntry, sign: 1 | -1): void {
  const space = id.slice(0, id.indexOf("\n") + 1);
  const keys = kvSpaces.get(space) ?? new Set();
  keys[sign === 1 ? "add" : "delete"](id.slice(space.length));
  if (keys.size > 0) kvSpaces.set(space, keys);
  else kvSpaces.delete(space);
}

export const storedEntry: StoredForm<KvTables, KvEntry, [bytes: Uint8Array]> = {
  store: ({ bytes }) => [bytes],
  load: (tables, id, [bytes]) => indexEntry(tables, tables.kv.restore({ id, bytes }), 1),
};
