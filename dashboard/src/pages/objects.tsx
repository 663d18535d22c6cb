import type { ReactNode } from "react";
import type { ObjectRow } from "../../../src/protocol/views";
import { size } from "../format";
import { JOB, NODES, STATE } from "../parts/columns";
import { Faint } from "../parts/layout";
import { Ref } from "../parts/links";
import { List } from "../parts/list";
import type { Column } from "../parts/table";

const COLUMNS: Column<ObjectRow>[] = [
  { title: "Object", cell: ({ id }) => <Ref to="objects" id={id} /> },
  {
    title: "Made by",
    cell: ({ creator, name }) =>
      creator ? <Ref to="tasks" id={creator} name={name ?? undefined} /> : <Faint>a driver</Faint>,
  },
  STATE,
  JOB,
  { ...NODES, title: "Copies" },
  { title: "Size", kind: "figure", cell: (object) => (object.state === "pending" ? "" : size(object.size)) },
];

export function Objects(): ReactNode {
  return (
    <List
      of="objects"
      columns={COLUMNS}
      keyOf={({ id }) => id}
      empty={["No objects", "Results and stored values are here for as long as something holds them."]}
    />
  );
}
