import { Stack } from "@mantine/core";
import type { ReactNode } from "react";
import type { Standing, SweepStatus } from "../../../src/protocol/sweeps";
import type { OrphanStatus, TargetStatus } from "../../../src/protocol/targets";
import { useStatus } from "../api/use-api";
import { amounts, counted, duration, moment, shortened, visible } from "../format";
import { State, Tags } from "../parts/badges";
import { Meters, Shares } from "../parts/bars";
import { CAUSE, NODE, QUEUE, STATE } from "../parts/columns";
import { Faint, Panel } from "../parts/layout";
import { Ref } from "../parts/links";
import { List } from "../parts/list";
import { DataTable } from "../parts/table";
import type { Column } from "../parts/table";
import { pathOf } from "../api/client";
import { To } from "../parts/links";

function Standings({ done, failed, backingOff, running, waiting }: Record<Standing, number>): ReactNode {
  return <Shares of={{ done, failed, "backing off": backingOff, running, waiting }} />;
}

function Use({ limits, used }: TargetStatus): ReactNode {
  const inUse = new Map(Object.entries(used));
  const unlimited = Object.fromEntries([...inUse].filter(([name]) => !Object.hasOwn(limits, name)));
  return (
    <Stack gap={4}>
      <Meters of={Object.entries(limits).map(([name, total]) => [name, { used: inUse.get(name) ?? 0, total }])} />
      <Tags of={amounts(unlimited)} />
    </Stack>
  );
}

const TARGET_COLUMNS: Column<TargetStatus>[] = [
  { title: "Target", cell: ({ path }) => path },
  {
    title: "State",
    cell: ({ enabled, paused }) => <State of={!enabled ? "disabled" : paused ? "paused" : "enabled"} />,
  },
  { title: "Use", width: "20%", cell: Use },
  { title: "Rate", cell: ({ rate }) => (rate ? `${rate.max} per ${duration(rate.per)}` : "") },
  {
    title: "Tags",
    cell: ({ tags, replicaOf }) => <Tags of={replicaOf ? [...tags, `replica of ${replicaOf}`] : tags} />,
  },
  { title: "Sweeps", width: "24%", cell: ({ sweeps }) => Standings(sweeps) },
];

const ORPHAN_COLUMNS: Column<OrphanStatus>[] = [
  { title: "Task", cell: ({ task, name }) => <Ref to="tasks" id={task} name={name} /> },
  { title: "Targets", cell: ({ targets }) => targets.join(", ") },
  NODE,
  CAUSE,
  { title: "Killed at", cell: ({ killAt }) => (killAt === null ? "never" : moment(killAt)) },
];

export function Targets(): ReactNode {
  const orphans = useStatus().data?.targets.orphans ?? [];
  return (
    <>
      {orphans.length > 0 && (
        <Panel title="Orphans" aside={<Faint>They still run on a target that was disabled or removed.</Faint>}>
          <DataTable rows={orphans} columns={ORPHAN_COLUMNS} keyOf={({ task }) => task} />
        </Panel>
      )}
      <List
        of="targets"
        columns={TARGET_COLUMNS}
        keyOf={({ path }) => path}
        empty={["No targets", "Add them with target(), or with “heddle targets apply FILE”."]}
      />
    </>
  );
}

function Failures({ failures, task, queue }: SweepStatus): ReactNode {
  const lines = failures.map(({ target, count, cause, retryAt }) => (
    <div key={target}>
      {visible(target)}{" "}
      <Faint>
        {shortened(cause, 200)} ({counted(count, "failure")};{" "}
        {retryAt === null ? "given up" : `again at ${moment(retryAt)}`})
      </Faint>
    </div>
  ));
  return (
    <>
      {lines}
      {lines.length > 0 && <To path={pathOf(["runs"], { task, queue, state: "failed" })}>All failures</To>}
    </>
  );
}

const SWEEP_COLUMNS: Column<SweepStatus>[] = [
  { title: "Sweep", cell: ({ name }) => name },
  STATE,
  { title: "Task", cell: ({ task }) => task },
  {
    title: "Targets",
    cell: ({ targets, fraction }) => (fraction < 1 ? `${Number((100 * fraction).toFixed(2))}% of ${targets}` : targets),
  },
  QUEUE,
  { title: "Progress", width: "26%", cell: Standings },
  { title: "Failures", width: "28%", cell: Failures },
];

export function Sweeps(): ReactNode {
  return (
    <List
      of="sweeps"
      columns={SWEEP_COLUMNS}
      keyOf={({ partition, queue, name }) => `${partition} ${queue} ${name}`}
      empty={["No sweeps", "sweep() runs a task once on every target that matches."]}
    />
  );
}
