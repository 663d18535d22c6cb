import type { ReactNode } from "react";
import type { Topic } from "../../../src/protocol/events";
import type { Recorded } from "../../../src/protocol/views";
import { State } from "./badges";
import { CAUSE, when } from "./columns";
import { usePartition } from "./filters";
import { historyOf, List } from "./list";
import type { Column } from "./table";

interface EndingsProps<Of extends Topic> {
  topic: Of;
  /** With commas. */
  types: string;
  columns: Column<Recorded<Of>>[];
  empty: string;
}

/** Those of a topic that have ended, each with its cause. */
export function Endings<Of extends "nodes" | "actors">({ topic, types, columns, empty }: EndingsProps<Of>): ReactNode {
  const [partition, control] = usePartition();
  return (
    <List<Recorded<Of>>
      of={historyOf(topic)}
      query={{ partition, type: types }}
      controls={control}
      columns={[...columns, { title: "State", cell: ({ type }) => <State of={type} /> }, when("When"), CAUSE]}
      keyOf={({ cursor }) => `${cursor}`}
      empty={[empty, "They stay here for as long as the history keeps them."]}
    />
  );
}
