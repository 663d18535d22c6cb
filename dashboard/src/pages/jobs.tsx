import type { ReactNode } from "react";
import type { Recorded } from "../../../src/http/history";
import type { JobStatus } from "../../../src/protocol/status";
import { sum } from "../format";
import { State } from "../parts/badges";
import { Shares } from "../parts/bars";
import { Cancel } from "../parts/cancel";
import { CAUSE, ID, QUEUE, STATE, when } from "../parts/columns";
import { usePartition } from "../parts/filters";
import { Ref } from "../parts/links";
import { List } from "../parts/list";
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
  STATE,
  {
    title: "Tasks",
    cell: ({ finished, failed, tasks }) => <Shares of={{ finished, failed, unfinished: tasks }} />,
  },
  { title: "Actions", kind: "action", cell: ({ id, name }) => <Cancel what="job" id={id} name={name} /> },
];

export function Jobs(): ReactNode {
  return (
    <List
      route={["jobs"]}
      filters={["name", "queue"]}
      states={["waiting", "running", "finishing", "ending"]}
      columns={JOB_COLUMNS}
      keyOf={({ id }) => id}
      empty={NO_JOBS}
    />
  );
}

const ENDED_COLUMNS: Column<Recorded<"jobs">>[] = [
  ...WHOSE,
  { title: "State", cell: ({ type, cause }) => <State of={type === "ended" && cause ? "stopped" : type} /> },
  {
    title: "Tasks",
    cell: ({ progress = [] }) => (
      <Shares of={{ finished: sum(progress, (each) => each.finished), failed: sum(progress, (each) => each.failed) }} />
    ),
  },
  when("Ended"),
  CAUSE,
];

export function EndedJobs(): ReactNode {
  const [partition, control] = usePartition();
  return (
    <List
      route={["history", "jobs"]}
      query={{ partition, type: "ended,rejected" }}
      cursor="before"
      controls={control}
      columns={ENDED_COLUMNS}
      keyOf={({ cursor }) => `${cursor}`}
      empty={["No job has ended", "Jobs stay here for as long as the history keeps them."]}
    />
  );
}
