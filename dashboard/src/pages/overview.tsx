import { AreaChart } from "@mantine/charts";
import { Alert, Center, Paper, SimpleGrid, Text } from "@mantine/core";
import { use } from "react";
import type { ReactNode } from "react";
import type { Status } from "../../../src/protocol/status";
import { SamplesContext, totalsOf } from "../api/samples";
import type { Sample } from "../api/samples";
import { PACE, useStatus } from "../api/use-api";
import { clock, compact, count, counted, size, visible } from "../format";
import { Meter } from "../parts/bars";
import { Facts, Faint, Panel } from "../parts/layout";
import { To } from "../parts/links";
import { Empty, Loaded } from "../parts/states";
import { DataTable } from "../parts/table";
import { JOB_COLUMNS, NO_JOBS } from "./jobs";
import { NO_NODES } from "./nodes";

const SHOWN_JOBS = 8;
const SHOWN_WARNINGS = 3;
const CHART_HEIGHT = 190;

const rounded = (rate: number): string => count(Number(rate.toFixed(rate < 10 ? 1 : 0)));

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

interface ChartProps {
  series: { name: keyof Sample; label: string; color: string }[];
  top?: number;
}

function Chart({ series, top }: ChartProps): ReactNode {
  const samples = use(SamplesContext);
  if (samples.length < 2)
    return (
      <Center h={CHART_HEIGHT}>
        <Faint>Measuring…</Faint>
      </Center>
    );
  return (
    <AreaChart
      h={CHART_HEIGHT}
      data={samples}
      dataKey="at"
      series={series}
      curveType="monotone"
      withDots={false}
      tickLine="none"
      gridProps={{ yAxisId: "left" }}
      // Without room above it, the top label is pushed off its line.
      areaChartProps={{ margin: { top: 8, right: 0, bottom: 0, left: 0 } }}
      valueFormatter={rounded}
      xAxisProps={{
        type: "number",
        scale: "time",
        domain: ["dataMin", "dataMax"],
        tickFormatter: clock,
        minTickGap: 48,
      }}
      yAxisProps={{ width: 44, tickFormatter: compact, domain: [0, top || "auto"] }}
      tooltipProps={{
        content: ({ active, label, payload }) =>
          active && (
            <Paper withBorder shadow="sm" p="xs" fz="xs">
              <Faint>{clock(Number(label))}</Faint>
              {series.map(({ name, label: title }) => (
                <div key={name}>{`${title}: ${rounded((payload[0]?.payload as Sample | undefined)?.[name] ?? 0)}`}</div>
              ))}
            </Paper>
          ),
      }}
    />
  );
}

function Cluster({ status }: { status: Status }): ReactNode {
  const { tasks, nodes, jobs, objects, transfers, peerTransfers, actors, targets, partitions } = status;
  const rate = use(SamplesContext).at(-1)?.finished;
  const totals = totalsOf(nodes);
  return (
    <>
      {targets.warnings.slice(0, SHOWN_WARNINGS).map((warning) => (
        <Alert key={warning} color="yellow" className="words">
          {visible(warning)}
        </Alert>
      ))}
      <SimpleGrid cols={{ base: 2, sm: 3, lg: 6 }}>
        <Stat name="Tasks a second" value={rate === undefined ? "–" : rounded(rate)} path="/timeline" />
        <Stat name="Running" value={count(tasks.running)} path="/tasks?state=running" />
        <Stat name="Ready" value={count(tasks.ready)} path="/tasks?state=ready" />
        <Stat name="Waiting" value={count(tasks.waiting)} path="/tasks" />
        <Stat name="Finished" value={count(tasks.finished)} path="/attempts?outcome=finished" />
        <Stat name="Failed" value={count(tasks.failed)} path="/attempts?outcome=failed,cancelled" />
      </SimpleGrid>
      <SimpleGrid cols={{ base: 1, md: 2 }}>
        <Panel title="Throughput" aside={<Faint>tasks finished and failed, per second</Faint>}>
          <Chart
            series={[
              { name: "failed", label: "Failed", color: "red.6" },
              { name: "finished", label: "Finished", color: "teal.6" },
            ]}
          />
        </Panel>
        <Panel title="CPUs allocated" aside={<Faint>of {count(totals.get("cpu")?.total ?? 0)}</Faint>}>
          <Chart series={[{ name: "cpu", label: "CPUs", color: "indigo.5" }]} top={totals.get("cpu")?.total} />
        </Panel>
      </SimpleGrid>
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
