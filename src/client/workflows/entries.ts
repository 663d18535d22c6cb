// From what an operation came to, to an entry of the journal, and back.
import type { ErrorRecord } from "../../protocol/errors.js";
import type { ObjectId } from "../../protocol/ids.js";
import { INLINE_LIMIT } from "../../protocol/limits.js";
import { show } from "../../protocol/units.js";
import { recordThrown, reviveError } from "../../protocol/values/thrown.js";
import { decodeValue, type Encoded } from "../../protocol/values/values.js";
import type { Entry } from "../../protocol/workflows.js";
import { reviveHandle } from "../objects/handles.js";
import { fetchValues } from "../objects/reading.js";
import type { Scope } from "../objects/scope.js";
import { encode, store } from "../objects/writing.js";

/** `about` are the objects that a failure came from, and `takes` is the mail that it uses up. */
export type Outcome = ({ value: unknown } | { thrown: unknown; about?: ObjectId[] }) & { takes?: string };

/** A new one also has its `encoded` value, which spares it fetching what it has just stored. */
export type KnownEntry = Entry & { encoded?: Encoded };

export function entryFor(scope: Scope, name: string, outcome: Outcome, kind?: Entry["kind"]): KnownEntry {
  const isError = "thrown" in outcome;
  let encoded: Encoded;
  try {
    const value = isError ? recordThrown("It failed", outcome.thrown) : outcome.value;
    encoded = encode(scope, value, () => `The result of ${show(name)}`);
  } catch (thrown) {
    if (isError) throw thrown;
    return entryFor(scope, name, { thrown });
  }
  const refs = isError ? (outcome.about ?? []) : encoded.refs;
  const entry = { name, kind: kind ?? (isError ? "error" : "value"), bytes: encoded.bytes, refs, encoded } as const;
  if (encoded.bytes.length <= INLINE_LIMIT) return entry;
  return { ...entry, bytes: null, refs: [...refs, store(scope, encoded)] };
}

/** Always from its bytes, so that a first run sees just what a replay will. */
export function valueOf(scope: Scope, { bytes, refs, encoded, kind }: KnownEntry): unknown {
  const stored = encoded ?? (bytes && { bytes, refs: kind === "error" ? [] : refs });
  if (!stored) return fetchValues(scope, refs.slice(-1)).then(([value]) => value);
  return decodeValue(stored, (id) => scope.adopt(id, "argument"), { makeHandle: reviveHandle });
}

export function thrownIn(value: unknown): unknown {
  return reviveError(value as ErrorRecord).cause;
}
