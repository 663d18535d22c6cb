// From a function's result to the outputs of its report.
import { sourceIfReceived } from "../../client/files/placing.js";
import { readIfSmall } from "../../client/files/storing.js";
import type { FileSource } from "../../client/runtime.js";
import { encodeOutput, splitResult } from "../../client/objects/writing.js";
import { SPILL_LIMIT } from "../../protocol/limits.js";
import type { Output } from "../../protocol/messages.js";
import { MIB } from "../../protocol/units.js";
import { splitArray } from "../../protocol/values/large-arrays.js";
import type { Encoded } from "../../protocol/values/values.js";
import type { FileValue } from "../protocol.js";
import type { Attempt } from "./attempt.js";

/** Beyond this much in one report, even small results go to the blob store. */
const INLINE_BUDGET = 4 * MIB;
/** A node fetches a whole pack for one value in it, and this much takes about as long as the request itself. */
const PACK_SIZE = MIB;
const LARGEST_PACKED = PACK_SIZE / 4;

/** A built-in task's result that is on the disk. */
export class MadeFile {
  constructor(readonly source: FileSource) {}
}

type Written = Output | FileValue;

function isPackable({ bytes, refs }: Encoded): boolean {
  return refs.length === 0 && bytes.length > SPILL_LIMIT && bytes.length <= LARGEST_PACKED;
}

/** Writes results side by side into packs, so that they neither fill Redis nor cost a request to S3 each. */
function pack(attempt: Attempt, values: Uint8Array[]): Output[] {
  const outputs: Output[] = [];
  while (outputs.length < values.length) {
    const [id, first] = [attempt.mint(), outputs.length];
    let size = 0;
    for (let next = values[first]; next && size + next.length <= PACK_SIZE; next = values[outputs.length]) {
      outputs.push({ kind: "packed", pack: id, range: [size, next.length] });
      size += next.length;
    }
    const value = attempt.executor.writeParts(values.slice(first, outputs.length));
    attempt.report({ type: "putFile", attempt: attempt.id, id, value, isPack: true });
  }
  return outputs;
}

export function writeOutputs(attempt: Attempt, result: unknown, inlineLimit: number): Written[] {
  const { executor } = attempt;
  const { name, returns } = attempt.spec;
  const outputs: Written[] = [];
  /** By their place among the outputs. */
  const packable = returns > 1 ? new Map<number, Uint8Array>() : undefined;
  let budget = INLINE_BUDGET;
  const place = ({ bytes, refs }: Encoded): Written => {
    if (bytes.length > Math.min(inlineLimit, budget)) return executor.write({ bytes, refs });
    budget -= bytes.length;
    return { kind: "inline", bytes, refs };
  };
  const write = (value: unknown, index: number): Written | undefined => {
    const parts = splitArray(value);
    // One that is past the limit is refused below.
    const size = parts ? parts[0].length + parts[1].length : Infinity;
    if (parts && size <= attempt.limits.valueSize && !(packable && size <= LARGEST_PACKED))
      return executor.writeParts(parts);
    const source = value instanceof MadeFile ? value.source : sourceIfReceived(attempt, value);
    const bytes = source && readIfSmall(source, Math.min(inlineLimit, budget));
    if (source) return bytes ? place({ bytes, refs: [] }) : executor.take(source);
    const output = encodeOutput(attempt.scope, name, value);
    if (typeof output === "string") return { kind: "alias", target: output };
    return packable && isPackable(output) ? void packable.set(index, output.bytes) : place(output);
  };
  try {
    splitResult(name, returns, result).forEach((value, index) => (outputs[index] = write(value, index) as Written));
    if (!packable) return outputs;
    const values = [...packable.values()];
    const isMuch = values.length > 1 && values.reduce((sum, { length }) => sum + length, 0) > inlineLimit;
    const placed = isMuch ? pack(attempt, values) : values.map((bytes) => place({ bytes, refs: [] }));
    [...packable.keys()].forEach((index, at) => (outputs[index] = placed[at] as Written));
    return outputs;
  } catch (error) {
    for (const output of outputs) if (output?.kind === "file") executor.remove(output);
    throw error;
  }
}
