import type { BlobContent, Content } from "../protocol/frames.js";
import type { ObjectId } from "../protocol/ids.js";
import { MIB } from "../protocol/units.js";
import { idsOf } from "../state/lists.js";
import { canonical } from "../state/objects.js";
import type { Node, ObjectRecord, ObjectState } from "../state/records.js";

const BUDGET = 2 * MIB;
const ENTRY_WEIGHT = 48;
const MAX_DEPTH = 16;
/** How many of the latest copies a reader may choose from, so that a common input spreads like a tree. */
const PEERS = 3;

export function describeBlob(
  id: ObjectId,
  state: Extract<ObjectState, { kind: "blob" }>,
  reader: Node | null,
): BlobContent {
  const { blob, contains, copies, home } = state;
  const content: BlobContent = { kind: "blob", id, blob, refs: idsOf(contains) };
  if (home) content.isLocal = true;
  if (!reader) return content;
  // The first is the surest, since the later ones may still be on their way.
  const holders = [...new Set([...copies.slice(-PEERS), ...copies.slice(0, 1)])];
  const peers = holders.flatMap((node) => (node === reader ? [] : (node.profile.peer ?? [])));
  if (peers.length > 0) content.peers = peers;
  return content;
}

/** Describes settled objects for one reader. Past a budget it gives only ids, and the reader asks for those. */
export class Describer {
  weight = 0;

  /** `reader` is null for a driver. */
  constructor(private readonly reader: Node | null) {}

  describe(object: ObjectRecord, depth = 0): Content {
    const { id, state } = canonical(object);
    this.weight += ENTRY_WEIGHT;
    if (this.weight > BUDGET || depth > MAX_DEPTH) return { kind: "deferred", id: object.id };
    if (state.kind === "list") {
      return { kind: "list", members: state.members.map((member) => this.describe(member, depth + 1)) };
    }
    if (state.kind === "packed") {
      const pack = this.describe(state.pack, depth);
      return pack.kind === "blob" ? { ...pack, range: state.range } : { kind: "deferred", id: object.id };
    }
    if (state.kind !== "inline" && state.kind !== "blob") throw new Error(`Object ${id} is ${state.kind}.`);
    const refs = idsOf(state.contains);
    this.weight += refs.length * ENTRY_WEIGHT + (state.kind === "inline" ? state.bytes.length : 2 * ENTRY_WEIGHT);
    return state.kind === "inline"
      ? { kind: "inline", bytes: state.bytes, refs }
      : describeBlob(id, state, this.reader);
  }
}
