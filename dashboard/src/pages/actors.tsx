import type { ReactNode } from "react";
import type { ActorStatus, GroupStatus } from "../../../src/protocol/status";
import { Cancel } from "../parts/cancel";
import { ID, JOB, NODES, STATE } from "../parts/columns";
import { List } from "../parts/list";
import type { Column } from "../parts/table";
import type { Recorded } from "../../../src/protocol/views";
import { Endings } from "../parts/endings";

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
      of="actors"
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
      of="groups"
      columns={GROUP_COLUMNS}
      keyOf={({ id }) => id}
      empty={["No placement groups", "A program reserves bundles of resources with group()."]}
    />
  );
}

const DEAD_COLUMNS: Column<Recorded<"actors">>[] = [
  { title: "Class", cell: (actor) => actor.class },
  { title: "Name", cell: ({ name }) => name ?? "–" },
  ID,
  JOB,
];

export function DeadActors(): ReactNode {
  return <Endings topic="actors" types="died" columns={DEAD_COLUMNS} empty="No actor has died" />;
}
