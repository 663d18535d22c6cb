import type { ReactNode } from "react";
import type { DeploymentRow, ScheduleRow } from "../../../src/protocol/views";
import { moment } from "../format";
import { State, Tags } from "../parts/badges";
import { JOB, QUEUE } from "../parts/columns";
import { List } from "../parts/list";
import type { Column } from "../parts/table";
import { pathOf, request } from "../api/client";
import { useMe } from "../api/me";
import { ActionButton } from "../parts/confirm";
import { To } from "../parts/links";

function Pause({ deployment: { name, isPaused } }: { deployment: DeploymentRow }): ReactNode {
  if (useMe().role === "view") return null;
  const run = async (): Promise<string> => {
    await request(pathOf(["deployments", name, "pause"]), "POST", { undo: isPaused });
    return `Deployment ${name} is ${isPaused ? "resumed" : "paused"}.`;
  };
  const effect = isPaused
    ? "It takes messages and starts runs again."
    : "New messages wait in their broker, and no run starts. What is running goes on.";
  return (
    <ActionButton
      verb={isPaused ? "Resume" : "Pause"}
      subject={`deployment ${name}`}
      effect={effect}
      isHarmless={isPaused}
      run={run}
    />
  );
}

const DEPLOYMENT_COLUMNS: Column<DeploymentRow>[] = [
  { title: "Deployment", cell: ({ name }) => <To path={pathOf(["runs"], { deployment: name })}>{name}</To> },
  {
    title: "State",
    cell: ({ hasCredit, isPaused }) => <State of={isPaused ? "paused" : hasCredit ? "has credit" : "out of credit"} />,
  },
  JOB,
  QUEUE,
  { title: "Version", cell: ({ versions }) => <span className="id">{versions[0]?.version.slice(0, 12)}</span> },
  { title: "Deployed", cell: ({ versions }) => versions[0] && moment(versions[0].deployedAt) },
  { title: "Tasks", width: "30%", cell: ({ versions }) => <Tags of={versions[0]?.tasks ?? []} /> },
  { title: "Actions", kind: "action", cell: (deployment) => <Pause deployment={deployment} /> },
];

export function Deployments(): ReactNode {
  return (
    <List
      of="deployments"
      columns={DEPLOYMENT_COLUMNS}
      keyOf={({ name }) => name}
      empty={["No deployments", "“heddle deploy FILE” lets producers call a file’s tasks."]}
    />
  );
}

const SCHEDULE_COLUMNS: Column<ScheduleRow>[] = [
  { title: "Schedule", cell: ({ name, queue }) => <To path={pathOf(["runs"], { key: `${name}@`, queue })}>{name}</To> },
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
      of="schedules"
      columns={SCHEDULE_COLUMNS}
      keyOf={({ job, name }) => `${job} ${name}`}
      empty={["No schedules", "schedule() calls a task at the times of a cron pattern."]}
    />
  );
}
