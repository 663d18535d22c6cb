// The load of the past, as the leaders keep it.
import { AreaChart } from "@mantine/charts";
import { Group, Paper, SimpleGrid, Title } from "@mantine/core";
import type { ReactNode } from "react";
import type { Point } from "../../../src/protocol/series";
import type { Status } from "../../../src/protocol/status";
import { pathOf } from "../api/client";
import { PACE, useApi } from "../api/use-api";
import { clock, compact, count, day, duration, moment } from "../format";
import { Choice, useParam } from "./filters";
import { Faint, Panel } from "./layout";
import { Loaded } from "./states";

export const rounded = (rate: number): string => count(Number(rate.toPrecision(rate < 100 ? 2 : 4)));

interface Figure {
  title: string;
  unit: string;
  series: { name: Exclude<keyof Point, "at">; label: string; color: string }[];
  format?: (value: number) => string;
}

const FIGURES: Figure[] = [
  {
    title: "Throughput",
    unit: "tasks finished and failed, per second",
    series: [
      { name: "failed", label: "Failed", color: "red.6" },
      { name: "finished", label: "Finished", color: "teal.6" },
    ],
  },
  {
    title: "Waiting work",
    unit: "tasks that wait for a node",
    series: [{ name: "waiting", label: "Tasks", color: "yellow.7" }],
  },
  {
    title: "Time to start",
    unit: "from ready to sent to a node",
    series: [{ name: "timeToStart", label: "Mean", color: "grape.5" }],
    format: duration,
  },
  { title: "CPUs allocated", unit: "in the mean", series: [{ name: "cpu", label: "CPUs", color: "indigo.5" }] },
];

function Chart({
  figure: { series, format },
  points,
  time,
}: {
  figure: Figure;
  points: Point[];
  time: typeof clock;
}): ReactNode {
  return (
    <AreaChart
      h={170}
      data={points.map((point) => ({ ...point, timeToStart: point.timeToStart ?? 0 }))}
      dataKey="at"
      series={series}
      curveType="linear"
      withDots={false}
      tickLine="none"
      gridProps={{ yAxisId: "left" }}
      // Without room above it, the top label is pushed off its line.
      areaChartProps={{ margin: { top: 8, right: 0, bottom: 0, left: 0 } }}
      xAxisProps={{
        type: "number",
        scale: "time",
        domain: ["dataMin", "dataMax"],
        tickFormatter: time,
        minTickGap: 48,
      }}
      yAxisProps={{ width: 68, tickFormatter: format ?? compact }}
      tooltipProps={{
        content: ({ active, label, payload }) =>
          active && (
            <Paper withBorder shadow="sm" p="xs" fz="xs">
              <Faint>{moment(Number(label))}</Faint>
              {series.map(({ name, label: title }) => (
                <div
                  key={name}
                >{`${title}: ${(format ?? rounded)((payload[0]?.payload as Point | undefined)?.[name] ?? 0)}`}</div>
              ))}
            </Paper>
          ),
      }}
    />
  );
}

function choices(any: string, names: string[]): [string, string][] {
  return [["", any], ...[...new Set(names)].sort().map((name): [string, string] => [name, name])];
}

export function Load({ status: { nodes, queues, jobs } }: { status: Status }): ReactNode {
  const [[range], [node], [queue]] = [useParam("range"), useParam("node"), useParam("queue")];
  const points = useApi<Point[]>(pathOf(["series"], { range, node, queue }), { every: range ? PACE.rare : PACE.usual });
  // No task waits for one node in particular.
  const figures = FIGURES.filter(({ series }) => !node || series[0]?.name !== "waiting");
  return (
    <>
      <Group gap="xs">
        <Title order={2} size="h5" mr="auto">
          Load
        </Title>
        {!queue && (
          <Choice
            name="node"
            options={choices(
              "All nodes",
              nodes.map(({ name }) => name),
            )}
          />
        )}
        {!node && (
          <Choice
            name="queue"
            options={choices("All tenants", [...queues.map(({ path }) => path), ...jobs.map((job) => job.queue)])}
          />
        )}
        <Choice
          name="range"
          options={[
            ["", "Last hour"],
            ["day", "Last day"],
            ["week", "Last week"],
          ]}
        />
      </Group>
      <Loaded from={points}>
        {(all) => (
          <SimpleGrid cols={{ base: 1, md: 2 }}>
            {figures.map((figure) => (
              <Panel key={figure.title} title={figure.title} aside={<Faint>{figure.unit}</Faint>}>
                <Chart figure={figure} points={all} time={range ? day : clock} />
              </Panel>
            ))}
          </SimpleGrid>
        )}
      </Loaded>
    </>
  );
}
