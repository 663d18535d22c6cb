import { LARGEST_EMITTED } from "../../protocol/emits.js";
import { RejectedError, UsageError } from "../../protocol/errors.js";
import { formatSize } from "../../protocol/units.js";
import { encodeValue } from "../../protocol/values/values.js";
import { runningWorkflow } from "../context.js";
import { Ref } from "../objects/ref.js";

export function encodeEmitted(value: unknown): Uint8Array {
  if (runningWorkflow.getStore())
    throw new UsageError("emit() would be repeated each time that its workflow is replayed: call it inside a step().");
  const refuseRef = (part: unknown): undefined => {
    if (Ref.stateOf(part)) throw new UsageError("emit() takes no ref, since nothing would hold it: emit its value.");
  };
  const { bytes } = encodeValue(value, refuseRef, (path) => `The value${path.join("")} given to emit()`);
  if (bytes.length <= LARGEST_EMITTED) return bytes;
  throw new RejectedError(
    `The value given to emit() has ${formatSize(bytes.length)}, and the limit is ${formatSize(LARGEST_EMITTED)}. Emit it in parts.`,
  );
}
