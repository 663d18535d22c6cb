// Every row is checked after every commit, and packing them all each time would be most of a seed's time.
import { packRow, unpackRow } from "../../../src/protocol/wire/wire.js";

const unpacked = new WeakMap();

/** The row is shared, so nobody may change it. */
export function rowIn(packed) {
  let row = unpacked.get(packed);
  if (!row) unpacked.set(packed, (row = unpackRow(packed)));
  return row;
}

/** Equality as the store sees it, where `undefined` in an object is no field. */
function isAlike(a, b) {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  if (Array.isArray(a)) {
    if (!Array.isArray(b) || a.length !== b.length) return false;
    for (let i = 0; i < a.length; i++) if (a[i] !== b[i] && !isAlike(a[i], b[i])) return false;
    return true;
  }
  if (a instanceof Uint8Array) return b instanceof Uint8Array && Buffer.compare(a, b) === 0;
  if (a.constructor !== Object || b.constructor !== Object) return packRow(a).equals(packRow(b));
  for (const key in a) if (!isAlike(a[key], b[key])) return false;
  for (const key in b) if (b[key] !== undefined && !(key in a)) return false;
  return true;
}

/** `stored` is a row as it was read back. */
export function isStoredAs(stored, fresh) {
  return isAlike(stored, fresh) || packRow(stored).equals(packRow(fresh));
}
