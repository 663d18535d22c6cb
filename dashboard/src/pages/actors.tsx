import type { ReactNode } from "react";
import type { ActorStatus, GroupStatus } from "../../../src/protocol/status";
import { Cancel } from "../parts/cancel";
import { ID, JOB, NODES, STATE } from "../parts/columns";
import { List } from "../parts/list";
import type { Column } from "../parts/table";

const NAME: Column<ActorStatus | GroupStatus> = {
  title: "Name",
  cell: ({ name, detached }) => `${name ?? "–"}${detached ? " (detached)" : ""}`,
};

const ACTOR_COLUMNS: Column<ActorStatus>[] = [
  { title: "Class", cell: (actor) => actor.class },
  NAME,
  ID,
  STATE,
  JOB,
  NODES,
  { title: "Calls", kind: "figure", cell: ({ calls }) => calls },
  {
    title: "Actions",
    kind: "action",
    cell: (actor) => <Cancel what="actor" id={actor.id} name={actor.name ?? actor.class} />,
  },
];

export function Actors(): ReactNode {
  return (
    <List
      route={["actors"]}
      filters={["name", "job", "node"]}
      states={["starting", "alive"]}
      columns={ACTOR_COLUMNS}
      keyOf={({ id }) => id}
      empty={["No actors", "A program declares one with actor(), and starts it with create()."]}
    />
  );
}

const GROUP_COLUMNS: Column<GroupStatus>[] = [
  NAME,
  ID,
  STATE,
  { title: "Strategy", cell: ({ strategy }) => strategy },
  JOB,
  NODES,
  {
    title: "Bundles placed",
    kind: "figure",
    cell: ({ nodes }) => `${nodes.filter(Boolean).length} of ${nodes.length}`,
  },
];

export function Groups(): ReactNode {
  return (
    <List
      route={["groups"]}
      filters={["name", "job", "node"]}
      states={["pending", "placed", "removing"]}
      columns={GROUP_COLUMNS}
      keyOf={({ id }) => id}
      empty={["No placement groups", "A program reserves bundles of resources with group()."]}
    />
  );
}
