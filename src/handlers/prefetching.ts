// Has a busy node fetch the inputs of the task that it will likely get next, while it computes.
import { RECORD_WEIGHT } from "../protocol/wire/weight.js";
import { nextToFetchFor } from "../scheduler/locality.js";
import { addCopy, blobsBehind } from "../state/objects.js";
import type { Node } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { prefer, type TaskSet } from "../state/task-sets.js";
import { describeBlob } from "./content.js";
import type { StepOutput } from "./step-output.js";

/** Call when a task with large inputs has started on `node`. */
export function prefetchBehind(tables: Tables, taskSet: TaskSet, node: Node, out: StepOutput): void {
  const entry = nextToFetchFor(tables, taskSet, node);
  if (!entry) return;
  const contents = blobsBehind(entry.task.inputs).flatMap((object) => {
    if (object.state.kind !== "blob" || node.copies.has(object)) return [];
    addCopy(tables, object, node);
    return describeBlob(object.id, object.state, node);
  });
  prefer(entry, node);
  out.order(node, { type: "prefetch", contents }, RECORD_WEIGHT * contents.length);
}
