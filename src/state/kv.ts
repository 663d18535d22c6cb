// Small values that all jobs of a tenant queue share.
import { scoped } from "./durable.js";
import type { Tables } from "./tables.js";

export interface KvEntry {
  /** Its space's id, then its key. */
  readonly id: string;
  readonly bytes: Uint8Array;
}

/** It ends at its only line break, which JSON never leaves bare. */
export function spaceId(queue: string, namespace: string): string {
  return `${scoped(queue, JSON.stringify(namespace))}\n`;
}

/** Enters (1) or withdraws (-1) an entry in the index of its space. */
export function indexEntry({ kvSpaces }: Tables, { id }: KvEntry, sign: 1 | -1): void {
  const space = id.slice(0, id.indexOf("\n") + 1);
  const keys = kvSpaces.get(space) ?? new Set();
  keys[sign === 1 ? "add" : "delete"](id.slice(space.length));
  if (keys.size > 0) kvSpaces.set(space, keys);
  else kvSpaces.delete(space);
}
