import type { ReactNode } from "react";
import type { DeploymentRow, ScheduleRow } from "../../../src/protocol/views";
import { moment } from "../format";
import { State, Tags } from "../parts/badges";
import { JOB, QUEUE } from "../parts/columns";
import { List } from "../parts/list";
import type { Column } from "../parts/table";

const DEPLOYMENT_COLUMNS: Column<DeploymentRow>[] = [
  { title: "Deployment", cell: ({ name }) => name },
  { title: "State", cell: ({ hasCredit }) => <State of={hasCredit ? "has credit" : "out of credit"} /> },
  JOB,
  QUEUE,
  { title: "Version", cell: ({ versions }) => <span className="id">{versions[0]?.version.slice(0, 12)}</span> },
  { title: "Deployed", cell: ({ versions }) => versions[0] && moment(versions[0].deployedAt) },
  { title: "Tasks", width: "30%", cell: ({ versions }) => <Tags of={versions[0]?.tasks ?? []} /> },
];

export function Deployments(): ReactNode {
  return (
    <List
      route={["deployments"]}
      filters={["name", "queue"]}
      columns={DEPLOYMENT_COLUMNS}
      keyOf={({ name }) => name}
      empty={["No deployments", "“heddle deploy FILE” lets producers call a file’s tasks."]}
    />
  );
}

const SCHEDULE_COLUMNS: Column<ScheduleRow>[] = [
  { title: "Schedule", cell: ({ name }) => name },
  { title: "Task", cell: ({ task }) => task },
  { title: "When", cell: ({ cron, tz }) => `${cron} (${tz})` },
  { title: "On overlap", cell: ({ overlap }) => overlap },
  JOB,
  QUEUE,
  { title: "Next", cell: ({ next }) => (next === null ? "never" : moment(next)) },
];

export function Schedules(): ReactNode {
  return (
    <List
      route={["schedules"]}
      filters={["name", "queue"]}
      columns={SCHEDULE_COLUMNS}
      keyOf={({ job, name }) => `${job} ${name}`}
      empty={["No schedules", "schedule() calls a task at the times of a cron pattern."]}
    />
  );
}
