import { type Options, Packr } from "msgpackr";
import { condense, expand } from "./forms.js";

// Records name each shape's fields once per message, and every message stands on its own.
const messages = new Packr({ useRecords: true });
// Rows are plain MessagePack, so that any library can read the store.
const rows = new Packr({ useRecords: false, variableMapSize: true, skipValues: [undefined] } as Options);

export function pack(message: unknown): Buffer {
  return messages.pack(condense(message));
}

export function unpack(bytes: Uint8Array): unknown {
  return expand(messages.unpack(bytes));
}

/** Leaves the lists within its items as they came. */
export function unpackOuter(bytes: Uint8Array): unknown {
  return expand(messages.unpack(bytes), (item) => item);
}

/** For one direction of one connection, on which each shape's fields are named only once. */
export function streamCodec(): { pack: typeof pack; unpack: typeof unpack } {
  const stream = new Packr({ sequential: true });
  return { pack: (message) => stream.pack(condense(message)), unpack: (bytes) => expand(stream.unpack(bytes)) };
}

export function packRow(row: unknown): Buffer {
  return rows.pack(row);
}

export function unpackRow(bytes: Uint8Array): unknown {
  return rows.unpack(bytes);
}
