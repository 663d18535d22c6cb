// Blobs of tasks with `durable: false`. Each is on its home node alone, until somebody needs it in the blob store.
// Whoever needs it asks again and again, so the core has no waiters to keep.
import { ObjectLostError, type ErrorRecord } from "../protocol/errors.js";
import type { NodeId } from "../protocol/ids.js";
import type { MessageOf } from "../protocol/messages.js";
import type { RequestOf } from "../protocol/requests.js";
import type { Node, ObjectRecord } from "../state/records.js";
import type { Tables } from "../state/tables.js";
import { lookUp, orThrow, unknownObject } from "./callers.js";
import { discardBlob } from "./freeing.js";
import { reachFrom } from "../state/reach.js";
import type { StepOutput } from "./step-output.js";
import { canonical, carrierOf } from "../state/objects.js";

/** The home of a blob whose node could not give it. */
const NOWHERE = "nowhere" as NodeId;

export function isLost({ nodes }: Tables, { state }: ObjectRecord): boolean {
  return state.kind === "blob" && !!state.home && !nodes.has(state.home);
}

/** Why the object's bytes are gone for good, if they are. */
export function lossOf(tables: Tables, object: ObjectRecord): ErrorRecord | null {
  const carrier = carrierOf(object);
  if (!isLost(tables, carrier) || tables.hooks.canRemake(tables, carrier)) return null;
  const cause =
    "home" in carrier.state && carrier.state.home === NOWHERE ? "its only copy is damaged" : "its node has died";
  const message = `Object ${object.id} is lost: it was made with durable: false, ${cause}, and the same bytes cannot be made again. Run its task again, or make it durable.`;
  return { code: "OBJECT_LOST", message };
}

/** These objects' values are on their way to an attempt. */
export function noteReading(tables: Tables, blobs: readonly ObjectRecord[], out: StepOutput): void {
  for (const object of blobs)
    if ("home" in object.state && object.state.home && !isLost(tables, object))
      tables.hooks.localBlob(tables, object, "read", out);
}

/** Whether its bytes are in the store. If not, its home is told to put them there. */
function secure(tables: Tables, object: ObjectRecord, out: StepOutput): boolean {
  const { id, state } = object;
  if (state.kind === "uploading") return false;
  if (state.kind !== "blob" || !state.home) return true;
  const home = tables.nodes.get(state.home);
  if (home) out.order(home, { type: "store", id, key: state.blob.key });
  else tables.hooks.localBlob(tables, object, "wanted", out);
  return false;
}

export function onSecureRequest(tables: Tables, { id, isDeep }: RequestOf<"secure">, out: StepOutput): boolean {
  const named = orThrow(lookUp(tables, [id]));
  const reached = new Set(
    [...(isDeep ? reachFrom(tables, named).objects : named)].map((each) => carrierOf(canonical(each))),
  );
  for (const object of reached) {
    const loss = lossOf(tables, object);
    if (loss) throw new ObjectLostError(loss.message);
  }
  return [...reached].filter((object) => !secure(tables, object, out)).length === 0;
}

export function onSecure(tables: Tables, node: Node, { id, key }: MessageOf<"secure">, out: StepOutput): void {
  const object = tables.objects.get(id);
  const error: ErrorRecord | null = object
    ? lossOf(tables, object)
    : { code: "OBJECT_LOST", message: unknownObject(tables, id) };
  const isStored = object && !error && secure(tables, object, out);
  const isRemade = object && !error && (object.state.kind === "alias" || isLost(tables, object));
  if (isRemade) out.order(node, { type: "secured", key, error, isRemade });
  else if (error || isStored) out.order(node, { type: "secured", key, error });
}

export function onStored(tables: Tables, { id, key, isLost }: MessageOf<"stored">, out: StepOutput): void {
  const object = tables.objects.get(id);
  if (object?.state.kind !== "blob" || object.state.blob.key !== key) return discardBlob(tables, key, out);
  if (!object.state.home) return;
  tables.objects.edit(object).state = { ...object.state, home: isLost ? NOWHERE : null };
  if (!isLost) tables.hooks.localBlob(tables, object, "left", out);
}
