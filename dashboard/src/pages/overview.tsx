import { Paper, SimpleGrid, Text, TextInput } from "@mantine/core";
import { IconSearch } from "@tabler/icons-react";
import type { ReactNode } from "react";
import { useNavigate } from "react-router";
import type { Point } from "../../../src/protocol/series";
import type { Status } from "../../../src/protocol/status";
import { pathOf } from "../api/client";
import { useMe } from "../api/me";
import { totalsOf } from "../api/totals";
import { PACE, useApi, useStatus } from "../api/use-api";
import { count, counted, size } from "../format";
import { Attention, LastCheck } from "../parts/attention";
import { Load, rounded } from "../parts/load";
import { Meter } from "../parts/bars";
import { Facts, Faint, Panel } from "../parts/layout";
import { To } from "../parts/links";
import { Empty, Loaded } from "../parts/states";
import { DataTable } from "../parts/table";
import { JOB_COLUMNS, NO_JOBS } from "./jobs";
import { NO_NODES } from "./nodes";

const SHOWN_JOBS = 8;

function Stat({ name, value, path }: { name: string; value: string; path: string }): ReactNode {
  return (
    <Paper withBorder px="md" py="sm" role="group" aria-label={name}>
      <Text size="xs" fw={500}>
        <To path={path}>{name}</To>
      </Text>
      <Text fz={26} fw={600} lh={1.3}>
        {value}
      </Text>
    </Paper>
  );
}

function FindRun(): ReactNode {
  const navigate = useNavigate();
  return (
    <form role="search" action={(form) => navigate(pathOf(["runs"], { key: `${form.get("key")}`.trim() }))}>
      <TextInput
        name="key"
        type="search"
        aria-label="Find a run"
        placeholder="Find a run by its key, or its beginning"
        leftSection={<IconSearch size={16} />}
      />
    </form>
  );
}

function Cluster({ status }: { status: Status }): ReactNode {
  const { tasks, nodes, jobs, objects, transfers, peerTransfers, actors, partitions } = status;
  const rate = useApi<Point[]>("/series").data?.at(-1)?.finished;
  const { role, isEmbedded } = useMe();
  const totals = totalsOf(nodes);
  return (
    <>
      <FindRun />
      <Attention status={status} />
      <SimpleGrid cols={{ base: 2, sm: 3, lg: 6 }}>
        <Stat name="Tasks a second" value={rate === undefined ? "–" : rounded(rate)} path="/timeline" />
        <Stat name="Running" value={count(tasks.running)} path="/tasks?state=running" />
        <Stat name="Ready" value={count(tasks.ready)} path="/tasks?state=ready" />
        <Stat name="Waiting" value={count(tasks.waiting)} path="/tasks" />
        <Stat name="Finished" value={count(tasks.finished)} path="/attempts?outcome=finished" />
        <Stat name="Failed" value={count(tasks.failed)} path="/attempts?outcome=failed" />
      </SimpleGrid>
      <Load status={status} />
      <Panel title="Cluster">
        {nodes.length === 0 && <Empty title={NO_NODES[0]}>{NO_NODES[1]}</Empty>}
        <SimpleGrid cols={{ base: 1, sm: 2, lg: 3 }} mb="md">
          {[...totals].map(([name, use]) => (
            <Meter key={name} name={name} {...use} />
          ))}
        </SimpleGrid>
        <Facts
          of={{
            Nodes: <To path="/nodes">{count(nodes.length)}</To>,
            Actors: <To path="/actors">{count(actors.length)}</To>,
            Objects: <To path="/objects">{`${count(objects.count)} · ${size(objects.bytes)}`}</To>,
            "Fetched by nodes": size(transfers.bytes),
            "Of that, from peers": size(peerTransfers.bytes),
            "Partitions held": `${partitions.filter(({ holder }) => holder).length} of ${partitions.length}`,
            "Last check": role === "admin" && !isEmbedded ? <LastCheck /> : null,
          }}
        />
      </Panel>
      <Panel
        title="Jobs"
        aside={
          <Faint>
            <To path="/jobs">{counted(jobs.length, "job")}</To>
          </Faint>
        }
      >
        {jobs.length === 0 ? (
          <Empty title={NO_JOBS[0]}>{NO_JOBS[1]}</Empty>
        ) : (
          <DataTable rows={jobs.slice(-SHOWN_JOBS).reverse()} columns={JOB_COLUMNS} keyOf={({ id }) => id} />
        )}
      </Panel>
    </>
  );
}

export function Overview(): ReactNode {
  return <Loaded from={useStatus(PACE.live)}>{(status) => <Cluster status={status} />}</Loaded>;
}
