import { Button, Group, Paper, Text } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { useParams } from "react-router";
import type { JobView, NameProgress } from "../../../src/protocol/views";
import { pathOf, request } from "../api/client";
import { PACE, useApi } from "../api/use-api";
import { duration, pairs } from "../format";
import { State, Tags } from "../parts/badges";
import { Shares } from "../parts/bars";
import { Cancel } from "../parts/cancel";
import { Graph, isByTask } from "../parts/graph";
import { Facts, Faint, Heading, Panel } from "../parts/layout";
import { To } from "../parts/links";
import { Logs } from "../parts/logs";
import { Empty, Loaded, Problem } from "../parts/states";
import { DataTable } from "../parts/table";
import type { Column } from "../parts/table";
import { Timeline } from "../parts/timeline";

const PROGRESS: Column<NameProgress>[] = [
  { title: "Task", cell: ({ name }) => name },
  {
    title: "Progress",
    width: "55%",
    cell: ({ finished, failed, running, pending }) => <Shares of={{ finished, failed, running, pending }} />,
  },
  {
    title: "Mean time",
    kind: "figure",
    cell: ({ millis, finished }) => (finished ? duration(millis / finished) : "–"),
  },
  { title: "Total time", kind: "figure", cell: ({ millis, finished }) => (finished ? duration(millis) : "–") },
];

/** A plain link could not carry the token. */
async function downloadTrace(job: string): Promise<void> {
  const trace = await request<object>(pathOf(["jobs", job, "trace"]));
  const href = URL.createObjectURL(new Blob([JSON.stringify(trace)], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: `${job}.trace.json` }).click();
  URL.revokeObjectURL(href);
}

function TraceButton({ job }: { job: string }): ReactNode {
  const { mutate, isPending, error } = useMutation({ mutationFn: downloadTrace, networkMode: "always" });
  return (
    <>
      <Button
        variant="default"
        leftSection={<IconDownload size={16} />}
        loading={isPending}
        onClick={() => mutate(job)}
      >
        Chrome trace
      </Button>
      {error && (
        <Text role="alert" size="xs" c="red">
          {error.message}
        </Text>
      )}
    </>
  );
}

function Details({ job }: { job: JobView }): ReactNode {
  const { id, name, state, cause, progress, finished, failed } = job;
  const isOver = state === "ended";
  const lists = isOver ? ["attempts"] : ["tasks", "attempts", "objects", "actors"];
  const tags = pairs(job.tags);
  return (
    <>
      <Heading title={name} aside={!isOver && <Cancel what="job" id={id} name={name} isLarge />}>
        <State of={state} />
      </Heading>
      {cause && <Problem title="Why it ended">{cause}</Problem>}
      <Paper withBorder p="md">
        <Facts
          of={{
            Job: <span className="id">{id}</span>,
            Queue: job.queue,
            User: job.user,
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
      <Timeline title="Timeline" of={{ job: id }} stamp={`${finished} ${failed}`} controls={<TraceButton job={id} />} />
      <Logs of={{ job: id }} isOver={isOver} />
    </>
  );
}

export function Job(): ReactNode {
  const { id = "" } = useParams();
  const job = useApi<JobView>(pathOf(["jobs", id]), {
    every: ({ state }) => (state === "ended" ? PACE.rare : 2 * PACE.live),
  });
  return <Loaded from={job}>{(data) => <Details key={id} job={data} />}</Loaded>;
}
