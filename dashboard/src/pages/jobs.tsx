import type { ReactNode } from "react";
import { countOutcome, type Recorded } from "../../../src/protocol/views";
import type { JobStatus } from "../../../src/protocol/status";
import { visible } from "../format";
import { State } from "../parts/badges";
import { Shares } from "../parts/bars";
import { CancelJob } from "../parts/cancel";
import { CAUSE, ID, QUEUE, when } from "../parts/columns";
import { usePartition } from "../parts/filters";
import { Ref } from "../parts/links";
import { historyOf, List } from "../parts/list";
import type { Column } from "../parts/table";

export const NO_JOBS: [string, string] = ["No jobs are running", "Start one with “heddle run FILE”."];

const WHOSE: Column<Pick<JobStatus, "id" | "name" | "queue" | "user">>[] = [
  // A rejected job has no id.
  { title: "Job", cell: ({ id, name }) => (id ? <Ref to="jobs" id={id} name={name} /> : name) },
  ID,
  QUEUE,
  { title: "User", cell: ({ user }) => user },
];

export const JOB_COLUMNS: Column<JobStatus>[] = [
  ...WHOSE,
  {
    title: "State",
    cell: ({ state, problem }) => (
      <>
        <State of={problem ? "stuck" : state} />
        {problem && <div className="prose">{visible(problem)}</div>}
      </>
    ),
  },
  {
    title: "Tasks",
    cell: ({ finished, failed, cancelled, tasks }) => (
      <Shares of={{ finished, failed, cancelled, unfinished: tasks }} />
    ),
  },
  { title: "Actions", kind: "action", cell: (job) => <CancelJob job={job} /> },
];

export function Jobs(): ReactNode {
  return <List of="jobs" columns={JOB_COLUMNS} keyOf={({ id }) => id} empty={NO_JOBS} />;
}

const OUTCOMES = ["finished", "failed", "cancelled"] as const;

const ENDED_COLUMNS: Column<Recorded<"jobs">>[] = [
  ...WHOSE,
  { title: "State", cell: ({ type, cause }) => <State of={type === "ended" && cause ? "stopped" : type} /> },
  {
    title: "Tasks",
    cell: ({ progress = [] }) => (
      <Shares of={Object.fromEntries(OUTCOMES.map((outcome) => [outcome, countOutcome(progress, outcome)]))} />
    ),
  },
  when("Ended"),
  CAUSE,
];

export function EndedJobs(): ReactNode {
  const [partition, control] = usePartition();
  return (
    <List
      of={historyOf("jobs")}
      query={{ partition, type: LISTS.jobs.past?.states.join() }}
      controls={control}
      columns={ENDED_COLUMNS}
      keyOf={({ cursor }) => `${cursor}`}
      empty={["No job has ended", "Jobs stay here for as long as the history keeps them."]}
    />
  );
}
