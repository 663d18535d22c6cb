// From a function's result to the outputs of its report.
import { sourceIfReceived } from "../../client/files/placing.js";
import { readIfSmall } from "../../client/files/storing.js";
import type { FileSource } from "../../client/runtime.js";
import { encodeOutput, splitResult } from "../../client/writing.js";
import { splitArray } from "../../protocol/large-arrays.js";
import { INLINE_LIMIT } from "../../protocol/limits.js";
import type { Output } from "../../protocol/messages.js";
import { MIB } from "../../protocol/units.js";
import type { FileValue } from "../protocol.js";
import { Attempt } from "./attempt.js";
import { Workspace } from "./workspace.js";

/** Beyond this much in one report, even small results go to the blob store. */
const INLINE_BUDGET = 4 * MIB;

/** A built-in task's result that is on the disk. */
export class MadeFile {
  constructor(readonly source: FileSource) {}
}

export function writeOutputs(
  workspace: Workspace,
  attempt: Attempt,
  result: unknown,
  inlineLimit: number,
): (Output | FileValue)[] {
  const { name, returns } = attempt.spec;
  const outputs: (Output | FileValue)[] = [];
  let budget = INLINE_BUDGET;
  const write = (value: unknown): Output | FileValue => {
    const parts = ArrayBuffer.isView(value) && value.byteLength > INLINE_LIMIT && splitArray(value);
    // One that is past the limit is refused below.
    if (parts && parts[0].length + parts[1].length <= attempt.limits.valueSize) return workspace.writeParts(parts);
    const source = value instanceof MadeFile ? value.source : sourceIfReceived(attempt, value);
    const bytes = source && readIfSmall(source, Math.min(inlineLimit, budget));
    if (source && !bytes) return workspace.take(source);
    const output = bytes ? { bytes, refs: [] } : encodeOutput(attempt.scope, name, value);
    if (typeof output === "string") return { kind: "alias", target: output };
    if (output.bytes.length > Math.min(inlineLimit, budget)) return workspace.write(output);
    budget -= output.bytes.length;
    return { kind: "inline", bytes: output.bytes, refs: output.refs };
  };
  try {
    for (const value of splitResult(name, returns, result)) outputs.push(write(value));
    return outputs;
  } catch (error) {
    for (const output of outputs) if (output.kind === "file") workspace.remove(output);
    throw error;
  }
}
