import type { ReactNode } from "react";
import type { Recorded } from "../../../src/http/history";
import type { TaskRow } from "../../../src/protocol/views";
import { Cancel } from "../parts/cancel";
import { ATTEMPT, ID, JOB, NODE, STATE, TASK } from "../parts/columns";
import { Choice, useParam, usePartition } from "../parts/filters";
import { List } from "../parts/list";
import type { Column } from "../parts/table";

export function progressText({ progress }: TaskRow): string | null {
  return progress === null ? null : `${Math.round(100 * progress)}%`;
}

const COLUMNS: Column<TaskRow>[] = [
  TASK,
  ID,
  STATE,
  JOB,
  NODE,
  { title: "Attempt", kind: "figure", cell: ({ attempt }) => attempt || "" },
  { title: "Progress", kind: "figure", cell: progressText },
  { title: "Actions", kind: "action", cell: ({ id, name }) => <Cancel what="task" id={id} name={name} /> },
];

export function Tasks(): ReactNode {
  return (
    <List
      route={["tasks"]}
      filters={["name", "job", "node", "queue"]}
      states={["waiting", "delayed", "parked", "ready", "running"] satisfies TaskRow["state"][]}
      columns={COLUMNS}
      keyOf={({ id }) => id}
      empty={["No unfinished tasks", "Those that have ended are under “Ended”."]}
    />
  );
}

const OUTCOMES: [string, string][] = [
  ["", "Any outcome"],
  ["finished", "finished"],
  ["failed,cancelled", "failed or cancelled"],
  ["failed", "failed"],
  ["retrying", "retrying"],
];

export function Attempts(): ReactNode {
  const [partition, control] = usePartition();
  const [[type], [job]] = [useParam("outcome"), useParam("job")];
  return (
    <List<Recorded<"tasks">>
      route={["history", "tasks"]}
      query={{ type, partition: job ? null : partition }}
      cursor="before"
      filters={["job", "node"]}
      controls={
        <>
          <Choice name="outcome" options={OUTCOMES} />
          {!job && control}
        </>
      }
      columns={[TASK, JOB, ...ATTEMPT]}
      keyOf={({ cursor }) => `${cursor}`}
      empty={["No such attempts", "The history keeps the latest that have ended."]}
    />
  );
}
