import type { Content } from "../protocol/frames.js";
import { MIB } from "../protocol/units.js";
import { canonical } from "../state/objects.js";
import type { ObjectRecord } from "../state/records.js";

const BUDGET = 2 * MIB;
const ENTRY_WEIGHT = 48;
const MAX_DEPTH = 16;

/** Describes settled objects for one reader. Past a budget it gives only ids, and the reader asks for those. */
export class Describer {
  weight = 0;

  describe(object: ObjectRecord, depth = 0): Content {
    const { id, state } = canonical(object);
    this.weight += ENTRY_WEIGHT;
    if (this.weight > BUDGET || depth > MAX_DEPTH) return { kind: "deferred", id: object.id };
    if (state.kind === "list") {
      return { kind: "list", members: state.members.map((member) => this.describe(member, depth + 1)) };
    }
    if (state.kind !== "inline" && state.kind !== "blob") throw new Error(`Object ${id} is ${state.kind}.`);
    const refs = state.contains.map((each) => each.id);
    this.weight += refs.length * ENTRY_WEIGHT + (state.kind === "inline" ? state.bytes.length : 2 * ENTRY_WEIGHT);
    return state.kind === "inline"
      ? { kind: "inline", bytes: state.bytes, refs }
      : { kind: "blob", id, blob: state.blob, refs };
  }
}
