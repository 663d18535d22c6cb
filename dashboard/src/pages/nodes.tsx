import { SimpleGrid, Stack } from "@mantine/core";
import type { ReactNode } from "react";
import type { NodeStatus } from "../../../src/protocol/status";
import type { ExecutorRow } from "../../../src/protocol/views";
import { pathOf, request } from "../api/client";
import { useMe } from "../api/me";
import { amounts, count, pairs, size, visible } from "../format";
import { State, Tags } from "../parts/badges";
import { Meter, Meters } from "../parts/bars";
import { JOB, NODE, STATE } from "../parts/columns";
import { ActionButton } from "../parts/confirm";
import { Faint } from "../parts/layout";
import { To } from "../parts/links";
import { List } from "../parts/list";
import type { Column } from "../parts/table";
import { Endings } from "../parts/endings";

export const NO_NODES: [string, string] = ["No nodes", "Tasks wait until there is one. Start one with “heddle node”."];

function Drain({ node: { name, state } }: { node: NodeStatus }): ReactNode {
  if (useMe().role !== "admin" || state === "draining") return null;
  const undo = state === "drained";
  const run = async (): Promise<string> => {
    await request(pathOf(["nodes", name, "drain"]), "POST", { undo });
    return `Node ${name} takes ${undo ? "work again" : "no new work"}.`;
  };
  const effect = undo
    ? "It takes new work again."
    : "It takes no new work until it is resumed. What runs there goes on.";
  return (
    <ActionButton
      verb={undo ? "Resume" : "Drain"}
      subject={`node ${name}`}
      effect={effect}
      isHarmless={undo}
      run={run}
    />
  );
}

function Identity({ name, partition, labels, foreign }: NodeStatus): ReactNode {
  const others = Object.entries(foreign).map(([user, used]) => `${user} uses ${amounts(used).join(" ")}`);
  return (
    <Stack gap={2}>
      <b>{visible(name)}</b>
      <Faint>
        {partition} · <To path={pathOf(["executors"], { node: name })}>executors</To> ·{" "}
        <To path={pathOf([], { node: name })}>load</To>
      </Faint>
      <Tags of={[...pairs(labels), ...others]} />
    </Stack>
  );
}

function Machine({ usage }: NodeStatus): ReactNode {
  if (!usage) return <Faint>Not reported yet</Faint>;
  const { cpu, memory, disk, cache, network } = usage;
  return (
    <Stack gap={4} miw={330}>
      <SimpleGrid cols={{ base: 1, sm: 2 }} verticalSpacing={6}>
        <Meter name="cpu" {...cpu} />
        <Meter name="memory" {...memory} />
        <Meter name="disk" {...disk} format={size} />
        <Meter name="cache" {...cache} format={size} />
      </SimpleGrid>
      <Faint>{`network: ${size(network.received)}/s in, ${size(network.sent)}/s out`}</Faint>
    </Stack>
  );
}

const NODE_COLUMNS: Column<NodeStatus>[] = [
  { title: "Node", cell: Identity },
  STATE,
  { title: "Allocated", width: "22%", cell: ({ resources }) => <Meters of={Object.entries(resources)} /> },
  { title: "Measured on its machine", width: "38%", cell: Machine },
  {
    title: "Tasks",
    kind: "figure",
    cell: ({ name, tasks }) => <To path={pathOf(["tasks"], { node: name })}>{count(tasks)}</To>,
  },
  { title: "Actions", kind: "action", cell: (node) => <Drain node={node} /> },
];

export function Nodes(): ReactNode {
  return <List of="nodes" columns={NODE_COLUMNS} keyOf={({ id }) => id} empty={NO_NODES} />;
}

const EXECUTOR_COLUMNS: Column<ExecutorRow>[] = [
  { title: "Process", cell: ({ pid }) => <span className="id">{pid}</span> },
  NODE,
  JOB,
  { title: "State", cell: ({ running }) => <State of={running > 0 ? "busy" : "idle"} /> },
  { title: "Running", kind: "figure", cell: ({ running }) => running },
  { title: "Done", kind: "figure", cell: ({ done }) => done },
  { title: "Memory", kind: "figure", cell: ({ memory }) => size(memory) },
];

export function Executors(): ReactNode {
  return (
    <List
      of="executors"
      columns={EXECUTOR_COLUMNS}
      keyOf={({ node, pid }) => `${node} ${pid}`}
      empty={["No executors", "A node starts them for its tasks, and reports them every few seconds."]}
    />
  );
}

export function GoneNodes(): ReactNode {
  return (
    <Endings
      topic="nodes"
      types="died,left"
      columns={[{ title: "Node", cell: ({ name }) => name }]}
      empty="No node has gone"
    />
  );
}
