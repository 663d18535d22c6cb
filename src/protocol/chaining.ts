// Gives an attempt the results of the one before it, on their node, so that a chain needs no round trip for each link.
import type { Assignment } from "./frames.js";
import type { AttemptId } from "./ids.js";
import type { Output } from "./messages.js";

export interface Result {
  attempt: AttemptId;
  outputs: readonly (Output | { kind: "file" })[];
}

/** With anything to upload, a result is reported later, and would be overtaken by what reads it. */
function isSmall({ outputs }: Result): boolean {
  return outputs.every(({ kind }) => kind === "inline");
}

/** Fills in what the assignment takes from `previous`. False if that does not have it. */
export function feed({ after, inputs }: Assignment, previous: Result | undefined): boolean {
  if (!after) return true;
  if (previous?.attempt !== after.attempt || !isSmall(previous)) return false;
  let next = 0;
  return inputs.every((input, index) => {
    if (input.kind !== "deferred") return true;
    const output = previous.outputs[after.outputs[next++] as number];
    // The core has yet to hear of the refs inside a value.
    return output?.kind === "inline" && output.refs.length === 0 && (inputs[index] = output);
  });
}
