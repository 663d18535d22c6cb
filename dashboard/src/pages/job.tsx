import { Group, Paper } from "@mantine/core";
import type { ReactNode } from "react";
import { useParams } from "react-router";
import type { JobView, NameProgress } from "../../../src/protocol/views";
import { pathOf, request } from "../api/client";
import { PACE, useApi } from "../api/use-api";
import { duration, moment, pairs } from "../format";
import { State, Tags } from "../parts/badges";
import { Shares } from "../parts/bars";
import { CancelJob } from "../parts/cancel";
import { Graph, isByTask } from "../parts/graph";
import { Facts, Faint, Heading, Panel } from "../parts/layout";
import { To } from "../parts/links";
import { Logs } from "../parts/logs";
import { Empty, Loaded, Problem } from "../parts/states";
import { DataTable } from "../parts/table";
import type { Column } from "../parts/table";
import { Timeline } from "../parts/timeline";
import { Download } from "../parts/download";

const PROGRESS: Column<NameProgress>[] = [
  { title: "Task", cell: ({ name }) => name },
  {
    title: "Progress",
    width: "55%",
    cell: ({ finished, failed, cancelled = 0, running, pending }) => (
      <Shares of={{ finished, failed, cancelled, running, pending }} />
    ),
  },
  {
    title: "Mean time",
    kind: "figure",
    cell: ({ millis, finished }) => (finished ? duration(millis / finished) : "–"),
  },
  { title: "Sum of tasks’ times", kind: "figure", cell: ({ millis, finished }) => (finished ? duration(millis) : "–") },
];

function Details({ job, at }: { job: JobView; at: number }): ReactNode {
  const { id, name, state, cause, problem, started, ended, progress, finished, failed, cancelled } = job;
  const readTrace = async (): Promise<string> => JSON.stringify(await request(pathOf(["jobs", id, "trace"])));
  const isOver = state === "ended";
  const lists = isOver ? ["runs", "attempts"] : ["runs", "tasks", "attempts", "objects", "actors"];
  const tags = pairs(job.tags);
  return (
    <>
      <Heading title={name} aside={!isOver && <CancelJob job={job} isLarge />}>
        <State of={problem ? "stuck" : isOver && cause ? "stopped" : state} />
      </Heading>
      {cause && <Problem title="Why it ended">{cause}</Problem>}
      {problem && <Problem title="Its tasks cannot start">{problem}</Problem>}
      <Paper withBorder p="md">
        <Facts
          of={{
            Job: <span className="id">{id}</span>,
            Queue: job.queue,
            User: job.user,
            Started: started && moment(started),
            Duration: started && duration(Math.max(0, (ended ?? at) - started)),
            Partition: job.partition,
            Tags: tags.length > 0 ? <Tags of={tags} /> : null,
            Lists: (
              <Group gap="0 8px">
                {lists.map((list) => (
                  <To key={list} path={pathOf([list], { job: id })}>
                    {list}
                  </To>
                ))}
              </Group>
            ),
          }}
        />
      </Paper>
      <Panel title="Progress">
        {progress.length > 0 ? (
          <DataTable rows={progress} columns={PROGRESS} keyOf={(row) => row.name} />
        ) : (
          <Empty title="No tasks">The job has submitted none.</Empty>
        )}
      </Panel>
      {progress.length > 0 && (
        <Panel
          title="Graph"
          aside={<Faint>{isByTask(job) ? "Each task" : "Grouped by name"}. Lines are results; dashes are calls.</Faint>}
        >
          <Graph job={job} />
        </Panel>
      )}
      <Timeline
        title="Timeline"
        of={{ job: id }}
        stamp={`${finished} ${failed} ${cancelled}`}
        controls={<Download label="Chrome trace" file={`${id}.trace.json`} read={readTrace} />}
      />
      <Logs of={{ job: id }} isOver={isOver} />
    </>
  );
}

export function Job(): ReactNode {
  const { id = "" } = useParams();
  const job = useApi<JobView>(pathOf(["jobs", id]), {
    every: ({ state }) => (state === "ended" ? PACE.rare : 2 * PACE.live),
  });
  return <Loaded from={job}>{(data) => <Details key={id} job={data} at={job.at} />}</Loaded>;
}
