// Has a busy node fetch the inputs of the task that it will likely get next, while it computes.
import { RECORD_WEIGHT } from "../protocol/weight.js";
import { nextToFetchFor } from "../scheduler/locality.js";
import { prefer } from "../state/lanes.js";
import type { Lane } from "../state/lanes.js";
import { addCopy, blobsBehind } from "../state/objects.js";
import type { Node } from "../state/records.js";
import { Tables } from "../state/tables.js";
import { describeBlob } from "./content.js";
import { Outbox } from "./outbox.js";

/** Call when a task with large inputs has started on `node`. */
export function prefetchBehind(tables: Tables, lane: Lane, node: Node, out: Outbox): void {
  const entry = nextToFetchFor(tables, lane, node);
  if (!entry) return;
  const contents = blobsBehind(entry.task.inputs).flatMap((object) => {
    if (object.state.kind !== "blob" || node.copies.has(object)) return [];
    addCopy(tables, object, node);
    return describeBlob(object.id, object.state, node);
  });
  prefer(entry, node);
  out.order(node, { type: "prefetch", contents }, RECORD_WEIGHT * contents.length);
}
