// Blobs of tasks with `durable: false`. Each is on its home node alone, until somebody needs it in the blob store.
// Whoever needs it asks again and again, so the core has no waiters to keep.
import { ObjectLostError } from "../protocol/errors.js";
import type { ErrorRecord } from "../protocol/errors.js";
import type { NodeId } from "../protocol/ids.js";
import type { MessageOf } from "../protocol/messages.js";
import type { RequestOf } from "../protocol/requests.js";
import { NONE } from "../state/lists.js";
import { namedBy } from "../state/objects.js";
import type { Node, ObjectRecord } from "../state/records.js";
import { Tables } from "../state/tables.js";
import { lookUp, orThrow, unknownObject } from "./callers.js";
import { discardBlob } from "./freeing.js";
import { Outbox } from "./outbox.js";

/** The home of a blob whose node could not give it. */
const NOWHERE = "nowhere" as NodeId;

/** Why the object's bytes are gone, if they are. */
export function lossOf(tables: Tables, { id, state }: ObjectRecord): ErrorRecord | null {
  if (state.kind !== "blob" || !state.home || tables.nodes.has(state.home)) return null;
  const cause = state.home === NOWHERE ? "its only copy is damaged" : "its node has died";
  const message = `Object ${id} is lost: it was made with durable: false, and ${cause}. Run its task again, or make it durable.`;
  return { code: "OBJECT_LOST", message };
}

/** Whether its bytes are in the store. If not, its home is told to put them there. */
function secure(tables: Tables, { id, state }: ObjectRecord, out: Outbox): boolean {
  if (state.kind !== "blob" || !state.home) return true;
  const home = tables.nodes.get(state.home);
  if (home) out.order(home, { type: "store", id, key: state.blob.key });
  return false;
}

export function onSecureRequest(tables: Tables, { id, isDeep }: RequestOf<"secure">, out: Outbox): boolean {
  const reached = new Set(orThrow(lookUp(tables, [id])));
  for (const { state } of reached) for (const named of isDeep ? namedBy(state) : NONE) reached.add(named);
  for (const object of reached) {
    const loss = lossOf(tables, object);
    if (loss) throw new ObjectLostError(loss.message);
  }
  return [...reached].filter((object) => !secure(tables, object, out)).length === 0;
}

export function onSecure(tables: Tables, node: Node, { id, key }: MessageOf<"secure">, out: Outbox): void {
  const object = tables.objects.get(id);
  const error: ErrorRecord | null = object
    ? lossOf(tables, object)
    : { code: "OBJECT_LOST", message: unknownObject(tables, id) };
  if (!object || error || secure(tables, object, out)) out.order(node, { type: "secured", key, error });
}

export function onStored(tables: Tables, { id, key, isLost }: MessageOf<"stored">, out: Outbox): void {
  const object = tables.objects.get(id);
  if (object?.state.kind !== "blob" || object.state.blob.key !== key) return discardBlob(tables, key, out);
  if (!object.state.home) return;
  object.state.home = isLost ? NOWHERE : null;
  tables.objects.touch(object);
}
