// Columns that several tables have.
import type { TaskEvent } from "../../../src/protocol/views";
import type { JournalView } from "../../../src/protocol/workflows";
import { duration, moment, shortened, visible } from "../format";
import { State } from "./badges";
import { NodeLinks, Ref } from "./links";
import type { Column } from "./table";

export const STATE: Column<{ state: string }> = { title: "State", cell: ({ state }) => <State of={state} /> };
export const JOB: Column<{ job: string }> = { title: "Job", cell: ({ job }) => <Ref to="jobs" id={job} /> };
export const ID: Column<{ id: string }> = { title: "Id", cell: ({ id }) => <span className="id">{id}</span> };
export const QUEUE: Column<{ queue: string }> = { title: "Queue", cell: ({ queue }) => queue };
export const TASK: Column<{ id: string; name: string }> = {
  title: "Task",
  cell: ({ id, name }) => <Ref to="tasks" id={id} name={name} />,
};
export const NODE: Column<{ node?: string | null }> = {
  title: "Node",
  cell: ({ node }) => <NodeLinks names={[node]} />,
};
export const NODES: Column<{ nodes: (string | null)[] }> = {
  title: "Nodes",
  cell: ({ nodes }) => <NodeLinks names={nodes} />,
};
export const CAUSE: Column<{ cause?: string | null }> = {
  title: "Cause",
  cell: ({ cause }) => cause && <div className="prose">{visible(shortened(cause, 200))}</div>,
};

export function when(title: string): Column<{ at: number }> {
  return { title, cell: ({ at }) => <span style={{ whiteSpace: "nowrap" }}>{moment(at)}</span> };
}

export const ATTEMPT: Column<TaskEvent>[] = [
  { title: "Outcome", cell: ({ type }) => <State of={type} /> },
  { title: "Attempt", kind: "figure", cell: ({ attempt }) => attempt },
  NODE,
  { title: "Ran for", kind: "figure", cell: ({ millis }) => (millis === undefined ? "" : duration(millis)) },
  when("Ended"),
  CAUSE,
];

export const STEP: Column<JournalView["steps"][number]>[] = [
  { title: "Step", cell: ({ name }) => visible(name) },
  { title: "State", cell: ({ state }) => <State of={state} /> },
  { title: "Recorded", cell: ({ at }) => moment(at) },
];
