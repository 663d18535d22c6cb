import type { StoredForm } from "../../handlers/feature.js";
import type { ObjectId } from "../../protocol/ids.js";
import { need } from "../../state/table.js";
import { enqueueCall } from "./call-queues.js";
import { indexActor, isAlive, newActor, snapshotsOf, type Actor, type ActorTables } from "./state.js";

type StoredActor = [
  className: string,
  name: string | null,
  detached: boolean,
  isPool: boolean,
  snapshots: (ObjectId | null)[],
];

export const storedActor: StoredForm<ActorTables, Actor, StoredActor> = {
  store: (row) => [
    row.className,
    row.name,
    row.detached,
    row.isPool,
    row.members.map(({ snapshot }) => snapshot?.id ?? null),
  ],
  load(tables, id, [className, name, detached, isPool, snapshotIds]) {
    const handle = need(tables.objects, id, "object");
    const snapshots = snapshotIds.map((each) => each && need(tables.objects, each, "object"));
    indexActor(tables, tables.actors.restore(newActor({ handle, className, name, detached, isPool }, snapshots)));
  },
  pins: snapshotsOf,
  ownsHandles: true,
};

export function linkActors(tables: ActorTables): void {
  for (const actor of tables.actors.values()) {
    // A dead actor's name may be another's by now, and only its handle says that it is dead.
    if (actor.name && isAlive(actor)) tables.actorsByName.set(actor.name, actor);
    for (const call of actor.tasks)
      if (call.state.kind === "waiting" || call.state.kind === "delayed") enqueueCall(call);
  }
}
