import type { ReactNode } from "react";
import type { Recorded, TaskRow } from "../../../src/protocol/views";
import { CancelTask } from "../parts/cancel";
import { ATTEMPT, ID, JOB, NODE, TASK } from "../parts/columns";
import { Choice, useParam, usePartition } from "../parts/filters";
import { historyOf, List } from "../parts/list";
import type { Column } from "../parts/table";
import { clock, counted } from "../format";
import { State } from "../parts/badges";
import { Faint } from "../parts/layout";

export function progressText({ progress }: TaskRow): string | null {
  return progress === null ? null : `${Math.round(100 * progress)}%`;
}

function TaskState({ state, attempt, retryAt }: TaskRow): ReactNode {
  if (retryAt === undefined) return <State of={state} />;
  return (
    <>
      <State of="retrying" /> <Faint>{`${counted(attempt, "attempt")} failed; next at ${clock(retryAt)}`}</Faint>
    </>
  );
}

const COLUMNS: Column<TaskRow>[] = [
  TASK,
  ID,
  { title: "State", cell: TaskState },
  JOB,
  NODE,
  { title: "Attempt", kind: "figure", cell: ({ attempt }) => attempt || "" },
  { title: "Progress", kind: "figure", cell: progressText },
  { title: "Actions", kind: "action", cell: (task) => <CancelTask task={task} /> },
];

export function Tasks(): ReactNode {
  return (
    <List
      of="tasks"
      columns={COLUMNS}
      keyOf={({ id }) => id}
      empty={["No unfinished tasks", "Those that have ended are under “Ended”."]}
    />
  );
}

const OUTCOMES: [string, string][] = [
  ["", "Any outcome"],
  ["finished", "finished"],
  ["failed", "failed"],
  ["cancelled", "cancelled"],
  ["retrying", "retrying"],
];

export function Attempts(): ReactNode {
  const [partition, control] = usePartition();
  const [[type], [job]] = [useParam("outcome"), useParam("job")];
  return (
    <List<Recorded<"tasks">>
      of={historyOf("tasks", "job", "node")}
      query={{ type, partition: job ? null : partition }}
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
